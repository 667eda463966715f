"""Putting a bridge into the plan. `prepare` checks it whole and changes nothing; `commit` cannot fail."""

from collections.abc import Iterable
from itertools import count

from msgspec import Struct

from replan.common.graph import walk
from replan.plans.core import approvals, budgets, cascade, judgement, tool_binding
from replan.plans.errors import Refused
from replan.plans.policy.permissions import always_pinned
from replan.plans.policy.signatures import signature
from replan.plans.recovery import eligibility, tiers
from replan.plans.recovery.replies import Bridge
from replan.plans.spec.actions import Action
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import source
from replan.plans.spec.node_rules import check_id, check_node, order
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import MAX_NODES, Allow
from replan.plans.state import events, node_transitions, run_transitions
from replan.plans.state.records import Json, Revision
from replan.plans.state.run import Run


class Splice(Struct, frozen=True):
    failed: str
    reason: str
    nodes: list[Node]  # parents first
    removed: list[str]
    emptied: bool  # the failed node loses its action and keeps its checks
    needs: dict[str, tuple[str, ...]]  # of the kept nodes that now come after the bridge
    suppliers: dict[str, str]  # `node.output` that is owed, to the bridge's `node.output`
    judged: bool

    @property
    def churn(self) -> int:
        return len(self.nodes) + len(self.removed)


def is_removable(run: Run, id: str, failed: str) -> bool:
    """Whether a bridge to the failed node may stand in for this one."""
    definition, node, served = run.definitions[id], run.planned(id), run.served(failed)
    if served and run.served(id) != served and (run.definitions[served].copy_of or run.planned(served).optional):
        return False  # such a bridge goes when its copy does, or when its node is skipped
    looped = definition.copy_of is not None or node.for_each is not None
    offered = definition.author == "model" or (node.replaceable and eligibility.consent(run, id) is not False)
    return offered and not (always_pinned(node) or approvals.asks_a_person(node) or looped)


def check_allowed(use: Action | Check, allow: Allow) -> None:
    if use.tool and use.tool not in allow.tools:
        raise Refused(f'The tool "{use.tool}" is not allowed. Allowed tools: {", ".join(allow.tools) or "none"}.')
    if isinstance(use, Node | Check):
        if use.network and not allow.network:
            raise Refused("The network is not allowed.")
        if forbidden := [name for name in use.secrets if name not in allow.secrets]:
            raise Refused(f'The secret "{forbidden[0]}" is not allowed.')


def refuse_quarantined(run: Run, id: str, node: Node) -> None:
    """Refuse an action that has already failed on the view of the node `id`, in the same circumstances."""
    record = run.nodes[id]
    assert record.view
    mark = signature(node, inputs=cascade.inputs(run, id, node), view=record.view.digest, effects=record.effects)
    if known := run.quarantine.get(mark):
        raise Refused(f"That action has already failed here ({known.summary}) and is quarantined. Do something else.")


def _is_below(run: Run, id: str, ancestor: str) -> bool:
    """Either may be a name that a model made up."""
    return id in run.nodes and ancestor in run.nodes and run.is_below(id, ancestor)


def _replaced(run: Run, failed: str, names: Iterable[str]) -> tuple[list[str], bool]:
    removed, emptied = [], False
    for name in dict.fromkeys(names):
        if name != failed and not _is_below(run, name, failed):
            raise Refused(f'`replaces` names "{name}", which is neither the failed node nor below it.')
        if is_removable(run, name, failed):
            removed.append(name)
        elif name == failed and not tiers.is_pinned(run, name):
            emptied = run.planned(name).kind is not None
        else:
            raise Refused(f'`replaces` names "{name}", which is the author\'s and must stay. Leave it out.')
    return removed, emptied


def _named_apart(run: Run, nodes: list[Node], removed: list[str]) -> list[Node]:
    """Number an id that an earlier bridge has taken. A refusal would cost a call, and a small model repeats itself."""
    used, names = {node.id for node in nodes}, dict[str, str]()
    for node in nodes:
        if node.id in run.nodes and node.id not in removed and run.definitions[node.id].serves:
            free = (name for n in count(2) if (name := f"{node.id}-{n}") not in used and name not in run.nodes)
            names[node.id] = next(free)
            used.add(names[node.id])

    def renamed(node: Node) -> Node:
        wiring = {name: source(reference) for name, reference in node.inputs.items()}
        inputs = {name: f"{names.get(giver, giver)}.{output}" for name, (giver, output) in wiring.items()}
        needs = [names.get(need, need) for need in node.needs]
        return node.model_copy(update={"id": names.get(node.id, node.id), "needs": needs, "inputs": inputs})

    return list(map(renamed, nodes)) if names else nodes


def _placed(run: Run, failed: str, nodes: list[Node], removed: list[str]) -> dict[str, Node]:
    """The bridge's nodes, parents first, starting from the failed node's view and with its inputs and settings."""
    by_id, target = {node.id: node for node in nodes}, run.planned(failed)
    if len(by_id) < len(nodes):
        raise Refused("Two of the nodes have the same id.")
    if len(run.nodes) + len(nodes) - len(removed) > MAX_NODES + 2:
        raise Refused(f"The plan would have more than {MAX_NODES:,} nodes.")
    for node in nodes:
        if node.id in run.nodes and node.id not in removed:
            raise Refused(f'The id "{node.id}" is taken. Give only new nodes, with new ids.')
        check_id(node.id)
        for need in node.needs:
            if need not in by_id and not _is_below(run, failed, need):
                what = "runs after the new nodes" if need == failed else "is not one of the new nodes"
                raise Refused(f'"{node.id}" needs "{need}", which {what}.')
    placed: dict[str, Node] = {}
    for id in order({node.id: node.needs for node in nodes}):
        node = by_id[id]
        needs = [need for need in node.needs if need in by_id] or target.needs
        inherited = {"env": target.env, "queue": target.queue, "timeout": target.timeout}
        node = node.model_copy(update={"needs": needs, "inputs": target.inputs | node.inputs, **inherited})
        for use in tool_binding.uses(node):
            check_allowed(use, run.task.allow)
        placed[id] = tool_binding.bind(node, run.setup.tools, run.definitions[failed].given)
        earlier = set(walk(id, lambda name: placed[name].needs if name in placed else ()))
        for reference in node.inputs.values():
            name, output = source(reference)
            ours = name in placed and name in earlier
            theirs = _is_below(run, failed, name) and run.nodes[name].state == "verified"
            if not (ours or theirs) or output not in (placed[name] if ours else run.planned(name)).outputs:
                raise Refused(f'"{id}" takes "{reference}", which is not an output of a node before it.')
        if needs == target.needs:
            refuse_quarantined(run, failed, placed[id])
    return placed


def _types(schema: Json) -> list[str]:
    """The types that a schema names. It may name one, a list of them, or none."""
    named = schema.get("type", [])
    return [named] if isinstance(named, str) else list(named)


def _supply(run: Run, placed: dict[str, Node], last: list[str], reference: str, *, optional: bool) -> str | None:
    """Find the node that gives an owed output, and hold it to the schema that was promised."""
    owner, name = source(reference)
    promised = run.planned(owner).outputs[name]
    givers = [id for id in [*last, *reversed(placed)] if name in placed[id].outputs]
    if not givers and optional:
        return None
    if not givers and len(last) > 1:
        raise Refused(f'The output "{name}" is owed. Declare it in the `outputs` of one of the last nodes.')
    node = placed[(givers or last)[0]]
    if not node.typed_action.gives_outputs:
        raise Refused(
            f'The output "{name}" is owed, and a {node.kind} gives none. Declare it in the `outputs` of a command.'
        )
    offered, wanted = _types(node.outputs.get(name, {})), _types(promised)
    allowed = [*wanted, "integer"] if "number" in wanted else wanted
    if wanted and not set(offered) <= set(allowed):
        raise Refused(f'The output "{name}" must have the type {" or ".join(wanted)}, not {" or ".join(offered)}.')
    placed[node.id] = node.model_copy(update={"outputs": node.outputs | {name: promised}})
    return f"{node.id}.{name}"


def _rerouted(run: Run, failed: str, id: str, removed: list[str], last: list[str]) -> tuple[str, ...]:
    """A kept node's new parents. It keeps every kept ancestor that it had."""
    if id == failed:
        return tuple(last)
    reached = walk(id, lambda node: run.definitions[node].needs if node == id or node in removed else ())
    implied = set(run.definitions[failed].needs) - set(run.definitions[id].needs)
    return (*(node for node in reached if node not in removed and node not in implied), *last)


def _relying(run: Run, failed: str, removed: list[str]) -> list[str]:
    """Model-written work in other branches that a removed check was to judge."""
    judges = [id for id in removed if id != failed and judgement.has_strong_check(run, id)]
    above = {ancestor for id in judges for ancestor in run.ancestors(id)}
    return [id for id in above if id not in removed and run.author(id) == "model"]


def prepare(run: Run, failed: str, bridge: Bridge) -> Splice:
    removed, emptied = _replaced(run, failed, bridge.replaces)
    placed = _placed(run, failed, _named_apart(run, bridge.nodes, removed), removed)
    needed = {need for node in placed.values() for need in node.needs}
    last = [id for id in placed if id not in needed]

    below = run.descendants(failed) if removed else ()  # they change only if something is removed
    kept = [id for id in run.in_order([failed, *below]) if id not in removed]
    owed = [name for id in kept for name in cascade.references(run, id) if source(name)[0] in removed]
    if failed in kept and (emptied or run.planned(failed).kind is None):
        owed += [f"{failed}.{name}" for name in run.planned(failed).outputs]
    suppliers: dict[str, str] = {}
    for reference in dict.fromkeys(owed):
        owner, name = source(reference)
        has_one = owner == failed and failed in kept and name in run.definitions[failed].supplied
        if supplier := _supply(run, placed, last, reference, optional=has_one):
            if supplier in suppliers.values():
                raise Refused(f'Two of the replaced nodes owe an output "{name}". Leave "{owner}" out of `replaces`.')
            suppliers[reference] = supplier

    for node in placed.values():
        check_node(node)

    moved = {failed, *(child for id in removed for child in run.children[id])}
    needs = {id: _rerouted(run, failed, id, removed, last) for id in kept if id in moved}
    judged = all(eligibility.may_run_unattended(run, id, removed) for id in [failed, *_relying(run, failed, removed)])
    return Splice(failed, bridge.reason, list(placed.values()), removed, emptied, needs, suppliers, judged)


def _rewire(run: Run, id: str, suppliers: dict[str, str]) -> None:
    def swapped(wiring: dict[str, str]) -> dict[str, str]:
        return {name: suppliers.get(reference, reference) for name, reference in wiring.items()}

    definition = run.definitions[id]
    spec: Json = dict(definition.spec)
    if "inputs" in spec:
        spec["inputs"] = swapped(spec["inputs"])
    if isinstance(spec.get("for_each"), str):
        spec["for_each"] = suppliers.get(spec["for_each"], spec["for_each"])
    run.set_contract(id, spec, swapped(definition.supplied))


def commit(run: Run, splice: Splice, *, approved: bool = False) -> None:
    """The new revision, with its charge to the budget. `approved` says that an operator has read the bridge."""
    failed, stays = splice.failed, splice.failed not in splice.removed
    definition = run.definitions[failed]
    if tiers.is_first_plan(run, failed):
        run_transitions.set_size(run, run.header.size + len(splice.nodes))
        run_transitions.revise(run, churn=0)
    else:
        budgets.charge(run, failed, replans=1)
        run_transitions.revise(run, splice.churn)

    moved = {name: to for name, to in splice.suppliers.items() if source(name)[0] in splice.removed}
    changed = {id: f"now needs {', '.join(needs)}" for id, needs in splice.needs.items()}
    for id in list(run.descendants(failed)) if moved else ():
        if id not in splice.removed and any(name in moved for name in cascade.references(run, id)):
            _rewire(run, id, moved)
            changed.setdefault(id, "takes its inputs from the bridge")
    hints, removed_budgets = run.nodes[failed].hints, budgets.removed_budgets(run, splice.removed)
    for id in splice.removed:
        run.remove(id)
    for node in splice.nodes:
        run.add(node, author="model", serves=definition.serves or failed, given=definition.given)
        node_transitions.add_hints(run, node.id, *hints)
    for removed in removed_budgets:
        budgets.hand_over(run, removed)
    for id, needs in splice.needs.items():
        run.set_needs(id, needs)
    if stays:
        _stand_back(run, splice)
        if splice.emptied:
            changed[failed] += "; it keeps its checks and loses its action"

    added = tuple(node.id for node in splice.nodes)
    revision = Revision(run.header.revision, failed, splice.reason, added, tuple(splice.removed), changed, approved)
    run.revisions.put(str(revision.number), revision)
    run.emit(events.PlanRevised(failed, revision, [node.plain() for node in splice.nodes]))
    cascade.restore(run, [*splice.needs, *run.children[failed]])
    cascade.unlock(run, added)


def _stand_back(run: Run, splice: Splice) -> None:
    """The failed node waits behind the bridge."""
    id = splice.failed
    supplied = {source(name)[1]: to for name, to in splice.suppliers.items() if source(name)[0] == id}
    spec = run.definitions[id].spec
    if splice.emptied:
        spec = {key: value for key, value in spec.items() if key not in (run.planned(id).action or ())}
        node_transitions.drop_action(run, id)
    run.set_contract(id, spec, run.definitions[id].supplied | supplied)
    node_transitions.await_bridge(run, id)
