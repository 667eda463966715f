"""A run's plan as rows, one for each node."""

import time
from collections import Counter
from collections.abc import Sequence

from replan.cli.display import words
from replan.cli.display.output import Line
from replan.client.types.runs import NodeSummary, Summary
from replan.reports.wording import MARKS, remark_on

_URGENCY = {state: place for place, state in enumerate(MARKS)}
_WIDEST_ID = 32


def heading(summary: Summary) -> Line:
    revision = f", revision {summary.revision}" if summary.revision > 1 else ""
    origin = f" (a fork of {summary.forked_from})" if summary.forked_from else ""
    return ["Run ", (summary.id, "bold"), f"{origin}: ", words.state(summary.status), revision]


def _took(node: NodeSummary, live: bool) -> str:
    end = time.time() if node.state == "executing" and live else node.ended_at
    return words.duration(end - node.started_at) if end and node.started_at else ""


def _row(node: NodeSummary, width: int, live: bool) -> Line:
    state = node.state
    tags = [f"attempt {node.attempts}"] if node.attempts > 1 else []
    if node.author != "user":
        tags.append(f"by the {node.author}")
    mark, name = f"  {MARKS[state]} {state:<11} ", f"{node.id:<{width}} {_took(node, live):>6}  "
    tagged = f"[{', '.join(tags)}] " if tags else ""
    remark = words.flat(remark_on(node), words.room(len(mark + name + tagged)))
    return [words.state(state, mark), name, (tagged, "magenta"), (remark, "" if state == "failed" else "dim")]


def _urgency(node: NodeSummary) -> tuple[bool, float, float]:
    mended = node.state == "verified" and (node.author != "user" or node.attempts > 1)
    return not node.doing, 1.5 if mended else _URGENCY[node.state], -(node.ended_at or 0)


def choose(nodes: Sequence[NodeSummary], room: int) -> Sequence[NodeSummary]:
    """The nodes that matter most, in the plan's order."""
    if len(nodes) <= room:
        return nodes
    places = sorted(range(len(nodes)), key=lambda place: _urgency(nodes[place]))[: max(room - 1, 0)]
    return [nodes[place] for place in sorted(places)]


def rows(shown: Sequence[NodeSummary], live: bool) -> list[Line]:
    width = min(max((len(node.id) for node in shown), default=0), _WIDEST_ID)
    return [_row(node, width, live) for node in shown]


def counts(nodes: Sequence[NodeSummary], shown: int) -> list[Line]:
    """Stands in for the nodes that are left out."""
    if shown == len(nodes):
        return []
    states = Counter[str](node.state for node in nodes)
    each = ", ".join(f"{states[state]:,} {state}" for state in reversed(MARKS) if states[state])
    return [[(f"  {words.count(len(nodes), 'node')}", "bold"), f": {each} ({shown} shown)"]]
