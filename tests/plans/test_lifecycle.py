from typing import get_args

import pytest

from replan.common.graph import walk
from replan.plans.state import lifecycle
from replan.plans.state.lifecycle import EFFECT, ENDED, NODE, RUN, IllegalMove


@pytest.mark.parametrize(
    ("machine", "states", "moves"),
    [
        (NODE, lifecycle.NodeState, lifecycle.NodeMove),
        (RUN, lifecycle.RunStatus, lifecycle.RunMove),
        (EFFECT, lifecycle.EffectStatus, lifecycle.EffectMove),
        (lifecycle.CALL, lifecycle.CallStatus, lifecycle.CallMove),
    ],
)
def test_every_state_is_reached_from_the_first_and_every_move_is_used(machine, states, moves):
    first = next(iter(machine.moves))
    assert {first, *walk(first, lambda state: machine.moves[state].values())} == set(get_args(states))
    assert {move for each in machine.moves.values() for move in each} == set(get_args(moves))


def test_a_verified_node_runs_again_only_by_way_of_invalidation():
    reached = walk("verified", lambda state: () if state == "invalidated" else NODE.moves[state].values())
    assert set(reached) == {"invalidated", "skipped"}


def test_only_a_ready_node_starts():
    assert [state for state, moves in NODE.moves.items() if "executing" in moves.values()] == ["ready"]


def test_a_run_that_has_ended_never_moves():
    assert [status for status, moves in RUN.moves.items() if not moves] == list(ENDED)


def test_nothing_is_sent_while_an_effect_or_its_undo_is_in_flight():
    for status in ("intended", "undoing"):
        assert not {"intend", "begin_undo"} & EFFECT.moves[status].keys()


def test_an_illegal_move_names_the_state_and_the_move():
    with pytest.raises(IllegalMove, match="a node that is verified cannot start"):
        NODE.after("verified", "start")


def test_the_diagram_has_an_arrow_for_each_move():
    assert "failed --> ready: retry" in NODE.diagram()
    assert NODE.diagram().count("-->") == 1 + sum(map(len, NODE.moves.values()))
