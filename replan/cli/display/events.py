"""The trail's events, one line each, and under a failure the end of its output."""

import time
from collections.abc import Iterable, Iterator

from replan.cli.display import words
from replan.cli.display.output import Line
from replan.client.types.runs import Event
from replan.reports.wording import happening

ROUTINE = ("node.started", "node.verified", "model.asked", "node.waiting", "plan.expanded")
"""The kinds that the live plan already shows."""
_OUTPUT_LINES = 5


def _output(event: Event, indent: str) -> list[Line]:
    """These lines often end up in a CI log, so what could read private or sealed files is left to `replan logs`."""
    failure = event["failure"] if event.kind == "node.failed" else {}
    if failure.get("private") or failure.get("sealed"):
        return []
    return words.block(failure.get("output", ""), f"{indent}| ", "dim", last=_OUTPUT_LINES)


def describe(trail: Iterable[Event]) -> Iterator[Line]:
    """Bookkeeping is left out."""
    for event in trail:
        if what := happening(event):
            clock = time.strftime("%H:%M:%S ", time.localtime(event.at))
            style = "red" if event.kind == "node.failed" else ""
            first, *rest = words.prose(f"{event.node or 'run'}: {words.flat(what, 300)}", " " * len(clock), style)
            yield from ([(clock, "dim"), *first[1:]], *rest, *_output(event, " " * len(clock)))
