"""How work stops: a node that cannot go on, a halt, and the end of a run."""

from typing import Unpack

from replan.plans.core import cascade, effects, escalations
from replan.plans.core.claims import withdraw
from replan.plans.state import node_transitions, run_transitions
from replan.plans.state.lifecycle import RunStatus
from replan.plans.state.records import Reason
from replan.plans.state.run import Run

_NEVER_SKIPPED: tuple[Reason, ...] = ("invariant", "outcome_unknown", "fault")
"""These say nothing about whether an optional node can be done, and a person has to know of them."""


def stop_work(run: Run, status: RunStatus) -> None:
    """Undos go on, and only a cancel stops an effect in flight."""
    for id, record in list(run.nodes.items()):
        undoing = id in run.to_undo and (record.step == "undo" or record.escalation in run.failed_undos)
        if not undoing and (status == "cancelled" or id not in run.in_flight):
            withdraw(run, id, status)
    for name in [name for name in run.open if name not in run.failed_undos]:
        escalations.close(run, name, status)


def end(run: Run, status: RunStatus, reason: str, *, undo: bool = False) -> None:
    """Start the end. The status is final once effects are at rest."""
    first = run.header.ending is None
    run_transitions.begin_ending(run, status, reason)
    stop_work(run, status)
    if undo or (first and run.task.on_failure == "undo"):
        effects.call_for_undo(run, list(run.effects))


def optional_target(run: Run, id: str) -> str | None:
    """The node to skip where this one would escalate."""
    target = run.served(id)
    return target if target and run.planned(target).optional else None


def escalate(run: Run, id: str | None, reason: Reason, message: str, **details: Unpack[escalations.Details]) -> None:
    """Tier 3: hand a failed node, or with no node the whole run, to an operator."""
    if id is not None:
        node_transitions.assign(run, id)
        if reason != "fault":  # after a fault, the same exchange with the model may go on
            node_transitions.set_mending(run, id, None)
        if run.header.ending:
            return
        if reason not in _NEVER_SKIPPED and (target := optional_target(run, id)):
            cascade.skip(run, target, message)
            return
        cascade.invalidate(run, id)
    name = escalations.ask(run, id, reason, message, **details)
    halts = run.escalations[name].halts
    if run.task.on_escalation == "fail":
        escalations.close(run, name, "failed")
        run_transitions.doom(run, message)
        if halts:
            end(run, "failed", message)
    elif halts:
        for node in [node for node in run.running if node not in run.in_flight]:
            withdraw(run, node, "halted")
            node_transitions.set_step(run, node, "run")


def undo_failed(run: Run, id: str, why: str) -> None:
    """Earlier effects are not undone beneath one that still stands."""
    node_transitions.assign(run, id)
    message = f'The undo of "{id}" did not succeed: {why}'
    name = escalations.ask(run, id, "undo_failed", message)
    if run.task.on_escalation == "fail":
        escalations.close(run, name, "failed")
        end(run, "failed", message)
        effects.leave_standing(run, run.to_undo)
