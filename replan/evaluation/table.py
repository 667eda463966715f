"""A report in words: one row for each figure, and one column for each strategy."""

from collections.abc import Callable
from typing import NamedTuple

from replan.common.text import count
from replan.evaluation.figures import Figures, Rate, Report

NONE = "n/a"


class Row(NamedTuple):
    title: str
    cells: list[str]
    meaning: str


def _share(rate: Rate) -> str:
    return NONE if rate.rate is None else f"{rate.rate:.0%} ({rate.count}/{rate.of})"


def _interval(rate: Rate) -> str:
    return f"{rate.interval[0]:.0%} to {rate.interval[1]:.0%}"


def _seconds(seconds: float | None) -> str:
    return NONE if seconds is None else f"{seconds:.1f}s"


def at_least(figures: Figures) -> str:
    return "≥ " if figures.abandoned_calls else ""


def _tokens(figures: Figures, tokens: float | None) -> str:
    return NONE if tokens is None else f"{at_least(figures)}{tokens:,.0f}"


def _dollars(figures: Figures) -> str:
    if figures.usd is None:
        return "unknown"
    usd = figures.usd_per_accepted
    return NONE if usd is None else f"{at_least(figures)}${usd:.{6 if 0 < usd < 0.01 else 2}f}"


_ROWS: dict[str, tuple[Callable[[Figures], str], str]] = {
    "Accepted accuracy": (lambda f: _share(f.accepted_accuracy), "Accepted, and right by the held-out checks."),
    "95% interval": (lambda f: _interval(f.accepted_accuracy), "Wilson's, for the accepted accuracy."),
    "Accepted": (lambda f: _share(f.acceptance), "By the task's own checks."),
    "pass@k": (lambda f: _share(f.pass_at_k), "Some candidate was right: the ceiling for any gate."),
    "k": (lambda f: str(f.k), "The most candidates bought for one task."),
    "Tokens per accepted": (lambda f: _tokens(f, f.tokens_per_accepted), "All tokens, with those of misses."),
    "Dollars per accepted": (_dollars, "The same, in dollars."),
    "Tokens per right": (lambda f: _tokens(f, f.tokens_per_right), "Counting only accepted tasks that are right."),
    "Latency p50": (lambda f: _seconds(f.p50_seconds), "Of whole runs, without the model's loading."),
    "Latency p99": (lambda f: _seconds(f.p99_seconds), "With under 100 tasks, this is the slowest run."),
    "Right within {deadline:g}s": (lambda f: _share(f.by_deadline), "Accepted, right, and in time."),
    "False acceptance": (lambda f: _share(f.false_acceptance), "Of accepted tasks, those that are wrong."),
    "Gate precision": (lambda f: _share(f.gate_precision), "Of candidates that passed, those that are right."),
    "Wrong let through": (lambda f: _share(f.wrong_let_through), "Of wrong candidates, those that passed."),
    "Candidates": (lambda f: f"{f.mean_candidates:.2f}", "Bought for a task, on average."),
    "Effective candidates": (lambda f: f"{f.mean_effective:.2f}", "How many independent ones those are worth."),
    "On the frontier": (lambda f: "yes" if f.on_frontier else "no", "No other beats it on tokens and accuracy."),
}


def heading(report: Report) -> str:
    part = f"{report.tasks:,} of " if report.tasks < report.tasks_chosen else ""
    budget = "".join(f", {name}={most}" for name, most in report.budget.items())
    return f"{report.suite}: {part}{count(report.tasks_chosen, 'task')}, model {report.model or NONE}{budget}"


def rows(report: Report) -> list[Row]:
    return [
        Row(title.format(deadline=report.deadline), [cell(each) for each in report.strategies], meaning)
        for title, (cell, meaning) in _ROWS.items()
    ]


def as_text(report: Report) -> list[str]:
    """A strategy's options go beneath its name, to keep the columns narrow."""
    names = [each.strategy.split(":") for each in report.strategies]
    grid = [["", *(parts[at] if at < len(parts) else "" for parts in names)] for at in range(max(map(len, names)))]
    grid += [[row.title, *row.cells] for row in rows(report)]
    first, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
    return ["  ".join([title.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for title, *cells in grid]
