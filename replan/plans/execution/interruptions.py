"""Work that ended with no verdict: a dead worker, a drain, or a fault of the machinery. None of it spends a repair."""

from msgspec.structs import replace

from replan.plans.core import budgets, effects, model_calls
from replan.plans.core.claims import Claim, assign, check, holds
from replan.plans.core.ending import escalate, undo_failed
from replan.plans.errors import Fault
from replan.plans.execution import attempts
from replan.plans.recovery import tiers
from replan.plans.state.records import Delta, EffectRecord, Failure, StepKind
from replan.plans.state.run import Run

MAX_DEATHS = 5
MAX_FAULTS = 20


def interrupt(run: Run, id: str, *, over: bool) -> StepKind | None:
    """Bring a node to rest, and return the step that has to follow. `over`: nothing of that work can still run."""
    record, node = run.nodes[id], run.node(id)
    budgets.settle(run, id, None)
    if record.state == "executing":
        run.move(id, "requeue")
    if id not in run.in_flight:
        return record.step
    unchecked = record.step != "undo" and run.effects[id].result is not None  # only its checks were cut short
    effects.record(run, id, "done" if unchecked else "unknown", over=over or unchecked)
    if record.void:
        return None
    if node.idempotent and not unchecked:
        run.set(id, approved=True, forced=True)
        return record.step
    if record.step == "undo":
        undo_failed(run, id, "it was interrupted, so whether it took effect is unknown.")
        return None
    run.move(id, "fail")
    return "reconcile"


def _escalate_fault(run: Run, id: str, step: StepKind, message: str) -> None:
    run.set(id, faults=0, deaths=0)
    model_calls.void(run, id)
    if step == "undo":
        return undo_failed(run, id, message)
    if run.nodes[id].state == "ready":
        run.move(id, "fail")
    if step == "reconcile" and run.effects[id].result is None:
        return _unknown(run, id)
    return escalate(run, id, "fault", f'"{id}" cannot go on: {message}', resume=None if step == "run" else step)


def worker_died(run: Run, id: str, *, over: bool) -> StepKind | None:
    run.emit("worker.lost", id, worker=run.nodes[id].worker)
    deaths = run.nodes[id].deaths + 1
    run.set(id, deaths=deaths)
    step = interrupt(run, id, over=over)
    if step and deaths >= MAX_DEATHS:
        _escalate_fault(run, id, step, f"{deaths} workers have died while they ran it.")
        return None
    return step


def let_go(run: Run, claim: Claim, *, over: bool) -> None:
    """The worker has stopped this work, because it was told to or because it is shutting down."""
    if holds(run, claim, even_void=True):
        run.emit("node.stopped", claim.node)
        assign(run, claim.node, step=interrupt(run, claim.node, over=over))


def fault(run: Run, claim: Claim, error: Fault, *, unbilled: bool = False, patience: int = MAX_FAULTS) -> None:
    id = check(run, claim)
    if unbilled:
        budgets.settle(run, id, {})
    faults = run.nodes[id].faults + 1
    run.emit("node.fault", id, message=str(error))
    step = interrupt(run, id, over=run.node(id).run is not None)
    if step is None:
        return
    if error.curable and faults < patience:
        pause = max(error.retry_after or 0, tiers.backoff(faults - 1))
        assign(run, id, step=step, faults=faults, until=run.now + pause, note=f"Trying again in {pause:g} s: {error}")
    else:
        _escalate_fault(run, id, step, str(error))


def _unknown(run: Run, id: str) -> None:
    escalate(
        run,
        id,
        "outcome_unknown",
        f'"{id}" was interrupted after its effect was dispatched, and no check shows whether it happened. '
        "Look, then answer `done` or `not-done`.",
        key=effects.key(run, id),
    )


def reconciled(run: Run, claim: Claim, delta: Delta | None) -> None:
    """After an interrupted effect: a delta if the outside world shows that it happened."""
    if delta is None:
        _unknown(run, check(run, claim))
    else:
        attempts.passed(run, claim, delta, "reconciled")


def returned(run: Run, claim: Claim, result: Delta) -> None:
    """An effect's action has succeeded. From here on, an interruption repeats its checks and nothing else."""
    id = check(run, claim)
    run.effects.put(id, replace(run.effects[id], result=result, outputs=result.outputs))
    run.emit("effect.returned", id, tree=result.tree, outputs=result.outputs or None, log=result.log)


def refuted(run: Run, claim: Claim, failure: Failure) -> None:
    """The checks of an effect that had returned were run again, and one is false."""
    id = check(run, claim)
    effects.record(run, id, "failed")
    attempts.fail(run, claim, failure, run.effects[id].view)


def not_sent(run: Run, claim: Claim, before: EffectRecord | None, approved: bool) -> None:
    """Take back the intent of an effect or an undo that surely never left the worker. `before` is what it replaced."""
    id = check(run, claim)
    if before is None:
        effects.record(run, id, "absent", over=True, undo_due=False)
    else:
        run.effects.put(id, replace(before, undo_due=run.effects[id].undo_due and before.stands))
        run.emit("effect.not_sent", id)
    run.set(id, approved=approved)


def begin_undo(run: Run, claim: Claim) -> None:
    id = check(run, claim)
    effects.record(run, id, "undoing", at=run.now, worker=run.nodes[id].worker, over=False)


def undone(run: Run, claim: Claim, failure: Failure | None, log: str | None) -> None:
    id = check(run, claim)
    run.emit("node.undo_ended", id, failure=failure, log=log)
    if failure is None:
        effects.record(run, id, "undone", over=True)
        assign(run, id)
    else:
        effects.record(run, id, "unknown", over=True)
        tiers.remember(run, id, failure)
        undo_failed(run, id, failure.summary)
