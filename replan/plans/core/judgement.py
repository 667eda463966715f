"""Whether model-written work is judged: one of the author's strong checks has seen it, or is sure to.

This is the only rule for that. It is asked when a task is submitted, before a model mends a node, and before a run is
accepted. A check that might not run judges nothing.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Literal

from replan.common.graph import derive
from replan.plans.core import approvals
from replan.plans.core.cascade import references
from replan.plans.spec.fields import source
from replan.plans.spec.task import ACCEPT
from replan.plans.state.lifecycle import SETTLED
from replan.plans.state.records import Verdict
from replan.plans.state.run import Run

OVERRIDE = Verdict("An operator said that it was done; its checks were not run.", True, "operator")

_Subject = tuple[Literal["node", "approvals"], str]
"""A node itself, or the approvals at and above it."""

_UNSURE = frozenset({""})
"""Stands for the causes of a skip that has happened already, or that has too many causes to list."""

_MOST_CAUSES = 8
_NEAR = 8


class _Skips:
    """Finds the optional nodes that would take a given node with them, if they were skipped."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[_Subject, frozenset[str]] = {}

    def causes(self, id: str) -> frozenset[str]:
        start: _Subject = ("node", id)
        return derive(start, self._sources, self._causes, self._known)

    def _sources(self, subject: _Subject) -> list[_Subject]:
        run, (kind, id) = self._run, subject
        if run.nodes[id].state in SETTLED:
            return []
        node, sources = run.planned(id), list[_Subject]()
        if kind == "node":  # it is skipped with any node whose output it takes
            sources += [("node", source(reference)[0]) for reference in references(run, id)]
        elif approvals.may_ask(node):
            sources.append(("node", id))
        if kind == "approvals" or node.outside:
            sources += [("approvals", parent) for parent in run.definitions[id].needs]
        return sources

    def _causes(self, subject: _Subject) -> frozenset[str]:
        run, (kind, id) = self._run, subject
        state = run.nodes[id].state
        if state in SETTLED:
            is_lost = state == "skipped" if kind == "node" else approvals.withheld_at_or_above(run, id)
            return _UNSURE if is_lost else frozenset()
        causes = frozenset[str]().union(*(self._known[each] for each in self._sources(subject)))
        if kind == "node" and run.planned(id).optional and run.planned(id).for_each is None:
            causes |= {id}
        return causes if len(causes) <= _MOST_CAUSES else _UNSURE


def has_strong_check(run: Run, id: str) -> bool:
    """Whether the author gave a node one."""
    return run.definitions[id].author != "model" and any(check.strong for check in run.checks(id))


def _can_judge(run: Run, id: str) -> bool:
    """Whether a node's checks see the work above it, if it is not skipped."""
    if not has_strong_check(run, id) or run.planned(id).for_each is not None:  # its copies run them, and may be none
        return False
    delta = run.nodes[id].delta
    return delta is None or OVERRIDE not in delta.evidence


def _judges_itself(run: Run, id: str) -> bool:
    """A node's own checks are skipped only together with its work. Its `requires` come too early to see its action."""
    if run.author(id) != "model":
        return _can_judge(run, id)
    return has_strong_check(run, id) and any(check.strong for check in run.planned(id).ensures)


def _nearest(run: Run, judges: Iterable[str]) -> dict[str, str]:
    """Each node that has one of these below it, with the nearest."""
    found: dict[str, str] = {}
    queue = [(judge, judge) for judge in judges]
    for id, judge in queue:
        for parent in run.definitions[id].needs:
            if parent not in found:
                found[parent] = judge
                queue.append((parent, judge))
    return found


def _nearest_checks(run: Run) -> dict[str, str]:
    if run.judges is None:
        run.judges = _nearest(run, [id for id in run.definitions if has_strong_check(run, id)])
    return run.judges


def _possible_judges(run: Run, id: str) -> Iterator[str]:
    """The nodes below one, the likeliest first. A long plan is not walked again for each node that fails."""
    if id != ACCEPT:
        yield ACCEPT
    below = run.descendants(id)
    yield from (near := list(islice(below, _NEAR)))
    if len(near) == _NEAR and (judge := _nearest_checks(run).get(id)):
        yield judge
        yield from below


def _is_judged(run: Run, id: str, skips: _Skips, without: Collection[str] = ()) -> bool:
    if id not in without and _judges_itself(run, id):
        return True
    for judge in _possible_judges(run, id):
        if judge not in without and _can_judge(run, judge):
            # A judge may be skipped only for a cause that takes the work away too.
            causes = skips.causes(judge) - {run.served(id)}
            if not causes or causes <= skips.causes(id) - _UNSURE:
                return True
    return False


def is_judged(run: Run, id: str, without: Collection[str] = ()) -> bool:
    """Whether a model's work at a node, or in a bridge to it, is judged. The nodes in `without` do not count."""
    return _is_judged(run, id, _Skips(run), without)


def unjudged(run: Run, ids: Iterable[str]) -> Iterator[str]:
    """Those of these nodes for which `is_judged` is false. It walks the plan once, and not once for each."""
    skips = _Skips(run)
    sure = _nearest(run, [id for id in run.definitions if _can_judge(run, id) and not skips.causes(id)])
    for id in ids:
        if id in sure:
            continue
        has_check_below = id in _nearest_checks(run)
        if not (_is_judged(run, id, skips) if has_check_below else _judges_itself(run, id)):
            yield id
