"""Waiting, which holds no worker: for an approval, a timer or an outside event."""

from replan.plans import cascade, effects, escalations
from replan.plans.claims import assign, withdraw
from replan.plans.ending import end, escalate, optional_target
from replan.plans.errors import Refused
from replan.plans.nodes import Event, Node
from replan.plans.records import Failure, Json, Message, Verdict
from replan.plans.recovery import remember
from replan.plans.run import Run
from replan.plans.text import digest
from replan.plans.values import check_outputs


def exposure(run: Run, id: str, node: Node) -> str | None:
    """What a command could send away, if it ran a file that a model had left for it."""
    if not (node.network and node.run and run.nodes[id].tainted) or node.unattended or run.author(id) == "model":
        return None
    if beyond := [name for name in node.secrets if name not in run.task.allow.secrets]:
        return f"the network and the secret {beyond[0]}"
    return "the network and the private files" if run.task.private and node.sees_private else None


def approval_needed(run: Run, id: str, node: Node) -> str | None:
    """What an operator has to agree to before a node starts."""
    questions = [check.operator for check in node.requires if check.operator]
    if node.outside:
        if (run.nodes[id].tainted or run.author(id) == "model") and not node.unattended:
            questions.append(f'"{id}" has an {node.effect} effect, and follows work that a model wrote. Run it?')
        questions += effects.repeat_questions(run, id)
    elif exposed := exposure(run, id, node):
        questions.append(f'"{id}" has {exposed}, and follows work that a model wrote. Run it?')
    return " ".join(questions) or None


def sign_offs(node: Node) -> list[Verdict]:
    checks = [check for check in node.ensures if check.operator]
    return [Verdict(check.describe(), True, "operator", digest(check.plain())) for check in checks]


def expiry(run: Run, node: Node) -> float | None:
    return None if node.expires is None else run.now + node.expires


def ask_approval(run: Run, id: str, question: str) -> None:
    node = run.node(id)
    assign(run, id, until=expiry(run, node))
    written = [other for other in run.ancestors(id) if run.author(other) == "model"] if run.nodes[id].tainted else []
    changes = {other: run.node(other).action for other in run.in_order(written[:50])}
    escalations.ask(
        run, id, "approval", question, inputs=cascade.inputs(run, id), action=node.action, model_written=changes
    )


def begin(run: Run, id: str, node: Node) -> None:
    if node.approve is not None:
        ask_approval(run, id, node.approve)
    elif isinstance(node.wait, Event):
        name = node.wait.event
        assign(run, id, event=name, until=expiry(run, node), note=f'Waiting for the event "{name}".')
        run.emit("node.waiting", id, event=name)
        _deliver_stored(run, id, name)
    else:
        assert node.wait is not None
        assign(run, id, until=run.now + node.wait, note=f"Waiting for {node.wait:g} s.")
        run.emit("node.waiting", id, until=run.now + node.wait)


def release(run: Run, id: str, answer: Json) -> None:
    assign(run, id, step="run", answer=answer, event=None, until=None)


def _payload_for(run: Run, id: str, payload: Json) -> Json:
    node = run.node(id)
    return check_outputs(node, payload) if node.outputs else payload


def _deliver_stored(run: Run, id: str, name: str) -> None:
    stored = run.messages.get(name, Message(())).payloads
    for index, payload in enumerate(stored):
        try:
            release(run, id, _payload_for(run, id, payload))
        except Refused:
            continue  # it was meant for another node that waits for this name
        return run.messages.put(name, Message(stored[:index] + stored[index + 1 :]))
    return None


def send(run: Run, name: str, payload: Json, **who: object) -> None:
    """Release every node that waits for an event. With none waiting yet, it is kept for the next that does."""
    waiting = run.in_order(run.listeners.get(name, ()))
    if waiting:
        answers = {id: _payload_for(run, id, payload) for id in waiting}
    else:
        answers = {}
        _check_expected(run, name, payload)
        run.messages.put(name, Message((*run.messages.get(name, Message(())).payloads, payload)))
    run.emit("event.received", event=name, payload=payload, **who)
    for id, answer in answers.items():
        release(run, id, answer)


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
    if run.nodes[id].state != "failed":  # as an interrupted effect is, until it has been signed off
        run.move(id, "fail")
    run.set(id, delta=None, ended_at=run.now)
    run.emit("node.failed", id, attempt=run.nodes[id].attempts, failure=Failure("precondition", why))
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
            run.set(id, until=None)
        elif record.escalation:
            refuse(run, id, f'The approval of "{id}" expired.')
        elif record.event:
            failure = Failure("precondition", f'The event "{record.event}" did not come before the wait expired.')
            run.move(id, "fail", until=None, event=None, ended_at=run.now)
            run.emit("node.failed", id, attempt=record.attempts, failure=failure)
            remember(run, id, failure)
            escalate(run, id, "not_repairable", f'"{id}" failed: {failure.summary}')
        else:
            release(run, id, {})
