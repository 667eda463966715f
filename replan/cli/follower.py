"""Following a run until it ends or needs an operator."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from replan.cli.display import events, summary, words
from replan.cli.display.output import Line, say, write, write_json
from replan.client.client import Client
from replan.client.queries import Update
from replan.client.types.runs import Summary
from replan.runtime.settings import load_settings
from replan.stack.stack import Stack

EXIT_STATUS = {"accepted": 0, "failed": 1, "cancelled": 1, "waiting": 3}


class _Reports:
    """What workers report, once for each tenth of its progress: a download must not flood a log."""

    def __init__(self) -> None:
        self._said: set[object] = set()

    def news(self, update: Update) -> list[str]:
        lines = {}
        for report in update.reports:
            fraction = report.fraction
            key = "".join(letter for letter in report.text if letter.isalpha()), fraction and int(fraction * 10)
            lines[key] = words.flat(report.text) + ("" if fraction is None else f" ({fraction:.0%})")
        said, self._said = self._said, set(lines)
        return [line for key, line in lines.items() if key not in said]


def _display(quietly: bool) -> AbstractContextManager[Callable[[Update], None]]:
    if sys.stdout.isatty() and not quietly:
        from replan.cli.display.live import drawn

        return drawn()
    reports = _Reports()

    def plain(update: Update) -> None:
        if not quietly:
            write(events.describe(update.events))
        for line in reports.news(update):
            say(line)

    return nullcontext(plain)


async def _mind_the_worker() -> None:
    stack, missed = Stack(load_settings()), 0
    while not stack.is_cluster:
        await asyncio.sleep(1)
        missed = 0 if stack.status()["worker"] else missed + 1
        if missed == 2:  # one miss may be a restart
            say("No worker is running, so this run cannot move. `replan up` starts one.")


async def follow(client: Client, id: str, *, quietly: bool) -> Summary:
    """Show the run's progress, and give its last summary. `quietly` leaves stdout alone."""
    minding = asyncio.create_task(_mind_the_worker())
    try:
        with _display(quietly) as show:
            async for update in client.follow(id):
                show(update)
        return update.summary
    except asyncio.CancelledError:
        say(f"\nDetached. The run goes on: `{words.command('watch', id)}` follows it again.")
        raise
    finally:
        minding.cancel()


def conclude(last: Summary, as_json: bool, closing: list[Line] | None = None) -> int:
    """Print the summary, and give the exit status. Unless `closing` is given, it ends with the commands to try."""
    if as_json:
        write_json(last)
    else:
        closing = words.section("Next", words.commands(summary.next_steps(last))) if closing is None else closing
        write([[], *summary.describe(last), *closing])
    return EXIT_STATUS[last.status]


async def attend(client: Client, id: str, *, detach: bool, as_json: bool) -> int:
    """Follow a run to its summary, or only name it. Gives the exit status."""
    if not detach:
        return conclude(await follow(client, id, quietly=as_json), as_json)
    if as_json:
        write_json(await client.show(id))
    else:
        print(id, flush=True)
        say(f"`{words.command('watch', id)}` follows it.")
    return 0
