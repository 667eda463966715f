from itertools import combinations, product
from random import Random
from statistics import fmean

import pytest
from pytest import approx

from replan.search import statistics
from tests.search.world import failed, log


def test_the_worked_figures():
    assert round(statistics.precision(0.01, 0.98, 0.02), 3) == 0.331
    assert round(statistics.coverage(0.3, 8), 2) == 0.94
    assert round(statistics.effective_count(16, 0.85), 2) == 1.16
    assert round(statistics.cost_per_success(512, 0.45)) == 1138


def test_wilson_stays_wide_at_the_edges():
    assert statistics.wilson(8, 10) == approx((0.4902, 0.9433), abs=1e-4)
    assert statistics.wilson(0, 10) == (0, approx(0.2775, abs=1e-4))
    assert statistics.wilson(10, 10) == (approx(0.7225, abs=1e-4), 1)


def test_what_is_undefined_is_none_and_what_is_impossible_is_an_error():
    assert statistics.cost_per_success(5, 0) is statistics.precision(0.5, 0, 0) is None
    assert statistics.percentile([], 50) is statistics.auc([0.5], [True]) is None
    with pytest.raises(ValueError, match="pass@5"):
        statistics.pass_at_k(3, 1, 5)


def test_percentiles_are_values_that_were_seen():
    assert [statistics.percentile(range(100, 0, -1), percent) for percent in (0, 7, 50, 99, 100)] == [1, 7, 50, 99, 100]


def test_candidates_that_fail_alike_count_as_one():
    copy = {"status": "duplicate", "duplicate_of": 0}
    assert statistics.effective_candidates(log(failed(behaviour="a"), copy, failed(behaviour="a"), {})) == 1
    assert statistics.effective_candidates(log(failed(behaviour="a"), failed(behaviour="b"), failed())) == 3


def test_the_quick_formulas_agree_with_counting():
    for random in map(Random, range(50)):
        labels = [True, False, *(random.random() < 0.3 for _ in range(5))]
        scores, k = [random.randrange(4) for _ in labels], random.randint(1, 7)
        assert statistics.pass_at_k(7, sum(labels), k) == approx(fmean(map(any, combinations(labels, k))))
        pairs = [(scores[a], scores[b]) for a, b in product(range(7), repeat=2) if labels[a] and not labels[b]]
        assert statistics.auc(scores, labels) == approx(fmean((a > b) + (a == b) / 2 for a, b in pairs))
        points = [(score, random.randrange(4)) for score in scores]
        unbeaten = [not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points) for p in points]
        assert sorted(statistics.pareto_front(points)) == [index for index in range(7) if unbeaten[index]]
