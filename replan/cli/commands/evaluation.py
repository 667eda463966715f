"""Comparing strategies on a suite."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators

from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import say, write, write_json
from replan.cli.options import AsJson
from replan.evaluation import table
from replan.evaluation.evaluator import evaluate
from replan.evaluation.exams import exams
from replan.evaluation.figures import Report
from replan.evaluation.page import save
from replan.evaluation.terms import Terms, read_budget, read_strategies
from replan.plans.errors import Refused
from replan.plans.spec.fields import seconds_in
from replan.runtime.settings import load_settings

_COUNT, _POSITIVE = validators.Number(gte=0), validators.Number(gte=1)


def _seconds(deadline: str) -> float:
    try:
        return seconds_in(deadline)
    except ValueError:
        raise Refused(f"--deadline {deadline}: write a duration, such as 30s or 2m.") from None


def _show(report: Report, out: Path) -> None:
    write([[(table.heading(report), "bold")], [], *([line] for line in table.as_text(report)), []])
    write(line for note in report.notes for line in words.prose(note, "", "yellow"))
    write([[f"The report is {out / 'report.html'}, with report.json and pareto.svg beside it."]])


async def eval(
    suite: Annotated[Path, Parameter(help="A folder of task files, or JSON Lines in the style of HumanEval or MBPP.")],
    /,
    *,
    strategies: Annotated[
        str, Parameter(help="With commas between, and options after colons: single,best_of_n:n=4")
    ] = "single,best_of_n,feedback,adaptive",
    limit: Annotated[int | None, Parameter(help="How many tasks to take.", validator=_POSITIVE)] = None,
    offset: Annotated[int, Parameter(help="How many tasks to pass over first.", validator=_COUNT)] = 0,
    candidates: Annotated[int | None, Parameter(help="The most that a search may buy.", validator=_POSITIVE)] = None,
    budget: Annotated[list[str] | None, Parameter(help="NAME=VALUE, a ceiling for every run: tokens=20000")] = None,
    deadline: Annotated[str, Parameter(help="What counts as in time: 60s unless given. It stops nothing.")] = "60s",
    sealed: Annotated[bool, Parameter(help="For JSON Lines: all tests decide acceptance, as sealed checks.")] = False,
    name: Annotated[str, Parameter(help="The same name goes on where it stopped. Another starts anew.")] = "default",
    out: Annotated[Path, Parameter(help="The report's folder: replan-eval unless given.")] = Path("replan-eval"),
    parallel: Annotated[int, Parameter(help="Tasks at once. Over 1, latencies suffer.", validator=_POSITIVE)] = 1,
    report_only: Annotated[bool, Parameter(help="Run nothing, and report on the tasks that are complete.")] = False,
    json: AsJson = False,
) -> None:
    settings = load_settings()
    chosen = read_strategies(strategies, candidates, settings.tools)
    terms = Terms(suite.resolve().name, chosen, name, read_budget(budget or ()), _seconds(deadline))
    with exams(suite, offset=offset, limit=limit, sealed=sealed) as tasks:
        async with connected("look" if report_only else "start") as client:
            keep = partial(save, folder=out)
            try:
                report = await evaluate(
                    client, tasks, terms, parallel=parallel, report_only=report_only, say=say, keep=keep
                )
            except asyncio.CancelledError:
                say("Stopped. The same command goes on from here, and with --report-only reports what is complete.")
                raise
    if json:
        write_json(msgspec.to_builtins(report))
    else:
        _show(report, out)
