"""Whether a model may mend a node, and how far."""

from collections.abc import Collection, Iterator
from itertools import chain, islice

from replan.plans.cascade import references
from replan.plans.fields import source
from replan.plans.permissions import always_pinned
from replan.plans.run import Run, walk
from replan.plans.task import ACCEPT

UNJUDGED = (
    "No strong check at or below it would judge a model's work. Add one to its `ensures` or to `accept` "
    "(`run`, or `file` with `contains`, `sha256` or `schema`), or say `repair: true`."
)
KEPT_AWAY = "`repair: false` keeps the model away."
_NEAR = 8


def consent(run: Run, id: str) -> bool | None:
    """What `repair` says for a node, or for the node that its bridge leads to."""
    target = run.served(id)
    own = run.planned(target).repair if target else None
    return run.task.repair if own is None else own


def has_strong_check(run: Run, id: str) -> bool:
    """Whether the author gave a node one."""
    return run.definitions[id].author != "model" and any(check.strong for check in run.checks(id))


def has_sealed_check(run: Run, id: str) -> bool:
    return any(check.sealed for check in run.checks(id))


def is_searched(run: Run, id: str) -> bool:
    """Whether the author has asked for several repairs and bridges to be tried, and not one at a time."""
    target = run.served(id)
    return target is not None and run.planned(target).search is not None


def _is_sure_to_run(run: Run, id: str, served: str | None) -> bool:
    """An optional node may be skipped, and so may those that take its outputs. Only its own bridges go with it."""

    def givers(node: str) -> list[str]:
        sources = (source(reference)[0] for reference in references(run, node))
        return [giver for giver in sources if run.nodes[giver].state != "verified"]

    def may_go(node: str) -> bool:
        is_optional = run.planned(node).optional and run.planned(node).for_each is None
        return run.nodes[node].state == "skipped" or (is_optional and node != served)

    # A `for_each` node leaves its checks to its copies, and may have none.
    return run.planned(id).for_each is None and not any(map(may_go, chain([id], walk(id, givers))))


def _judges(run: Run) -> dict[str, str]:
    if run.judges is None:
        run.judges = {id: id for id in run.definitions if has_strong_check(run, id)}
        queue = list(run.judges)
        for id in queue:
            for parent in run.definitions[id].needs:
                if parent not in run.judges:
                    run.judges[parent] = run.judges[id]
                    queue.append(parent)
    return run.judges


def _possible_judges(run: Run, id: str) -> Iterator[str]:
    """A node and those below it, the likeliest first. A long plan is not walked again for each node that fails."""
    yield from (id, ACCEPT)
    below = run.descendants(id)
    yield from (near := list(islice(below, _NEAR)))
    if len(near) == _NEAR and (judge := _judges(run).get(id)):
        yield judge
        yield from below


def is_judged(run: Run, id: str, without: Collection[str] = ()) -> bool:
    """Whether model-written work at this node may run unattended."""
    return bool(consent(run, id)) or any(
        other not in without and has_strong_check(run, other) and _is_sure_to_run(run, other, run.served(id))
        for other in _possible_judges(run, id)
    )


def pinned_on_its_face(run: Run, id: str) -> bool | None:
    """Whether a node is pinned, or None if that turns on whether its strong checks are false on its view."""
    node = run.planned(id)
    if always_pinned(node) or node.for_each is not None:
        return True
    if run.definitions[id].author == "model" or consent(run, id) or node.kind is None:
        return False
    return None if any(check.strong and check.kind != "operator" for check in node.ensures) else True


def why_pinned(run: Run, id: str) -> str:
    if always_pinned(run.planned(id)):
        return "A model never rewrites an approval, a wait or an outside effect."
    return (
        "Its action is pinned, as none of its strong `ensures` was false before it ran. "
        "Add one that is, or say `repair: true`, to let a model rewrite it."
    )
