"""A failed node's exchange with the model: what it is told, what a call may cost, and what its reply does."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from replan.common.text import trim
from replan.plans.core import budgets, cascade, exposure, model_calls, privacy, tool_binding
from replan.plans.core.claims import Claim, check
from replan.plans.errors import Refused
from replan.plans.recovery import eligibility, splice, tiers
from replan.plans.recovery.brief import Brief, Tried
from replan.plans.recovery.replies import Bridge, GiveUp, Probe, Repair, parse_reply
from replan.plans.spec.fields import source
from replan.plans.spec.node_rules import check_node
from replan.plans.spec.nodes import Node
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Amounts, Json, Mending, ModelCall, Probed, Reason
from replan.plans.state.run import Run

MAX_REFUSALS = 2
_NEIGHBOURS = 4
_KEPT_PROBES = 3


def _mending(run: Run, id: str) -> Mending:
    mending = run.nodes[id].mending
    assert mending, f"{id} is not being mended"
    return mending


def _purpose(run: Run, id: str) -> str:
    """What a bridge's node is for, where the model gave it no goal."""
    target = run.served(id)
    if target is None or target == id:
        return ""
    node = run.node(target)
    reasons = [revision.reason for revision in run.revisions.values() if id in revision.added]
    why = f" It was added because: {trim(reasons[-1], 400)}" if reasons else ""
    return f'It prepares for "{target}" ({trim(node.goal or node.typed_action.command or target, 300)}).{why}'


def _neighbours(run: Run, ids: Iterable[str]) -> list[Node]:
    """The first few of these nodes that a model may be shown."""
    return [run.node(id) for id in islice(ids, _NEIGHBOURS) if not privacy.hidden_list(run, id)]


def brief(run: Run, id: str, writable: list[str]) -> Brief:
    record, node, mending = run.nodes[id], run.node(id), _mending(run, id)
    sources = [source(reference)[0] for reference in node.inputs.values()]
    frontier = _neighbours(run, dict.fromkeys([*sources, *cascade.parents(run, id)]))
    near = list(islice(run.descendants(id), 2 * _NEIGHBOURS))
    replaceable = [name for name in [id, *near] if splice.is_removable(run, name, id)]
    if node.kind and not tiers.is_pinned(run, id) and id not in replaceable:
        replaceable.insert(0, id)
    local = mending.want == "repair"
    hidden = privacy.hidden_inputs(run, node)
    inputs = {name: reference for name, reference in node.inputs.items() if name not in hidden}
    inputs |= dict.fromkeys(run.definitions[id].given, "for_each")
    return Brief(
        want="repair" if local else "bridge" if node.kind else "plan",
        task_goal=run.task.goal,
        node=node.model_copy(update={"inputs": inputs, "goal": node.goal or _purpose(run, id)}),
        tried=[Tried(f.action, f.summary, "" if f.private else f.output, f.private) for f in record.failures],
        frontier=[] if local else frontier,
        below=[] if local else _neighbours(run, run.children[id]),
        replaceable=replaceable,
        writable=writable,
        allow=run.task.allow,
        params=list(run.setup.params),
        probed=list(mending.probed),
        can_probe=budgets.left(run, id, "probes") >= 1,
        refusals=list(mending.refusals),
        hints=list(record.hints),
    )


def no_model(run: Run, claim: Claim) -> None:
    tiers.stop(run, check(run, claim), "not_repairable", "No model is set to mend it (REPLAN_MODEL=none).")


def reserve(run: Run, claim: Claim, most: Amounts, model: str | None = None, prompt: str | None = None) -> bool:
    """Set aside the most that a call can cost. False means that it must not be made."""
    id = check(run, claim)
    if eligibility.has_sealed_check(run, id) and budgets.left(run, id, "sealed_runs") < 1:
        tiers.stop(run, id, "budget", budgets.spent_out("sealed_runs"))
        return False
    if short := budgets.shortfall(run, id, most):
        if short.passing:
            node_transitions.assign(run, id, "ask")
            node_transitions.delay(run, id, run.now + 1, "Waiting for other model calls to settle the budget.")
        else:
            tiers.stop(run, id, "budget", short.why)
        return False
    mending = _mending(run, id)
    model_calls.send_own(run, ModelCall(id, prompt, purpose=mending.want), most, model)
    node_transitions.set_mending(run, id, replace(mending, revision=run.header.revision))
    run.emit(events.ModelAsked(id, mending.want, most, model, prompt))
    return True


def answered(
    run: Run,
    claim: Claim,
    text: str,
    cut_off: bool,
    used: Amounts,
    *,
    blob: str | None = None,
    refused: str | None = None,
) -> None:
    """Settle a call, and act on its reply. `blob` has the text, and `refused` says why the worker refuses it."""
    id = check(run, claim)
    model_calls.settle_own(run, id, "answer", used | {"model_calls": 1}, blob)
    node_transitions.set_faults(run, id, 0)
    run.emit(events.ModelAnswered(id, used, cut_off, reply=blob))
    mending, reply = _mending(run, id), None
    try:
        if refused:
            raise Refused(refused)
        reply = parse_reply(text, cut_off=cut_off, want=mending.want)
        follow(run, id, reply)
    except Refused as refusal:
        stale = isinstance(reply, Bridge) and _is_stale(run, reply, mending.revision)
        run.emit(events.ReplyRefused(id, str(refusal), stale))
        if stale:  # another splice may be the cause, so the model is asked afresh
            node_transitions.assign(run, id, "ask")
        elif len(mending.refusals) < MAX_REFUSALS:
            node_transitions.ask_model(run, id, replace(mending, refusals=(*mending.refusals, str(refusal))))
        else:
            give_up(run, id, f"The model's replies were refused, the last because: {refusal}")


def _is_stale(run: Run, bridge: Bridge, asked_at: int) -> bool:
    """Whether a splice since the call has touched a node that the bridge names. Each splice excuses one reply."""
    named = {*bridge.replaces, *(node.id for node in bridge.nodes)}
    since = (run.revisions[str(number + 1)] for number in range(asked_at, run.header.revision))
    return any(named.intersection([*revision.added, *revision.removed, *revision.changed]) for revision in since)


def follow(run: Run, id: str, reply: Repair | Bridge | Probe | GiveUp, *, sealed_paid: bool = False) -> None:
    """Each proposal that is taken up puts the node's sealed checks to use once more, unless a search has paid."""
    sealed: Amounts = {"sealed_runs": 1} if eligibility.has_sealed_check(run, id) and not sealed_paid else {}
    mending = _mending(run, id)
    match reply:
        case GiveUp():
            run.emit(events.ModelGaveUp(id, reply.reason))
            give_up(run, id, f"The model gave up: {reply.reason}")
        case Probe():
            if budgets.left(run, id, "probes") < 1:
                raise Refused("No probes are left. Answer from what you have, or give up.")
            if any(probed.command == reply.command for probed in mending.probed):
                raise Refused("That probe has been run, and its output is above.")
            budgets.charge(run, id, probes=1)
            node_transitions.assign(run, id, "probe")
            node_transitions.set_mending(run, id, replace(mending, probe=reply.command))
        case Repair():
            check_repair(run, id, run.node(id).with_action(reply.action))
            budgets.charge(run, id, repairs=1, **sealed)
            run.emit(events.NodeRepaired(id, reply.action, reply.reason))
            node_transitions.use_repair(run, id, reply.action)
            tiers.run_again(run, id)
            if exposure.at_start(run, id, run.node(id)):  # an earlier approval was for other work
                node_transitions.set_approved(run, id, False)
        case Bridge():
            _bridge(run, id, reply, sealed)


def check_repair(run: Run, id: str, node: Node) -> None:
    check_node(node)
    if node.tool:
        splice.check_allowed(Node(id=id).with_action(node.action), run.task.allow)
        if tool_binding.bind(node, run.setup.tools, run.definitions[id].given).outside:
            raise Refused(f'The tool "{node.tool}" has an outside effect, so it cannot be a repair.')
    splice.refuse_quarantined(run, id, node)


def give_up(run: Run, id: str, why: str) -> None:
    if _mending(run, id).want == "repair":
        tiers.resynthesize(run, id)
    else:
        tiers.stop(run, id, "gave_up", why)


def _bridge(run: Run, id: str, bridge: Bridge, sealed: Amounts) -> None:
    prepared = splice.prepare(run, id, bridge)
    held: tuple[Reason, str] | None = None
    churn = budgets.churn(run, prepared.churn)
    if not tiers.can_replan(run, id):
        held = "budget", "Another branch has spent the last replan. `grant replans=1` buys another."
    elif not prepared.judged:
        if eligibility.may_run_unattended(run, id):
            held = "not_repairable", "The model proposes a bridge, which removes the checks on it."
        else:
            held = "not_repairable", "The model proposes a bridge."
    elif not tiers.is_first_plan(run, id) and churn > budgets.churn_limit(run):
        held = "churn", f"The model proposes a bridge that takes the plan's churn to {churn:.2f}, past its limit."
    if held is None:
        budgets.charge(run, id, **sealed)
        return splice.commit(run, prepared)
    proposal = {"reason": bridge.reason, "nodes": [node.plain() for node in bridge.nodes], "replaces": bridge.replaces}
    return tiers.stop(run, id, *held, proposal=None if held[0] == "budget" else proposal)


def proposed(run: Run, id: str, proposal: Json) -> splice.Splice:
    """A stored proposal, checked against the plan as it is now."""
    if not tiers.can_replan(run, id):
        raise Refused("The replans are spent. Use `grant replans=1`.")
    nodes = [Node.model_validate(node) for node in proposal["nodes"]]
    return splice.prepare(run, id, Bridge(proposal["reason"], nodes, proposal["replaces"]))


def probed(run: Run, claim: Claim, output: str, log: str | None) -> None:
    id = check(run, claim)
    mending = _mending(run, id)
    assert mending.probe is not None
    run.emit(events.NodeProbed(id, mending.probe, log))
    seen = (*mending.probed, Probed(mending.probe, output))[-_KEPT_PROBES:]
    node_transitions.ask_model(run, id, replace(mending, probe=None, probed=seen))
