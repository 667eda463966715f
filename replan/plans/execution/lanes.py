"""Handing out work. A lane is the set of nodes under one ticket, which one activity runs."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from replan.plans.core import budgets, effects
from replan.plans.core.claims import Claim
from replan.plans.core.ending import end, escalate, stop_work
from replan.plans.execution import interruptions
from replan.plans.execution.assignments import Assignment, prepare
from replan.plans.execution.attempts import may_start
from replan.plans.recovery import eligibility
from replan.plans.spec.task import ACCEPT
from replan.plans.state import events, node_transitions, run_transitions
from replan.plans.state.lifecycle import ENDED, RunStatus
from replan.plans.state.run import Run

MAX_LANES = 500
MAX_LANE_NODES = 1024
MODELS = "models"


class Holder(Struct, frozen=True):
    """The worker that has a ticket."""

    worker: str
    take: int


def queue_of(run: Run, ticket: int) -> str | None:
    """None if the work is for any worker that runs nodes."""
    id = next(iter(run.tickets[ticket]))
    record = run.nodes[id]
    if record.step == "ask" and not eligibility.is_searched(run, id):  # a search tries what it buys in a sandbox
        return MODELS
    return None if record.step == "run" and record.quick else run.planned(id).queue


def is_all_quick(run: Run) -> bool:
    """Whether the only ticket is one of quick nodes, which no worker has taken."""
    if len(run.tickets) != 1:
        return False
    record = run.nodes[next(iter(*run.tickets.values()))]
    return record.step == "run" and record.quick and not record.worker


def label(run: Run, ticket: int) -> str:
    nodes = run.tickets[ticket]
    first = next(iter(nodes))
    return f"{run.nodes[first].step} {first}" + (f" and {len(nodes) - 1} more" if len(nodes) > 1 else "")


def _next_due(run: Run, kind: str, most: int) -> list[str]:
    if kind in ("run", "quick") and run.task.concurrency:
        most = min(most, run.task.concurrency - len(run.running))
    return list(islice(run.due.get(kind, ()), max(most, 0)))


def _issue(run: Run, ids: Iterable[str]) -> None:
    ticket = run_transitions.new_ticket(run)
    for id in ids:
        node_transitions.give_ticket(run, id, ticket)


def _dispatch(run: Run) -> None:
    if run.header.ending or not run.header.paused:
        for id in _next_due(run, "undo", 1):
            _issue(run, [id])
    if not may_start(run):
        return
    while len(run.tickets) < MAX_LANES and (ids := _next_due(run, "quick", MAX_LANE_NODES)):
        _issue(run, ids)
    for kind in ("recovery", "run"):
        for id in _next_due(run, kind, MAX_LANES - len(run.tickets)):
            _issue(run, [id])


def _can_move(run: Run) -> bool:
    """Whether anything will happen without a person."""
    if run.halts:
        return bool(run.in_flight)
    timed = (run.nodes[id] for id in run.timers)
    waits_count = not run.header.doomed
    return bool(run.tickets or run.due) or any(
        record.step or (waits_count and not record.escalation and not record.event) for record in timed
    )


def _status(run: Run) -> RunStatus:
    header = run.header
    if header.ending:
        if run.in_flight or run.to_undo:
            return "waiting" if run.open else "running"
        return header.ending
    if header.paused:
        return "paused"
    return "waiting" if run.open and not _can_move(run) else "running"


def settle(run: Run) -> None:
    """The last rule of every commit: give a ticket to all that may start, and work out the run's status."""
    if run.header.status not in ENDED:
        _move_on(run)
    if run.changed and not run.events:
        run.emit(events.RecordsChanged())


def _move_on(run: Run) -> None:
    effects.advance(run)
    if not run.header.ending:
        if run.nodes[ACCEPT].state == "verified":
            run_transitions.begin_ending(run, "accepted")
        elif not run.halts and budgets.is_late(run) and (_can_move(run) or run.listeners):
            escalate(run, None, "budget", "The run's time is spent. `grant time=10m` adds more.")
    if run.header.doomed and not run.header.ending and not _can_move(run):
        end(run, "failed", run.header.doomed)
    if run.header.ending:
        effects.advance(run)  # again, as an end may have called for undos
    if run.due:
        _dispatch(run)
    if (status := _status(run)) != run.header.status:
        if status in ENDED and status != "accepted":
            stop_work(run, status)  # whatever an effect that ended late has unlocked
        run_transitions.set_status(run, status)
        accepted = run.nodes[ACCEPT].delta if status == "accepted" else None
        run.emit(events.OF_RUN_STATUS[status](run.header.reason or None, accepted.tree if accepted else None))
    elif run.changed and not run.events:
        run.emit(events.RunDispatched(run.header.issued))  # every commit moves the trail's head


def wake_at(run: Run) -> float | None:
    """When `tick` and `settle` next have something to do."""
    times = [run.timers[run.timers.first()]] if run.timers else []
    if (deadline := budgets.deadline(run)) and deadline > run.now and not run.header.ending:
        times.append(deadline)
    return min(times, default=None)


def _claim(run: Run, ids: Iterable[str], ticket: int, holder: Holder) -> list[Assignment]:
    assignments = []
    for id in ids:
        if run.nodes[id].ticket in (0, ticket) and run.nodes[id].step:  # starting an earlier one may have halted it
            node_transitions.claim(run, id, ticket, holder.take, holder.worker)
            if assignment := prepare(run, id):
                assignments.append(assignment)
    return assignments


def take(
    run: Run, ticket: int, worker: str, dead: Holder | None = None, over: bool = False
) -> list[Assignment] | Holder:
    """Claim a ticket's nodes. If a worker has them, it is returned instead, unless it is the one found `dead`."""
    ids = list(run.tickets.get(ticket, ()))
    if not ids:
        return []
    record = run.nodes[ids[0]]
    if record.worker:
        if Holder(record.worker, record.take) != dead:
            return Holder(record.worker, record.take)
        for id in ids:
            if run.nodes[id].ticket == ticket:
                if step := interruptions.worker_died(run, id, over=over):
                    node_transitions.set_step(run, id, step)
                else:
                    node_transitions.assign(run, id)
        ids = list(run.tickets.get(ticket, ()))
    if ids and run.nodes[ids[0]].step != "undo" and not may_start(run):
        for id in ids:
            node_transitions.assign(run, id, run.nodes[id].step)
        return []
    assignments = _claim(run, ids, ticket, Holder(worker, record.take + 1))
    if assignments and not assignments[0].started:
        run.emit(events.NodeClaimed(ids[0], assignments[0].record.step, worker))
    return assignments


def absorb(run: Run, claim: Claim, worker: str) -> list[Assignment]:
    """Let a lane that has just committed a quick node go on with the quick nodes that are due."""
    if "quick" not in run.due or not may_start(run):
        return []
    room = MAX_LANE_NODES - len(run.tickets.get(claim.ticket, ()))
    return _claim(run, _next_due(run, "quick", room), claim.ticket, Holder(worker, claim.take))
