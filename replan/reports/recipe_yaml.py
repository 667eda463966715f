"""A recipe as YAML that a person can read, and that `loading.load` reads back as it was."""

import re
import textwrap
from collections.abc import Iterable

import yaml

from replan.common.text import printable, trim
from replan.plans.state.records import Json
from replan.reports.recipes import Recipe

_FIRST = ("id", "goal", "needs", "for_each", "inputs", "requires")
_FLOAT = "tag:yaml.org,2002:float"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if re.search("[\x85\u2028\u2029]", text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[object]) -> yaml.Node:
    on_one_line = all(re.fullmatch(r"[\w./-]{1,40}", str(item)) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, on_one_line)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
_Dumper.add_representer(float, lambda dumper, number: dumper.represent_scalar(_FLOAT, repr(number)))
# PyYAML writes YAML 1.1, where `1e3`, `09` and `0o7` are text and need no quotes. In 1.2 they are numbers.
_Dumper.add_implicit_resolver(
    _FLOAT, re.compile(r"^(?:[-+]?(?:\.[0-9]+|[0-9]+\.?[0-9]*)(?:[eE][-+]?[0-9]+)?|0o[0-7]+)$"), list("-+.0123456789")
)


def _dump(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30).removesuffix("...\n")


def _comments(comments: Iterable[str]) -> str:
    """Some quote a model, so nothing in them may end the line."""
    lines = (line for each in comments for line in textwrap.wrap(" ".join(printable(trim(each, 400)).split()), 116))
    return "".join(f"# {''.join(filter(str.isprintable, line))}\n" for line in lines)


def _ordered(node: Json) -> Json:
    given = {key: value for key, value in node.items() if value not in ("", [], {}) or key in ("text", "for_each")}
    return {key: given[key] for key in _FIRST if key in given} | given


def as_yaml(recipe: Recipe) -> str:
    nodes = "".join(_comments(entry.comments) + _dump([_ordered(entry.node)]) for entry in recipe.entries)
    last = {key: value for key, value in recipe.task.items() if key == "accept"}
    first = {key: value for key, value in recipe.task.items() if key not in last}
    indented = re.sub(r"(?m)^(?=.)", "  ", nodes)
    return f"{_comments(recipe.comments)}{_dump(first)}nodes:\n{indented}{_dump(last) if last else ''}"
