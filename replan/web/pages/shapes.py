"""Putting a run's data in the shapes that the pages draw."""

from collections import Counter
from typing import NamedTuple

from replan.client.types.runs import Event
from replan.plans.state.records import Json
from replan.reports.wording import MARKS

MOST_DRAWN, MOST_EDGES = 120, 300
"""A larger plan is shown as a map with no edges, as its layout would take seconds and be unreadable."""
MOST_MAPPED = 3000
_MOST_LINES = 600
_DRAWN = 95  # hundredths of a timeline; the rest shows what is still open
_URGENCY = {state: place for place, state in enumerate(MARKS)}
_SIGNS = {"+": "add", "-": "del", "@": "hunk"}
_BEGINS = {"node.started": "attempt", "model.asked": "model", "escalation.opened": "operator"}
_ENDS = {
    **dict.fromkeys(("node.verified", "node.failed", "node.skipped", "node.fault", "worker.lost"), "attempt"),
    **dict.fromkeys(("model.answered", "model.lost"), "model"),
    "escalation.closed": "operator",
}


def tally(nodes: list[Json]) -> dict[str, int]:
    counts = Counter(node["state"] for node in nodes)
    return {state: counts[state] for state in MARKS if counts[state]}


def look_of(node: Json) -> str:
    """An approval or a wait counts as executing, though nothing is being done."""
    return "waiting" if node["state"] == "executing" and "note" in node and "doing" not in node else str(node["state"])


def by_urgency(nodes: list[Json]) -> list[Json]:
    return sorted(nodes, key=lambda node: _URGENCY[node["state"]])


def folded(nodes: list[Json]) -> list[Json]:
    """If there are many nodes, the copies of a `for_each` node become a count on it, and give it their edges."""
    if len(nodes) <= MOST_DRAWN // 4:
        return nodes
    owner = {node["id"]: node.get("copy_of") or node["id"] for node in nodes}
    groups: dict[str, list[Json]] = {}
    for node in nodes:
        groups.setdefault(owner[node["id"]], []).append(node)

    def fold(node: Json) -> Json:
        group = groups[node["id"]]
        copies = [each for each in group if each is not node]
        needs = {owner.get(need, need): None for each in group for need in each["needs"]}
        states = tally(copies)
        state = next((state for state in ("failed", "executing") if state in states), node["state"])
        return node | {"needs": [need for need in needs if need != node["id"]], "copies": states, "state": state}

    return [fold(node) if len(groups[node["id"]]) > 1 else node for node in nodes if not node.get("copy_of")]


def can_draw(nodes: list[Json]) -> bool:
    return len(nodes) <= MOST_DRAWN and sum(len(node["needs"]) for node in nodes) <= MOST_EDGES


def diff_lines(patch: str) -> tuple[list[tuple[str, str]], int]:
    """The lines of one file's hunks, each with its kind, and how many more there are."""
    _, found, hunks = patch.partition("\n@@")
    lines = f"@@{hunks}".removesuffix("\n").split("\n") if found else []
    return [(_SIGNS.get(line[:1], "same"), line) for line in lines[:_MOST_LINES]], max(len(lines) - _MOST_LINES, 0)


def last_lines(text: str, most: int) -> str:
    lines = text.rstrip().split("\n")
    return "\n".join(lines if len(lines) <= most else ["…", *lines[-most:]])


class Bar(NamedTuple):
    kind: str  # attempt, model or operator
    end: str  # the last word of the event that ended it, or "open"
    left: float  # in hundredths of the whole
    width: float
    seconds: float


def bars(events: list[Event], until: float) -> dict[str, list[Bar]]:
    """For each node, its attempts, model calls and waits for an operator. Those still open last `until`."""
    begun: dict[tuple[str, str, str], float] = {}
    rows: dict[str, list[Bar]] = {}
    first = events[0].at if events else until
    scale = _DRAWN / max(until - first, 1e-3)

    def close(key: tuple[str, str, str], end: str, at: float) -> None:
        start = begun.pop(key)
        left = (start - first) * scale
        width = 100 - left if end == "open" else max((at - start) * scale, 0.5)
        rows[key[0]].append(Bar(key[1], end, round(left, 2), round(width, 2), at - start))

    for event in events:
        kind, node, call = event.kind, event.node, event.get("call", "")
        if node is None:
            continue
        if kind in _BEGINS:
            rows.setdefault(node, [])
            begun.setdefault((node, _BEGINS[kind], call), event.at)
        elif (key := (node, _ENDS.get(kind, ""), call)) in begun:
            close(key, kind.partition(".")[2], event.at)
    for key in list(begun):
        close(key, "open", until)
    return rows
