"""Choosing the cheapest tier that may mend a failed node: retry, local repair, resynthesis, escalation."""

from typing import Unpack

from replan.plans.core import budgets, cascade, escalations, privacy
from replan.plans.core.claims import Claim, check
from replan.plans.core.ending import escalate, optional_target
from replan.plans.recovery import eligibility
from replan.plans.spec.task import INVARIANTS
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Failure, Mending, Reason
from replan.plans.state.run import Run


def backoff(tries: int) -> float:
    return min(0.25 * 2.0 ** min(tries, 10), 60)


def what_failed(run: Run, id: str) -> str:
    failures = run.nodes[id].failures
    return f'"{id}" failed: {failures[-1].summary}' if failures else f'"{id}" failed.'


def run_again(run: Run, id: str, *, forced: bool = False) -> None:
    """Make a failed node ready, with whatever action it has now. If `forced`, that runs even if it is quarantined."""
    if forced:
        node_transitions.force(run, id)
    node_transitions.retry(run, id, quick=cascade.is_quick(run, id))
    cascade.restore(run, run.children[id])


def recover(run: Run, id: str) -> None:
    """Decide what follows a failure."""
    node, record = run.node(id), run.nodes[id]
    failure = record.failures[-1]
    if failure.kind == "invariant" or id == INVARIANTS:
        where = "at the start" if id == INVARIANTS else f'at "{id}"'
        escalate(run, id, "invariant", f"An invariant is false {where}: {failure.summary}")
    elif record.retried < node.retries and failure.kind != "quarantined":
        run.emit(events.NodeRetried(id))
        node_transitions.count_retry(run, id)
        run_again(run, id, forced=True)
        node_transitions.delay(run, id, run.now + backoff(record.retried), "Retrying.")
    elif node.outside and failure.kind == "postcondition":
        escalate(run, id, "effect_failed", f"{what_failed(run, id)} It may have changed the outside world.")
    elif record.pinned is None and (run.task.invariants or eligibility.pinned_on_its_face(run, id) is None):
        node_transitions.assign(run, id, "diagnose")
    else:
        mend(run, id)


def diagnosed(run: Run, claim: Claim, broken: Failure | None, some_check_false: bool) -> None:
    """Go on, knowing which invariant is false on the node's view, and whether any of its strong checks is."""
    id = check(run, claim)
    if broken:
        node_transitions.add_failure(run, id, broken)
        return recover(run, id)
    pinned = eligibility.pinned_on_its_face(run, id)
    if pinned is None:
        pinned = not some_check_false
    node_transitions.set_pinned(run, id, pinned)
    run.emit(events.NodeDiagnosed(id, pinned))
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
        return node_transitions.ask_model(run, id, Mending("repair"))
    return resynthesize(run, id)


def reconsider(run: Run, id: str) -> None:
    """After a hint or a grant. A search that was waiting for one goes on, with the candidates that it has."""
    search = run.nodes[id].search
    if not (search and search.stopped and search.resumable):
        mend(run, id)
    elif search.want == "file":
        run_again(run, id, forced=True)
    else:
        node_transitions.ask_model(run, id, Mending(search.want))


def is_first_plan(run: Run, id: str) -> bool:
    return run.planned(id).kind is None and run.definitions[id].author == "user" and not run.nodes[id].planned


def can_replan(run: Run, id: str) -> bool:
    return is_first_plan(run, id) or budgets.left(run, id, "replans") >= 1


def can_propose(run: Run, id: str) -> bool:
    """Whether a bridge that no check would judge is still worth buying, as an operator would be asked about it."""
    return can_replan(run, id) and run.task.on_escalation == "wait" and not optional_target(run, id)


def resynthesize(run: Run, id: str) -> None:
    earlier = run.nodes[id].mending
    node_transitions.drop_repair(run, id)
    if not eligibility.may_run_unattended(run, id) and not can_propose(run, id):
        stop(run, id, "not_repairable", eligibility.UNJUDGED)
    elif not can_replan(run, id):
        stop(run, id, "budget", "No repair can be tried and the replans are spent. `grant replans=1` buys another.")
    else:
        if not is_first_plan(run, id):  # a goal that is yet to be planned has not gone wrong, so all below just waits
            cascade.invalidate(run, id)
        node_transitions.ask_model(run, id, Mending("bridge", probed=earlier.probed if earlier else ()))


def stop(run: Run, id: str, reason: Reason, why: str, **details: Unpack[escalations.Details]) -> None:
    """Escalate a node that was not mended, saying why not and what would let it be."""
    node_transitions.drop_repair(run, id)
    parts = [what_failed(run, id), why]
    if not eligibility.may_run_unattended(run, id):
        if why != eligibility.UNJUDGED:
            parts.append(eligibility.UNJUDGED)
    elif is_pinned(run, id) and run.nodes[id].failures[-1].kind != "precondition":
        parts.append(eligibility.why_pinned(run, id))
    parts += privacy.advice(run, id)
    escalate(run, id, reason, " ".join(parts), **details)
