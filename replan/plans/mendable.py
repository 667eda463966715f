"""Whether a model may mend a node, and how far."""

from collections.abc import Collection
from itertools import chain

from replan.plans.permissions import always_pinned
from replan.plans.run import Run

UNJUDGED = (
    "No strong check at or below it would judge a model's work. Add one to its `ensures` or to `accept` "
    "(`run`, or `file` with `contains`, `sha256` or `schema`), or say `repair: true`."
)


def consent(run: Run, id: str) -> bool | None:
    """What `repair` says for a node, or for the node that its bridge leads to."""
    target = run.served(id)
    own = run.planned(target).repair if target else None
    return run.task.repair if own is None else own


def is_judged(run: Run, id: str, without: Collection[str] = ()) -> bool:
    """Whether model-written work at this node may run unattended."""
    if consent(run, id):
        return True
    for other in chain([id], run.descendants(id)):
        if other in without or run.definitions[other].author == "model":
            continue
        node = run.planned(other)
        # An optional node that fails is skipped, so it rejects only its own bridges.
        rejects = not node.optional or other == run.served(id)
        if rejects and any(check.strong for check in [*node.requires, *node.ensures]):
            return True
    return False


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
