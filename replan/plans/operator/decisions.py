"""An operator's answer to an escalation."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from replan.plans.core import budgets, cascade, effects, escalations
from replan.plans.core.claims import assign
from replan.plans.core.ending import end
from replan.plans.errors import Refused
from replan.plans.execution import attempts, waits
from replan.plans.operator import controls
from replan.plans.recovery import dialogue, splice, tiers
from replan.plans.spec.values import check_outputs
from replan.plans.state.records import Amounts, Delta, Escalation, Json
from replan.plans.state.run import Run

_KEPT_HINTS = 3


class AlreadyClosed(Refused):
    """Someone, or something, came first."""


def resolve(run: Run, name: str, decision: str, argument: Any = None, **who: object) -> None:
    """`argument` is an action, a hint's text, the amounts of a grant, or the outputs that go with `done`."""
    escalation = run.escalations[name]
    if not escalation.open:
        raise AlreadyClosed(f"Escalation {name} is already closed ({escalation.outcome}). Your answer was not used.")
    if decision not in escalation.decisions:
        raise Refused(
            f'"{decision}" does not apply to this escalation. Choose from: {", ".join(escalation.decisions)}.'
        )
    if decision == "cancel":
        return controls.cancel(run, escalation=name, **who)
    # Whatever can refuse comes before the first change.
    carry_out = _prepare(run, escalation, decision, argument)
    outcome = f"{decision} by {who['by']}" if who.get("by") else decision
    escalations.close(run, name, outcome, decision=decision, argument=argument, **who)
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
            return lambda: tiers.run_again(
                run, id, action=argument, ordered=argument, author="operator", forced=True, approved=_repeats(run, id)
            )
        case "hint":
            if not isinstance(argument, str) or not argument.strip():
                raise Refused('A hint needs its text, as in `hint "The library is in vendor/"`.')
            return lambda: _hint(run, id, argument)
        case "skip":
            return lambda: _skip(run, id, escalation)
        case "done" if escalation.reason == "approval":
            outputs = check_outputs(run.node(id), argument or (run.effects[id].outputs if id in run.effects else {}))
            return lambda: waits.release(run, id, outputs)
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


def _retry(run: Run, id: str, escalation: Escalation) -> None:
    if escalation.resume:
        assign(run, id, step=escalation.resume)
    else:
        tiers.run_again(run, id, forced=True, approved=_repeats(run, id), pinned=None)


def _skip(run: Run, id: str, escalation: Escalation) -> None:
    if escalation.reason == "approval":  # no longer offered, but a stored escalation may list it
        run.set(id, unapproved=True)
    cascade.skip(run, id, "An operator skipped it.")


def _approve(run: Run, id: str, escalation: Escalation) -> None:
    record = run.nodes[id]
    if escalation.resume:
        assign(run, id, step=escalation.resume, approved=True)
    elif record.delta:
        attempts.signed_off(run, id)
    elif record.state == "executing":
        waits.release(run, id, {})
    else:
        assign(run, id, step="run", approved=True)


def _hint(run: Run, id: str, text: str) -> None:
    run.set(id, hints=(*run.nodes[id].hints, text)[-_KEPT_HINTS:])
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
    effects.record(run, id, "absent")
    note = "Waiting until the last attempt has surely ended." if until else None
    tiers.run_again(run, id, forced=True, approved=True, until=until, note=note)


def _after_failed_undo(run: Run, id: str, decision: str) -> None:
    """To retry, nothing is needed: the undo is still due."""
    if decision == "done":
        effects.record(run, id, "undone")
    elif decision == "skip":
        effects.leave_standing(run, [id])
