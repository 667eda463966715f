"""One attempt at a node, from its start to its verdict."""

from typing import Literal

from msgspec.structs import replace

from replan.common.files import Tree
from replan.common.text import some
from replan.plans.core import approvals, budgets, cascade, effects, for_each, judgement, privacy
from replan.plans.core.claims import Claim, check
from replan.plans.core.conflicts import conflict, layers_under
from replan.plans.errors import Refused
from replan.plans.execution import waits
from replan.plans.policy.signatures import signature
from replan.plans.recovery import eligibility, tiers
from replan.plans.spec.checks import questions_in
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Delta, Failure, Json, Quarantined, Verdict
from replan.plans.state.run import Run

Start = Literal["act", "reuse"]

_READ_BY_OPERATOR = Verdict("An operator accepted model-written work that no other check had seen.", True, "operator")


def may_start(run: Run) -> bool:
    return not (run.header.paused or run.halts or run.header.ending or budgets.is_late(run))


def subject(run: Run, id: str) -> Node:
    """What there is to run and check.

    A `for_each` node leaves all of that to its copies. An effect that an operator has found done has only its
    undo left.
    """
    node = run.node(id)
    if node.for_each is not None or _was_found_done(run, id):
        return Node(id=id, outputs=node.outputs)
    return node


def _was_found_done(run: Run, id: str) -> bool:
    """Whether an operator has answered `done` where an effect waited for approval."""
    record = run.nodes[id]
    return record.answer is not None and record.step != "undo" and run.is_outside(id)


def circumstances(run: Run, id: str, view: Tree, *, effects: int) -> str:
    return signature(run.node(id), inputs=cascade.inputs(run, id), view=view.digest, effects=effects)


def held(run: Run, id: str, node: Node) -> bool:
    """Hold a node back, if it must be."""
    if not may_start(run):
        node_transitions.assign(run, id, "run")
    elif node.outside and (why := approvals.why_stopped(run, id)):
        cascade.skip(run, id, why)
    elif run.header.doomed and (node.outside or node.typed_action.waits):
        node_transitions.assign(run, id, note="Not started, as the run has already failed.")
    elif not run.nodes[id].approved and (question := waits.approval_needed(run, id, node)):
        waits.ask_approval(run, id, question)
    else:
        return False
    return True


def _known_failure(run: Run, id: str, node: Node, view: Tree) -> Quarantined | None:
    record = run.nodes[id]
    # An author's node always gets its first attempt, even if a twin of it has failed.
    if run.quarantine and node.kind and not record.forced and (record.attempts or run.author(id) == "model"):
        return run.quarantine.get(circumstances(run, id, view, effects=record.effects))
    return None


def _inputs_of_action(run: Run, id: str) -> Json:
    hidden = privacy.hidden_inputs(run, run.node(id)) if run.author(id) == "model" else ()
    return {name: value for name, value in cascade.inputs(run, id).items() if name not in hidden}


def begin(run: Run, claim: Claim, view: Tree, watched: tuple[int, ...] = ()) -> Start | None:
    """The commit before an action. None means that the node is not to run now, and its claim is over."""
    id = check(run, claim)
    node, record = subject(run, id), run.nodes[id]
    if held(run, id, node):
        return None
    if record.kept and record.kept.signature == circumstances(run, id, view, effects=0):
        node_transitions.start_reusing(run, id, view)
        return "reuse"
    action = node.typed_action
    if action.by_model and privacy.hidden_list(run, id):
        fail(run, claim, Failure("precondition", "its file cannot be generated."), view)
        return None
    if known := _known_failure(run, id, node, view):
        summary = f"Nothing has changed since its action last failed ({known.summary}), so it was not run again."
        fail(run, claim, Failure("quarantined", summary, action=node.action), view)
        return None
    if record.state == "ready":
        searching = record.search and record.search.want == "file" and record.search.resumable
        resumes = action.model_writes_files and (searching or record.delta)
        is_new_attempt = node.kind is not None and record.answer is None and not resumes
        attempts = record.attempts + 1 if is_new_attempt else record.attempts
        node_transitions.start(run, id, view, attempts)
        run.emit(events.NodeStarted(id, attempts, run.author(id), node.action, record.worker))
    if action.waits and record.answer is None:
        waits.begin(run, id, node)
        return None
    if node.outside:
        effects.intend(run, id, view, _inputs_of_action(run, id), watched)
        node_transitions.set_approved(run, id, False)  # an approval is good for one dispatch
    return "act"


def passed(run: Run, claim: Claim, delta: Delta, how: events.How | None = None) -> None:
    """Every check that a machine can run has passed."""
    id = check(run, claim)
    node = subject(run, id)
    if _was_found_done(run, id):
        return overridden(run, id, delta)
    if node.outside:
        effects.succeed(run, id, delta)
    questions = questions_in(node.ensures)
    unseen = eligibility.unseen_work(run) if id == ACCEPT else []
    if unseen:
        questions.append(f"No strong check has seen what a model wrote in {some(unseen)}. Accept it as it is?")
        delta = replace(delta, evidence=(*delta.evidence, _READ_BY_OPERATOR))
    if not questions:
        return verify(run, id, delta, how)
    node_transitions.assign(run, id)
    node_transitions.hold_result(run, id, delta)
    if not run.header.ending:
        waits.ask_sign_off(run, id, " ".join(questions), unseen)
    return None


def overridden(run: Run, id: str, delta: Delta) -> None:
    """Verify an effect on an operator's word that it has happened."""
    effects.found_done(run, id, delta.tree, _inputs_of_action(run, id), delta.outputs)
    verify(run, id, replace(delta, evidence=(judgement.OVERRIDE,)), "override")


def verify(run: Run, id: str, delta: Delta, how: events.How | None = None) -> None:
    record, node, author = run.nodes[id], run.node(id), run.author(id)
    layers = layers_under(run, delta.writes) if delta.writes else {}
    try:
        if layers and (clash := conflict(run, id, layers)):
            raise Refused(clash)
        copies = for_each.drafts(run, id, delta.outputs) if id in run.loops else {}
    except Refused as refusal:
        failure = Failure("postcondition", str(refusal), action=node.action, log=delta.log)
        return _failed(run, id, failure.with_private_cause() if privacy.reads_private(run, id) else failure)
    run.emit(
        events.NodeVerified(
            id,
            attempt=record.attempts,
            author=author,
            action=node.action if node.for_each is None else None,
            view=record.view,
            tree=delta.tree,
            outputs=delta.outputs or None,
            evidence=delta.evidence or None,
            log=delta.log,
            notes=delta.notes or None,
            how=how,
            started_at=record.started_at,
        )
    )
    if record.search and record.search.resumable:  # an operator has found another way
        node_transitions.set_search(run, id, replace(record.search, stopped="superseded"))
    latest_effect = run.seq if node.outside and node.for_each is None else record.effects
    node_transitions.verify(run, id, delta, layers, tainted=record.tainted or author == "model", effects=latest_effect)
    for loop, drafted in copies.items():
        for_each.expand(run, loop, drafted)
    return cascade.release_children(run, id)


def fail(run: Run, claim: Claim, failure: Failure, view: Tree) -> None:
    id = check(run, claim)
    node_transitions.set_view(run, id, view)
    if id in run.in_flight:
        effects.fail(run, id)
    _failed(run, id, failure)


def _failed(run: Run, id: str, failure: Failure) -> None:
    record = run.nodes[id]
    mark = None
    if failure.kind == "postcondition" and failure.action is not None and record.view:
        mark = circumstances(run, id, record.view, effects=record.effects)
        run.quarantine.put(mark, Quarantined(id, failure.action, failure.summary))
    started_at = record.started_at if record.state == "executing" else None
    run.emit(events.NodeFailed(id, record.attempts, failure, run.author(id), mark, started_at))
    node_transitions.end_failed_attempt(run, id)
    node_transitions.add_failure(run, id, failure)
    tiers.recover(run, id)


def signed_off(run: Run, id: str) -> None:
    """An operator has answered yes to a node's `operator` checks."""
    delta = run.nodes[id].delta
    assert delta
    verify(run, id, replace(delta, evidence=(*delta.evidence, *waits.sign_offs(run.node(id)))))
