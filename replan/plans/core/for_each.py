"""`for_each`: one copy of a node for each item. The node itself comes after its copies, and gathers their outputs."""

from replan.plans.core import effects
from replan.plans.errors import Refused
from replan.plans.spec.fields import source
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import MAX_NODES
from replan.plans.spec.values import for_item
from replan.plans.state import events
from replan.plans.state.records import Json
from replan.plans.state.run import Run


def copies(run: Run, id: str) -> list[str]:
    return [node for node in run.definitions[id].needs if run.definitions[node].copy_of == id]


def _own_needs(run: Run, id: str) -> list[str]:
    return [node for node in run.definitions[id].needs if run.definitions[node].copy_of != id]


def draft(run: Run, id: str, items: list[object]) -> list[tuple[Node, object]]:
    """The copies for these items. This changes nothing, so that a refusal leaves the plan whole."""
    if len(run.nodes) - len(copies(run, id)) + len(items) > MAX_NODES + 2:  # the engine's own two do not count
        raise Refused(f'{len(items):,} copies of "{id}" would take the plan past its limit of {MAX_NODES:,} nodes.')
    template = run.planned(id).model_copy(update={"needs": _own_needs(run, id)})
    return [(for_item(template, index, item), item) for index, item in enumerate(items)]


def drafts(run: Run, id: str, outputs: Json) -> dict[str, list[tuple[Node, object]]]:
    """The copies for every node that loops over one of these outputs."""
    found = {}
    for loop in run.in_order(run.loops.get(id, ())):
        name = source(run.definitions[loop].spec["for_each"])[1]
        if not isinstance(outputs[name], list):
            raise Refused(f'The output "{name}" must be a list, as "{loop}" runs for each item of it.')
        found[loop] = draft(run, loop, outputs[name])
    return found


def expand(run: Run, id: str, drafted: list[tuple[Node, object]]) -> None:
    """Put copies into the plan. After a revoke, those whose item is as before stay, with their mending."""
    needs, wanted = _own_needs(run, id), {copy.id: {"item": item} for copy, item in drafted}
    for old in copies(run, id):
        if run.definitions[old].given != wanted.get(old):
            effects.retire(run, old)
            for node in [*run.bridges.get(old, ()), old]:
                run.remove(node)
    for copy, _ in drafted:
        if copy.id not in run.nodes:
            run.add(copy, copy_of=id, given=wanted[copy.id])
    run.set_needs(id, (*needs, *wanted))
    run.emit(events.PlanExpanded(id, copies=len(drafted)))


def gathered(run: Run, id: str) -> Json:
    """Each output as a list over the copies. A skipped copy adds nothing."""
    results = [delta.outputs for copy in copies(run, id) if (delta := run.nodes[copy].delta)]
    return {name: [outputs[name] for outputs in results] for name in run.planned(id).outputs}
