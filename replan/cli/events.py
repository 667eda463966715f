"""The trail's events, one line each."""

import time
from collections.abc import Iterable, Iterator

from replan.cli import words
from replan.cli.output import Line
from replan.plans.records import Json
from replan.plans.wording import happening

ROUTINE = ("node.started", "node.verified", "model.asked", "node.waiting", "plan.expanded")
"""The kinds that the live plan already shows."""


def describe(trail: Iterable[Json]) -> Iterator[Line]:
    """Bookkeeping is left out."""
    for event in trail:
        if what := happening(event):
            clock = time.strftime("%H:%M:%S ", time.localtime(event["at"]))
            style = "red" if event["kind"] == "node.failed" else ""
            first, *rest = words.prose(f"{event['node'] or 'run'}: {words.flat(what, 300)}", " " * len(clock), style)
            yield from ([(clock, "dim"), *first[1:]], *rest)
