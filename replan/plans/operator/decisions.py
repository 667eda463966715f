"""An operator's answer to an escalation."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from replan.plans.core import budgets, cascade, effects, escalations
from replan.plans.core.ending import end
from replan.plans.errors import Refused
from replan.plans.execution import attempts, waits
from replan.plans.operator import controls
from replan.plans.recovery import dialogue, splice, tiers
from replan.plans.spec.values import check_outputs
from replan.plans.state import node_transitions
from replan.plans.state.records import Amounts, Delta, Escalation, Json
from replan.plans.state.run import Run


class AlreadyClosed(Refused):
    """Someone, or something, came first."""


def resolve(
    run: Run, name: str, decision: str, argument: Any = None, *, by: str | None = None, why: str | None = None
) -> None:
    """`argument` is an action, a hint's text, the amounts of a grant, or the outputs that go with `done`."""
    escalation = run.escalations[name]
    if not escalation.open:
        raise AlreadyClosed(f"Escalation {name} is already closed ({escalation.outcome}). Your answer was not used.")
    if decision not in escalation.decisions:
        raise Refused(
            f'"{decision}" does not apply to this escalation. Choose from: {", ".join(escalation.decisions)}.'
        )
    if decision == "cancel":
        return controls.cancel(run, escalation=name, by=by, why=why)
    # Whatever can refuse comes before the first change.
    carry_out = _prepare(run, escalation, decision, argument)
    outcome = f"{decision} by {by}" if by else decision
    escalations.close(run, name, outcome, decision=decision, argument=argument, by=by, why=why)
    return carry_out()


def _prepare(run: Run, escalation: Escalation, decision: str, argument: Any) -> Callable[[], None]:
    id = escalation.node
    if decision == "undo":
        return lambda: end(run, "failed", "An operator had its effects undone.", undo=True)
    if decision == "grant":
        budgets.check_grant(argument)
        return lambda: _grant(run, id, argument)
    assert id is not None
    if escalation.reason == "undo_failed":
        return lambda: _after_failed_undo(run, id, decision)
    match decision:
        case "approve" if escalation.proposal:
            prepared = dialogue.proposed(run, id, escalation.proposal)
            return lambda: splice.commit(run, prepared, approved=True)
        case "reject" if escalation.proposal:
            return lambda: tiers.stop(run, id, "gave_up", "An operator rejected the model's proposal.")
        case "approve":
            return lambda: _approve(run, id, escalation)
        case "reject":
            return lambda: waits.refuse(run, id, f'An operator rejected "{id}".')
        case "action":
            controls.check_action(run, id, argument)
            return lambda: _use_action(run, id, argument)
        case "hint":
            if not isinstance(argument, str) or not argument.strip():
                raise Refused('A hint needs its text, as in `hint "The library is in vendor/"`.')
            return lambda: _hint(run, id, argument)
        case "skip":
            return lambda: _skip(run, id, escalation)
        case "done" if escalation.reason == "approval":
            outputs = check_outputs(run.node(id), argument or (run.effects[id].outputs if id in run.effects else {}))
            return lambda: node_transitions.end_wait(run, id, outputs)
        case "done":
            outputs = check_outputs(run.node(id), argument or run.effects[id].outputs)
            return lambda: _done(run, id, outputs)
        case "not-done":
            return lambda: _not_done(run, id)
        case _:
            return lambda: _retry(run, id, escalation)


def _repeats(run: Run, id: str) -> bool:
    """To retry a failed effect is to approve its repetition. To retry anything else approves nothing."""
    return id in run.effects and run.effects[id].status == "failed"


def _use_action(run: Run, id: str, action: Json) -> None:
    node_transitions.use_operators_action(run, id, action)
    node_transitions.set_approved(run, id, _repeats(run, id))
    tiers.run_again(run, id, forced=True)


def _retry(run: Run, id: str, escalation: Escalation) -> None:
    if escalation.resume:
        node_transitions.assign(run, id, escalation.resume)
    else:
        node_transitions.set_approved(run, id, _repeats(run, id))
        node_transitions.set_pinned(run, id, None)
        tiers.run_again(run, id, forced=True)


def _skip(run: Run, id: str, escalation: Escalation) -> None:
    if escalation.reason == "approval":  # no longer offered, but a stored escalation may list it
        node_transitions.withhold_approval(run, id)
    cascade.skip(run, id, "An operator skipped it.")


def _approve(run: Run, id: str, escalation: Escalation) -> None:
    record = run.nodes[id]
    if escalation.resume:
        node_transitions.assign(run, id, escalation.resume)
        node_transitions.set_approved(run, id, True)
    elif record.delta:
        attempts.signed_off(run, id)
    elif record.state == "executing":
        node_transitions.end_wait(run, id, {})
    else:
        node_transitions.assign(run, id, "run")
        node_transitions.set_approved(run, id, True)


def _hint(run: Run, id: str, text: str) -> None:
    node_transitions.add_hints(run, id, text)
    tiers.reconsider(run, id)


def _grant(run: Run, id: str | None, amounts: Amounts) -> None:
    budgets.grant(run, id, amounts)
    if id is not None:
        tiers.reconsider(run, id)


def _done(run: Run, id: str, outputs: Json) -> None:
    result = run.effects[id].result or Delta(run.effects[id].view)
    attempts.overridden(run, id, replace(result, outputs=outputs))


def _not_done(run: Run, id: str) -> None:
    until = effects.over_at(run, id)
    effects.rule_out(run, id)
    note = "Waiting until the last attempt has surely ended." if until else None
    node_transitions.set_approved(run, id, True)
    tiers.run_again(run, id, forced=True)
    node_transitions.delay(run, id, until, note)


def _after_failed_undo(run: Run, id: str, decision: str) -> None:
    """To retry, nothing is needed: the undo is still due."""
    if decision == "done":
        effects.finish_undo(run, id, over=run.effects[id].over)
    elif decision == "skip":
        effects.leave_standing(run, [id])
