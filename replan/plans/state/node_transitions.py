"""Every change that a rule can make to a node's record, by name. Nothing else writes one.

A change of state goes through the table in `lifecycle`. The rules decide when a change is due, and add its event.
"""

from typing import Any

from msgspec.structs import replace

from replan.common.files import Tree
from replan.plans.state.lifecycle import NODE, NodeMove
from replan.plans.state.records import Amounts, Delta, Failure, Json, Mending, ReusableResult, SearchRecord, StepKind
from replan.plans.state.run import Run

_KEPT_FAILURES, _KEPT_HINTS = 4, 3
_UNCLAIMED: dict[str, Any] = {"ticket": 0, "take": 0, "worker": None, "void": False}


def _change(run: Run, id: str, **fields: Any) -> None:
    run.nodes.put(id, replace(run.nodes[id], **fields))


def _move(run: Run, id: str, move: NodeMove, **fields: Any) -> None:
    record = run.nodes[id]
    run.nodes.put(id, replace(record, state=NODE.after(record.state, move), **fields))


# Changes of state


def unlock(run: Run, id: str, *, quick: bool, tainted: bool, effects: int) -> None:
    """Make a node ready on a new view. What was found or approved on an earlier one is forgotten."""
    _move(
        run,
        id,
        "unlock",
        step="run",
        quick=quick,
        tainted=tainted,
        effects=effects,
        view=None,
        delta=None,
        pinned=None,
        approved=False,
        unapproved=False,
        answer=None,
        note=None,
    )


def start(run: Run, id: str, view: Tree, attempts: int) -> None:
    _move(run, id, "start", view=view, attempts=attempts, started_at=run.now, ended_at=None, kept=None, note=None)


def start_reusing(run: Run, id: str, view: Tree) -> None:
    """Start a node whose earlier result stands again. That is no attempt."""
    _move(run, id, "start", view=view, started_at=run.now)


def verify(run: Run, id: str, delta: Delta, layers: dict[str, int], *, tainted: bool, effects: int) -> None:
    _move(
        run,
        id,
        "verify",
        **_UNCLAIMED,
        step=None,
        note=None,
        delta=delta,
        layers=layers,
        ended_at=run.now,
        tainted=tainted,
        effects=effects,
        forced=False,
        kept=None,
        faults=0,
    )


def fail(run: Run, id: str) -> None:
    """Mark a node as failed, unless it is already, as an interrupted effect is until its outcome is known."""
    if run.nodes[id].state != "failed":
        _move(run, id, "fail", ended_at=run.now)


def end_failed_attempt(run: Run, id: str) -> None:
    fail(run, id)
    _change(run, id, **_UNCLAIMED, step=None, note=None, ended_at=run.now, forced=False, faults=0, delta=None)


def fail_unapproved(run: Run, id: str) -> None:
    fail(run, id)
    _change(run, id, delta=None, ended_at=run.now, unapproved=True)


def requeue(run: Run, id: str) -> None:
    """Make a node ready again if it is executing."""
    if run.nodes[id].state == "executing":
        _move(run, id, "requeue")


def retry(run: Run, id: str, *, quick: bool) -> None:
    _move(run, id, "retry", **_UNCLAIMED, step="run", note=None, mending=None, answer=None, delta=None, quick=quick)


def await_bridge(run: Run, id: str) -> None:
    _move(run, id, "bridge", **_UNCLAIMED, step=None, note=None, mending=None, planned=True)


def invalidate(run: Run, id: str) -> None:
    _move(run, id, "invalidate")


def revoke(run: Run, id: str, kept: ReusableResult | None, *, held: bool) -> None:
    """Take back a node's result. A node that is `held` stays invalidated until `release_revoked`."""
    if run.nodes[id].state != "invalidated":
        invalidate(run, id)
    _change(run, id, kept=kept, delta=None, forced=True, retried=0, revoked=held)


def release_revoked(run: Run, id: str) -> None:
    _change(run, id, revoked=False)


def restore(run: Run, id: str) -> None:
    _move(run, id, "restore")


def skip(run: Run, id: str, why: str) -> None:
    _move(run, id, "skip", delta=None, note=why, through=None)


def set_shortcut(run: Run, id: str, through: tuple[str, ...] | None) -> None:
    _change(run, id, through=through)


# The next step, and the claim on it


def assign(run: Run, id: str, step: StepKind | None = None, *, note: str | None = None) -> None:
    """End a node's claim, and say what a worker is to do next, if anything."""
    _change(run, id, **_UNCLAIMED, step=step, note=note)


def set_step(run: Run, id: str, step: StepKind) -> None:
    """Say what is to be done next, and keep the claim."""
    _change(run, id, step=step)


def give_ticket(run: Run, id: str, ticket: int) -> None:
    _change(run, id, ticket=ticket)


def claim(run: Run, id: str, ticket: int, take: int, worker: str) -> None:
    _change(run, id, ticket=ticket, take=take, since=run.seq, worker=worker)


def stop(run: Run, id: str) -> None:
    """End whatever a node does or waits for. An effect in flight keeps its ticket until it has stopped."""
    if id in run.in_flight:
        _change(run, id, void=True)
    else:
        assign(run, id)
    _change(run, id, until=None, event=None, mending=None)


def set_faults(run: Run, id: str, faults: int) -> None:
    _change(run, id, faults=faults)


def set_deaths(run: Run, id: str, deaths: int) -> None:
    _change(run, id, deaths=deaths)


# Waiting


def set_timer(run: Run, id: str, until: float | None) -> None:
    _change(run, id, until=until)


def delay(run: Run, id: str, until: float | None, note: str | None) -> None:
    """Hold a node until a time, and say why. With None it is not held."""
    _change(run, id, until=until, note=note)


def listen(run: Run, id: str, event: str | None) -> None:
    _change(run, id, event=event)


def end_wait(run: Run, id: str, answer: Json) -> None:
    _change(run, id, **_UNCLAIMED, step="run", note=None, answer=answer, event=None, until=None)


def await_operator(run: Run, id: str, escalation: str) -> None:
    _change(run, id, escalation=escalation)


def end_escalation(run: Run, id: str) -> None:
    _change(run, id, escalation=None, until=None)


def set_approved(run: Run, id: str, approved: bool) -> None:
    _change(run, id, approved=approved)


def withhold_approval(run: Run, id: str) -> None:
    _change(run, id, unapproved=True)


def hold_result(run: Run, id: str, delta: Delta) -> None:
    """Keep a result that an operator has to see before it is verified."""
    _change(run, id, delta=delta)


def offer_result(run: Run, id: str, kept: ReusableResult) -> None:
    _change(run, id, kept=kept)


# Recovery


def set_view(run: Run, id: str, view: Tree) -> None:
    _change(run, id, view=view)


def add_failure(run: Run, id: str, failure: Failure) -> None:
    """Keep the first failure, which is the author's own, and the latest few."""
    first, *later = (*run.nodes[id].failures, failure)
    _change(run, id, failures=(first, *later[1 - _KEPT_FAILURES :]))


def count_retry(run: Run, id: str) -> None:
    _change(run, id, retried=run.nodes[id].retried + 1)


def force(run: Run, id: str) -> None:
    """Let a node's action run although it is quarantined."""
    _change(run, id, forced=True)


def set_pinned(run: Run, id: str, pinned: bool | None) -> None:
    _change(run, id, pinned=pinned)


def mark_planned(run: Run, id: str) -> None:
    _change(run, id, planned=True)


def set_mending(run: Run, id: str, mending: Mending | None) -> None:
    _change(run, id, mending=mending)


def ask_model(run: Run, id: str, mending: Mending) -> None:
    _change(run, id, **_UNCLAIMED, step="ask", note=None, mending=mending)


def use_repair(run: Run, id: str, action: Json) -> None:
    _change(run, id, action=action, author="model")


def drop_repair(run: Run, id: str) -> None:
    """Forget a model's action, if the node has one. What runs next is the action that a person gave."""
    if run.nodes[id].author == "model":
        run.nodes.put(id, run.nodes[id].without_repair())


def use_operators_action(run: Run, id: str, action: Json) -> None:
    _change(run, id, action=action, ordered=action, author="operator")


def drop_action(run: Run, id: str) -> None:
    _change(run, id, action=None, author=None, ordered=None)


def add_hints(run: Run, id: str, *hints: str) -> None:
    _change(run, id, hints=(*run.nodes[id].hints, *hints)[-_KEPT_HINTS:])


def set_search(run: Run, id: str, search: SearchRecord) -> None:
    _change(run, id, search=search)


# Spending


def set_spent(run: Run, id: str, spent: Amounts) -> None:
    _change(run, id, spent=spent)


def set_granted(run: Run, id: str, granted: Amounts) -> None:
    _change(run, id, granted=granted)


def set_reserved(run: Run, id: str, reserved: dict[str, Amounts]) -> None:
    _change(run, id, reserved=reserved)
