"""Going through a suite, task by task with every strategy for each, so that any part of it is a fair sample."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from replan.client.client import Client
from replan.evaluation.exams import Exam
from replan.evaluation.figures import Report, report_of
from replan.evaluation.runs import Runs, Unfinished
from replan.evaluation.terms import Terms
from replan.evaluation.trials import Sitting, Trial
from replan.plans.errors import Refused, ReplanError


def _ignore(_: object) -> None:
    """For a caller that wants no word until the end."""


def _in_words(trial: Trial) -> str:
    if not trial.accepted:
        verdict = "not accepted"
    elif trial.right is False:
        verdict = "accepted, but wrong"
    else:
        verdict = "accepted"
    seconds = "" if trial.seconds is None else f", {trial.seconds:.1f}s"
    return f"{trial.task} {trial.strategy}: {verdict} (calls: {trial.candidates}, tokens: {trial.tokens:,}{seconds})"


async def evaluate(
    client: Client,
    exams: Sequence[Exam],
    terms: Terms,
    *,
    parallel: int = 1,
    report_only: bool = False,
    say: Callable[[str], None] = _ignore,
    keep: Callable[[Report], None] = _ignore,
) -> Report:
    """`say` is told of progress, and `keep` gets the report so far whenever another task is complete."""
    runs, due, strategies = Runs(client, say, may_start=not report_only), enumerate(exams), list(terms.strategies)
    complete: dict[int, list[Trial]] = {}

    def report() -> Report:
        return report_of(terms, len(exams), [trial for place in sorted(complete) for trial in complete[place]])

    async def sit(place: int, exam: Exam) -> None:
        sitting, trials = Sitting(runs, terms, exam), []
        await sitting.open()
        first = place % len(strategies)  # whoever goes first warms the model's cache for the others, so all take turns
        for strategy in strategies[first:] + strategies[:first]:
            trials.append(await sitting.trial(strategy))
            say(f"[{place + 1}/{len(exams)}] {_in_words(trials[-1])}")
        complete[place] = trials
        if not report_only:
            keep(report())

    async def work() -> None:
        for place, exam in due:
            with suppress(Unfinished):
                await sit(place, exam)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(parallel, len(exams))):
                group.create_task(work())
    except* ReplanError as errors:
        raise errors.exceptions[0] from None
    if not complete:
        raise Refused(
            "No task is complete under all of these strategies. Give the same suite, options and model as the "
            "evaluation had, or leave out --report-only to run it."
        )
    keep(final := report())
    return final
