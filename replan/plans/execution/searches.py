"""A search inside a node: its log of candidates, what it may spend, and what its end means for the node.

A search is one step. All that it knows is stored, so whichever worker has the step next goes on from there.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from replan.common.text import count, digest
from replan.plans.core import budgets, exposure, model_calls
from replan.plans.core.claims import Claim, check
from replan.plans.core.ending import escalate
from replan.plans.core.model_calls import BUDGET, NO_MODEL, Order, candidate_key
from replan.plans.errors import Refused
from replan.plans.execution import attempts, waits
from replan.plans.recovery import dialogue, eligibility, tiers
from replan.plans.recovery.replies import Bridge, Repair
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Amounts, CandidateRecord, Delta, Failure, ModelCall, Reason, SearchRecord
from replan.plans.state.run import Run

CERTIFIED = "certified"
_OPEN = ("pending", "ready", "passed")


class Stop(Struct, frozen=True):
    """Why a search ends with no certified candidate."""

    reason: str
    why: str


def _search(run: Run, id: str) -> SearchRecord:
    search = run.nodes[id].search
    assert search, f"{id} has no search"
    return search


def candidates(run: Run, search: SearchRecord) -> list[CandidateRecord]:
    return [run.candidates[candidate_key(search.id, number)] for number in range(search.size)]


def begin(
    run: Run, claim: Claim, want: Literal["file", "repair", "bridge"], strategy: str, ceilings: Amounts
) -> tuple[SearchRecord, list[CandidateRecord]]:
    """Take up the node's search where it was left, or start one."""
    id = check(run, claim)
    record, last = run.nodes[id], run.nodes[id].search
    assert record.view
    circumstances = digest([want, record.view, attempts.circumstances(run, id, record.view, effects=record.effects)])
    if last and last.resumable and last.circumstances == circumstances:
        waited = run.now - last.stopped_at if last.stopped_at else 0  # for an operator, which is not the search's time
        node_transitions.set_search(
            run, id, replace(_search(run, id), stopped=None, stopped_at=None, started_at=last.started_at + waited)
        )
        run.emit(events.SearchResumed(id, last.id))
    else:
        if last and last.resumable:
            _close(run, id, "superseded")
        run.emit(events.SearchStarted(id, run.seq + 1, want, strategy))
        node_transitions.set_search(run, id, SearchRecord(run.seq, want, strategy, circumstances, run.now, ceilings))
    return _search(run, id), candidates(run, _search(run, id))


def _out_of(name: str) -> Stop:
    return Stop(BUDGET, budgets.spent_out(name))


def hindrance(run: Run, claim: Claim) -> Stop | None:
    """Why it is no use to buy another candidate: it could not be checked."""
    id = check(run, claim)
    needed = ["sandbox_runs"]
    if eligibility.has_sealed_check(run, id):
        needed.append("sealed_runs")
    return next((_out_of(name) for name in needed if budgets.left(run, id, name) < 1), None)


def record(run: Run, claim: Claim, candidate: CandidateRecord, effective: float) -> None:
    """Add a candidate to the log, or move one on."""
    id = check(run, claim)
    _put(run, candidate)
    node_transitions.set_search(
        run,
        id,
        replace(_search(run, id), size=max(_search(run, id).size, candidate.entry["number"] + 1), effective=effective),
    )


def _put(run: Run, candidate: CandidateRecord) -> None:
    run.candidates.put(candidate_key(candidate.search, candidate.entry["number"]), candidate)
    number, why = candidate.entry["number"], candidate.why or None
    run.emit(
        events.SearchCandidate(
            candidate.node, candidate.search, number, candidate.status, candidate.text, why, candidate.log
        )
    )


def order(run: Run, claim: Claim, key: str, call: ModelCall) -> Order | None:
    """None while the run is paused or halted, unless the call is already out."""
    check(run, claim)
    is_out = key in run.calls and run.calls[key].status in ("sent", "answered")
    return model_calls.place(run, key, call) if is_out or attempts.may_start(run) else None


def spend(run: Run, claim: Claim, number: int, amounts: Amounts) -> Stop | None:
    """Charge for checks before they run."""
    id = check(run, claim)
    for name, amount in amounts.items():
        if amount > budgets.left(run, id, name):
            return _out_of(name)
    budgets.charge(run, id, **amounts)
    key = candidate_key(_search(run, id).id, number)
    entry = run.candidates[key].entry
    entry = entry | {"sandbox_runs": entry.get("sandbox_runs", 0) + int(amounts["sandbox_runs"])}
    run.candidates.put(key, replace(run.candidates[key], entry=entry))
    run.emit(events.SearchCharged(id, number, amounts["sandbox_runs"], amounts.get("sealed_runs")))
    return None


def reserve_scoring(run: Run, claim: Claim, verifier: str | None, wanted: int) -> int:
    """Set tokens aside for a learned verifier, and give how many it may use."""
    id = check(run, claim)
    most = max(0, min(wanted, int(budgets.left(run, id, "verifier_tokens"))))
    if most:
        call = ModelCall(id, meter="verifier_tokens", purpose="score")
        model_calls.send_own(run, call, {"verifier_tokens": most}, verifier)
    return most


def scored(run: Run, claim: Claim, tokens: int) -> None:
    id = check(run, claim)
    model_calls.settle_own(run, id, "answer", {"verifier_tokens": tokens})
    run.emit(events.SearchScored(id, tokens))


def note(run: Run, claim: Claim, text: str) -> None:
    id = check(run, claim)
    if text not in (notes := _search(run, id).notes):
        node_transitions.set_search(run, id, replace(_search(run, id), notes=(*notes, text)))
        run.emit(events.SearchNoted(id, text))


def _close(run: Run, id: str, reason: str) -> None:
    """Calls in flight are given up. Open candidates are too, unless an operator may let the search go on."""
    model_calls.drop_all(run, id)
    node_transitions.set_search(run, id, replace(_search(run, id), stopped=reason, stopped_at=run.now))
    search = _search(run, id)
    for candidate in () if search.resumable else candidates(run, search):
        if candidate.status in _OPEN:
            _put(run, replace(candidate, entry=candidate.entry | {"status": "cancelled"}))
    run.emit(events.SearchStopped(id, search.id, reason, search.size))


def suspend(run: Run, claim: Claim) -> None:
    """Give the step back while the run is paused."""
    id = check(run, claim)
    node_transitions.requeue(run, id)
    node_transitions.assign(run, id, run.nodes[id].step)


def wrote(run: Run, claim: Claim, delta: Delta) -> None:
    """A file is certified. What was checked is what is committed. Exposed checks wait until it is approved."""
    id = check(run, claim)
    _close(run, id, CERTIFIED)
    if exposed := exposure.of_checks(run, id, run.node(id).ensures):
        node_transitions.hold_result(run, id, delta)
        waits.ask_approval(run, id, f'"{id}" has {exposed}, which may run this file that a model wrote. Run it?', "run")
    else:
        attempts.passed(run, claim, delta)


def mended(run: Run, claim: Claim, reply: Repair | Bridge, *, sealed: bool) -> None:
    """A repair or a bridge is certified, and goes the way of any other. `sealed`: it has had its sealed run."""
    id = check(run, claim)
    _close(run, id, CERTIFIED)
    try:
        dialogue.follow(run, id, reply, sealed_paid=sealed)
    except Refused as refusal:  # another branch has changed the plan since this was tried
        run.emit(events.ReplyRefused(id, str(refusal), stale=True))
        node_transitions.assign(run, id, "ask")


def failed(run: Run, claim: Claim, stop: Stop, best: CandidateRecord | None) -> None:
    """A spent budget is for an operator. Any other end leads to the next tier."""
    id = check(run, claim)
    _close(run, id, stop.reason)
    search, view = _search(run, id), run.nodes[id].view
    assert view
    summary = (
        f"no certified candidate came of its search ({search.strategy}, {count(search.size, 'candidate')}). {stop.why}"
    )
    if best and best.why:
        summary += f" The best was stopped because {best.why.rstrip('.')}."
    if stop.reason in (BUDGET, NO_MODEL):
        _wait_for_operator(run, id, stop)
    elif search.want == "file":
        output, log = (best.output, best.log) if best else ("", None)
        attempts.fail(run, claim, Failure("postcondition", summary, output, action=run.node(id).action, log=log), view)
    else:
        dialogue.give_up(run, id, f"For a {search.want}, {summary}")


def _wait_for_operator(run: Run, id: str, stop: Stop) -> None:
    """Nothing is quarantined, and no other tier is tried: it would meet the same lack."""
    reason: Reason = "budget" if stop.reason == BUDGET else "not_repairable"
    if _search(run, id).want != "file":
        return tiers.stop(run, id, reason, stop.why)
    failure = Failure("postcondition", stop.why, action=run.node(id).action)
    record = run.nodes[id]
    run.emit(events.NodeFailed(id, record.attempts, failure, run.author(id), started_at=record.started_at))
    node_transitions.fail(run, id)
    node_transitions.add_failure(run, id, failure)
    return escalate(run, id, reason, f'"{id}" cannot go on with its search. {stop.why}')
