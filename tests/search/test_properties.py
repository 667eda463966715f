from random import Random

import msgspec
import pytest

from replan.search.candidates import Candidate, having, winner
from replan.search.registry import BUILT_IN, build
from replan.search.stopping import remaining
from tests.search.world import search

CHOICES = {
    "max_candidates": [1, 2, 5, 20],
    "max_depth": [0, 1, 3],
    "max_open": [1, 2, 7],
    "max_tokens": [50, 450],
    "max_sandbox_runs": [1, 6],
    "max_time": [5, 30],
    "gain_window": [1, 4],
    "rankers": [["judge"]],
    "min_score": [0.5, 1],
    "order": ["arrival", "ranked"],
    "step_tokens": [32],
    "width": [1, 4],
    "branch": [1, 4],
    "rounds": [0, 6],
    "n": [1, 12],
}


def options_for(name, random):
    fields = BUILT_IN[name].__struct_fields__
    return {key: random.choice(values) for key, values in CHOICES.items() if key in fields and random.random() < 0.35}


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_ends_within_its_ceilings_replays_from_any_point_and_wins_only_when_certified(name):
    reasons = set()
    for seed in range(120):
        options = options_for(name, Random(seed)) | {"seed": seed}
        strategy = build(name, options)
        reason, history, states = search(strategy, seed, luck=seed % 2 * 0.7)
        reasons.add(reason)
        assert min(remaining(history, strategy).values()) >= 0
        assert all(each.depth <= strategy.max_depth for each in history)
        assert reason == "max_time" or (reason == "certified") == bool(winner(history))
        rebuilt = build(name, options)
        for before, asks, selection in reversed(states):
            stored = msgspec.json.decode(msgspec.json.encode(before), type=list[Candidate])
            assert (rebuilt.ask(stored), rebuilt.select(stored)) == (asks, selection)
            assert len(having(before, "pending")) + len(asks) <= strategy.max_open
            for ask in asks:
                assert bool(ask.parents) == (ask.mode != "fresh")
                assert all(strategy.can_build_on(before[parent]) for parent in ask.parents)
    assert {"certified", "max_candidates"} <= reasons


@pytest.mark.parametrize(
    ("name", "least"),
    {"single": 1, "depth": 3, "best_of_n": 8, "vote": 8, "feedback": 4, "beam": 10, "mcts": 16, "graph": 9}.items(),
)
def test_default_ceilings_let_a_strategy_finish_its_plan(name, least):
    assert all(len(search(build(name, {}), seed, luck=0)[1]) >= least for seed in range(10))
