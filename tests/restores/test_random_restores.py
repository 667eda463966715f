"""The simulation's random runs, each told at random moments that its database was restored."""

import json
from collections import Counter

from replan.plans.core import restores
from replan.plans.state.lifecycle import ENDED
from tests.plans.simulation.world import World


class RestoredWorld(World):
    def _moves(self):
        moves = super()._moves()
        if moves and self.run.header.status not in ENDED:
            moves[RestoredWorld._restore] = 3 if self.run.in_flight or self.run.to_undo else 0.2
        return moves

    def _restore(self):
        self.commit(lambda run: restores.notice(run, run.now))


def sent_after_a_restore(world):
    """Each effect and undo that followed a restore, and whether an operator had answered for it since."""
    answered = None
    for event in world.trail:
        if event.kind == "trail.doubted":
            answered = set()
        elif answered is None:
            continue
        elif event.kind == "escalation.closed" and "decision" in json.loads(event.body):
            answered.add(event.node)
        elif event.kind in ("effect.intended", "effect.undoing"):
            yield event.kind, event.node in answered


def test_after_a_restore_nothing_is_sent_without_a_later_answer():
    sent = Counter()
    for seed in range(150):
        found = Counter(sent_after_a_restore(RestoredWorld(seed).play()))
        assert all(was_answered for _, was_answered in found), f"seed {seed}: {found}"
        sent += found
    assert min(sent["effect.intended", True], sent["effect.undoing", True]) >= 5
