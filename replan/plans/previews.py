"""What an operator's decision would do. The real rule is applied to a copy of the run, so a preview cannot drift."""

from collections.abc import Callable

from replan.plans import lanes
from replan.plans.lifecycle import SETTLED
from replan.plans.records import Json
from replan.plans.run import Run
from replan.plans.task import INVARIANTS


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
    return "follows" if new.state == "pending" and old.state != "pending" else None


def preview(run: Run, rule: Callable[[Run], object]) -> Json:
    """The nodes that a rule affects, by what becomes of them. It raises whatever the rule would."""
    after = copy_of(run)
    rule(after)
    lanes.settle(after)
    fates: dict[str, list[str]] = {}
    for id in after.in_order(after.nodes):
        if id != INVARIANTS and (fate := _fate(run, after, id)):
            fates.setdefault(fate, []).append(id)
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
        "effects": [id for id in fates.get("runs", ()) if after.node(id).outside],
        "asks": [after.escalations[name].message for name in after.open if name not in run.open],
        "status": after.header.ending or after.header.status,
    }
