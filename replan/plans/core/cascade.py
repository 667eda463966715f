"""How one node's fate reaches those below it: unlocking, skipping, invalidation and restoring."""

from collections.abc import Iterable, Iterator

from replan.common.graph import walk
from replan.plans.core import approvals
from replan.plans.core.claims import withdraw
from replan.plans.spec.fields import source
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT, INVARIANTS
from replan.plans.state import events, node_transitions
from replan.plans.state.records import Json
from replan.plans.state.run import Run

_FEW = 16


def references(run: Run, id: str) -> Iterator[str]:
    """Every `node.output` that a node cannot do without."""
    definition = run.definitions[id]
    yield from definition.spec.get("inputs", {}).values()
    yield from definition.supplied.values()
    loop = run.definitions[definition.copy_of] if definition.copy_of else definition
    if isinstance(items := loop.spec.get("for_each"), str):
        yield items


def value(run: Run, reference: str) -> object:
    node, output = source(reference)
    delta = run.nodes[node].delta
    assert delta, f"{node} has no result"
    return delta.outputs[output]


def inputs(run: Run, id: str, node: Node | None = None) -> Json:
    wiring = (node or run.planned(id)).inputs
    if not wiring:  # as for most nodes
        return dict(run.definitions[id].given)
    return {name: value(run, reference) for name, reference in wiring.items()} | run.definitions[id].given


def parents(run: Run, id: str) -> list[str]:
    """The nearest verified ancestors, whose trees make up a node's view."""
    needs = run.definitions[id].needs
    if all(run.nodes[node].state == "verified" for node in needs):
        return list(needs)

    def above(node: str) -> Iterable[str]:
        record = run.nodes[node]
        if node != id and record.state != "skipped":
            return ()
        return run.definitions[node].needs if node == id or record.through is None else record.through

    return [node for node in walk(id, above) if run.nodes[node].state == "verified"]


def is_quick(run: Run, id: str) -> bool:
    """Whether a node needs no sandbox and has no outside effect, so that it can share a lane."""
    node, tools = run.node(id), run.setup.tools
    if node.for_each is not None:
        return True  # it only gathers what its copies made
    if not node.typed_action.quick or node.outside or node.queue or (node.tool and not tools[node.tool].quick):
        return False
    checks = [*node.requires, *node.ensures, *(run.task.invariants if id == ACCEPT else ())]
    return not checks or all(tools[check.tool].quick if check.tool else not check.typed.sandboxes for check in checks)


def _why_skipped(run: Run, id: str) -> str | None:
    for reference in references(run, id):
        if run.nodes[source(reference)[0]].state == "skipped":
            return f"It takes {reference}, which was skipped."
    return approvals.why_stopped(run, id)


def unlock(run: Run, candidates: Iterable[str]) -> None:
    """Make ready those nodes whose parents have all settled."""
    gate = run.nodes.get(INVARIANTS)
    queue = [INVARIANTS] if gate and gate.state != "verified" else list(candidates)
    for id in queue:
        if run.unmet[id] or run.nodes[id].state != "pending":
            continue
        if why := _why_skipped(run, id):
            _skip_with_bridges(run, id, why)
            queue.extend(run.children[id])
            continue
        tainted, effects = False, 0
        for parent in map(run.nodes.__getitem__, parents(run, id)):
            tainted, effects = tainted or parent.tainted, max(effects, parent.effects)
        node_transitions.unlock(run, id, quick=is_quick(run, id), tainted=tainted, effects=effects)


def invalidate(run: Run, id: str) -> None:
    """Invalidate all that is below a node."""

    def below(node: str) -> list[str]:  # all that is below an invalidated node is invalidated already
        return [child for child in run.children[node] if run.nodes[child].state != "invalidated"]

    if doomed := list(walk(id, below)):
        for node in doomed:
            node_transitions.invalidate(run, node)
        run.emit(events.NodesInvalidated(id, doomed))


def restore(run: Run, candidates: Iterable[str]) -> None:
    """Make pending again those nodes, and the ones below them, that no failed or revoked ancestor holds back."""
    queue, restored = list(candidates), []
    for id in queue:
        record = run.nodes[id]
        if record.state == "invalidated" and not record.revoked and not run.blocked[id]:
            node_transitions.restore(run, id)
            restored.append(id)
            queue.extend(run.children[id])
    if restored:
        run.emit(events.NodesRestored(restored))
        unlock(run, restored)


def release_children(run: Run, id: str) -> None:
    """After a node has settled."""
    restore(run, run.children[id])
    unlock(run, list(run.nodes) if id == INVARIANTS else run.children[id])


def _skip_one(run: Run, id: str, why: str) -> None:
    withdraw(run, id, "skipped")
    node_transitions.skip(run, id, why)
    run.emit(events.NodeSkipped(id, why))


def _shortcut(run: Run, id: str) -> tuple[str, ...] | None:
    """A few nodes that lead to a skipped node's view, so that a long row of them is not walked again for each."""
    needs = run.definitions[id].needs
    if len(above := parents(run, id)) <= _FEW:
        return tuple(above)
    return (run.nodes[needs[0]].through or needs) if len(needs) == 1 else None


def _skip_with_bridges(run: Run, id: str, why: str) -> list[str]:
    """The bridges that led to a node go with it, as its checks will never judge them."""
    serving = run.in_order(run.bridges.get(id, ())) if run.served(id) == id else []
    bridges = [node for node in serving if run.nodes[node].state != "skipped"]
    for node in bridges:
        _skip_one(run, node, f'It led to "{id}", which was skipped.')
    _skip_one(run, id, why)
    if run.served(id) == id:
        node_transitions.set_shortcut(run, id, _shortcut(run, id))
    return [*bridges, id]


def skip(run: Run, id: str, why: str) -> None:
    """Go on without a node."""
    for node in _skip_with_bridges(run, id, why):
        release_children(run, node)
