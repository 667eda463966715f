"""Values on their way into and out of nodes: parameters, outputs, environment variables and the items of for_each."""

import json
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from replan.common.text import canonical, typed_json
from replan.plans.errors import Refused
from replan.plans.spec.base import Schema
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import (
    MAX_DEPTH,
    json_value,
    quoted,
    suggestion,
)
from replan.plans.spec.kinds import Kind, PathReader
from replan.plans.spec.nodes import Node
from replan.plans.spec.schemas import mismatch
from replan.plans.spec.task import Task

MAX_OUTPUT_BYTES = 2**20
MAX_VARIABLE_BYTES = 2**17 - 1
"""Linux starts no program that has a longer `NAME=value`."""
MAX_VARIABLES_BYTES = 2**19
"""For one prefix. Arguments and the environment together usually get 2 MB."""
ITEM = "{item}"
_DAYS_AGO = {"today": 0, "yesterday": 1}


class OutputsTooLarge(Refused):
    """Unlike other refusals of outputs, it quotes none of them."""


def is_relative(schema: Schema) -> bool:
    """Whether a parameter's default is a date that depends on when the run is for."""
    return schema.get("format") == "date" and schema.get("default") in tuple(_DAYS_AGO)


def default_of(schema: Schema, today: date | None = None) -> Any:
    if not is_relative(schema):
        return schema.get("default")
    return ((today or date.today()) - timedelta(days=_DAYS_AGO[schema["default"]])).isoformat()


def lasting(task: Task, bound: Mapping[str, Any], given: Mapping[str, Any] | None) -> dict[str, Any]:
    """The values to keep for runs that start later. Each of those works out its own relative dates."""
    return {name: value for name, value in bound.items() if name in (given or ()) or not is_relative(task.params[name])}


def bind_params(task: Task, given: Mapping[str, Any], *, text: bool, today: date | None = None) -> dict[str, Any]:
    """Every parameter's value. With `text`, those given are strings as typed, and are read by their schema."""
    for name in given:
        if name not in task.params:
            known = f" It has {', '.join(task.params) or 'none'}."
            raise Refused(f"the task has no parameter {quoted(name)}.{suggestion(name, task.params) or known}")
    if missing := [name for name, schema in task.params.items() if name not in given and "default" not in schema]:
        raise Refused(
            "\n".join(f'the parameter "{name}" has no value. Give --param {name}=VALUE.' for name in missing[:10])
        )
    bound = {}
    for name, schema in task.params.items():
        value = given.get(name, default_of(schema, today))
        bound[name] = _read(name, schema, value) if text and name in given else value
        bound[name] = _storable(f'the parameter "{name}"', bound[name])
        _fit(f'the parameter "{name}"', schema, bound[name])
    passed = variables("PARAM", bound)
    for name in bound:
        if f"PARAM_{name.upper()}" not in passed:
            raise Refused(f'the parameter "{name}" is past the limit of 128 KB each, 512 KB in all. Use a file.')
    return bound


def _read(name: str, schema: Schema, typed: str) -> Any:
    """The text itself wherever the schema takes it, so that 007 stays 007. Otherwise, the JSON that it spells."""
    if mismatch(schema, typed) is None or schema.get("type") == "string":
        return typed
    try:
        return typed_json(typed.lower() if typed.lower() in ("true", "false") else typed)
    except ValueError as error:
        if typed.lstrip().startswith(("{", "[")):
            raise Refused(f'the parameter "{name}" is not JSON: {error}.') from None
        return typed


def _storable(subject: str, value: object) -> Any:
    """A copy, as the caller may use its list again while the run goes on."""
    try:
        return json_value(value)
    except ValueError as error:
        raise Refused(f"{subject} {error}") from None


def _fit(subject: str, schema: Schema, value: object) -> None:
    if why := mismatch(schema, value):
        raise Refused(f"{subject} does not fit its schema: {why}.")


def check_outputs(node: Node, value: object) -> dict[str, Any]:
    """The outputs, if they are exactly those that the node declares. Raises Refused otherwise."""
    if not isinstance(value, dict):
        raise Refused(f"the outputs must be one JSON object, as in {_example(node)}.")
    for name in value:
        if name not in node.outputs:
            hint = suggestion(str(name), node.outputs) or " Declare it in outputs, or leave it out."
            raise Refused(f"the output {quoted(name)} is not declared.{hint}")
    for name in node.outputs:
        if name not in value:
            raise Refused(f'the output "{name}" is missing. Give every output, as in {_example(node)}.')
        _storable(f'the output "{name}"', value[name])
    _limit(canonical(value))
    for name, schema in node.outputs.items():
        _fit(f'the output "{name}"', schema, value[name])
    return value


def parse_outputs(node: Node, data: bytes | None) -> dict[str, Any]:
    """The outputs in what a command wrote to $REPLAN_OUTPUT. `data` is None if it wrote no such file."""
    _limit(data or b"")
    if not data or data.isspace():
        if node.outputs:
            raise Refused(f"nothing was written to $REPLAN_OUTPUT. Write one JSON object there: {_example(node)}.")
        return {}
    try:
        value = json.loads(data)
    except RecursionError:
        raise Refused(f"$REPLAN_OUTPUT is nested more than {MAX_DEPTH} levels deep, which is the limit.") from None
    except ValueError as error:
        raise Refused(f"$REPLAN_OUTPUT is not JSON: {error}. Write one object, as in {_example(node)}.") from None
    return check_outputs(node, value)


def _limit(data: bytes) -> None:
    if len(data) > MAX_OUTPUT_BYTES:
        raise OutputsTooLarge("the outputs are larger than 1 MB, which is the limit. Write large results to a file.")


def _example(node: Node) -> str:
    return "{" + ", ".join(f'"{name}": ...' for name in list(node.outputs)[:20]) + "}"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else canonical(value).decode()


def variables(prefix: str, values: Mapping[str, Any]) -> dict[str, str]:
    """`PREFIX_NAME` for each value: a string as it is, anything else as JSON. What is too long to pass is left out."""
    texts = {f"{prefix.rstrip('_')}_{name.upper()}": _as_text(value) for name, value in values.items()}
    room = MAX_VARIABLES_BYTES
    for size, name in sorted((len(f"{name}={text}".encode()), name) for name, text in texts.items()):
        room -= size
        if size > MAX_VARIABLE_BYTES or room < 0:
            del texts[name]
    return texts


def for_item(node: Node, index: int, item: object) -> Node:
    """The copy of a for_each node for one item. Commands are left as they are: they read $INPUT_ITEM."""
    id = f"{node.id}[{index}]"
    try:
        paths = _fill_paths(node, item)
    except ValueError as error:
        raise Refused(f"node {quoted(id)} has the item {quoted(item)}, for which a path {error}") from None
    return node.model_copy(update={**paths, "id": id, "for_each": None, "goal": with_item(node.goal, item)})


def item_paths(node: Node) -> list[tuple[str, PathReader]]:
    """Each different path of the node's that holds `{item}`, with what checks it once that is filled in."""
    parts: list[Kind] = [node.typed_action, *(check.typed for check in [*node.requires, *node.ensures])]
    if node.undo:
        parts.append(node.undo.typed_action)
    found = ((path, part.path_keys[key]) for part in parts for key, path in part.paths() if ITEM in path)
    return list(dict.fromkeys(found))


def with_item(text: str, item: object) -> str:
    return text.replace(ITEM, _as_text(item))


def _filled_keys(part: Kind, item: object) -> dict[str, Any]:
    """The keys of an action or a check that hold paths, with `{item}` filled in."""

    def fill(path: str | None, read: PathReader) -> str | None:
        return read(with_item(path, item)) if path and ITEM in path else path

    filled: dict[str, Any] = {}
    for key, read in part.path_keys.items():
        value = getattr(part, key)
        filled[key] = [fill(path, read) for path in value] if isinstance(value, list) else fill(value, read)
    return filled


def _fill_paths(node: Node, item: object) -> dict[str, Any]:
    """The node's fields that hold paths, with `{item}` filled in. Raises ValueError for a path that is not allowed."""

    def filled(check: Check) -> Check:
        try:
            paths = _filled_keys(check.typed, item)
        except ValueError:
            if check.sealed:  # the error quotes the path, and would reach viewers and the model
                raise ValueError("of a sealed check is not allowed.") from None
            raise
        return check.model_copy(update=paths) if paths else check

    return {
        **_filled_keys(node.typed_action, item),
        "requires": [filled(check) for check in node.requires],
        "ensures": [filled(check) for check in node.ensures],
        "undo": node.undo and node.undo.model_copy(update=_filled_keys(node.undo.typed_action, item)),
    }
