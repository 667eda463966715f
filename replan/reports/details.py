"""What the console shows beyond a run's summary: budgets, why nodes wait, one node in full, and past revisions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import to_builtins

from replan.common.text import some
from replan.plans.core import budgets
from replan.plans.errors import Refused
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import quoted, suggestion
from replan.plans.spec.task import INVARIANTS
from replan.plans.state.lifecycle import ENDED, SETTLED
from replan.plans.state.records import Json, Revision
from replan.plans.state.run import Run
from replan.reports.redaction import SEALED_CHECK, Redactor, redact_failure, redact_proof
from replan.reports.summary import node_summary, summarize
from replan.reports.wording import remark_on

_ALWAYS, _IF_USED = ("replans", "probes", "tokens", "usd"), ("verifier_tokens", "sandbox_runs")


def _meter(name: str, used: float, limit: float) -> Json:
    return {"name": name, "used": round(used, 6), "limit": limit}


def meters(run: Run) -> list[Json]:
    """What the run has used of each ceiling, with its grants and the calls in flight."""
    spent, granted = run.header.spent, run.header.granted
    names = [*_ALWAYS, *filter(spent.get, _IF_USED)]
    found = [
        _meter(name, spent.get(name, 0), getattr(run.task.budget, name) + granted.get(name, 0))
        for name in names
        if not (name == "usd" and spent.get("unpriced"))
    ]
    return [*found, _meter("churn", budgets.churn(run), budgets.churn_limit(run))]


def _remark(run: Run, node: Json) -> str:
    if node["state"] not in ("pending", "invalidated") or "note" in node:
        return remark_on(node)
    if run.header.status in ENDED:
        return "The run ended before it."
    unmet = [need for need in node["needs"] if run.nodes[need].state not in SETTLED]
    if not unmet:
        return "Waiting for the invariants to hold." if INVARIANTS in run.nodes else "Waiting for its turn."
    return f"{'Held back by' if node['state'] == 'invalidated' else 'Waiting for'} {some(unmet, 3)}."


def overview(run: Run, *, sealed: bool) -> Json:
    """The summary, with a remark on every node, the budgets, and the proof of each open escalation."""
    summary = summarize(run, sealed=sealed)
    for node in summary["nodes"]:
        node.update(remark=_remark(run, node), copy_of=run.definitions[node["id"]].copy_of)
        if "failure" in node:
            failure = to_builtins(run.nodes[node["id"]].failures[-1])
            node["failed"] = failure if sealed else redact_failure(failure)
    for asked in summary["escalations"]:
        if asked["open"]:
            proof = run.escalations[asked["id"]].proof
            asked.update(proof=proof if sealed else redact_proof(proof), run=run.id, goal=run.task.goal)
    for entry in summary["quarantine"]:
        entry["summary"] = run.quarantine[entry["signature"]].summary
    more = {"seq": run.seq, "paused": run.header.paused, "ending": run.header.ending}
    return summary | more | {"meters": meters(run), "deadline": budgets.deadline(run)}


def require_node(run: Run, id: str) -> None:
    if id not in run.nodes:
        raise Refused(f"Run {run.id} has no node {quoted(id)}.{suggestion(id, run.nodes)}")


def _described(checks: list[Check], sealed: bool) -> list[Json]:
    return [
        {"check": SEALED_CHECK if check.sealed and not sealed else check.describe(), "sealed": check.sealed}
        for check in checks
    ]


def _evidence(run: Run, id: str, sealed: bool) -> list[Json]:
    delta = run.nodes[id].delta
    verdicts: list[Json] = to_builtins(delta.evidence) if delta else []
    if sealed:
        return verdicts
    redactor = Redactor(run)
    return [redactor.verdict(id, verdict) for verdict in verdicts]


def node_detail(run: Run, id: str, *, sealed: bool) -> Json:
    require_node(run, id)
    node, record, summary = run.node(id), run.nodes[id], node_summary(run, id)
    repairs = record.spent.get("repairs", 0)
    return summary | {
        "remark": _remark(run, summary),
        "action": node.action,
        "planned_action": run.planned(id).action,
        "requires": _described(node.requires, sealed),
        "ensures": _described(node.ensures, sealed),
        "inputs": dict(node.inputs),
        "declared": dict(node.outputs),
        "effect": node.effect if node.outside else None,
        "undo": node.undo and node.undo.action,
        "hints": list(record.hints),
        "repairs": _meter("repairs", repairs, repairs + budgets.left(run, id, "repairs")),
        "evidence": _evidence(run, id, sealed),
        "tree": record.delta.tree.digest if record.delta and record.view else None,
    }


class Version(NamedTuple):
    """A node's place in the plan, from one commit on."""

    id: str
    revision: int
    needs: list[str] | None  # None once it is removed


def _plan_at(versions: Sequence[Version], revisions: Collection[Revision], number: int) -> dict[str, list[str]]:
    """A fork stores only the plan that it inherited, so a node with no version that old takes its first."""
    later = {id for revision in revisions if revision.number > number for id in revision.added}
    plan: dict[str, list[str] | None] = {}
    for id, revision, needs in versions:
        if revision <= number or (id not in plan and id not in later):
            plan[id] = needs
    return {id: needs for id, needs in plan.items() if needs is not None and id != INVARIANTS}


def revision_graph(versions: Sequence[Version], revisions: Collection[Revision], number: int) -> list[Json]:
    """The plan as a revision left it, with the nodes that it removed, each marked with what the splice did to it."""
    plan, marks = _plan_at(versions, revisions, number), dict[str, str]()
    for revision in revisions:
        if revision.number == number:
            earlier = _plan_at(versions, revisions, number - 1)
            plan |= {id: earlier.get(id, []) for id in revision.removed}
            for mark, ids in (("changed", revision.changed), ("removed", revision.removed), ("added", revision.added)):
                marks |= dict.fromkeys(ids, mark)
    return [
        {"id": id, "needs": [need for need in needs if need in plan], "state": marks.get(id, "unchanged")}
        for id, needs in plan.items()
    ]
