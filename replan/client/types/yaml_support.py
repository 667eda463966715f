"""Teaches PyYAML to write a result as a plain mapping. It would otherwise refuse one, or give it a Python tag.

`replan` imports this when a program takes the client from it. The command line does not, as PyYAML is slow to import.
"""

from yaml.representer import Representer, SafeRepresenter

from replan.client.types.base import TypedResult

SafeRepresenter.add_multi_representer(TypedResult, SafeRepresenter.represent_dict)
Representer.add_multi_representer(TypedResult, SafeRepresenter.represent_dict)
