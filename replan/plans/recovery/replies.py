"""A model's reply, as a typed proposal. Each refusal is worded for the model, which gets it back."""

import json
import re
from collections.abc import Collection
from itertools import chain, pairwise
from typing import Any, Literal

from msgspec import Struct
from pydantic import ValidationError

from replan.common.text import is_storable, storable, trim
from replan.plans.errors import Refused
from replan.plans.spec.actions import ACTION_KINDS, Action
from replan.plans.spec.checks import CHECK_KINDS
from replan.plans.spec.nodes import Node
from replan.plans.spec.problems import explain

MAX_BRIDGE_NODES = 50
MAX_REPLY_CHARACTERS = 1_000_000
MAX_DEPTH = 32
MAX_THOUGHTS = 20
"""How many closing tags are tried as the end of a reply's thought."""

THOUGHT_START = re.compile("<think(?:ing)?>")
THOUGHT_END = re.compile("</think(?:ing)?>")

_ACTIONS = [kind.keys() for kind in ACTION_KINDS.values() if kind.model_may_propose]
_ACTION_KEYS = tuple(chain(*_ACTIONS))
_CONTRACT_KEYS = ("requires", "ensures", "inputs", "outputs", "network", "secrets", "effect")
_NODE_KEYS = ("id", "goal", "needs", *_ACTION_KEYS, *_CONTRACT_KEYS)
_CHECKS = [kind.keys() for kind in CHECK_KINDS.values() if kind.model_may_propose]
_CHECK_KEYS = (*chain(*_CHECKS), "timeout")
_OPENING_FENCE = re.compile(r"```[a-zA-Z]*\s*(?=\{)")
_OBJECT_START = re.compile(r'\{\s*"')


class Repair(Struct, frozen=True):
    reason: str
    action: dict[str, Any]


class Bridge(Struct, frozen=True):
    reason: str
    nodes: list[Node]
    replaces: list[str]


class Probe(Struct, frozen=True):
    reason: str
    command: str


class GiveUp(Struct, frozen=True):
    reason: str


def parse_reply(
    text: str, *, cut_off: bool, want: Literal["repair", "bridge", "plan"]
) -> Repair | Bridge | Probe | GiveUp:
    """Check the reply's form. Whether it fits the plan and the task's permissions is for the caller to check."""
    if cut_off:
        raise Refused("The reply was cut off, at the token limit or by the provider. Give a shorter one.")
    try:
        return _proposal(_decode(text), "action" if want == "repair" else "nodes")
    except Refused as refusal:  # it may quote the reply
        raise Refused(trim(storable(str(refusal)), 600)) from None


def _decode(text: str) -> object:
    if len(text) > MAX_REPLY_CHARACTERS:
        raise Refused(f"The reply is longer than {MAX_REPLY_CHARACTERS} characters. Give a shorter one.")
    for _ in range(MAX_THOUGHTS):
        text = text.strip()
        thought_end = _end_of_thought(text)
        if thought_end is None:
            value, rest = _first_object(text)
            thought_end = THOUGHT_END.search(text, len(text) - len(rest))  # if there is one, the object was a draft
        if thought_end is None:
            goes_on = _OPENING_FENCE.search(rest) or _OBJECT_START.search(rest)
            if goes_on or (rest and text.startswith("{")):
                break
            _check_values(value, MAX_DEPTH)
            return value
        text = text[thought_end.end() :]
    raise Refused("The reply goes on after its JSON object. Give exactly one, and nothing else.")


def _end_of_thought(text: str) -> re.Match[str] | None:
    """Find the tag that closes a thought at the start of the text. A tag inside a JSON object is only text."""
    end = THOUGHT_END.search(text)
    if THOUGHT_START.match(text):
        if end is None:
            raise Refused("The reply ended inside <think>, with no answer. Think less, and give the JSON object.")
        return end
    # Some chat templates open the thought themselves, so that the reply only closes it.
    if end is None or text.startswith("{") or _OPENING_FENCE.search(text, 0, end.start()):
        return None
    return end


def _first_object(text: str) -> tuple[object, str]:
    """Give the JSON value that starts the text or its first fenced block, and the text after it."""
    if not text:
        raise Refused("The reply was empty. Give one JSON object.")
    fence = None if text.startswith("{") else _OPENING_FENCE.search(text)
    try:
        # Not `strict`: a model often leaves a real line break in a command, and what it meant is plain.
        value, end = json.JSONDecoder(strict=False).raw_decode(text, fence.end() if fence else 0)
    except (ValueError, RecursionError) as error:
        raise Refused(f"The reply is not valid JSON ({error}). Give one JSON object.") from None
    return value, text[end:]


def _check_values(value: object, depth: int) -> None:
    if depth < 0:
        raise Refused(f"The reply is nested more than {MAX_DEPTH} deep.")
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_values(item, depth - 1)
    elif isinstance(value, str) and not is_storable(value):
        raise Refused("The reply holds a NUL character or a lone surrogate. Leave it out.")
    elif isinstance(value, int | float) and not abs(value) < 2**63:
        raise Refused("The reply holds a number that is too large, or is not a number.")


def _proposal(value: object, wanted: str) -> Repair | Bridge | Probe | GiveUp:
    kinds = (wanted, "probe", "give_up")
    reply = _fields(value, ("reason", *kinds, *(["replaces", "in_order"] if wanted == "nodes" else [])), "The reply")
    reason = trim(_text(reply, "reason", "The reply").strip(), 1000) if "reason" in reply else ""
    match [kind for kind in kinds if kind in reply]:
        case ["action"]:
            return Repair(reason, _action(_fields(reply["action"], _ACTION_KEYS, '"action"'), '"action"'))
        case ["nodes"]:
            nodes = _nodes(reply["nodes"])
            if reply.get("in_order", True) is not True:
                raise Refused('"in_order" must be true or false.')
            return Bridge(
                reason, _chained(nodes) if "in_order" in reply else nodes, _replaces(reply.get("replaces", []))
            )
        case ["probe"]:
            return Probe(reason, _text(reply, "probe", "The reply"))
        case ["give_up"] if reply["give_up"] is True:
            return GiveUp(reason)
    raise Refused(f'The reply must have exactly one of "{wanted}" (not empty), "probe" and "give_up": true.')


def _fields(value: object, allowed: Collection[str], where: str) -> dict[str, Any]:
    """The keys that are in use. Strict modes make a model write every key, so the unused ones come empty."""
    if not isinstance(value, dict):
        raise Refused(f"{where} must be a JSON object.")
    fields = {key: item for key, item in value.items() if not _unused(key, item, value)}
    if unknown := [key for key in fields if key not in allowed]:
        raise Refused(f'{where} has the key "{unknown[0][:60]}", but may have only: {", ".join(allowed)}.')
    return fields


def _unused(key: str, item: object, among: dict[str, Any]) -> bool:
    if key == "text" and item == "":
        return not among.get("write")  # an empty file is a thing to write
    if key == "action" and isinstance(item, dict):
        return not any(item.values())
    return item is None or item is False or item in ("", [], {})


def _text(fields: dict[str, Any], key: str, where: str) -> str:
    value = fields[key]
    if not isinstance(value, str):
        raise Refused(f'{where}: "{key}" must be a string.')
    if not value.strip() and key != "reason":
        raise Refused(f'{where}: "{key}" is blank.')
    return value


def _action(fields: dict[str, Any], where: str) -> dict[str, Any]:
    action = {key: fields[key] for key in _ACTION_KEYS if key in fields}
    if list(action) not in _ACTIONS and list(action) != ["tool"]:  # a tool may take no arguments
        choices = "; ".join(" and ".join(f'"{key}"' for key in keys) for keys in _ACTIONS)
        raise Refused(f"{where} must have exactly one of: {choices}.")
    try:
        return Action.model_validate(action).plain()
    except ValidationError as error:
        raise Refused(f"{where}: {explain(error)}") from None


def _replaces(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise Refused('"replaces" must be a list of ids.')
    return list(dict.fromkeys(value))


def _nodes(value: object) -> list[Node]:
    if not isinstance(value, list):
        raise Refused('"nodes" must be a list.')
    if len(value) > MAX_BRIDGE_NODES:
        raise Refused(f'"nodes" has {len(value)} items, and the most is {MAX_BRIDGE_NODES}.')
    return [_node(item, f"nodes[{index}]") for index, item in enumerate(value)]


def _chained(nodes: list[Node]) -> list[Node]:
    """Each node also needs the one before it."""
    return nodes[:1] + [
        node.model_copy(update={"needs": list(dict.fromkeys([*node.needs, before.id]))})
        for before, node in pairwise(nodes)
    ]


def _node(value: object, where: str) -> Node:
    fields = _fields(value, _NODE_KEYS, where)
    _action(fields, where)
    if fields.get("effect", "none") != "none":
        raise Refused(f'{where}: "effect" can only be "none". You may change nothing outside the sandbox.')
    if fields.get("network"):
        fields["effect"] = "none"
    if isinstance(fields.get("inputs"), dict):
        fields["inputs"] = {name: source for name, source in fields["inputs"].items() if source is not None}
    for key in ("requires", "ensures"):
        checks = fields.get(key, [])
        checks = checks if isinstance(checks, list) else [checks]  # as in a task file, one may stand for a list
        fields[key] = [_fields(check, _CHECK_KEYS, f"{where}.{key}") for check in checks]
    try:
        return Node.model_validate(fields)
    except ValidationError as error:
        raise Refused(f"{where}: {explain(error)}") from None
