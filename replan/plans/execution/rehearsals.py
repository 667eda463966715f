"""What has to run, on throwaway layers, to try a repair or a bridge that a search has bought. No effect does."""

from msgspec import Struct

from replan.common.text import digest
from replan.plans.core import cascade, exposure, privacy
from replan.plans.core.claims import Claim, check
from replan.plans.errors import Refused
from replan.plans.execution import attempts
from replan.plans.execution.assignments import confined
from replan.plans.policy.signatures import signature
from replan.plans.recovery import dialogue, splice
from replan.plans.recovery.replies import Bridge, Repair
from replan.plans.spec.fields import source
from replan.plans.spec.nodes import Node
from replan.plans.state.records import Author, Json
from replan.plans.state.run import Run


class RehearsedNode(Struct, frozen=True):
    """One node of a rehearsal. Its `needs` name only other parts; with none, it starts from the failed node's view."""

    node: Node
    author: Author  # of its action
    checks_by: Author
    supplied: dict[str, str] = {}  # outputs that earlier parts give in its stead


class Rehearsal(Struct, frozen=True):
    parts: list[RehearsedNode]  # parents first
    values: Json  # of the `node.output` that they take from verified nodes
    given: Json
    form: str | None = None  # the same for proposals that differ only in ids, prose and idle white space
    hidden: frozenset[str] = frozenset()  # those of `values` that a model's commands do not get


def _failed_part(run: Run, prepared: splice.Splice) -> RehearsedNode:
    """Of a node whose action must not be tried, only the preconditions are. Nothing that is exposed is tried."""
    id = prepared.failed
    node = exposure.without_exposed_checks(run, id, attempts.subject(run, id))
    supplied = run.definitions[id].supplied
    supplied = supplied | {source(name)[1]: to for name, to in prepared.suppliers.items() if source(name)[0] == id}
    action = node.typed_action
    if prepared.emptied:
        node = node.with_action(None)
    elif node.outside or action.waits or action.by_model or exposure.of_action(run, id, node):
        node, supplied = Node(id=id, requires=node.requires, inputs=node.inputs, env=node.env, timeout=node.timeout), {}
    node = node.model_copy(update={"needs": list(prepared.needs[id])})
    return RehearsedNode(node, run.author(id), run.definitions[id].author, supplied if node.kind is None else {})


def _parts(run: Run, id: str, reply: Repair | Bridge) -> list[RehearsedNode]:
    if isinstance(reply, Repair):
        node = run.node(id).with_action(reply.action)
        dialogue.check_repair(run, id, node)
        node = exposure.without_exposed_checks(run, id, node)
        return [
            RehearsedNode(node.model_copy(update={"needs": [], "requires": []}), "model", run.definitions[id].author)
        ]
    prepared = splice.prepare(run, id, reply)
    parts: dict[str, RehearsedNode] = {}
    for node in prepared.nodes:
        if node.outside:
            raise Refused(f'"{node.id}" has an outside effect, which a search cannot try. Do without it.')
        needs = [need for need in node.needs if need in parts]
        parts[node.id] = RehearsedNode(node.model_copy(update={"needs": needs}), "model", "model")
    return [*parts.values(), *([] if id in prepared.removed else [_failed_part(run, prepared)])]


def rehearsal(run: Run, claim: Claim, reply: Repair | Bridge) -> Rehearsal:
    """It changes nothing, and refuses whatever would be refused of a single reply."""
    id = check(run, claim)
    parts = [
        RehearsedNode(confined(part.node, run.task.allow), "model", part.checks_by, part.supplied)
        if part.author == "model"
        else part
        for part in _parts(run, id, reply)
    ]
    places = {part.node.id: place for place, part in enumerate(parts)}
    taken = {name for part in parts for name in [*part.node.inputs.values(), *part.supplied.values()]}
    values = {name: cascade.value(run, name) for name in taken if source(name)[0] not in places}
    form = [
        [signature(part.node, inputs=part.node.inputs, view="", effects=0), [places[need] for need in part.node.needs]]
        for part in parts
    ]
    hidden = frozenset(name for name in values if privacy.is_hidden_value(run, name))
    return Rehearsal(parts, values, run.definitions[id].given, digest(form), hidden)
