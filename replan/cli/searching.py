"""A search as a tree: each candidate under its parent, with the gate that stopped it and what it cost."""

from collections.abc import Iterator

from replan.cli import words
from replan.cli.output import Line
from replan.plans.records import Json

_STYLES = {"certified": "green", "cancelled": "dim", "partial": "dim"}


def _fate(candidate: Json) -> str:
    if candidate["duplicate_of"] is not None:
        return f"duplicate of {candidate['duplicate_of']}"
    return f"stopped at {candidate['gate']}" if candidate["gate"] else str(candidate["status"])


def _cost(cost: Json) -> str:
    parts = [f"{cost['input_tokens']:,} in, {cost['output_tokens']:,} out"]
    parts += [words.count(cost[name], noun) for name, noun in words.SEARCH_METERS if cost.get(name)]
    return ", ".join(parts + ([words.price(cost["usd"])] if cost["usd"] else []))


def _row(candidate: Json, depth: int) -> Line:
    parents = f" of {', '.join(map(str, candidate['parents']))}" if candidate["parents"] else ""
    score = "" if candidate["score"] is None else f", scored {candidate['score']:.2f}"
    return [
        f"{'  ' * min(depth, 12)}    {candidate['number']} {candidate['mode']}{parents}: ",
        (_fate(candidate), _STYLES.get(candidate["status"], "red" if candidate["gate"] else "")),
        (f"{score} ({_cost(candidate['cost'])})", "dim"),
    ]


def _rows(candidates: list[Json]) -> Iterator[Line]:
    children: dict[int | None, list[Json]] = {}
    for candidate in reversed(candidates):
        children.setdefault(next(iter(candidate["parents"]), None), []).append(candidate)
    stack = [(root, 0) for root in children.get(None, ())]
    while stack:
        candidate, depth = stack.pop()
        yield _row(candidate, depth)
        stack += [(child, depth + 1) for child in children.get(candidate["number"], ())]


def tree(id: str, search: Json, *, most: int | None = None) -> list[Line]:
    candidates = search["candidates"]
    size = f"{words.count(len(candidates), 'candidate')} ({search['effective_candidates']:g} effective)"
    end = f"stopped: {search['stopped']}" if search["stopped"] else "under way"
    rows = list(_rows(candidates))[:most]
    if len(rows) < len(candidates):
        rows.append([f"    and {len(candidates) - len(rows):,} more"])
    notes = [line for note in search["notes"] for line in words.prose(note, "    ", "yellow")]
    return [[f"  {id}: {search['strategy']} for a {search['want']}, {size}, {end}"], *notes, *rows]


def trees(nodes: list[Json], *, most: int | None = None) -> Iterator[Line]:
    for node in nodes:
        if "search" in node:
            yield from tree(node["id"], node["search"], most=most)
