import pytest

from replan.search.candidates import Ask, Selection
from replan.search.ranking import Score, best_first, combined
from replan.search.registry import build
from replan.search.stopping import Limits, stop
from tests.search.world import failed, log


def moves(name, history, **options):
    return [(ask.mode, *ask.parents) for ask in build(name, options).ask(history)]


def test_adaptive_starts_with_one_plain_greedy_call_and_waits_for_its_verdict():
    [ask] = build("adaptive", {}).ask([])
    assert ask == Ask(seed=ask.seed)
    for status in ("pending", "ready", "passed", "certified"):
        assert moves("adaptive", log({"status": status})) == []


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (failed(0.5), [("feedback", 0)]),
        ({"status": "syntax"}, [("feedback", 0)]),
        (failed(0), [("fresh",)] * 2),
        ({"status": "sealed"}, [("fresh",)] * 2),
        ({"status": "cut_off"}, [("fresh",)] * 2),
    ],
)
def test_adaptive_deepens_on_a_lead_and_otherwise_widens(first, then):
    assert moves("adaptive", log(first)) == then


def test_adaptive_deepens_only_while_it_gains_and_warms_on_duplicates():
    assert moves("adaptive", log(failed(0.3), failed(0.6, ask=Ask("feedback", (0,))))) == [("feedback", 1)]
    stuck = log(failed(0.3), {"status": "duplicate", "duplicate_of": 0, "ask": Ask("feedback", (0,))})
    assert [(ask.mode, ask.temperature) for ask in build("adaptive", {}).ask(stuck)] == [("fresh", 0.9)] * 2


def test_samples_differ_in_seed_temperature_framing_and_opening():
    options = {"schedule": "rising", "temperature": 1, "framings": ["a", "b"], "openings": ["x", "y", "z"]}
    asks = build("best_of_n", options).ask([])
    expected = [(0, "a", "x"), (0.25, "b", "y"), (0.5, "a", "z"), (0.75, "b", "x")]
    assert [(ask.temperature, ask.framing, ask.opening) for ask in asks] == expected
    assert len({ask.seed for ask in [*asks, *build("best_of_n", {"seed": 1}).ask([])]}) == 8


def test_with_a_ranker_the_wave_is_awaited_then_pruned_and_checked_from_the_best():
    strategy = build("best_of_n", {"n": 3, "rankers": ["judge"], "min_score": 0.2})
    fair, good, poor = ({"status": "ready", "score": score} for score in (0.5, 0.9, 0.1))
    assert strategy.select(log(fair, good, {})) == Selection()
    assert strategy.select(log(fair, good, poor)) == Selection(prune=(2,))
    assert strategy.select(log(fair, good, {"status": "ranking"})) == Selection(check=(1,))
    assert build("best_of_n", {}).select(log(fair, {})) == Selection(check=(0,))


def test_a_vote_counts_duplicates_and_turns_from_a_refuted_majority():
    lone, common = ({"status": "passed", "behaviour": behaviour} for behaviour in "ab")
    copy, strategy = {"status": "duplicate", "duplicate_of": 1}, build("vote", {"n": 4})
    assert strategy.select(log(lone, common, copy)) == Selection()
    assert strategy.select(log(lone, common, copy, failed())).check == (1,)
    assert strategy.select(log(lone, common | {"status": "sealed"}, copy, common)).check == (0,)


def test_depth_thinks_and_then_reviews():
    assert build("depth", {"thinking": 300}).ask([])[0].thinking == 300
    assert moves("depth", log(failed())) == [("refine", 0)]


def test_feedback_remembers_a_bounded_history():
    assert moves("feedback", log(*[failed()] * 6), rounds=9) == [("feedback", 5, 4, 3, 2)]


def test_graph_merges_the_best_two_and_mends_the_best():
    assert moves("graph", log(failed(0.2), failed(0), failed(0.7))) == [("merge", 2, 0), ("feedback", 2)]


def test_a_beam_keeps_the_best_by_step_scores_or_by_the_checks():
    partials = log(*({"status": "partial", "steps": steps} for steps in [(0.9, 0.1), (0.6,), (0.8, 0.7), (0.3,)]))
    assert moves("beam", partials, step_tokens=32) == [("extend", 2)] * 2 + [("extend", 1)] * 2
    assert moves("beam", partials, step_tokens=32, min_score=0.65) == [("extend", 2)] * 2
    assert [ask.step_tokens for ask in build("beam", {"step_tokens": 32, "max_depth": 1}).ask(partials)] == [0] * 4
    assert moves("beam", log(*map(failed, (0, 0.8, 0.1, 0.4)))) == [("feedback", 1)] * 2 + [("feedback", 3)] * 2


def test_mcts_exploits_a_good_branch_unless_told_to_explore():
    history = log(failed(0.9), failed(0), failed(0.9, ask=Ask("feedback", (0,))))
    assert moves("mcts", history, branch=2, max_open=1, exploration=0.1) == [("feedback", 0)]
    assert moves("mcts", history, branch=2, max_open=1, exploration=50) == [("feedback", 1)]


def test_mcts_finishes_a_rollout_unless_a_step_is_rated_low():
    options = {"step_tokens": 32, "max_open": 1, "min_score": 0.5}
    assert moves("mcts", log({"status": "partial", "steps": (0.9,)}), **options) == [("extend", 0)]
    assert moves("mcts", log({"status": "partial", "steps": (0.9, 0.2)}), **options) == [("fresh",)]


def test_evidence_outranks_a_score_and_a_score_stands_before_confidence():
    history = log(failed(0, score=1.0), failed(0.5, score=0.2, logprob=0.0), failed(0.5, score=0.3, logprob=-5.0))
    assert [each.number for each in best_first(history)] == [2, 1, 0]
    assert combined([Score(0.25, tokens=5), None, Score(0.75, (0.1,), 7)]) == Score(0.5, (0.1,), 12)
    assert combined([None]) is None


def test_a_passed_ceiling_comes_before_a_certified_candidate_and_that_before_no_gain():
    history = log(failed(0.5), {"status": "certified", "output_tokens": 100})
    assert stop(history, Limits(max_time=5), 5) == "max_time"
    assert stop(history, Limits(max_tokens=99), 0) == "max_tokens"
    assert stop(history, Limits(max_tokens=100, max_candidates=2, gain_window=1, min_gain=1), 0) == "certified"


def test_what_is_paid_for_is_checked_before_a_reached_ceiling_stops_the_search():
    assert stop(log({"status": "ready"}), Limits(max_candidates=1), 0) is None
    assert stop(log({"status": "passed", "sandbox_runs": 1}), Limits(max_sandbox_runs=1), 0) is None
    assert stop(log(failed(score=1.0)), Limits(max_candidates=1), 0) == "max_candidates"


def test_no_gain_is_a_window_with_no_better_result():
    assert stop(log(*map(failed, (0.5, 0.2, 0.5))), Limits(gain_window=2), 0) == "no_gain"
    assert stop(log(*map(failed, (0.5, 0.2, 0.6))), Limits(gain_window=2), 0) is None
