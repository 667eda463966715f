"""Holding a node to the tools that it names."""

from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches

from replan.plans.errors import Refused
from replan.plans.spec.actions import Action
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.schemas import mismatch
from replan.plans.spec.task import Task
from replan.plans.state.records import Json, ToolSpec

Catalog = Mapping[str, ToolSpec]


def uses(node: Node) -> Iterator[Action | Check]:
    """A node's action, undo and checks."""
    yield node
    yield from node.requires
    yield from node.ensures
    if node.undo:
        yield node.undo


def uses_in(task: Task) -> Iterator[Action | Check]:
    """Every action, undo and check of a task."""
    yield from task.invariants
    yield from task.accept
    for node in task.nodes:
        yield from uses(node)


def arguments(tool: ToolSpec, given: Json, inputs: Json) -> Json:
    """A tool gets `with`, and those of the node's inputs that it has a parameter for."""
    return {name: value for name, value in inputs.items() if name in tool.parameters.get("properties", ())} | given


def find(name: str, catalog: Catalog, where: str) -> ToolSpec:
    if name not in catalog:
        near = get_close_matches(name, catalog, 1)
        advice = f'Did you mean "{near[0]}"?' if near else "Name its module in REPLAN_TOOLS, and start a worker."
        raise Refused(f'{where} uses the tool "{name}", which no worker has registered. {advice}')
    return catalog[name]


def check_use(use: Action | Check, catalog: Catalog, inputs: Collection[str], where: str) -> None:
    if use.tool is None:
        return
    tool = find(use.tool, catalog, where)
    if tool.check != isinstance(use, Check):
        kinds = ("a check", "an action") if tool.check else ("an action", "a check")
        raise Refused(f'{where} uses the tool "{tool.name}", which is {kinds[0]}, as {kinds[1]}.')
    if not use.with_ and not tool.parameters.get("required"):
        return
    required = [name for name in tool.parameters.get("required", ()) if name not in inputs]
    if (use.with_ or required) and (problem := mismatch({**tool.parameters, "required": required}, use.with_)):
        raise Refused(f'{where} gives the tool "{tool.name}" arguments that it does not take: {problem}')


def bind(node: Node, catalog: Catalog, given: Collection[str] = ()) -> Node:
    """Check a node's tools, and fill in the effect, undo and queue that its own tool was registered with."""
    where = f'Node "{node.id}"'
    inputs = [*node.inputs, *given]
    if node.for_each is not None:
        inputs.append("item")
    for use in uses(node):
        check_use(use, catalog, inputs, where)
    if node.tool is None:
        return node
    tool = catalog[node.tool]
    if tool.effect == "none" and not (tool.queue or node.undo or node.network):
        return node  # the common case, kept cheap
    if node.effect == "none" and tool.effect != "none":
        raise Refused(f'{where} says "effect: none", but the tool "{tool.name}" is {tool.effect}. Leave `effect` out.')
    undo = node.undo.plain() if node.undo else {"tool": tool.undo, "with": node.with_} if tool.undo else None
    effect = node.effect or ("undoable" if undo else tool.effect)
    if effect == "undoable" and not undo:
        raise Refused(f'{where} uses the undoable tool "{tool.name}", so it needs an `undo`.')
    if effect != "none" and (node.replaceable or node.repair or (node.retries and not node.idempotent)):
        raise Refused(
            f'{where} has an outside effect through the tool "{tool.name}". '
            "It cannot be `replaceable` or `repair: true`, and `retries` needs `idempotent: true`."
        )
    filled = {"effect": effect, "undo": undo if effect == "undoable" else None, "queue": node.queue or tool.queue}
    return Node.model_validate(node.plain() | {key: value for key, value in filled.items() if value})
