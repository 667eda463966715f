"""The rules that a node keeps, be it from a task file, a model or an operator. They also run inside commits."""

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from replan.plans.errors import Refused
from replan.plans.spec.actions import ACTION_KINDS
from replan.plans.spec.checks import Check, Place
from replan.plans.spec.fields import quoted
from replan.plans.spec.kinds import in_words, kinds_that_take
from replan.plans.spec.nodes import Node
from replan.plans.spec.problems import Problem
from replan.plans.spec.task import ACCEPT, INVARIANTS
from replan.plans.spec.values import item_paths, with_item

MAX_ID = 128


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
    for _, what in node_problems(node):
        raise Refused(f"Node {quoted(node.id)} {what}")


def order(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """The ids of a bridge, each after all that it needs. Ids that are not keys are ignored. Raises Refused for a cycle.

    It uses the standard library, as a commit must not wait for networkx to be imported.
    """
    graph = {id: [parent for parent in parents if parent in needs] for id, parents in needs.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise Refused(describe_cycle(error.args[1])) from None


def describe_cycle(cycle: Sequence[str]) -> str:
    """Each node of `cycle` is needed by the next, and the last is the first again."""
    ids = [quoted(id)[1:-1] for id in reversed(cycle)]
    if len(ids) > 12:
        ids[6:-5] = [f"({len(ids) - 11} more)"]
    return f"the plan has a cycle, in which each node needs the next: {' -> '.join(ids)}. Remove one of these needs."


def listed_items(node: Node) -> list[Any]:
    """Those of a for_each that is written out."""
    return node.for_each if isinstance(node.for_each, list) else []


def misplaced(place: Place, checks: list[Check], *, after_command: bool = False) -> Iterator[Problem]:
    """The checks that may not stand in this list."""
    for index, check in enumerate(checks):
        typed = check.typed
        if place in typed.places and (after_command or not typed.is_about_exit):
            continue
        home = in_words(typed.places, "or")
        if typed.is_about_exit:
            home = f"the {home} of a node with a run action"
        article = "an" if check.kind[0] in "aeiou" else "a"
        yield Problem((place, index), f"has {article} {check.kind} check in {place}. Move it to {home}.")


def _is_judged_by(node: Node, path: str) -> bool:
    return any(check.typed.level == "judged" and path in check.typed.named_paths for check in node.ensures)


def node_problems(node: Node) -> Iterator[Problem]:
    """What is wrong with a node, apart from its place in the plan."""
    action = node.typed_action
    if node.requires or node.ensures:
        yield from misplaced("requires", node.requires)
        yield from misplaced("ensures", node.ensures, after_command=action.command is not None)
    if node.outside and not action.can_have_effect:
        yield Problem(("effect",), "has an outside effect, which only a run or tool action can have. Give it one.")
    if action.waits and node.timeout != Node.model_fields["timeout"].default:
        yield Problem(("timeout",), "waits, so timeout does not apply. Use expires.")
    if node.outputs and not action.gives_outputs:
        yield Problem(("outputs",), f"declares outputs, which {node.kind} does not give. Remove them, or use run.")
    if node.context and not action.takes_context:
        takers = kinds_that_take("context", ACTION_KINDS)
        yield Problem(("context",), f"has context, which only {takers} takes. Remove it, or add {takers}.")
    if action.generated_file and _is_judged_by(node, action.generated_file):
        yield Problem((action.keys()[0],), "generates the file that judges it. Name the code under test instead.")
    for name in node.secrets:
        if name in node.env:
            yield Problem(("env", name), f'has "{name}" in both env and secrets. Remove one.')
    if node.for_each is not None and any(name.upper() == "ITEM" for name in node.inputs):
        yield Problem(("inputs",), 'has an input named "item", which for_each sets. Rename the input.')
    items = listed_items(node)
    paths = item_paths(node) if items else []
    for index, item in enumerate(items):
        try:
            for path, read in paths:
                read(with_item(path, item))
        except ValueError as error:
            yield Problem(("for_each", index), f"has the item {quoted(item)}, for which a path {error}")
