"""Writes docs/reference.md from the task file's types, and the client's signatures and results.

`make docs` runs it. It also writes the module of `SyncClient`.
"""

import ast
import inspect
import json
import textwrap
from collections.abc import Sequence
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

import replan
from replan.client.client import Client
from replan.client.types.base import TypedResult
from replan.plans.spec import fields
from replan.plans.spec.actions import Action, OutsideEvent, Search
from replan.plans.spec.base import Schema
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node, NodeBudget
from replan.plans.spec.task import Allow, Budget, Git, Task
from scripts import sync_client

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """\
# Reference

<!-- `make docs` writes this page from the source. Edit the descriptions and docstrings there. -->

Every key of [the task file](task-file.md), every method of [the Python client](#python-client), and every
field of [its results](#results).
[Values](task-file.md#values) says how each type is written. A key may be left out unless it is required.
"""
CLIENT = """\
## Python client

These are the methods of `Client`, which are awaited, and of `SyncClient`, whose constructor stands for `connect`.
A `TaskSource` is a `Task`, its JSON as a dict, or the path of its file.
[Clients](clients.md) has examples.
"""
RESULTS = """\
## Results

What the client's methods return, and [the HTTP API](http.md) answers. Each is a dict whose keys are also attributes.
An optional key may be absent, and its attribute is then None. A time is in seconds since 1970.
"""
MODELS = [Task, Node, Check, Budget, NodeBudget, Allow, Git, Action, OutsideEvent, Search]
KINDS = [
    (fields.Duration, "duration"),
    (fields.Path, "path"),
    (fields.Tests, "path"),
    (fields.Pattern, "pattern"),
    (fields.Name, "name"),
    (fields.Variable, "name"),
    (fields.Reference, "`node.output`"),
    (fields.Function, "`module:name`"),
    (fields.Arguments, "JSON object"),
    (Schema, "schema"),
    (list[Any], "list"),
    (str, "text"),
    (bool, "boolean"),
    (int, "integer"),
    (float, "number"),
]


def kind(hint):
    """A type, in the words that the task file's page has for it."""
    for known, name in KINDS:
        if hint == known:
            return name
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:  # a known kind may have further annotations after its own
        return kind(Annotated[parts[:-1]] if len(parts) > 2 else parts[0])
    if origin in (Union, UnionType):
        return " or ".join(kind(part) for part in parts if part is not NoneType)
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin is list:
        return f"list of {kind(parts[0])}"
    if origin is dict:
        return f"{kind(parts[0])} to {kind(parts[1])}"
    if hint in MODELS:
        return f"[{hint.__name__}](#{hint.__name__.lower()})"
    raise TypeError(f"{hint} has no name in the reference. Add it to KINDS or MODELS.")


def default(field, name):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ("", [], {}) or isinstance(value, BaseModel):
        return ""
    if name == "duration":
        return f"`{value:g}s`"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def cell(text):
    """A dollar sign would start a formula on GitHub."""
    return text.replace("|", r"\|").replace("$", r"\$")


def keys(model):
    hints = get_type_hints(model, include_extras=True)
    rows = ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    for name, field in sorted(model.model_fields.items(), key=lambda item: not item[1].is_required()):
        typed = kind(hints[name])
        rows.append(f"| `{field.alias or name}` | {typed} | {default(field, typed)} | {cell(field.description)} |")
    return f"### {model.__name__}\n\n{inspect.getdoc(model)}\n\n" + "\n".join(rows) + "\n"


def method(name):
    """The signature is taken from the source, where its types still have their short names."""
    function = getattr(Client, name)
    if not function.__doc__:
        raise ValueError(f"Client.{name} is public, and has no docstring.")
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    del definition.args.args[0]
    signature = f"{name}({ast.unparse(definition.args)}) -> {ast.unparse(definition.returns)}"
    returned = ", ".join(map(link, results_in(returned_by(name))))
    see = f"\nSee {returned}.\n" if returned else ""
    return f"### {name}\n\n`{signature}`\n\n{inspect.getdoc(function)}\n{see}"


def returned_by(name):
    return getattr(Client, name).__annotations__["return"]


def results_in(hint):
    """The result types that an annotation names."""
    if is_dataclass(hint):
        return [found for part in get_type_hints(hint).values() for found in results_in(part)]
    if isinstance(hint, type) and issubclass(hint, TypedResult):
        return [hint]
    return [found for part in get_args(hint) for found in results_in(part)]


def result_types():
    """Every type that a method returns, and every type of their parts, by name."""
    found = [each for name in sync_client.methods() for each in results_in(returned_by(name))]
    for result in found:  # the list grows as it is read
        for field in result.declared_fields.values():
            found += [part for part in results_in(field.annotation) if part not in found]
    return sorted(set(found), key=lambda result: result.__name__)


def link(result):
    """The headings say "type", as `Schedule` and the method `schedule` would otherwise have one anchor."""
    return f"[{result.__name__}](#type-{result.__name__.lower()})"


def python_type(hint):
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(map(python_type, parts))
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin in (list, Sequence):
        return f"{origin.__name__.lower()} of {python_type(parts[0])}"
    if origin is dict:
        return "dict" if parts[1] is Any else f"dict of {python_type(parts[1])}"
    if hint is NoneType:
        return "None"
    return link(hint) if issubclass(hint, TypedResult) else hint.__name__


def result_fields(result):
    """A type's own fields. Those that it inherits are listed with its base."""
    module = "replan" if result.__name__ in replan.__all__ else result.__module__
    about = f"`{module}.{result.__name__}`. {inspect.getdoc(result)}"
    if result.__base__ is not TypedResult:
        about += f" It also has the fields of {link(result.__base__)}."
    rows = ["| Field | Type | Meaning |", "|---|---|---|"]
    for name, field in result.declared_fields.items():
        if name in vars(result):
            key = f"`{name}`" if field.required else f"`{name}` (optional)"
            rows.append(f"| {key} | {python_type(field.annotation)} | {cell(field.description)} |")
    return f"### Type {result.__name__}\n\n{about}\n\n" + "\n".join(rows) + "\n"


def page():
    methods = ["connect", *sorted(["close", *sync_client.methods()])]
    task_file = ["## Task file\n", *map(keys, MODELS)]
    return "\n".join([HEAD, *task_file, CLIENT, *map(method, methods), RESULTS, *map(result_fields, result_types())])


if __name__ == "__main__":
    sync_client.MODULE.write_text(sync_client.source())
    PAGE.write_text(page())
