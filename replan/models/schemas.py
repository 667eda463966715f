"""JSON Schemas for replies: what a model is offered, and the narrower dialect that hosted strict modes accept."""

from collections.abc import Sequence
from typing import Any

from replan.plans.recovery.brief import Brief
from replan.plans.recovery.replies import MAX_BRIDGE_NODES
from replan.plans.spec.base import Schema

MAX_OFFERED = 20
"""The most ids, outputs or tools that a schema or a prompt names in one list."""
_TEXT: Schema = {"type": "string"}
_ID: Schema = {"type": "string", "pattern": "^[a-z][a-z0-9_-]{0,39}$"}
_IN_ORDER: Schema = {
    "type": "boolean",
    "description": "If false, a step sees only the files of the new steps in its needs, and the others run at once.",
}


def reply_schema(brief: Brief, tools: Sequence[str]) -> Schema:
    """Only what this brief allows. Keys come in the order in which a model should think: the reason first."""
    actions: list[Schema] = [{"run": _TEXT}, {"write": _TEXT, "text": _TEXT}]
    if tools:
        actions.append({"tool": _one_of(tools), "with": {"type": "object"}})
    reason = {"reason": {"type": "string", "maxLength": 300}}
    if brief.want == "repair":
        replies = [_object(reason | {"action": {"anyOf": [_object(action) for action in actions]}})]
    else:
        name = {"id": _ID | {"description": "Not yet in the plan."}}
        node = {"anyOf": [_object(name | action, _node_options(brief)) for action in actions]}
        bridge = reason | {"in_order": _IN_ORDER, "nodes": _list(node, MAX_BRIDGE_NODES) | {"minItems": 1}}
        ids = brief.replaceable[:MAX_OFFERED]
        replies = [_object(bridge, {"replaces": _list(_one_of(ids), len(ids))} if ids else {})]
        replies[0]["required"].remove("in_order")
    if brief.can_probe:
        replies.append(_object(reason | {"probe": _TEXT}))
    return {"anyOf": [*replies, _object(reason | {"give_up": {"type": "boolean", "enum": [True]}})]}


def on_offer(brief: Brief) -> dict[str, str]:
    """The outputs of verified nodes that a new node can take, as `inputs` would name them."""
    offered = {name: f"{node.id}.{name}" for node in brief.frontier for name in node.outputs} | brief.node.inputs
    return dict(list(offered.items())[-MAX_OFFERED:])


def owed(brief: Brief) -> dict[str, Schema]:
    """The outputs that new nodes must supply if they do the node's work."""
    return brief.node.outputs if brief.want == "plan" or brief.node.id in brief.replaceable else {}


def _node_options(brief: Brief) -> Schema:
    options: Schema = {"goal": _TEXT, "needs": _list(_ID | {"description": "A new step."}, 8)}
    if inputs := on_offer(brief):
        options["inputs"] = _object({}, {name: _one_of([source]) for name, source in inputs.items()})
    if owed(brief):
        options["outputs"] = {"type": "object"}
    if brief.allow.network:
        options["network"] = {"type": "boolean"}
    if secrets := brief.allow.secrets[:MAX_OFFERED]:
        options["secrets"] = _list(_one_of(secrets), len(secrets))
    return options


def _object(required: Schema, optional: Schema | None = None) -> Schema:
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def _list(items: Schema, most: int) -> Schema:
    return {"type": "array", "items": items, "maxItems": most}


def _one_of(names: Sequence[str]) -> Schema:
    return {"type": "string", "enum": list(names)}


class _OpenObject(Exception):
    """An object whose keys are not listed, which strict modes cannot express."""


def strict_form(schema: Schema) -> Schema | None:
    """The schema as strict modes want it, or None if it has no such form.

    They take no choice at the root and no optional key, so both become keys that may be null. Bounds are left out,
    as providers differ on them and the reply is validated anyway.
    """
    if choices := schema.get("anyOf"):
        properties = {key: value for choice in choices for key, value in choice["properties"].items()}
        required = {key: properties[key] for key in properties if all(key in each["required"] for each in choices)}
        schema = _object(required, properties)
    try:
        return _strict(schema)
    except _OpenObject:
        return None


def _strict(schema: Schema) -> Schema:
    if "anyOf" in schema:
        return {"anyOf": [_strict(choice) for choice in schema["anyOf"]]}
    if schema.get("type") == "array":
        return {"type": "array", "items": _strict(schema["items"])}
    if schema.get("type") != "object":
        kept = ("type", "description", "enum") if schema.get("type") == "string" else ("type", "description")
        return {key: schema[key] for key in kept if key in schema}
    if "properties" not in schema:
        raise _OpenObject
    properties: dict[str, Any] = {}
    for key, value in schema["properties"].items():
        strict = _strict(value)
        nullable = {"anyOf": [*strict.get("anyOf", [strict]), {"type": "null"}]}
        properties[key] = strict if key in schema.get("required", ()) else nullable
    return _object(properties)
