"""Whether a model may mend a node, and how far."""

from collections.abc import Collection

from replan.plans.core import judgement
from replan.plans.policy.permissions import always_pinned
from replan.plans.spec.task import ACCEPT
from replan.plans.state.run import Run

UNJUDGED = (
    "No strong check at or below it would judge a model's work. Add one to its `ensures` or to `accept` "
    "(`run`, or `file` with `contains`, `sha256` or `schema`), or say `repair: true`."
)
KEPT_AWAY = "`repair: false` keeps the model away."


def consent(run: Run, id: str) -> bool | None:
    """What `repair` says for a node, or for the node that its bridge leads to."""
    target = run.served(id)
    own = run.planned(target).repair if target else None
    return run.task.repair if own is None else own


def has_sealed_check(run: Run, id: str) -> bool:
    return any(check.sealed for check in run.checks(id))


def is_searched(run: Run, id: str) -> bool:
    """Whether the author has asked for several repairs and bridges to be tried, and not one at a time."""
    target = run.served(id)
    return target is not None and run.planned(target).search is not None


def may_run_unattended(run: Run, id: str, without: Collection[str] = ()) -> bool:
    """Whether a model may mend a node with no operator: its work would be judged, or `repair` says so."""
    return bool(consent(run, id)) or judgement.is_judged(run, id, without)


def unseen_work(run: Run) -> list[str]:
    """The model-written nodes in the result that nothing has judged, as when an operator has skipped their judge."""
    if not run.nodes[ACCEPT].tainted:
        return []
    revisions = sorted(run.revisions.values(), key=lambda revision: revision.number)  # an id may be used again
    approved = {id: revision.approved for revision in revisions for id in revision.added}

    def needs_a_judge(id: str) -> bool:
        if run.nodes[id].state != "verified" or run.author(id) != "model" or run.planned(id).for_each is not None:
            return False
        return run.planned(id).typed_action.model_writes_files or not (consent(run, id) or approved.get(id))

    return run.in_order(judgement.unjudged(run, filter(needs_a_judge, run.nodes)))


def pinned_on_its_face(run: Run, id: str) -> bool | None:
    """Whether a node is pinned, or None if that turns on whether its strong checks are false on its view."""
    node = run.planned(id)
    if always_pinned(node) or node.for_each is not None:
        return True
    if run.definitions[id].author == "model" or consent(run, id) or node.kind is None:
        return False
    return None if any(check.strong and not check.typed.question for check in node.ensures) else True


def why_pinned(run: Run, id: str) -> str:
    if always_pinned(run.planned(id)):
        return "A model never rewrites an approval, a wait or an outside effect."
    return (
        "Its action is pinned, as none of its strong `ensures` was false before it ran. "
        "Add one that is, or say `repair: true`, to let a model rewrite it."
    )
