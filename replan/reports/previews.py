"""What an operator's decision would do. The real rule is applied to a copy of the run, so a preview cannot drift."""

from collections.abc import Callable, Iterable

from replan.common.graph import walk
from replan.plans.core import approvals
from replan.plans.execution import lanes
from replan.plans.spec.task import INVARIANTS
from replan.plans.state.lifecycle import SETTLED
from replan.plans.state.records import Json
from replan.plans.state.run import Run

_WILL_RUN = ("runs", "added", "follows")


def copy_of(run: Run) -> Run:
    """Rows are frozen, so the two may share them."""
    copy = Run(run.id, run.setup, run.header, run.seq, run.head)
    copy.now = run.now
    for name, table in run.tables.items():
        for key, row in table.items():
            copy.tables[name].load(key, row)
    return copy


def _fate(before: Run, after: Run, id: str) -> str | None:
    old, new = before.nodes.get(id), after.nodes[id]
    if old is None:
        return "added"
    if new.state in SETTLED and old.state != new.state:
        return new.state
    if id in after.to_undo:
        return "undone"
    if old == new or after.header.ending:
        return None
    if old.state == "verified" and new.state != "verified":
        return "reused" if new.kept else "runs"
    if new.step and new.step != old.step:
        return "mended" if new.step in ("ask", "diagnose", "probe") else "runs"
    if new.escalation and new.escalation != old.escalation:
        return "asks"
    return None


def _pending_below(run: Run, ids: Iterable[str]) -> list[str]:
    def below(id: str) -> Iterable[str]:
        return ids if id == "" else run.children[id]

    return [id for id in walk("", below) if run.nodes[id].state == "pending"]


def _following(after: Run, fated: dict[str, str]) -> dict[str, str]:
    """What becomes of the pending nodes below those that the rule has set going."""
    going = {id: fate for id, fate in fated.items() if fate != "asks"}
    unapproved = set(_pending_below(after, [id for id in after.nodes if approvals.is_withheld(after, id)]))
    return {
        id: "skipped" if id in unapproved and after.planned(id).outside else "follows"
        for id in _pending_below(after, going)
        if id not in going
    }


def preview(run: Run, rule: Callable[[Run], object]) -> Json:
    """The nodes that a rule affects, by what becomes of them. It raises whatever the rule would."""
    after = copy_of(run)
    rule(after)
    lanes.settle(after)
    fated = {id: fate for id in after.nodes if id != INVARIANTS and (fate := _fate(run, after, id))}
    if not after.header.ending:
        fated |= _following(after, fated)
    fates: dict[str, list[str]] = {}
    for id in after.in_order(fated):
        fates.setdefault(fated[id], []).append(id)
    if removed := [id for id in run.nodes if id not in after.nodes]:
        fates["removed"] = removed
    untouched = (
        id
        for id, record in after.nodes.items()
        if id != INVARIANTS and record.state == "verified" and record == run.nodes.get(id) and id not in after.to_undo
    )
    return {
        "nodes": fates,
        "kept": sum(1 for _ in untouched),
        "effects": [id for id, fate in fated.items() if fate in _WILL_RUN and after.node(id).outside],
        "asks": [after.escalations[name].message for name in after.open if name not in run.open],
        "status": after.header.ending or after.header.status,
    }
