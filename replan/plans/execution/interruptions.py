"""Work that ended with no verdict: a dead worker, a drain, or a fault of the machinery. None of it spends a repair."""

from replan.plans.core import effects, model_calls
from replan.plans.core.claims import Claim, check, holds
from replan.plans.core.ending import escalate, undo_failed
from replan.plans.errors import Fault
from replan.plans.execution import attempts
from replan.plans.recovery import tiers
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Delta, EffectRecord, Failure, StepKind
from replan.plans.state.run import Run

MAX_DEATHS = 5
MAX_FAULTS = 20


def interrupt(run: Run, id: str, *, over: bool) -> StepKind | None:
    """Bring a node to rest, and return the step that has to follow. `over`: nothing of that work can still run."""
    record, node = run.nodes[id], run.node(id)
    model_calls.settle_own(run, id, "drop")
    node_transitions.requeue(run, id)
    if id not in run.in_flight:
        return record.step
    result = None if record.step == "undo" else run.effects[id].result
    if result:  # only its checks were cut short
        effects.succeed(run, id, result)
    else:
        effects.interrupt(run, id, over=over)
    if record.void:
        return None
    if node.idempotent and not result:
        node_transitions.set_approved(run, id, True)
        node_transitions.force(run, id)
        return record.step
    if record.step == "undo":
        undo_failed(run, id, "it was interrupted, so whether it took effect is unknown.")
        return None
    node_transitions.fail(run, id)
    return "reconcile"


def _escalate_fault(run: Run, id: str, step: StepKind, message: str) -> None:
    node_transitions.set_faults(run, id, 0)
    node_transitions.set_deaths(run, id, 0)
    model_calls.drop_all(run, id)
    if step == "undo":
        return undo_failed(run, id, message)
    if run.nodes[id].state == "ready":
        node_transitions.fail(run, id)
    if step == "reconcile" and run.effects[id].result is None:
        return _unknown(run, id)
    return escalate(run, id, "fault", f'"{id}" cannot go on: {message}', resume=None if step == "run" else step)


def worker_died(run: Run, id: str, *, over: bool) -> StepKind | None:
    run.emit(events.WorkerLost(id, run.nodes[id].worker))
    deaths = run.nodes[id].deaths + 1
    node_transitions.set_deaths(run, id, deaths)
    step = interrupt(run, id, over=over)
    if step and deaths >= MAX_DEATHS:
        _escalate_fault(run, id, step, f"{deaths} workers have died while they ran it.")
        return None
    return step


def let_go(run: Run, claim: Claim, *, over: bool) -> None:
    """The worker has stopped this work, because it was told to or because it is shutting down."""
    if holds(run, claim, even_void=True):
        run.emit(events.NodeStopped(claim.node))
        node_transitions.assign(run, claim.node, interrupt(run, claim.node, over=over))


def fault(run: Run, claim: Claim, error: Fault, *, unbilled: bool = False, patience: int = MAX_FAULTS) -> None:
    id = check(run, claim)
    if unbilled:
        model_calls.settle_own(run, id, "fail", used={})
    faults = run.nodes[id].faults + 1
    run.emit(events.NodeFault(id, str(error)))
    step = interrupt(run, id, over=run.node(id).typed_action.command is not None)
    if step is None:
        return
    if error.curable and faults < patience:
        pause = max(error.retry_after or 0, tiers.backoff(faults - 1))
        node_transitions.assign(run, id, step)
        node_transitions.set_faults(run, id, faults)
        node_transitions.delay(run, id, run.now + pause, f"Trying again in {pause:g} s: {error}")
    else:
        _escalate_fault(run, id, step, str(error))


def _unknown(run: Run, id: str) -> None:
    escalate(
        run,
        id,
        "outcome_unknown",
        f'"{id}" was interrupted after its effect was dispatched, and no check shows whether it happened. '
        "Look, then answer `done` or `not-done`.",
        facts={"key": effects.key(run, id)},
    )


def reconciled(run: Run, claim: Claim, delta: Delta | None) -> None:
    """After an interrupted effect: a delta if the outside world shows that it happened."""
    if delta is None:
        _unknown(run, check(run, claim))
    else:
        attempts.passed(run, claim, delta, "reconciled")


def returned(run: Run, claim: Claim, result: Delta) -> None:
    effects.returned(run, check(run, claim), result)


def refuted(run: Run, claim: Claim, failure: Failure) -> None:
    """The checks of an effect that had returned were run again, and one is false."""
    id = check(run, claim)
    effects.fail(run, id)
    attempts.fail(run, claim, failure, run.effects[id].view)


def not_sent(run: Run, claim: Claim, before: EffectRecord | None, approved: bool) -> None:
    """Take back an intent that never left the worker, and give back the approval that it used."""
    id = check(run, claim)
    effects.take_back(run, id, before)
    node_transitions.set_approved(run, id, approved)


def begin_undo(run: Run, claim: Claim) -> None:
    effects.begin_undo(run, check(run, claim))


def undone(run: Run, claim: Claim, failure: Failure | None, log: str | None) -> None:
    id = check(run, claim)
    run.emit(events.UndoEnded(id, failure, log))
    if failure is None:
        effects.finish_undo(run, id, over=True)
        node_transitions.assign(run, id)
    else:
        effects.interrupt(run, id, over=True)
        node_transitions.add_failure(run, id, failure)
        undo_failed(run, id, failure.summary)
