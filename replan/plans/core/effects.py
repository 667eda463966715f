"""Effects on the outside world: their intents, their outcomes and the order of their undoing."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from replan.common.files import Tree
from replan.common.text import digest, trim
from replan.plans.core import escalations
from replan.plans.core.cascade import restore
from replan.plans.core.claims import assign
from replan.plans.state.records import EffectRecord, Json
from replan.plans.state.run import Run

RESTORED = "The database may no longer have all the history of this run: it was restored or rewritten."
_CLOCK_SLACK = 2.0


def stands(run: Run, id: str) -> bool:
    """Whether the world may have been changed by a node, and has not been changed back."""
    return id in run.effects and run.effects[id].stands


def key(run: Run, id: str, *, undo: bool = False) -> str:
    """The idempotency key. It is the same for every attempt, until the effect has been undone."""
    epoch = run.effects[id].epoch if id in run.effects else 0
    return digest([run.id, run.header.created_at, id, run.definitions[id].given, epoch, undo])[:32]


def _retired(loop: str, given: Json) -> str:
    return f"{loop} (an earlier item, {digest(given)[:8]})"


def retire(run: Run, id: str) -> None:
    """A copy is leaving, and its id may come back for another item. What it did stays on record, by its item."""
    definition = run.definitions[id]
    if stands(run, id) and definition.copy_of:
        run.effects.put(_retired(definition.copy_of, definition.given), run.effects[id])
        run.effects.put(id, None)


def stands_for_item(run: Run, id: str) -> bool:
    """Whether a copy that has left the plan had its effect for this copy's item."""
    definition = run.definitions[id]
    return definition.copy_of is not None and stands(run, _retired(definition.copy_of, definition.given))


def repeat_questions(run: Run, id: str) -> list[str]:
    """What an operator must be asked before a node's effect is sent, because it may have happened already."""
    questions = []
    if stands(run, id) and not run.node(id).idempotent:
        questions.append(f'The effect of "{id}" was dispatched before and has not been undone. Repeat it?')
    if id not in run.effects and stands_for_item(run, id):  # under another key, so even if idempotent
        questions.append(f'The effect of "{id}" was dispatched for the same item before the list changed. Repeat it?')
    if run.setup.standing and id not in run.effects:
        # Ids may have changed, and the idempotency key has, so only a person can tell whether this repeats one.
        earlier = trim(", ".join(run.setup.standing), 500)
        questions.append(f'This run is a fork, and earlier effects may still stand: {earlier}. Run "{id}"?')
    if run.header.id_reused and id not in run.effects:
        questions.append(
            f'The id "{run.id}" may have been used before, by a run that was pruned or was lost in a restore. '
            f'"{id}" may have had its effect then. Run it?'
        )
    if run.header.doubted:
        questions.append(
            f'{RESTORED} "{id}" may have had its effect already, or may not be as it was submitted. Run it?'
        )
    return questions


def outside_nodes(run: Run) -> list[str]:
    """The nodes of the plan that have an outside effect."""
    return [id for id in run.definitions if run.is_outside(id)]


def intend(run: Run, id: str, view: Tree, inputs: Json, watched: tuple[int, ...]) -> None:
    run.emit("effect.intended", id, effect=run.node(id).effect, key=key(run, id), watched=watched)
    run.effects.put(id, replace(_intent(run, id, view, inputs), watched=watched))


def found_done(run: Run, id: str, view: Tree, inputs: Json, outputs: Json) -> None:
    """Record an effect that this run has not sent, on an operator's word that it has happened. It can be undone."""
    run.effects.put(id, replace(_intent(run, id, view, inputs), position=run.seq + 1))
    record(run, id, "done", outputs=outputs, over=True)


def _intent(run: Run, id: str, view: Tree, inputs: Json) -> EffectRecord:
    node, worker = run.node(id), run.nodes[id].worker
    assert node.effect and worker
    epoch = run.effects[id].epoch if id in run.effects else 0
    return EffectRecord("intended", node.effect, run.seq, run.now, worker, view, inputs, epoch=epoch)


def record(run: Run, id: str, status: str, **fields: Any) -> None:
    effect = replace(run.effects[id], status=status, **fields)
    if status == "undone":
        effect = replace(effect, epoch=effect.epoch + 1, undo_due=False)
    run.effects.put(id, effect)
    run.emit(f"effect.{status}", id)


def over_at(run: Run, id: str) -> float | None:
    """When the last dispatch will surely have ended, or None if it has."""
    effect = run.effects[id]
    end = effect.at + run.node(id).timeout + _CLOCK_SLACK
    return None if effect.over or end <= run.now else end


def call_for_undo(run: Run, ids: Iterable[str]) -> None:
    for id in ids:
        if stands(run, id) and run.effects[id].effect == "undoable" and id in run.nodes:
            run.effects.put(id, replace(run.effects[id], undo_due=True))


def leave_standing(run: Run, ids: Iterable[str]) -> None:
    for id in list(ids):
        run.effects.put(id, replace(run.effects[id], undo_due=False))
        run.emit("effect.left", id)


def advance(run: Run) -> None:
    """The rule that every commit applies to the effects, before it hands out work."""
    _undo_next(run)
    if run.header.in_flight_at_restore:
        _hold_interrupted(run)
    if run.header.doubted or run.header.id_reused or run.setup.standing:
        _hold_undos(run)


def _hold_interrupted(run: Run) -> None:
    """An idempotent effect that is interrupted approves its own repetition. One from before a restore may not."""
    landed = [id for id in run.header.in_flight_at_restore if id not in run.in_flight]
    if landed:
        run.update(in_flight_at_restore=tuple(id for id in run.header.in_flight_at_restore if id not in landed))
    for id in landed:
        if id in run.nodes:
            run.set(id, approved=False)


def _why_undo_may_repeat(run: Run, id: str) -> str | None:
    if run.header.doubted:
        return RESTORED
    if run.effects[id].status == "done" and run.effects[id].result is None:  # on an operator's word
        return "Another run may have sent this effect."
    return None


def _hold_undos(run: Run) -> None:
    """Ask an operator before an undo that may have been sent already. The answer `retry` then sends it."""
    for id in list(run.undoing):
        why = _why_undo_may_repeat(run, id)
        if why and id not in run.in_flight and not run.effects[id].undo_asked:
            assign(run, id, until=None)
            question = f'{why} "{id}" may have been undone already. Answer `done` if so, or `retry` to undo it.'
            escalations.ask(run, id, "undo_failed", question)
    for name in run.failed_undos:
        asked = run.escalations[name].node
        if asked and not run.effects[asked].undo_asked:
            run.effects.put(asked, replace(run.effects[asked], undo_asked=True))


def _undo_next(run: Run) -> None:
    """Undo one effect at a time, the latest first. When none is left, revoked nodes may run again."""
    if any(run.nodes[id].void or run.effects[id].undo_due for id in run.in_flight):
        return
    if run.to_undo:
        if run.header.ending and run.in_flight:
            return
        if not run.undoing and not run.failed_undos:
            id = run.to_undo.first()
            until = over_at(run, id)
            note = "Its undo waits until the last attempt has surely ended." if until else None
            run.set(id, step="undo", until=until, note=note)
    elif run.revoked and not run.header.ending:
        revoked = run.in_order(run.revoked)
        for id in revoked:
            run.set(id, revoked=False)
        restore(run, revoked)
