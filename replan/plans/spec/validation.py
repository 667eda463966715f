"""The rules that span a whole task: ids, the graph, the wiring of outputs to inputs, and the limits."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from replan.plans.errors import Refused
from replan.plans.spec import graph
from replan.plans.spec.fields import matcher, quoted, source, suggestion, workspace_path
from replan.plans.spec.node_rules import check_id, describe_cycle, listed_items, misplaced, node_problems
from replan.plans.spec.nodes import Node
from replan.plans.spec.problems import Location, Problem
from replan.plans.spec.schemas import mismatch
from replan.plans.spec.task import MAX_NODES, MAX_TASK_BYTES, Task
from replan.plans.spec.values import ITEM, default_of, item_paths, with_item

MAX_ITEM_PATHS = 20 * MAX_NODES
TOO_MANY_NODES = f"the plan has more than {MAX_NODES:,} nodes, which is the limit. Split it into several tasks."
TOO_LARGE = f"the task is larger than {MAX_TASK_BYTES >> 20} MB, which is the limit. Move data into the workspace."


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
            found = chain(node_problems(node), _hidden_from(node, hidden)) if hidden else node_problems(node)
            for location, what in found:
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
    for location, what in chain(misplaced("invariants", task.invariants), misplaced("accept", task.accept)):
        yield Problem(location, f"the task {what}")
    if task.sealed and task.includes_git:
        yield Problem(("include",), "the task includes .git, whose history may hold the sealed files. Leave it out.")
    for name, schema in task.params.items():
        if "default" in schema and (why := mismatch(schema, default_of(schema))):
            yield Problem(("params", name, "default"), f'the default of "{name}" does not fit its schema: {why}.')


def _hidden_from(node: Node, hidden: dict[str, Callable[[str], bool]]) -> Iterator[Problem]:
    """Paths that a node names, but may not see. Those that depend on another node's output are checked when known."""
    action = node.typed_action
    for key, typed in action.paths():
        for path in _copies(typed, node):
            for word, fits in hidden.items():
                if (word == "sealed" or action.by_model) and fits(path):  # the author's own action sees private files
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
    sound, is_in_order = len(places) == len(nodes), True
    for index, node in enumerate(nodes):
        for position, need in enumerate(node.needs):
            if need not in places:
                sound = False
                yield Problem(
                    ("nodes", index, "needs", position), f"node {quoted(node.id)} needs {_unknown(need, node, places)}"
                )
            elif places[need] >= index:
                is_in_order = False
    if not sound:
        return
    if is_in_order and not any(_miswired({node.id: node for node in nodes})):
        return  # as most plans do, which then need not wait for networkx to be imported
    needs = {node.id: node.needs for node in nodes}
    ids = graph.in_layers(needs)
    if ids is None:
        cycle = graph.first_cycle(needs)
        yield Problem(("nodes", places[cycle[0]], "needs"), describe_cycle(cycle))
        return
    for node, location, what in _miswired({id: nodes[places[id]] for id in ids}):
        yield Problem(("nodes", places[node.id], *location), f"node {quoted(node.id)} takes {what}")


def _unknown(id: str, asker: Node, ids: Mapping[str, object]) -> str:
    hint = suggestion(id, (other for other in ids if other != asker.id))
    if all(part in ids for part in id.replace(",", " ").split()):
        hint = " Write several ids as a list: [a, b]."
    return f"{quoted(id)}, which is not in the plan.{hint or ' Add that node, or correct the id.'}"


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
