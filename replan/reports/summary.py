"""What `run`, `watch` and `show` print, and what the workflow returns."""

from msgspec import to_builtins

from replan.common.gc_pause import uncollected
from replan.plans.core import budgets, effects
from replan.plans.spec.task import ACCEPT, INVARIANTS
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Escalation, Json
from replan.plans.state.run import Run
from replan.reports.redaction import Redactor
from replan.reports.search_summary import search_summary

_COUNTED = (
    *("repairs", "replans", "probes", "model_calls", "input_tokens", "output_tokens", "lost_tokens"),
    *("verifier_tokens", "sandbox_runs", "sealed_runs"),
)


def _place(run: Run, id: str) -> tuple[float, ...]:
    """Copies and bridges are listed just before the node that they lead to."""
    definition = run.definitions[id]
    owner = run.served(id) if definition.serves else definition.copy_of
    if owner is None:
        return (float("inf") if id == ACCEPT else definition.position, float("inf"))
    return (*_place(run, owner)[:-1], definition.position, float("inf"))


def waiting_for(run: Run, id: str) -> str | None:
    """Why a node is not moving."""
    record = run.nodes[id]
    if record.escalation:
        return "Waiting for an operator."
    if record.note or record.worker or run.header.status in ENDED:
        return record.note
    if record.step:
        if run.header.paused or run.halts:
            return "The run is paused." if run.header.paused else "The run is halted."
        return "Waiting for a worker." if record.ticket else "Waiting for its turn."
    if record.revoked:
        return "Waiting for effects to be undone."
    return None


def node_summary(run: Run, id: str) -> Json:
    record, definition = run.nodes[id], run.definitions[id]
    spec, delta = definition.spec, record.delta if record.state == "verified" else None
    summary: Json = {
        "id": id,
        "state": record.state,
        "attempts": record.attempts,
        "author": run.author(id),
        "outputs": delta.outputs if delta else {},
        "needs": list(definition.needs),
    }
    unmended = record.failures and record.state in ("failed", "skipped")
    extras = {
        "goal": spec.get("goal"),
        "action": run.node(id).action if summary["author"] != "user" else None,
        "doing": record.step if record.worker else None,
        "started_at": record.started_at,
        "ended_at": record.ended_at,
        "note": waiting_for(run, id),
        "failure": record.failures[-1].summary if unmended else None,
        "warnings": delta.notes if delta else None,
        "search": record.search and search_summary(run, record.search),
    }
    return summary | definition.given | {key: value for key, value in extras.items() if value}


def escalation_summary(name: str, escalation: Escalation) -> Json:
    return {
        "id": name,
        "node": escalation.node,
        "reason": escalation.reason,
        "open": escalation.open,
        "message": escalation.message,
        "at": escalation.at,
        "decisions": list(escalation.decisions) if escalation.open else [],
        "proposal": escalation.proposal,
        "outcome": escalation.outcome,
    }


def _escalations(run: Run, sealed: bool) -> list[Json]:
    found = [escalation_summary(*item) for item in sorted(run.escalations.items(), key=lambda item: item[1].position)]
    return found if sealed or not found else list(map(Redactor(run).escalation, found))


def spent(run: Run) -> Json:
    amounts = run.header.spent

    def settled(name: str) -> float:
        return round(amounts.get(name, 0) - amounts.get(f"reserved_{name}", 0), 6)

    dollars = {name: None if amounts.get("unpriced") else settled(name) for name in ("usd", "verifier_usd")}
    return {name: int(settled(name)) for name in _COUNTED} | dollars


@uncollected()
def summarize(run: Run, *, nodes: bool = True, sealed: bool = False) -> Json:
    """A run's summary. Only with `sealed`, which is for operators, does it quote the questions of sealed checks."""
    header = run.header
    ids = [id for id in run.nodes if id != INVARIANTS]
    acted = run.setup.forked_from or any(record.attempts for record in run.nodes.values())
    summary: Json = {
        "id": run.id,
        "goal": run.task.goal,
        "status": header.status,
        "reason": "Nothing was done: its checks already held."
        if header.status == "accepted" and not acted
        else header.reason,
        "revision": header.revision,
        "forked_from": run.setup.forked_from,
        "from_folder": run.setup.folder is not None,
        "created_at": header.created_at,
        "spent": spent(run),
        "churn": round(budgets.churn(run), 2),
        "skipped": run.in_order(id for id in ids if run.nodes[id].state == "skipped"),
        "model_written": run.in_order(id for id in ids if run.author(id) == "model"),
        "effects": [
            {"node": id, "effect": effect.effect, "status": effect.status}
            for id, effect in sorted(run.effects.items(), key=lambda item: item[1].position)
            if effects.stands(run, id)
        ],
        "quarantine": [
            {"node": entry.node, "signature": mark, "action": entry.action}
            for mark, entry in sorted(run.quarantine.items())
        ],
        "escalations": _escalations(run, sealed),
        "revisions": to_builtins(sorted(run.revisions.values(), key=lambda revision: revision.number)),
    }
    if nodes:
        summary["nodes"] = [node_summary(run, id) for id in sorted(ids, key=lambda id: _place(run, id))]
    return summary
