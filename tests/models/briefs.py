"""Briefs for the tests of prompts and schemas."""

from replan.plans.recovery.brief import Brief, Tried
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Allow

LINK = "gcc build/main.o -Lbuild -lgeom -o build/app"


def brief(want="bridge", *, output="/usr/bin/ld: cannot find -lgeom", **changes):
    parts = {
        "want": want,
        "task_goal": "Build the calculator",
        "node": Node(id="link", goal="Link the program", run=LINK, ensures=[{"file": "build/app"}]),
        "tried": [Tried({"run": LINK}, "The command exited with status 1.", output)],
        "frontier": [Node(id="compile", goal="Compile the sources", run="make objects")],
        "below": [Node(id="smoke", goal="Run the smoke test", run="build/app")],
        "replaceable": [],
        "writable": [],
        "allow": Allow(),
        "params": [],
        "probed": [],
        "can_probe": False,
        "refusals": [],
        "hints": [],
    }
    return Brief(**parts | changes)
