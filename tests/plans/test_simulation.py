"""The engine's rules under random plans, failures, replies and operators. The promises are in simulation/judge.py."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

from replan.plans.state.records import Reason
from tests.plans.simulation.world import World

DECISIONS = ("retry", "action", "hint", "grant", "skip", "approve", "reject", "done", "not-done", "undo", "cancel")
SCENARIOS = [
    *(f"escalation {reason}" for reason in get_args(Reason)),
    *(f"decision {decision}" for decision in DECISIONS),
    *(f"failure {kind}" for kind in ("precondition", "postcondition", "invariant", "quarantined")),
    *(f"rests {status}" for status in ("accepted", "failed", "cancelled", "waiting")),
    *("node.retried", "node.repaired", "node.probed", "node.skipped", "node.fault", "plan.revised", "plan.expanded"),
    *("removed user node", "removed model node", "removed copy", "emptied node", "judged work", "conflict"),
    *("quarantined reply", "stale bridge", "stale claim", "model.gave_up", "model.lost", "worker.lost"),
    *("repeated effect", "undo of several", "effect.left", "event.received"),
    *("operator.paused", "operator.revoked", "reuse"),
    *("searched run", "searched ask", "judged file", "unseen work", "empty for_each"),
    *("stopped effect", "approved check", "effect found done"),
]


def test_a_thousand_random_runs_keep_every_promise():
    runs_that_reached = Counter()
    for seed in range(1000):
        try:
            runs_that_reached.update(name for name, count in World(seed).play().reached.items() if count)
        except Exception as error:
            error.add_note(f"To see it again: World({seed}).play()")
            raise
    assert {name: runs_that_reached[name] for name in SCENARIOS if runs_that_reached[name] < 5} == {}


def heads():
    """The head of a trail is a hash of all its events."""
    return " ".join(World(seed).play().run.head for seed in range(60))


def test_one_seed_gives_one_trace_whatever_the_hash_seed():
    here = heads()
    assert len(set(here.split())) == 60
    for hash_seed in ("1", "2"):
        there = subprocess.run(
            [sys.executable, "-c", "from tests.plans.test_simulation import heads; print(heads())"],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            cwd=Path(__file__).parents[2],
            capture_output=True,
            text=True,
            check=True,
        )
        assert there.stdout.strip() == here
