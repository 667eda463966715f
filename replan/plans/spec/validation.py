"""The rules that span a whole task: ids, the graph, the wiring of outputs to inputs, and the limits."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Any

from replan.plans.errors import Refused
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import matcher, quoted, source, suggestion, workspace_path
from replan.plans.spec.nodes import Node, OutsideEvent
from replan.plans.spec.problems import Location, Problem
from replan.plans.spec.schemas import mismatch
from replan.plans.spec.task import ACCEPT, INVARIANTS, MAX_NODES, MAX_TASK_BYTES, Task
from replan.plans.spec.values import ITEM, default_of, item_paths, with_item

MAX_ID = 128
MAX_ITEM_PATHS = 20 * MAX_NODES
TOO_MANY_NODES = f"the plan has more than {MAX_NODES:,} nodes, which is the limit. Split it into several tasks."
TOO_LARGE = f"the task is larger than {MAX_TASK_BYTES >> 20} MB, which is the limit. Move data into the workspace."


def check_id(id: str) -> None:
    """Raises Refused unless an author or a model may give a node this id."""
    if id in (ACCEPT, INVARIANTS):
        raise Refused(f'the id "{id}" is reserved for the task\'s own {id} checks. Choose another.')
    if "[" in id or "]" in id:
        raise Refused(f"the id {quoted(id)} has a square bracket, which marks the copies of for_each. Choose another.")
    if not 0 < len(id) <= MAX_ID or not id.isprintable() or " " in id or id[0] in "-.":
        raise Refused(
            f"the id {quoted(id)} is not valid. Use 1 to {MAX_ID} characters, with no space, and no - or . first."
        )


def check_node(node: Node) -> None:
    """Raises Refused unless a node that is not from a task file keeps the rules for one that is."""
    for _, what in _of_node(node):
        raise Refused(f"Node {quoted(node.id)} {what}")


def order(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """The ids, each after all that it needs. Ids that are not keys are ignored. Raises Refused for a cycle."""
    try:
        return _sorted(needs)
    except CycleError as error:
        raise Refused(_cycle(error)) from None


def listed_items(node: Node) -> list[Any]:
    """Those of a for_each that is written out."""
    return node.for_each if isinstance(node.for_each, list) else []


def problems(task: Task) -> Iterator[Problem]:
    """What is wrong with a task. `loading` adds the one rule that needs the engine: who judges a model's files."""
    loops = [node for node in task.nodes if listed_items(node)]
    if sum(len(listed_items(node)) or 1 for node in task.nodes) > MAX_NODES:
        yield Problem(("nodes",), TOO_MANY_NODES)
    elif sum(len(listed_items(node)) * len(item_paths(node)) for node in loops) > MAX_ITEM_PATHS:
        yield Problem(
            ("nodes",),
            f"for_each fills in more than {MAX_ITEM_PATHS:,} paths, which is the limit. Split it into several tasks.",
        )
    else:
        yield from _of_task(task)
        listed = {"sealed": task.sealed, "private": task.private}
        hidden = {word: matcher(tuple(patterns)) for word, patterns in listed.items() if patterns}
        for index, node in enumerate(task.nodes):
            for location, what in chain(_of_node(node), _hidden_from(node, hidden)):
                yield Problem(("nodes", index, *location), f"node {quoted(node.id)} {what}")
        yield from _of_graph(task.nodes)


def _of_task(task: Task) -> Iterator[Problem]:
    if not task.nodes and task.workspace is None:
        yield Problem((), "the task has no nodes and no workspace. Add nodes, or a workspace for the model to plan in.")
    if not task.nodes and not any(check.strong for check in task.accept):
        yield Problem(
            ("accept",),
            "the task has no nodes, so a strong check must judge the model's plan. "
            "Add a run check to accept, or a file check with contains, sha256 or schema.",
        )
    for key, checks, banned in ((INVARIANTS, task.invariants, ("exit", "operator")), (ACCEPT, task.accept, ("exit",))):
        for location, what in _misplaced(key, checks, banned):
            yield Problem(location, f"the task {what}")
    if task.sealed and task.includes_git:
        yield Problem(("include",), "the task includes .git, whose history may hold the sealed files. Leave it out.")
    for name, schema in task.params.items():
        if "default" in schema and (why := mismatch(schema, default_of(schema))):
            yield Problem(("params", name, "default"), f'the default of "{name}" does not fit its schema: {why}.')


def _misplaced(key: str, checks: list[Check], banned: tuple[str, ...]) -> Iterator[Problem]:
    homes = {"exit": "the ensures of a node with a run action", "operator": "requires, ensures or accept"}
    for index, check in enumerate(checks):
        if check.kind in banned:
            yield Problem((key, index), f"has an {check.kind} check in {key}. Move it to {homes[check.kind]}.")


def _of_node(node: Node) -> Iterator[Problem]:
    kind = node.kind
    yield from _misplaced("requires", node.requires, ("exit",))
    if kind != "run":
        yield from _misplaced("ensures", node.ensures, ("exit",))
    if node.outside and kind not in ("run", "tool"):
        yield Problem(("effect",), "has an outside effect, which only a run or tool action can have. Give it one.")
    if kind in ("approve", "wait") and node.timeout != Node.model_fields["timeout"].default:
        yield Problem(("timeout",), "waits, so timeout does not apply. Use expires.")
    if node.outputs and kind in ("write", "generate", "approve", "wait") and not isinstance(node.wait, OutsideEvent):
        yield Problem(("outputs",), f"declares outputs, which {kind} does not give. Remove them, or use run.")
    if node.context and kind != "generate":
        yield Problem(("context",), "has context, which only generate takes. Remove it, or add generate.")
    if kind == "generate" and any(check.judged and check.path == node.generate for check in node.ensures):
        yield Problem(("generate",), "generates the file that judges it. Name the code under test instead.")
    for name in node.secrets:
        if name in node.env:
            yield Problem(("env", name), f'has "{name}" in both env and secrets. Remove one.')
    if node.for_each is not None and any(name.upper() == "ITEM" for name in node.inputs):
        yield Problem(("inputs",), 'has an input named "item", which for_each sets. Rename the input.')
    paths = item_paths(node) if listed_items(node) else []
    for index, item in enumerate(listed_items(node)):
        try:
            for path, read in paths:
                read(with_item(path, item))
        except ValueError as error:
            yield Problem(("for_each", index), f"has the item {quoted(item)}, for which a path {error}")


def _hidden_from(node: Node, hidden: dict[str, Callable[[str], bool]]) -> Iterator[Problem]:
    """Paths that a node names, but may not see. Those that depend on another node's output are checked when known."""
    if not hidden or not (node.generate or node.write):
        return
    for key, typed in [
        ("generate", node.generate),
        *(("context", path) for path in node.context),
        ("write", node.write),
    ]:
        for path in _copies(typed, node) if typed else ():
            for word, fits in hidden.items():
                if (key, word) != ("write", "private") and fits(path):
                    yield Problem((key,), f"has {quoted(path)} in {key}, but that file is {word}. Name another.")


def _copies(path: str, node: Node) -> Iterator[str]:
    yield path
    for item in listed_items(node) if ITEM in path else ():
        with suppress(ValueError):  # reported with the node's other problems
            yield workspace_path(with_item(path, item))


def _of_graph(nodes: list[Node]) -> Iterator[Problem]:
    places: dict[str, int] = {}
    for index, node in enumerate(nodes):
        try:
            check_id(node.id)
        except Refused as error:
            yield Problem(("nodes", index, "id"), str(error))
        if places.setdefault(node.id, index) != index:
            yield Problem(("nodes", index, "id"), f"two nodes have the id {quoted(node.id)}. Rename one.")
    sound = len(places) == len(nodes)
    for index, node in enumerate(nodes):
        for position, need in enumerate(node.needs):
            if need not in places:
                sound = False
                yield Problem(
                    ("nodes", index, "needs", position), f"node {quoted(node.id)} needs {_unknown(need, node, places)}"
                )
    if not sound:
        return
    try:
        ids = _sorted({node.id: node.needs for node in nodes})
    except CycleError as error:
        yield Problem(("nodes", places[error.args[1][0]], "needs"), _cycle(error))
        return
    for node, location, what in _miswired({id: nodes[places[id]] for id in ids}):
        yield Problem(("nodes", places[node.id], *location), f"node {quoted(node.id)} takes {what}")


def _unknown(id: str, asker: Node, ids: Mapping[str, object]) -> str:
    hint = suggestion(id, (other for other in ids if other != asker.id))
    if all(part in ids for part in id.replace(",", " ").split()):
        hint = " Write several ids as a list: [a, b]."
    return f"{quoted(id)}, which is not in the plan.{hint or ' Add that node, or correct the id.'}"


def _sorted(needs: Mapping[str, Sequence[str]]) -> list[str]:
    graph = {id: [parent for parent in parents if parent in needs] for id, parents in needs.items()}
    return list(TopologicalSorter(graph).static_order())


def _cycle(error: CycleError) -> str:
    ids = [quoted(id)[1:-1] for id in reversed(error.args[1])]
    if len(ids) > 12:
        ids[6:-5] = [f"({len(ids) - 11} more)"]
    return f"the plan has a cycle, in which each node needs the next: {' -> '.join(ids)}. Remove one of these needs."


def _references(node: Node) -> Iterator[tuple[Location, str]]:
    for name, reference in node.inputs.items():
        yield ("inputs", name), reference
    if isinstance(node.for_each, str):
        yield ("for_each",), node.for_each


def _miswired(nodes: dict[str, Node]) -> Iterator[tuple[Node, Location, str]]:
    """One pass over nodes in order. Ancestors whose outputs are taken are bits of a number, kept only while needed."""
    taken = {source(reference)[0] for node in nodes.values() for _, reference in _references(node)}
    if not taken:
        return
    bits = {id: bit for bit, id in enumerate(id for id in nodes if id in taken)}
    children = Counter(need for node in nodes.values() for need in node.needs)
    handed_down: dict[str, int] = {}
    for node in nodes.values():
        ancestors = 0
        for need in node.needs:
            children[need] -= 1
            inherited = handed_down[need] if children[need] else handed_down.pop(need)
            ancestors = ancestors | inherited if ancestors else inherited
        if children[node.id]:
            handed_down[node.id] = ancestors | 1 << bits[node.id] if node.id in bits else ancestors
        for location, reference in _references(node):
            id, output = source(reference)
            if id not in nodes:
                yield node, location, f"an output of {_unknown(id, node, nodes)}"
            elif not ancestors >> bits[id] & 1:
                yield node, location, f"{quoted(reference)}, but does not come after {quoted(id)}. Add it to needs."
            elif why := _unfit(nodes[id], output, as_list=location == ("for_each",)):
                yield node, location, f"{quoted(reference)}, {why}"


def _unfit(giver: Node, output: str, *, as_list: bool) -> str | None:
    if output not in giver.outputs:
        return f"which is not declared.{suggestion(output, giver.outputs) or ' Add it to the outputs of that node.'}"
    if as_list and giver.for_each is None and "array" not in giver.outputs[output].get("type", "array"):
        return "which is not a list, as for_each needs. Declare it with type: array."
    return None
