"""The workloads on DBOS, in each form that could be its fastest. A step's result is durable when the step returns."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import uvloop
from dbos import DBOS

from benchmarks import workloads

step = DBOS.step(name="step")(workloads.work)
blocking_step = DBOS.step(name="blocking_step")(workloads.work_blocking)
THREADS = ThreadPoolExecutor(100)


@DBOS.workflow()
def _blocking_sequence(jobs):
    for job in jobs:
        blocking_step(*job)


@DBOS.workflow()
async def _levels(levels):
    for jobs in levels:
        await asyncio.gather(*(step(*job) for job in jobs))


@DBOS.workflow()
async def _children(chains):
    handles = [await DBOS.start_workflow_async(_levels, [[job] for job in chain]) for chain in chains]
    for handle in handles:
        await handle.get_result()


def _jobs(steps):
    return [(position, each.seconds) for position, each in enumerate(steps)]


def blocking_steps_in_order(steps):
    jobs = _jobs(steps)
    return lambda: asyncio.get_running_loop().run_in_executor(THREADS, _blocking_sequence, jobs)


def async_steps_by_level(steps):
    depths, levels = [], {}
    for each, job in zip(steps, _jobs(steps), strict=True):
        depths.append(1 + max((depths[need] for need in each.needs), default=0))
        levels.setdefault(depths[-1], []).append(job)
    return lambda: _levels(list(levels.values()))


def child_workflow_for_each_chain(steps):
    jobs = _jobs(steps)
    return lambda: _children([jobs[start : start + 10] for start in range(0, len(jobs), 10)])


if __name__ == "__main__":
    DBOS(config={"name": "bench", "system_database_url": sys.argv[1], "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
    forms = dict.fromkeys(workloads.WORKLOADS, (blocking_steps_in_order, async_steps_by_level))
    uvloop.run(workloads.report_forms(forms | {"uneven": [child_workflow_for_each_chain]}))
    DBOS.destroy()
