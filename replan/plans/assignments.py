"""All that a worker needs for one step of one node. It is a copy: a worker never reads a run between commits."""

from msgspec import Struct

from replan.plans import attempts, budgets, cascade, dialogue, effects, expansion
from replan.plans.attempts import Start
from replan.plans.brief import Brief
from replan.plans.claims import Claim
from replan.plans.files import Tree
from replan.plans.nodes import Node
from replan.plans.permissions import Permissions
from replan.plans.records import Amounts, Author, EffectRecord, Json, NodeRecord, Setup
from replan.plans.run import Run
from replan.plans.task import Allow, Task


class Assignment(Struct, frozen=True, gc=False):
    run: str
    claim: Claim
    setup: Setup
    task: Task
    node: Node
    record: NodeRecord
    author: Author  # of the action
    checks_by: Author
    sources: list[Tree]  # their join is the view
    inputs: Json
    key: str
    started: Start | None = None  # if the commit that made this has also started the node
    outputs: Json | None = None  # of a node that does not make its own
    effect: EffectRecord | None = None
    permissions: Permissions | None = None
    mending: Node | None = None  # the author's node on whose behalf a model writes
    brief: Brief | None = None
    left: Amounts = {}


def confined(node: Node, allow: Allow) -> Node:
    """A repair does not inherit the network or the secrets that the author's action had."""
    secrets = [name for name in node.secrets if name in allow.secrets]
    return node.model_copy(update={"network": node.network and allow.network, "secrets": secrets})


def _given_outputs(run: Run, id: str) -> Json | None:
    node = run.node(id)
    if node.for_each is not None:
        return expansion.gathered(run, id)
    if node.kind is None:
        return {name: cascade.value(run, reference) for name, reference in run.definitions[id].supplied.items()}
    return run.nodes[id].answer


def sources_of(run: Run, id: str) -> list[Tree]:
    trees = dict.fromkeys(delta.tree for parent in cascade.parents(run, id) if (delta := run.nodes[parent].delta))
    return list(trees) or [run.setup.tree]


def prepare(run: Run, id: str) -> Assignment | None:
    """A claimed node's assignment. One that needs no look at its view first is started by the same commit."""
    record, node = run.nodes[id], attempts.subject(run, id)
    claim, author = Claim(id, record.ticket, record.take, record.since), run.author(id)
    effect, undo = run.effects.get(id), record.step == "undo"
    sources, started = [] if undo else sources_of(run, id), None
    # A check with the network is as open to a model's files as the action is, so any approval comes before it.
    is_open = record.tainted and record.step == "run" and any(check.network for check in run.checks(id))
    if is_open and attempts.held(run, id, node):
        return None
    if record.step == "run" and len(sources) == 1 and not node.requires and not node.outside:
        started = attempts.begin(run, claim, sources[0])
        if started is None:
            return None

    permissions = mending = brief = None
    left: Amounts = {}
    if author == "model" or record.step in ("ask", "probe"):
        served = run.served(id)
        permissions, mending = run.permissions, run.planned(served) if served else Node(id=id)
        if record.step == "ask":
            brief = dialogue.brief(run, id, permissions.writable(mending))
            left = {name: budgets.left(run, id, name) for name in ("tokens", "usd")}
    return Assignment(
        run.id,
        claim,
        run.setup,
        run.task,
        confined(node, run.task.allow) if author == "model" else node,
        run.nodes[id],
        author,
        run.definitions[id].author,
        sources,
        effect.inputs if undo and effect else cascade.inputs(run, id),
        effects.key(run, id, undo=undo),
        started,
        _given_outputs(run, id) if record.step == "run" else None,
        effect,
        permissions,
        mending,
        brief,
        left,
    )
