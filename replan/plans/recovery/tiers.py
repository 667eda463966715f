"""Choosing the cheapest tier that may mend a failed node: retry, local repair, resynthesis, escalation."""

from typing import Any

from msgspec.structs import replace

from replan.plans.core import budgets, cascade, privacy
from replan.plans.core.claims import Claim, assign, check
from replan.plans.core.ending import escalate, optional_target
from replan.plans.recovery import eligibility
from replan.plans.spec.task import INVARIANTS
from replan.plans.state.records import Failure, Mending, NodeRecord, Reason
from replan.plans.state.run import Run

_KEPT_FAILURES = 4


def backoff(tries: int) -> float:
    return min(0.25 * 2.0 ** min(tries, 10), 60)


def remember(run: Run, id: str, failure: Failure) -> None:
    """Keep the first failure, which is the author's own, and the latest."""
    failures = (*run.nodes[id].failures, failure)
    run.set(id, failures=failures[:1] + failures[1:][1 - _KEPT_FAILURES :])


def what_failed(run: Run, id: str) -> str:
    failures = run.nodes[id].failures
    return f'"{id}" failed: {failures[-1].summary}' if failures else f'"{id}" failed.'


def run_again(run: Run, id: str, **fields: Any) -> None:
    assign(run, id, step="run", mending=None, answer=None, delta=None, **fields)
    run.move(id, "retry", quick=cascade.is_quick(run, id))
    cascade.restore(run, run.children[id])


def recover(run: Run, id: str) -> None:
    """Decide what follows a failure."""
    node, record = run.node(id), run.nodes[id]
    failure = record.failures[-1]
    if failure.kind == "invariant" or id == INVARIANTS:
        where = "at the start" if id == INVARIANTS else f'at "{id}"'
        escalate(run, id, "invariant", f"An invariant is false {where}: {failure.summary}")
    elif record.retried < node.retries and failure.kind != "quarantined":
        run.emit("node.retried", id)
        run_again(
            run, id, retried=record.retried + 1, forced=True, until=run.now + backoff(record.retried), note="Retrying."
        )
    elif node.outside and failure.kind == "postcondition":
        escalate(run, id, "effect_failed", f"{what_failed(run, id)} It may have changed the outside world.")
    elif record.pinned is None and (run.task.invariants or eligibility.pinned_on_its_face(run, id) is None):
        assign(run, id, step="diagnose")
    else:
        mend(run, id)


def diagnosed(run: Run, claim: Claim, broken: Failure | None, some_check_false: bool) -> None:
    """Go on, knowing which invariant is false on the node's view, and whether any of its strong checks is."""
    id = check(run, claim)
    if broken:
        remember(run, id, broken)
        return recover(run, id)
    pinned = eligibility.pinned_on_its_face(run, id)
    run.set(id, pinned=not some_check_false if pinned is None else pinned)
    run.emit("node.diagnosed", id, pinned=run.nodes[id].pinned)
    return mend(run, id)


def is_pinned(run: Run, id: str) -> bool:
    found = run.nodes[id].pinned
    return eligibility.pinned_on_its_face(run, id) is not False if found is None else found


def mend(run: Run, id: str) -> None:
    if eligibility.consent(run, id) is False:
        message = f"{what_failed(run, id)} {eligibility.KEPT_AWAY}"
        return escalate(run, id, "not_repairable", message, without=("hint", "grant"))
    if hidden := privacy.hidden_list(run, id):
        message = f"{what_failed(run, id)} {privacy.why_kept_away(hidden)}"
        return escalate(run, id, "not_repairable", message, without=("hint", "grant"))
    repairable = (
        run.nodes[id].failures[-1].kind != "precondition"
        and run.node(id).kind is not None
        and not is_pinned(run, id)
        and eligibility.may_run_unattended(run, id)
    )
    if repairable and budgets.left(run, id, "repairs") >= 1:
        return assign(run, id, step="ask", mending=Mending("repair"))
    return resynthesize(run, id)


def reconsider(run: Run, id: str) -> None:
    """After a hint or a grant. A search that was waiting for one goes on, with the candidates that it has."""
    search = run.nodes[id].search
    if not (search and search.stopped and search.resumable):
        mend(run, id)
    elif search.want == "file":
        run_again(run, id, forced=True)
    else:
        assign(run, id, step="ask", mending=Mending(search.want))


def is_first_plan(run: Run, id: str) -> bool:
    return run.planned(id).kind is None and run.definitions[id].author == "user" and not run.nodes[id].planned


def can_replan(run: Run, id: str) -> bool:
    return is_first_plan(run, id) or budgets.left(run, id, "replans") >= 1


def can_propose(run: Run, id: str) -> bool:
    """Whether a bridge that no check would judge is still worth buying, as an operator would be asked about it."""
    return can_replan(run, id) and run.task.on_escalation == "wait" and not optional_target(run, id)


def unrepaired(record: NodeRecord) -> NodeRecord:
    return replace(record, action=record.ordered, author="operator" if record.ordered else None)


def drop_repair(run: Run, id: str) -> None:
    """Repairs that failed are forgotten: what runs next is the action that a person gave."""
    if run.nodes[id].author == "model":
        run.nodes.put(id, unrepaired(run.nodes[id]))


def resynthesize(run: Run, id: str) -> None:
    earlier = run.nodes[id].mending
    drop_repair(run, id)
    if not eligibility.may_run_unattended(run, id) and not can_propose(run, id):
        stop(run, id, "not_repairable", eligibility.UNJUDGED)
    elif not can_replan(run, id):
        stop(run, id, "budget", "No repair can be tried and the replans are spent. `grant replans=1` buys another.")
    else:
        if not is_first_plan(run, id):  # a goal that is yet to be planned has not gone wrong, so all below just waits
            cascade.invalidate(run, id)
        assign(run, id, step="ask", mending=Mending("bridge", probed=earlier.probed if earlier else ()))


def stop(run: Run, id: str, reason: Reason, why: str, **details: Any) -> None:
    """Escalate a node that was not mended, saying why not and what would let it be."""
    drop_repair(run, id)
    parts = [what_failed(run, id), why]
    if not eligibility.may_run_unattended(run, id):
        if why != eligibility.UNJUDGED:
            parts.append(eligibility.UNJUDGED)
    elif is_pinned(run, id) and run.nodes[id].failures[-1].kind != "precondition":
        parts.append(eligibility.why_pinned(run, id))
    parts += privacy.advice(run, id)
    escalate(run, id, reason, " ".join(parts), **details)
