"""Writes docs/reference.md from the task file's types and the client's signatures. `make docs` runs it."""

import ast
import inspect
import json
import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

import replan
from replan.plans.spec import fields
from replan.plans.spec.base import Schema
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Action, Node, NodeBudget, OutsideEvent, Search
from replan.plans.spec.task import Allow, Budget, Git, Task

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
HEAD = """\
# Reference

<!-- `make docs` writes this page from the source. Edit the descriptions and docstrings there. -->

Every key of [the task file](task-file.md), and every method of [the Python client](#python-client).
[Values](task-file.md#values) says how each type is written. A key may be left out unless it is required.
"""
CLIENT = """\
## Python client

These are the methods of `Client`, which are awaited, and of `SyncClient`, whose constructor stands for `connect`.
A `TaskSource` is a `Task`, its JSON as a dict, or the path of its file. `Json` is a dict.
[Clients](clients.md) has examples, and the keys of a summary.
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
    function = getattr(replan.Client, name)
    if not function.__doc__:
        raise ValueError(f"Client.{name} is public, and has no docstring.")
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    del definition.args.args[0]
    signature = f"{name}({ast.unparse(definition.args)}) -> {ast.unparse(definition.returns)}"
    return f"### {name}\n\n`{signature}`\n\n{inspect.getdoc(function)}\n"


def page():
    public = sorted(name for name in vars(replan.SyncClient) if not name.startswith("_"))
    return "\n".join([HEAD, "## Task file\n", *map(keys, MODELS), CLIENT, *map(method, ["connect", *public])])


if __name__ == "__main__":
    PAGE.write_text(page())
