"""How work stops: a node that cannot go on, a halt, and the end of a run."""

from typing import Any

from replan.plans import cascade, effects, escalations
from replan.plans.claims import assign, withdraw
from replan.plans.records import Reason, Status
from replan.plans.run import Run

_NEVER_SKIPPED: tuple[Reason, ...] = ("invariant", "outcome_unknown", "fault")
"""These say nothing about whether an optional node can be done, and a person has to know of them."""


def end(run: Run, status: Status, reason: str, *, undo: bool = False) -> None:
    """Start the end. Only a cancel stops an effect in flight; the status is final once effects are at rest."""
    run.update(ending=run.header.ending or status, reason=run.header.reason or reason)
    for id in list(run.nodes):
        if id not in run.to_undo and (status == "cancelled" or id not in run.in_flight):
            withdraw(run, id, status)
    for name in list(run.open):
        if run.escalations[name].reason != "undo_failed":
            escalations.close(run, name, status)
    if undo or run.task.on_failure == "undo":
        effects.call_for_undo(run, list(run.effects))


def optional_target(run: Run, id: str) -> str | None:
    """The node to skip where this one would escalate."""
    target = run.served(id)
    return target if target and run.planned(target).optional else None


def escalate(run: Run, id: str | None, reason: Reason, message: str, **details: Any) -> None:
    """Tier 3: hand a failed node, or with no node the whole run, to an operator."""
    if id is not None:
        assign(run, id, mending=None if reason != "fault" else run.nodes[id].mending)
        if run.header.ending:
            return None
        if reason not in _NEVER_SKIPPED and (target := optional_target(run, id)):
            return cascade.skip(run, target, message)
        cascade.invalidate(run, id)
    name = escalations.ask(run, id, reason, message, **details)
    halts = run.escalations[name].halts
    if run.task.on_escalation == "fail":
        escalations.close(run, name, "failed")
        run.update(doomed=run.header.doomed or message)
        if halts:
            end(run, "failed", message)
    elif halts:
        for node in [node for node in run.running if node not in run.in_flight]:
            withdraw(run, node, "halted")
            run.set(node, step="run")


def undo_failed(run: Run, id: str, why: str) -> None:
    """Earlier effects are not undone beneath one that still stands."""
    assign(run, id)
    message = f'The undo of "{id}" did not succeed: {why}'
    name = escalations.ask(run, id, "undo_failed", message)
    if run.task.on_escalation == "fail":
        escalations.close(run, name, "failed")
        end(run, "failed", message)
        effects.leave_standing(run, run.to_undo)
