from typing import get_args

import pytest

from replan.common.graph import walk
from replan.plans.state.lifecycle import MOVES, IllegalMove, Move, State, after, diagram


def test_every_state_is_reached_from_pending_and_every_move_is_used():
    assert {"pending", *walk("pending", lambda state: MOVES[state].values())} == set(get_args(State))
    assert {move for moves in MOVES.values() for move in moves} == set(get_args(Move))


def test_a_verified_node_runs_again_only_by_way_of_invalidation():
    reached = walk("verified", lambda state: () if state == "invalidated" else MOVES[state].values())
    assert set(reached) == {"invalidated", "skipped"}


def test_only_a_ready_node_starts():
    assert [state for state, moves in MOVES.items() if "executing" in moves.values()] == ["ready"]


def test_an_illegal_move_names_the_state_and_the_move():
    with pytest.raises(IllegalMove, match="verified cannot start"):
        after("verified", "start")


def test_the_diagram_has_an_arrow_for_each_move():
    assert "failed --> ready: retry" in diagram()
    assert diagram().count("-->") == 1 + sum(map(len, MOVES.values()))
