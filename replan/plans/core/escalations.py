"""Questions for an operator, each with its proof."""

from itertools import islice
from typing import TypedDict, Unpack

from msgspec import to_builtins
from msgspec.structs import replace

from replan.common.text import digest
from replan.plans.spec.task import ACCEPT, INVARIANTS
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Escalation, Json, Reason, StepKind
from replan.plans.state.run import Run

_PROOF_CHAIN = 50
_MEND = ("retry", "action", "hint", "grant", "skip")
_DECISIONS: dict[Reason, tuple[str, ...]] = {
    "budget": _MEND,
    "churn": _MEND,
    "gave_up": _MEND,
    "not_repairable": _MEND,
    "invariant": ("retry",),
    "approval": ("approve", "reject", "done"),
    "effect_failed": ("retry", "action", "done", "skip"),
    "outcome_unknown": ("done", "not-done", "skip"),
    "undo_failed": ("retry", "done", "skip"),
    "fault": ("retry", "skip"),
}


def _decisions(run: Run, id: str | None, reason: Reason, proposal: Json | None) -> tuple[str, ...]:
    offered = list(_DECISIONS[reason]) if id else ["grant"]
    if proposal:
        offered = ["approve", "reject", *offered]
    if id in (ACCEPT, INVARIANTS) and "skip" in offered:  # an operator may change the work, but not skip its checks
        offered.remove("skip")
    if reason != "undo_failed" and any(_can_be_undone(run, node) for node in run.effects):
        offered.append("undo")
    return (*offered, "cancel")


def _can_be_undone(run: Run, id: str) -> bool:
    effect = run.effects[id]
    return effect.effect == "undoable" and effect.stands and id in run.nodes


def _proof(run: Run, id: str | None) -> Json:
    proof: Json = {"spent": run.header.spent}
    if id is not None:
        nearest = run.in_order(islice(run.ancestors(id), _PROOF_CHAIN))
        proof["verified"] = [
            {"node": node, "author": run.author(node), "digest": delta.tree.digest}
            for node in nearest
            if run.nodes[node].state == "verified" and (delta := run.nodes[node].delta)
        ]
        proof["tried"] = to_builtins(run.nodes[id].failures)
    return proof


class Details(TypedDict, total=False):
    """What only some escalations have."""

    proposal: Json | None  # a bridge for the operator to approve
    resume: StepKind | None  # what `retry` or `approve` does, if not to run the action
    without: tuple[str, ...]  # those of the reason's usual decisions that could change nothing here
    facts: Json  # more for its proof


def ask(run: Run, id: str | None, reason: Reason, message: str, **details: Unpack[Details]) -> str:
    """Open an escalation, and give its id."""
    proposal, without = details.get("proposal"), details.get("without", ())
    name = digest([run.id, run.header.created_at, run.seq])[:12]
    escalation = Escalation(
        id,
        reason,
        message,
        run.now,
        tuple(decision for decision in _decisions(run, id, reason, proposal) if decision not in without),
        halts=reason == "invariant" or id is None,
        resume=details.get("resume"),
        proposal=proposal,
        proof=_proof(run, id) | details.get("facts", {}),
        position=run.seq + 1,
    )
    run.escalations.put(name, escalation)
    run.emit(events.EscalationOpened(id, name, reason, message, proposal))
    if id is not None:
        node_transitions.await_operator(run, id, name)
    return name


def close(
    run: Run,
    name: str,
    outcome: str,
    *,
    decision: str | None = None,
    argument: object = None,
    by: str | None = None,
    why: str | None = None,
) -> None:
    """The keywords are for an operator's answer."""
    escalation = run.escalations[name]
    run.escalations.put(name, replace(escalation, open=False, outcome=outcome))
    run.emit(events.EscalationClosed(escalation.node, name, outcome, decision, argument, by=by, why=why))
    if escalation.node and escalation.node in run.nodes:
        node_transitions.end_escalation(run, escalation.node)
