"""From trials to the figures of each strategy. A figure that is undefined is None."""

from collections.abc import Sequence

from msgspec import Struct

from replan.evaluation.terms import Terms
from replan.evaluation.trials import Trial
from replan.plans.errors import ReplanError
from replan.plans.state.records import Json
from replan.search.statistics import cost_per_success, pareto_front, percentile, wilson


class Rate(Struct, frozen=True):
    count: int
    of: int
    rate: float | None
    interval: tuple[float, float]  # Wilson's, at 95%


class Figures(Struct, kw_only=True):
    strategy: str
    search: Json
    accepted_accuracy: Rate
    acceptance: Rate
    pass_at_k: Rate
    k: int
    tokens: int
    usd: float | None
    tokens_per_accepted: float | None
    usd_per_accepted: float | None
    tokens_per_right: float | None
    abandoned_calls: int
    abandoned_tokens: int
    p50_seconds: float | None
    p99_seconds: float | None
    by_deadline: Rate
    false_acceptance: Rate
    gate_precision: Rate
    wrong_let_through: Rate
    mean_candidates: float
    mean_effective: float
    on_frontier: bool = False


class Report(Struct, frozen=True):
    suite: str
    name: str
    model: str | None
    budget: Json
    deadline: float
    tasks: int  # that are complete
    tasks_chosen: int
    strategies: list[Figures]
    notes: list[str]
    trials: list[Trial]


def _rate(outcomes: Sequence[bool]) -> Rate:
    count, of = sum(outcomes), len(outcomes)
    return Rate(count, of, count / of if of else None, wilson(count, of))


def _succeeded(trial: Trial) -> bool:
    return trial.accepted and trial.right is not False


def figures_of(strategy: str, terms: Terms, trials: Sequence[Trial]) -> Figures:
    accuracy, acceptance = _rate([_succeeded(each) for each in trials]), _rate([each.accepted for each in trials])
    tokens = sum(each.tokens for each in trials)
    usd = None if any(each.usd is None for each in trials) else sum(each.usd or 0 for each in trials)
    timed = [(each, each.seconds) for each in trials if each.seconds is not None]
    pools = [each.samples for each in trials if each.samples is not None]
    gated = [sample for pool in pools for sample in pool if sample.passed is not None]
    return Figures(
        strategy=strategy,
        search=terms.strategies[strategy],
        accepted_accuracy=accuracy,
        acceptance=acceptance,
        pass_at_k=_rate([any(sample.right for sample in pool) for pool in pools]),
        k=max(each.candidates for each in trials),
        tokens=tokens,
        usd=usd,
        tokens_per_accepted=cost_per_success(tokens, acceptance.count),
        usd_per_accepted=None if usd is None else cost_per_success(usd, acceptance.count),
        tokens_per_right=cost_per_success(tokens, accuracy.count),
        abandoned_calls=sum(each.abandoned_calls for each in trials),
        abandoned_tokens=sum(each.abandoned_tokens for each in trials),
        p50_seconds=percentile([seconds for _, seconds in timed], 50),
        p99_seconds=percentile([seconds for _, seconds in timed], 99),
        by_deadline=_rate([_succeeded(each) and seconds <= terms.deadline for each, seconds in timed]),
        false_acceptance=_rate([not each.right for each in trials if each.accepted and each.right is not None]),
        gate_precision=_rate([each.right for each in gated if each.passed]),
        wrong_let_through=_rate([bool(each.passed) for each in gated if not each.right]),
        mean_candidates=sum(each.candidates for each in trials) / len(trials),
        mean_effective=sum(each.effective for each in trials) / len(trials),
    )


def _notes(strategies: Sequence[Figures], trials: Sequence[Trial]) -> list[str]:
    """Whatever makes a figure mean less than it seems to."""
    counts = {
        "Tasks with no held-out checks, where what is accepted counts as right": len(
            {each.task for each in trials if each.right is None}
        ),
        "Runs that a fault, a restart or a pause held up, left out of the latencies and the deadline": sum(
            each.seconds is None for each in trials
        ),
        "Runs that ran out of budget, which count as misses": sum(each.out_of_budget for each in trials),
    }
    return [f"{what}: {count:,}." for what, count in counts.items() if count] + [
        f"The cost of {each.strategy} is a lower bound. Calls that were given up before they were answered "
        f"({each.abandoned_calls:,}) may have used up to {each.abandoned_tokens:,} tokens more in all. "
        "With the option max_open=1, a search gives up none."
        for each in strategies
        if each.abandoned_calls
    ]


def report_of(terms: Terms, chosen: int, trials: list[Trial]) -> Report:
    models = sorted({model for trial in trials for model in trial.models})
    if len(models) > 1:
        raise ReplanError(
            f"These runs had different models ({', '.join(models)}), so they cannot be compared. "
            "Give all workers the same REPLAN_MODEL, and start anew with another --name."
        )
    strategies = [
        figures_of(name, terms, [each for each in trials if each.strategy == name]) for name in terms.strategies
    ]
    priced = [each for each in strategies if each.tokens_per_accepted is not None and each.accepted_accuracy.count]
    for index in pareto_front([(each.tokens_per_accepted or 0, each.accepted_accuracy.rate or 0) for each in priced]):
        priced[index].on_frontier = True
    model, tasks, notes = next(iter(models), None), len(trials) // len(strategies), _notes(strategies, trials)
    return Report(
        terms.suite, terms.name, model, terms.budget, terms.deadline, tasks, chosen, strategies, notes, trials
    )
