"""A search as a tree: each candidate under its parent, with the gate that stopped it and what it cost."""

from collections.abc import Iterable, Iterator

from replan.cli.display import words
from replan.cli.display.output import Line
from replan.client.types.runs import NodeSummary
from replan.client.types.searches import CandidateSummary, SearchSummary
from replan.reports.wording import cost_of, family_order, fate

_STYLES = {"certified": "green", "cancelled": "dim", "partial": "dim"}


def _row(candidate: CandidateSummary, depth: int) -> Line:
    parents = f" of {', '.join(map(str, candidate.parents))}" if candidate.parents else ""
    score = "" if candidate.score is None else f", scored {candidate.score:.2f}"
    return [
        f"{'  ' * min(depth, 12)}    {candidate.number} {candidate.mode}{parents}: ",
        (fate(candidate), _STYLES.get(candidate.status, "red" if candidate.gate else "")),
        (f"{score} ({cost_of(candidate.cost)})", "dim"),
    ]


def tree(id: str, search: SearchSummary, *, most: int | None = None) -> list[Line]:
    candidates = search.candidates
    size = f"{words.count(len(candidates), 'candidate')} ({search.effective_candidates:g} effective)"
    end = f"stopped: {search.stopped}" if search.stopped else "under way"
    rows = [_row(*placed) for placed in family_order(candidates)][:most]
    if len(rows) < len(candidates):
        rows.append([f"    and {len(candidates) - len(rows):,} more"])
    notes = [line for note in search.notes for line in words.prose(note, "    ", "yellow")]
    return [[f"  {id}: {search.strategy} for a {search.want}, {size}, {end}"], *notes, *rows]


def trees(nodes: Iterable[NodeSummary], *, most: int | None = None) -> Iterator[Line]:
    for node in nodes:
        if node.search:
            yield from tree(node.id, node.search, most=most)
