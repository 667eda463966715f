"""Effects on the outside world: their intents, their outcomes and the order of their undoing."""

from collections.abc import Iterable

from msgspec.structs import replace

from replan.common.files import Tree
from replan.common.text import digest, trim
from replan.plans.core import escalations
from replan.plans.core.cascade import restore
from replan.plans.state import events, node_transitions, run_transitions
from replan.plans.state.lifecycle import EFFECT, EffectMove
from replan.plans.state.records import Delta, EffectRecord, Json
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


def _afresh(run: Run, id: str, move: EffectMove, view: Tree, inputs: Json) -> EffectRecord:
    """A new record of an effect, in place of any earlier one. Its event is the next in the trail."""
    node, worker, earlier = run.node(id), run.nodes[id].worker, run.effects.get(id)
    assert node.effect and worker
    status = EFFECT.after(earlier.status if earlier else "absent", move)
    return EffectRecord(
        status, node.effect, run.seq + 1, run.now, worker, view, inputs, epoch=earlier.epoch if earlier else 0
    )


def _put(run: Run, id: str, effect: EffectRecord) -> None:
    run.effects.put(id, effect)
    run.emit(events.OF_EFFECT_STATUS[effect.status](id))


def _after(run: Run, id: str, move: EffectMove) -> EffectRecord:
    effect = run.effects[id]
    return replace(effect, status=EFFECT.after(effect.status, move))


def intend(run: Run, id: str, view: Tree, inputs: Json, watched: tuple[int, ...]) -> None:
    """Record that an effect is about to be sent."""
    effect = replace(_afresh(run, id, "intend", view, inputs), watched=watched)
    run.effects.put(id, effect)
    run.emit(events.EffectIntended(id, effect.effect, key(run, id), watched))


def returned(run: Run, id: str, result: Delta) -> None:
    """Its action has succeeded. From here on, an interruption repeats its checks and nothing else."""
    run.effects.put(id, replace(run.effects[id], result=result, outputs=result.outputs))
    run.emit(events.EffectReturned(id, result.tree, result.outputs or None, result.log))


def succeed(run: Run, id: str, result: Delta) -> None:
    _put(run, id, replace(_after(run, id, "succeed"), outputs=result.outputs, result=result, over=True))


def found_done(run: Run, id: str, view: Tree, inputs: Json, outputs: Json) -> None:
    """Take an operator's word that an effect has happened. It can be undone, even if another run sent it."""
    if stands(run, id):
        _put(run, id, replace(_after(run, id, "succeed"), outputs=outputs))
    else:
        _put(run, id, replace(_afresh(run, id, "succeed", view, inputs), outputs=outputs, over=True))


def fail(run: Run, id: str) -> None:
    _put(run, id, replace(_after(run, id, "fail"), over=True))


def interrupt(run: Run, id: str, *, over: bool) -> None:
    """An effect or its undo has ended with no known outcome. `over`: nothing of it can still be running."""
    _put(run, id, replace(_after(run, id, "interrupt"), over=over))


def rule_out(run: Run, id: str) -> None:
    """Take an operator's word that an effect has not happened."""
    _put(run, id, _after(run, id, "rule_out"))


def take_back(run: Run, id: str, before: EffectRecord | None) -> None:
    """An effect or an undo surely never left the worker. `before` is the record that its intent replaced."""
    if before is None:
        _put(run, id, replace(_after(run, id, "rule_out"), over=True, undo_due=False))
    else:
        run.effects.put(id, replace(before, undo_due=run.effects[id].undo_due and before.stands))
        run.emit(events.EffectNotSent(id))


def begin_undo(run: Run, id: str) -> None:
    _put(run, id, replace(_after(run, id, "begin_undo"), at=run.now, worker=run.nodes[id].worker, over=False))


def finish_undo(run: Run, id: str, *, over: bool) -> None:
    effect = _after(run, id, "finish_undo")
    _put(run, id, replace(effect, epoch=effect.epoch + 1, undo_due=False, over=over))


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
        run.emit(events.EffectLeft(id))


def advance(run: Run) -> None:
    """The rule that every commit applies to the effects, before it hands out work."""
    _undo_next(run)
    if run.header.in_flight_at_restore:
        _hold_interrupted(run)
    if run.header.doubted or run.header.id_reused or run.setup.standing:
        _hold_undos(run)


def _hold_interrupted(run: Run) -> None:
    """An idempotent effect that is interrupted approves its own repetition. One from before a restore may not."""
    for id in run_transitions.forget_landed_effects(run):
        if id in run.nodes:
            node_transitions.set_approved(run, id, False)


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
            node_transitions.assign(run, id)
            node_transitions.set_timer(run, id, None)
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
            node_transitions.set_step(run, id, "undo")
            node_transitions.delay(run, id, until, note)
    elif run.revoked and not run.header.ending:
        revoked = run.in_order(run.revoked)
        for id in revoked:
            node_transitions.release_revoked(run, id)
        restore(run, revoked)
