"""The plan, drawn in place on a terminal while it runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live

from replan.cli.display import events, plan, words
from replan.cli.display.output import Line, console, styled, write
from replan.client.queries import Update
from replan.client.types.runs import WorkerReport

_BAR = 24
_MOST_ROWS, _MOST_REPORTS = 40, 3


def _report(report: WorkerReport) -> Line:
    text = words.flat(report.text)
    if report.fraction is None:
        return [(f"  {text}", "cyan")]
    fraction = min(report.fraction, 1)
    done = round(fraction * _BAR)
    return ["  ", ("█" * done, "cyan"), ("░" * (_BAR - done), "dim"), f" {fraction:4.0%} {text}"]


class Drawing:
    """What costs as much as the plan is large is worked out once an update; only the clocks are drawn anew."""

    def __init__(self, update: Update, height: int) -> None:
        self._summary, nodes = update.summary, update.summary.nodes
        distinct = {report.text: report for report in update.reports}
        self._foot: list[Line] = [
            [],
            *map(_report, list(distinct.values())[:_MOST_REPORTS]),
            [("Spent: ", "bold"), words.spend(self._summary.spent)],
            [("Ctrl-C detaches, and the run goes on.", "dim")],
        ]
        self._shown = plan.choose(nodes, min(height - len(self._foot) - 4, _MOST_ROWS))
        self._counts = plan.counts(nodes, len(self._shown))

    def __rich__(self) -> Group:
        summary = self._summary
        lines: list[Line] = [
            [*plan.heading(summary), f", {words.duration(time.time() - summary.created_at)}"],
            [(words.flat(summary.goal), "dim")],
            [],
            *plan.rows(self._shown, live=True),
            *self._counts,
            *self._foot,
        ]
        texts = [styled(line) for line in lines]
        for text in texts:
            text.no_wrap, text.overflow = True, "ellipsis"
        return Group(*texts)


@contextmanager
def drawn() -> Iterator[Callable[[Update], None]]:
    """Failures and changes of plan scroll up above the drawing, and stay when it has gone."""
    with Live(console=console(), transient=True, refresh_per_second=5) as live:

        def draw(update: Update) -> None:
            notable = (event for event in update.events if event.kind not in events.ROUTINE)
            write(events.describe(notable))
            live.update(Drawing(update, console().height))

        yield draw
