import json
import xml.etree.ElementTree as ElementTree
from itertools import combinations
from random import Random

import pytest

from replan.evaluation import plot, table
from replan.evaluation.exams import exams
from replan.evaluation.figures import report_of
from replan.evaluation.page import save
from replan.evaluation.terms import Terms, read_budget, read_strategies
from replan.evaluation.trials import Trial, latency
from replan.plans.errors import Refused, ReplanError


def trial(strategy, number, accepted, **fields):
    usual = {"right": accepted, "samples": None, "candidates": 1, "effective": 1, "tokens": 512, "usd": 0.01}
    fields = usual | {"seconds": number + 1.0, "task": f"task-{number}"} | fields
    return Trial(strategy=strategy, run="run", accepted=accepted, **fields)


def report(*trials, suite="suite"):
    terms = Terms(suite, {each.strategy: {} for each in trials}, deadline=10)
    return report_of(terms, len({each.task for each in trials}), list(trials))


def test_misses_are_paid_for_and_the_deadline_counts_only_what_is_right_in_time():
    trials = [trial("single", n, n < 45) for n in range(100)]
    trials += [trial("dear", n, n < 45, tokens=4096) for n in range(100)]
    single, dear = report(*trials).strategies
    assert (round(single.tokens_per_accepted), single.usd_per_accepted) == (1138, pytest.approx(1 / 45))
    assert single.accepted_accuracy.interval == pytest.approx((0.356, 0.548), abs=0.001)
    assert (single.p50_seconds, single.p99_seconds, single.by_deadline.count) == (50, 99, 10)
    assert (single.on_frontier, dear.on_frontier) == (True, False)


def test_an_unknown_price_is_not_zero_and_no_acceptance_has_no_cost():
    trials = [trial("unpriced", 0, True, usd=None), trial("free", 0, True, usd=0.0), trial("hopeless", 0, False)]
    (dollars,) = [row.cells for row in table.rows(report(*trials)) if row.title.startswith("Dollars")]
    assert dollars == ["unknown", "$0.00", "n/a"]
    assert "nothing was accepted: hopeless" in plot.plot(report(*trials))


def test_runs_of_different_models_are_not_compared():
    with pytest.raises(ReplanError, match="different models"):
        report(trial("single", 0, True, models=["a"]), trial("vote", 0, True, models=["b"]))


def test_the_loading_of_the_model_is_no_part_of_a_latency():
    times = [("run.submitted", 10), ("search.candidate", 11), ("model.asked", 71), ("model.asked", 74)]
    assert latency([{"kind": kind, "at": at} for kind, at in [*times, ("run.failed", 78)]]) == 8


def test_names_stay_text_in_the_page_and_the_plot(tmp_path):
    name = '<script>"&\x1b'
    save(report(trial(name, 0, True, task=name, models=[name]), suite=name), tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "\x1b" not in page and "<svg" in page
    assert '<script>"&\\x1b' in list(ElementTree.parse(tmp_path / "pareto.svg").getroot().itertext())
    assert json.loads((tmp_path / "report.json").read_text())["suite"] == name


@pytest.mark.parametrize("seed", range(10))
def test_the_labels_of_crowded_points_do_not_overlap(seed):
    random, taken = Random(seed), []
    x, y = random.uniform(80, 650), random.uniform(50, 385)
    for _ in range(9):
        taken.append(plot.place(x + random.uniform(0, 9), y, random.uniform(40, 280), taken))
    assert not any(one.overlap(other) for one, other in combinations(taken, 2))


def test_strategies_carry_options_and_share_a_ceiling():
    assert list(read_strategies("single, best_of_n:n=4:ranker=verifier:mine:max_candidates=9", 4).values()) == [
        {"strategy": "single", "max_candidates": 4},
        {"strategy": "best_of_n", "n": 4, "ranker": "verifier:mine", "max_candidates": 9},
    ]


@pytest.mark.parametrize(
    ("read", "typed", "words"),
    [
        (read_strategies, "singel", 'Did you mean "single"'),
        (read_strategies, "single,single", "twice"),
        (read_strategies, "best_of_n:4", "NAME=VALUE"),
        (read_strategies, "best_of_n:n=0", 'for "n"'),
        (read_budget, ["repairs=1"], "no ceiling"),
        (read_budget, ["tokens=many"], "tokens"),
    ],
)
def test_bad_terms_are_refused(read, typed, words):
    with pytest.raises(Refused, match=words):
        read(typed)


_WRITES = "goal: A\nnodes:\n- {id: a, generate: a.txt, ensures: {run: 'true'}}\n"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "holds no task"),
        ({"a.yaml": "goal: A\nnodes: [{id: a, run: 'true'}]"}, "no generate node"),
        ({"a.yaml": _WRITES + "- {id: b, run: 'true', effect: irreversible}"}, "outside effect"),
        ({"a.yaml": _WRITES + "workspace: .", "a.held-out/checks.yaml": "- run: 'true'"}, "would see it"),
        ({"a.yaml": _WRITES, "a.held-out/test.py": ""}, "checks.yaml cannot be read"),
        ({"a.yaml": _WRITES, "a.held-out/checks.yaml": "[]"}, "strong check"),
        ({"a.yaml": _WRITES, "a/task.yaml": _WRITES}, "two tasks"),
    ],
)
def test_a_folder_that_is_no_fair_suite_is_refused(tmp_path, files, words):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(Refused, match=words), exams(tmp_path):
        pass
