"""Waiting, which holds no worker: for an approval, a timer or an outside event."""

from collections.abc import Iterable
from itertools import chain, islice

from replan.common.text import digest
from replan.plans.core import cascade, effects, escalations, exposure
from replan.plans.core.claims import withdraw
from replan.plans.core.ending import end, escalate, optional_target
from replan.plans.errors import Refused
from replan.plans.spec.actions import OutsideEvent
from replan.plans.spec.checks import questions_in
from replan.plans.spec.nodes import Node
from replan.plans.spec.values import check_outputs
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Failure, Json, Message, StepKind, Verdict
from replan.plans.state.run import Run

_SHOWN_NODES = 50


def approval_needed(run: Run, id: str, node: Node) -> str | None:
    """What an operator has to agree to before a node starts."""
    questions = questions_in(node.requires)
    if node.outside:
        if (run.nodes[id].tainted or run.author(id) == "model") and not node.unattended:
            questions.append(f'"{id}" has an {node.effect} effect, and follows work that a model wrote. Run it?')
        questions += effects.repeat_questions(run, id)
    elif exposed := exposure.at_start(run, id, node):
        questions.append(f'"{id}" has {exposed}, and follows work that a model wrote. Run it?')
    return " ".join(questions) or None


def sign_offs(node: Node) -> list[Verdict]:
    checks = [check for check in node.ensures if check.typed.question]
    return [Verdict(check.describe(), True, "operator", digest(check.plain()), sealed=check.sealed) for check in checks]


def expiry(run: Run, node: Node) -> float | None:
    return None if node.expires is None else run.now + node.expires


def _model_written(run: Run, ids: Iterable[str]) -> Json:
    """What a model wrote in each of these nodes, for the operator to read."""
    shown: Json = {}
    for id in run.in_order(islice(ids, _SHOWN_NODES)):
        node, delta = run.node(id), run.nodes[id].delta
        path = node.typed_action.generated_file
        shown[id] = {"write": path, "text": delta.written} if path and delta else node.action
    return shown


def ask_approval(run: Run, id: str, question: str, resume: StepKind | None = None) -> None:
    """Ask before a node starts, or with `resume` before it goes on."""
    node, record = run.node(id), run.nodes[id]
    node_transitions.assign(run, id)
    node_transitions.set_timer(run, id, expiry(run, node))
    above = run.ancestors(id) if record.tainted else ()
    written = (other for other in chain([id] if resume else [], above) if run.author(other) == "model")
    without = () if node.outside and effects.repeat_questions(run, id) else ("done",)
    facts = {"inputs": cascade.inputs(run, id), "action": node.action, "model_written": _model_written(run, written)}
    escalations.ask(run, id, "approval", question, resume=resume, without=without, facts=facts)


def ask_sign_off(run: Run, id: str, question: str, model_written: list[str]) -> None:
    """Ask about a node's result, which every check that a machine runs has passed."""
    delta = run.nodes[id].delta
    assert delta
    node_transitions.set_timer(run, id, expiry(run, run.node(id)))
    facts = {"outputs": delta.outputs, "model_written": _model_written(run, model_written)}
    escalations.ask(run, id, "approval", question, without=("done",), facts=facts)


def begin(run: Run, id: str, node: Node) -> None:
    """Start the wait of a node whose action waits."""
    action = node.typed_action
    if action.question is not None:
        ask_approval(run, id, action.question)
    elif isinstance(action.awaits, OutsideEvent):
        name = action.awaits.event
        node_transitions.assign(run, id)
        node_transitions.listen(run, id, name)
        node_transitions.delay(run, id, expiry(run, node), f'Waiting for the event "{name}".')
        run.emit(events.NodeWaiting(id, event=name))
        _deliver_stored(run, id, name)
    else:
        assert action.awaits is not None
        node_transitions.assign(run, id)
        node_transitions.delay(run, id, run.now + action.awaits, f"Waiting for {action.awaits:g} s.")
        run.emit(events.NodeWaiting(id, until=run.now + action.awaits))


def _payload_for(run: Run, id: str, payload: Json) -> Json:
    node = run.node(id)
    return check_outputs(node, payload) if node.outputs else payload


def _deliver_stored(run: Run, id: str, name: str) -> None:
    stored = run.messages.get(name, Message(())).payloads
    for index, payload in enumerate(stored):
        try:
            node_transitions.end_wait(run, id, _payload_for(run, id, payload))
        except Refused:
            continue  # it was meant for another node that waits for this name
        return run.messages.put(name, Message(stored[:index] + stored[index + 1 :]))
    return None


def send(run: Run, name: str, payload: Json, *, by: str | None = None, why: str | None = None) -> None:
    """Release every node that waits for an event. With none waiting yet, it is kept for the next that does."""
    waiting = run.in_order(run.listeners.get(name, ()))
    if waiting:
        answers = {id: _payload_for(run, id, payload) for id in waiting}
    else:
        answers = {}
        _check_expected(run, name, payload)
        run.messages.put(name, Message((*run.messages.get(name, Message(())).payloads, payload)))
    run.emit(events.EventReceived(None, name, payload, by=by, why=why))
    for id, answer in answers.items():
        node_transitions.end_wait(run, id, answer)


def _check_expected(run: Run, name: str, payload: Json) -> None:
    refusal = Refused(f'No node of this run still waits for an event "{name}".')
    for id, definition in run.definitions.items():
        if definition.spec.get("wait") == {"event": name} and run.nodes[id].state not in ("verified", "skipped"):
            try:
                _payload_for(run, id, payload)
            except Refused as error:
                refusal = error
            else:
                return
    raise refusal


def refuse(run: Run, id: str, why: str) -> None:
    """A rejection, or an approval that expired: no model is asked to find a way round it."""
    withdraw(run, id, "expired")
    node_transitions.fail_unapproved(run, id)
    run.emit(events.NodeFailed(id, run.nodes[id].attempts, Failure("precondition", why)))
    if target := optional_target(run, id):
        cascade.skip(run, target, why)
    else:
        cascade.invalidate(run, id)
        end(run, "failed", why)


def tick(run: Run) -> None:
    """Act on every timer that has run out."""
    while run.timers and run.timers[id := run.timers.first()] <= run.now:
        record = run.nodes[id]
        if record.step:
            node_transitions.set_timer(run, id, None)
        elif record.escalation:
            refuse(run, id, f'The approval of "{id}" expired.')
        elif record.event:
            failure = Failure("precondition", f'The event "{record.event}" did not come before the wait expired.')
            node_transitions.stop(run, id)
            node_transitions.fail(run, id)
            run.emit(events.NodeFailed(id, record.attempts, failure))
            node_transitions.add_failure(run, id, failure)
            escalate(run, id, "not_repairable", f'"{id}" failed: {failure.summary}')
        else:
            node_transitions.end_wait(run, id, {})
