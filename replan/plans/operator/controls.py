"""What an operator can do to a live run unasked. `by` and `why` are recorded in the trail."""

from pydantic import ValidationError

from replan.plans.core import approvals, effects, for_each, tool_binding
from replan.plans.core.claims import withdraw
from replan.plans.core.ending import end, stop_work
from replan.plans.errors import Refused
from replan.plans.execution import attempts
from replan.plans.spec.actions import Action
from replan.plans.spec.node_rules import check_node
from replan.plans.spec.problems import explain
from replan.plans.spec.task import INVARIANTS
from replan.plans.state import events, node_transitions, run_transitions
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json, ReusableResult
from replan.plans.state.run import Run


def require_live(run: Run, advice: str = "") -> None:
    if run.header.status in ENDED or run.header.ending:
        state = f"has ended ({run.header.status})" if run.header.status in ENDED else "is ending"
        raise Refused(f"Run {run.id} {state}. {advice}".strip())


def pause(run: Run, paused: bool, *, by: str | None = None, why: str | None = None) -> None:
    """Nodes that are executing finish; no other starts."""
    require_live(run)
    if run.header.paused != paused:
        run_transitions.set_paused(run, paused)
        kind = events.OperatorPaused if paused else events.OperatorResumed
        run.emit(kind(None, by=by, why=why))


def cancel(
    run: Run,
    reason: str = "An operator cancelled it.",
    *,
    by: str | None = None,
    why: str | None = None,
    escalation: str | None = None,
) -> None:
    if run.header.status == "cancelled":
        return
    if run.header.status in ENDED:
        require_live(run)
    run.emit(events.OperatorCancelled(None, reason, escalation, by=by, why=why))
    end(run, "cancelled", reason)
    if run.failed_undos:  # nothing is undone beneath an effect that still stands
        effects.leave_standing(run, run.to_undo)
        stop_work(run, "cancelled")


def check_action(run: Run, id: str, action: Json) -> None:
    node = run.node(id)
    if node.typed_action.waits or node.for_each is not None:
        raise Refused(f'"{id}" has no action that could be replaced.')
    try:
        kind = Action.model_validate(action).kind
    except ValidationError as error:
        raise Refused(f"That is not an action: {explain(error)}") from None
    if kind is None:
        raise Refused('That action does nothing. Give one such as {"run": "make"}.')
    check_node(node.with_action(action))
    if tool_binding.bind(node.with_action(action), run.setup.tools, run.definitions[id].given).outside != node.outside:
        raise Refused(f'That tool has an outside effect, and "{id}" has none.')


def reusable(run: Run, id: str) -> ReusableResult | None:
    """Effects, approvals and waits are never reused."""
    record = run.nodes[id]
    if record.state != "verified":
        return record.kept
    node = attempts.subject(run, id)
    if not node.typed_action.reusable or node.outside or approvals.asks_a_person(node):
        return record.kept
    assert record.view and record.delta
    return ReusableResult(attempts.circumstances(run, id, record.view, effects=0), record.view, record.delta)


def revoke(run: Run, id: str, action: Json | None = None, *, by: str | None = None, why: str | None = None) -> None:
    """Take back a verified node and all below it. Once their effects are undone, they run again."""
    require_live(run, "Use `replan fork` to do part of it again.")
    if id not in run.nodes or id == INVARIANTS:
        raise Refused(f'Run {run.id} has no node "{id}".')
    if run.nodes[id].state != "verified":
        raise Refused(f'"{id}" is {run.nodes[id].state}; only a verified node can be revoked.')
    if action is not None:
        check_action(run, id, action)
    elif run.node(id).kind is None and (bridges := run.in_order(run.bridges.get(id, ()))):
        raise Refused(f'"{id}" has no action: its work was done by {", ".join(bridges[:10])}. Revoke one of those.')
    run.emit(events.OperatorRevoked(id, action, by=by, why=why))
    # To revoke a `for_each` node is to revoke what it gathered.
    roots = dict.fromkeys([id, *for_each.copies(run, id)])
    below = list(run.descendants(id))
    kept = {node: reusable(run, node) for node in below}
    for node in [*roots, *below]:
        if node not in run.to_undo:
            withdraw(run, node, "revoked")
        node_transitions.revoke(run, node, kept.get(node), held=node in roots or node in run.revoked)
    if action is not None:
        node_transitions.use_operators_action(run, id, action)
    run.emit(events.NodesInvalidated(id, [*roots, *below]))
    effects.call_for_undo(run, [*roots, *below])
