"""What a model may do for each node of a task, said before it runs.

The task is made into a run in memory, and that run is put to the rules which recovery follows.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from replan.plans.core import budgets, for_each, judgement
from replan.plans.core.ending import optional_target
from replan.plans.execution import submission
from replan.plans.policy.permissions import always_pinned
from replan.plans.recovery import eligibility, tiers
from replan.plans.spec import graph
from replan.plans.spec.task import ACCEPT, Task
from replan.plans.state.run import Run

Reach = Literal["repair", "bridge", "proposal", "none"]
"""The most that a model may do for a failed node: rewrite its action, add nodes before it, or only suggest those."""

_ADD_STRONG = "Add a strong check (`run`, `pytest`, or `file` with `contains`, `sha256` or `schema`)"


class Explanation(Struct, frozen=True, kw_only=True):
    id: str
    mending: Reach
    otherwise: Reach | None = None  # in its place, if all the node's strong `ensures` hold on its starting view
    why: str
    advice: str | None = None  # what to add, so that a model may do more
    caveats: tuple[str, ...] = ()  # what else only the run can tell
    may_change: tuple[str, ...] = ()  # patterns for existing files


def _unjudged(run: Run, id: str, is_checked: bool) -> Explanation:
    why = "No strong check at or below it is sure to judge a model's work."
    if tiers.can_propose(run, id):
        reach: Reach = "proposal"
    elif optional_target(run, id):
        reach, why = "none", f"{why} It is optional, so it is skipped."
    else:
        cause = "`on_escalation: fail` waits for" if tiers.can_replan(run, id) else "a budget of no replans buys"
        reach, why = "none", f"{why} And {cause} no proposal."
    where = "`accept`" if id == ACCEPT else "its `ensures` or to `accept`"
    consent = "" if always_pinned(run.planned(id)) else ", or say `repair: true`"
    unsure = (
        "The strong checks below it may never run, because of an optional node or a `for_each`. "
        "One that has become sure to run by the time that it fails does count."
    )
    advice = f"{_ADD_STRONG} to {where}{consent}."
    return Explanation(id=id, mending=reach, why=why, advice=advice, caveats=(unsure,) if is_checked else ())


def _judged(run: Run, id: str) -> Explanation:
    node, pinned = run.planned(id), eligibility.pinned_on_its_face(run, id)
    why = "`repair: true` lets a model's work stand." if eligibility.consent(run, id) else "A strong check judges it."
    advice = None
    if node.kind is None:
        why += " It has no action, so the model plans a way to its checks."
    elif always_pinned(node):
        why += f" {eligibility.why_pinned(run, id)}"
    elif budgets.left(run, id, "repairs") < 1:
        why, advice = f"{why} Its budget has no repairs.", "Raise `repairs` in the budget."
    elif pinned:
        why += " Its action is pinned, as it has no strong `ensures` to show that another does the same work."
        advice = f"{_ADD_STRONG} to its `ensures` that is false until it has run, or say `repair: true`."
    elif pinned is None:
        why += " Its action may be rewritten only if one of its strong `ensures` is false on its starting view."
        otherwise: Reach = "bridge" if tiers.can_replan(run, id) else "none"
        return Explanation(id=id, mending="repair", otherwise=otherwise, why=why)
    else:
        return Explanation(id=id, mending="repair", why=why)
    if tiers.can_replan(run, id):
        return Explanation(id=id, mending="bridge", why=why, advice=advice)
    advice = " ".join(filter(None, [advice, "For a bridge, raise `replans` in the budget."]))
    return Explanation(id=id, mending="none", why=f"{why} The budget has no replans.", advice=advice)


def _explain(run: Run, id: str, *, is_judged: bool, is_checked: bool) -> Explanation:
    node, caveats = run.planned(id), []
    if eligibility.consent(run, id) is False:
        found = Explanation(id=id, mending="none", why=eligibility.KEPT_AWAY, advice="Remove `repair: false`.")
    elif always_pinned(node) and not node.requires and (node.outside or not node.ensures):
        found = Explanation(id=id, mending="none", why=eligibility.why_pinned(run, id))
    else:
        found = _judged(run, id) if is_judged else _unjudged(run, id, is_checked)
    if found.mending != "none" and node.outside:
        caveats.append("That is for a false `requires`. Once its action has started, no model mends it.")
    elif found.mending != "none" and node.tool and node.effect is None:
        caveats.append("If its tool is registered with an outside effect, a model mends only a false `requires`.")
    if found.mending == "repair" and node.requires:
        caveats.append("A false `requires` is never repaired: it takes a bridge.")
    model_writes = found.mending != "none" or node.typed_action.model_writes_files
    may_change = run.permissions.writable(node) if model_writes else []
    return replace(found, caveats=(*found.caveats, *caveats), may_change=tuple(may_change))


def _any_copy(run: Run, id: str) -> Explanation:
    """For a node whose list is not known yet, one copy stands for all."""
    for_each.expand(run, id, for_each.draft(run, id, ["{item}"]))
    (copy,) = for_each.copies(run, id)
    found = _explain(run, copy, is_judged=eligibility.may_run_unattended(run, copy), is_checked=False)
    for_each.expand(run, id, [])
    return replace(found, id=f"{id}[*]")


def _above_strong_checks(run: Run) -> set[str]:
    """The nodes that have a strong check below them, however unsure it is to run."""
    needs = {id: definition.needs for id, definition in run.definitions.items()}
    return graph.ancestors(needs, (id for id in needs if judgement.has_strong_check(run, id)))


def explain(task: Task) -> list[Explanation]:
    """In the plan's order, with a `for_each` node's copies in its place, and `accept` if it checks anything."""
    run = submission.unstarted_run(task)
    unjudged = set(judgement.unjudged(run, [id for id in run.nodes if not eligibility.consent(run, id)]))
    checked = _above_strong_checks(run) if unjudged - {ACCEPT} else set()
    ids = [node.id for node in task.nodes]
    if task.accept or not task.nodes:
        ids.append(ACCEPT)
    found = []
    for id in ids:
        items = run.planned(id).for_each
        if isinstance(items, str):
            found.append(_any_copy(run, id))
            continue
        for each in [id] if items is None else for_each.copies(run, id):
            found.append(_explain(run, each, is_judged=each not in unjudged, is_checked=each in checked))
    return found
