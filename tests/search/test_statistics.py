from random import Random

import pytest
from pytest import approx

from replan.search import statistics
from tests.search.world import failed, log


def test_the_worked_figures():
    assert round(statistics.effective_count(16, 0.85), 2) == 1.16
    assert round(statistics.cost_per_success(512, 0.45)) == 1138


def test_wilson_stays_wide_at_the_edges():
    assert statistics.wilson(8, 10) == approx((0.4902, 0.9433), abs=1e-4)
    assert statistics.wilson(0, 10) == (0, approx(0.2775, abs=1e-4))
    assert statistics.wilson(10, 10) == (approx(0.7225, abs=1e-4), 1)


def test_what_is_undefined_is_none_and_what_is_impossible_is_an_error():
    assert statistics.cost_per_success(5, 0) is None
    assert statistics.percentile([], 50) is None
    with pytest.raises(ValueError, match="5 successes in 3"):
        statistics.wilson(5, 3)


def test_percentiles_are_values_that_were_seen():
    assert [statistics.percentile(range(100, 0, -1), percent) for percent in (0, 7, 50, 99, 100)] == [1, 7, 50, 99, 100]


def test_candidates_that_fail_alike_count_as_one():
    copy = {"status": "duplicate", "duplicate_of": 0}
    assert statistics.effective_candidates(log(failed(behaviour="a"), copy, failed(behaviour="a"), {})) == 1
    assert statistics.effective_candidates(log(failed(behaviour="a"), failed(behaviour="b"), failed())) == 3


def test_the_pareto_front_is_the_points_that_none_beats():
    for random in map(Random, range(50)):
        points = [(random.randrange(4), random.randrange(4)) for _ in range(7)]
        unbeaten = [not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points) for p in points]
        assert sorted(statistics.pareto_front(points)) == [index for index in range(7) if unbeaten[index]]
