"""All that a worker needs for one step of one node. It is a copy: a worker never reads a run between commits."""

from msgspec import Struct
from msgspec.structs import replace

from replan.common.files import Tree
from replan.plans.core import budgets, cascade, effects, exposure, for_each, privacy
from replan.plans.core.claims import Claim
from replan.plans.core.privacy import HiddenFiles
from replan.plans.execution import attempts
from replan.plans.execution.attempts import Start
from replan.plans.policy.permissions import Permissions
from replan.plans.recovery import dialogue
from replan.plans.recovery.brief import Brief
from replan.plans.spec.checks import questions_in
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Allow, Task
from replan.plans.state.records import Amounts, Author, EffectRecord, Json, NodeRecord, Setup
from replan.plans.state.run import Run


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
    reads_private: bool = False  # the action, if it is not a model's
    hidden_files: HiddenFiles = {}  # from a model and its commands
    hidden_inputs: frozenset[str] = frozenset()


def confined(node: Node, allow: Allow) -> Node:
    """A repair does not inherit the network or the secrets that the author's action had."""
    secrets = [name for name in node.secrets if name in allow.secrets]
    return node.model_copy(update={"network": node.network and allow.network, "secrets": secrets})


def _given_outputs(run: Run, id: str) -> Json | None:
    node = run.node(id)
    if node.for_each is not None:
        return for_each.gathered(run, id)
    if node.kind is None:
        return {name: cascade.value(run, reference) for name, reference in run.definitions[id].supplied.items()}
    return run.nodes[id].answer


def sources_of(run: Run, id: str) -> list[Tree]:
    trees = dict.fromkeys(delta.tree for parent in cascade.parents(run, id) if (delta := run.nodes[parent].delta))
    return list(trees) or [run.setup.tree]


def _asks_before_its_checks(run: Run, id: str) -> bool:
    """A check with the network is as open to a model's files as the action is, so any approval comes before it."""
    checks = run.checks(id)
    if not checks or not any(check.network for check in checks):
        return False
    return run.nodes[id].tainted or bool(questions_in(run.planned(id).requires))


def _as_allowed(run: Run, id: str, node: Node) -> tuple[Task, Node]:
    """The task and the node, less the checks that this step must not run without an approval."""
    record, task = run.nodes[id], run.task
    if record.step == "diagnose" and record.tainted:
        task = task.model_copy(update={"invariants": exposure.safe_checks(task, task.invariants)})
        if node.typed_action.model_writes_files or not record.approved:
            node = exposure.without_exposed_checks(run, id, node)
    elif record.step == "run" and node.typed_action.model_writes_files:
        if record.delta:  # its file has passed the others, and has been approved
            node = node.model_copy(update={"ensures": exposure.exposed_checks(run, id, node.ensures)})
        else:
            node = node.model_copy(update={"ensures": exposure.without_exposed_checks(run, id, node).ensures})
    return task, node


def prepare(run: Run, id: str) -> Assignment | None:
    """A claimed node's assignment. One that needs no look at its view first is started by the same commit."""
    record, node = run.nodes[id], attempts.subject(run, id)
    claim, author = Claim(id, record.ticket, record.take, record.since), run.author(id)
    effect, undo = run.effects.get(id), record.step == "undo"
    sources, started = [] if undo else sources_of(run, id), None
    if record.step == "run" and _asks_before_its_checks(run, id) and attempts.held(run, id, node):
        return None
    if record.step == "run" and len(sources) == 1 and not node.requires and not node.outside:
        started = attempts.begin(run, claim, sources[0])
        if started is None:
            return None
    task, node = _as_allowed(run, id, node)
    work = Assignment(
        run.id,
        claim,
        run.setup,
        task,
        confined(node, task.allow) if author == "model" else node,
        run.nodes[id],
        author,
        run.definitions[id].author,
        sources,
        effect.inputs if undo and effect else cascade.inputs(run, id),
        effects.key(run, id, undo=undo),
        started,
        _given_outputs(run, id) if record.step == "run" else None,
        effect,
        reads_private=not undo and privacy.reads_private(run, id),
    )
    return _for_a_model(run, work) if author == "model" or record.step in ("ask", "probe") else work


def _for_a_model(run: Run, work: Assignment) -> Assignment:
    """Add what a step needs if it calls a model, or runs what one wrote."""
    id = work.claim.node
    served = run.served(id)
    mending = run.planned(served) if served else Node(id=id)
    work = replace(work, permissions=run.permissions, mending=mending)
    if work.record.step != "undo":
        hidden_inputs = frozenset(privacy.hidden_inputs(run, work.node))
        work = replace(work, hidden_files=privacy.hidden_files(run, id), hidden_inputs=hidden_inputs)
    if work.record.step == "ask":
        brief = dialogue.brief(run, id, run.permissions.writable(mending))
        work = replace(work, brief=brief, left={name: budgets.left(run, id, name) for name in ("tokens", "usd")})
    return work
