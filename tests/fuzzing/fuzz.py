"""Fuzz the task loader and the readers of models' replies. A target and a seed always give the same input."""

import argparse
import random
import sys
import traceback

from tests.fuzzing import growth
from tests.fuzzing.targets import TARGETS

SLOW = 5  # seconds of CPU, for an input of a few kilobytes


def campaign(name, seeds):
    """How many inputs were accepted, and a report of the first input that showed each fault."""
    make, target = TARGETS[name]
    accepted, faults = 0, {}
    for seed in seeds:
        given = make(random.Random(seed))
        try:
            with growth.limited(SLOW):
                accepted += target(given)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = next(frame for frame in reversed(frames) if "site-packages" not in frame.filename)
            report = f"{name}, seed {seed}: {repr(error)[:500]}\n  at {ours.filename}:{ours.lineno}\n  {given!r}"
            faults.setdefault((type(error), ours.filename, ours.lineno), report)
    return accepted, list(faults.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(TARGETS)} and growth; left out, all")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--inputs", type=int, default=50_000, help="for each target")
    options, faults = parser.parse_args(), []
    for name in options.targets or [*TARGETS, "growth"]:
        if name == "growth":
            found, tried = list(growth.faults()), f"{len(growth.SHAPES)} shapes"
        else:
            accepted, found = campaign(name, range(options.seed, options.seed + options.inputs))
            tried = f"{options.inputs} inputs, {accepted} accepted"
        print(*found, f"{name}: {tried}, {len(found)} faults", sep="\n", flush=True)
        faults += found
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
