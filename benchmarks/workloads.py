"""The graphs that every system runs, and how they are timed. The peers import this too, so it needs only Python."""

import asyncio
import gc
import json
import random
import statistics
import sys
import time
from collections import Counter
from typing import NamedTuple


class Step(NamedTuple):
    needs: tuple = ()  # positions of earlier steps
    seconds: float = 0


class Workload(NamedTuple):
    steps: list
    copies: int = 1  # runs at once
    repeats: int = 7


def _uneven():
    chance = random.Random(7)
    return [Step((n - 1,) if n % 10 else (), round(chance.uniform(0.01, 0.2), 3)) for n in range(100)]


_TWELVE = [Step(), *[Step((0,))] * 5, *(Step((n,)) for n in range(1, 6)), Step(tuple(range(6, 11)))]
WORKLOADS = {
    "chain": Workload([Step((n - 1,) if n else ()) for n in range(200)]),
    "fan_out": Workload([Step(), *[Step((0,))] * 1000, Step(tuple(range(1, 1001)))], repeats=5),
    "small_plans": Workload(_TWELVE, copies=100, repeats=5),
    "uneven": Workload(_uneven(), repeats=1),
    "one_small_plan": Workload(_TWELVE, repeats=21),
}


def critical_path(steps):
    ends = []
    for step in steps:
        ends.append(step.seconds + max((ends[need] for need in step.needs), default=0))
    return max(ends)


_ran = []


async def work(name, seconds=0):
    if seconds:
        await asyncio.sleep(seconds)
    _ran.append(name)


def work_blocking(name, seconds=0):
    if seconds:
        time.sleep(seconds)
    _ran.append(name)


async def tally():
    """How many steps ran how many times, since the last tally."""
    counts = Counter(Counter(_ran).values())
    _ran.clear()
    return {str(times): steps for times, steps in counts.items()}


async def median_seconds(workload, run, tally=tally):
    """Time a workload after one run to warm up. Every step of every copy must have run exactly once."""
    await run()
    await tally()
    gc.collect()
    gc.freeze()  # or whichever repeat meets a full collection pays for all that the system has imported
    seconds = []
    for _ in range(workload.repeats):
        began = time.perf_counter()
        await asyncio.gather(*(run() for _ in range(workload.copies)))
        seconds.append(time.perf_counter() - began)
        if (counts := await tally()) != {str(workload.copies): len(workload.steps)}:
            raise RuntimeError(f"Not every step ran once: {counts}")
    return statistics.median(seconds)


async def report_forms(forms):
    """For a peer: time each of its forms of the workloads named after the database's URL, and print JSON."""
    results = {}
    for name in sys.argv[2:]:
        workload = WORKLOADS[name]
        results[name] = {form.__name__: await median_seconds(workload, form(workload.steps)) for form in forms[name]}
    print(json.dumps(results))
