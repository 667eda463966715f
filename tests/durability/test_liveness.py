"""A worker that is alive is not taken for dead, whatever its Python interpreter is doing."""

import asyncio
import fcntl
import signal
import subprocess
import sys
import time
from contextlib import asynccontextmanager

import psutil
import pytest

from benchmarks.rig import chain, until
from replan.activities import lane
from replan.stack.service import Process
from replan.stack.worker import environment
from tests.durability.helpers import call, kinds
from tests.harness import eventually

TOOLS = ["tests.durability.busy_tools"]
BUSY = {"tools": TOOLS, "slots": {"nodes": 2}}  # with no slot left, it does not keep Temporal's retries from the other
GUEST = """
import sys
from replan import SyncClient
from replan.activities import activities

activities._HUNG_SECONDS = 1
with SyncClient(worker="here"):
    print("ready", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def on_another_machine(monkeypatch):
    """The worker in the test's own process can learn about the other one only from Postgres."""
    monkeypatch.setattr(lane, "has_died", lambda name: False)


@pytest.fixture
def lock(tmp_path):
    """A locked file. A busy tool goes on once it is closed."""
    with open(tmp_path / "lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


async def keep_busy(engine, counter, lock, tool="hold_the_interpreter", **keys):
    run = await engine.submit(chain({"id": "busy", **call(tool, counter, lock=lock.name), **keys}))
    await until(lambda: counter["busy"])
    return run


async def is_judged(engine, run):
    """Whether Temporal has given up on the run's worker, and another has taken the node over or left it alone."""
    described = await (await engine.client.temporal()).get_workflow_handle(run).describe()
    failures = [activity.last_failure.message for activity in described.raw_description.pending_activities]
    return any("still running it" in failure for failure in failures) or "worker.lost" in await kinds(engine, run)


async def nothing_is_taken_over(engine, counter, lock, tool):
    """The first worker is running. A second one starts once the first is busy."""
    effect = counter.node("send", "began", f"{counter.wait_for('go')}; {counter.add('ended')}", effect="irreversible")
    sending = await engine.submit(chain(effect))
    await until(lambda: counter["began"])
    with lock:
        busy = await keep_busy(engine, counter, lock, tool)
        await engine.start()
        for run in (busy, sending):
            await eventually(lambda run=run: is_judged(engine, run))
    counter.times["go"].append(0)
    for run in (busy, sending):
        assert "worker.lost" not in await kinds(engine, run)
        assert (await engine.client.wait(run))["status"] == "accepted"
    assert (counter["busy"], counter["began"], counter["ended"]) == (1, 1, 1)


async def test_a_tool_that_holds_the_interpreters_lock_loses_no_work(engines, spawn, counter, lock):
    await spawn(engines, **BUSY).ready()
    await nothing_is_taken_over(engines, counter, lock, "hold_the_interpreter")


@asynccontextmanager
async def guest(engine, **changes):
    """A program with a worker of its own."""
    variables = environment(engine.settings.model_copy(update=changes))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", GUEST], env=variables, **pipes) as program:
        try:
            assert await asyncio.to_thread(program.stdout.readline) == b"ready\n"
            yield
        finally:
            program.kill()


async def test_a_tool_that_blocks_the_loop_of_a_worker_in_another_program_loses_no_work(engines, counter, lock):
    async with guest(engines, **BUSY):
        await nothing_is_taken_over(engines, counter, lock, "block_the_loop")


async def test_a_worker_that_hangs_for_longer_than_its_nodes_may_take_is_taken_over(engines, counter, lock):
    async with guest(engines, tools=TOOLS, slots={"nodes": 1}):
        run = await keep_busy(engines, counter, lock, "block_the_loop", timeout=1)
        await engines.start()
        await engines.client.wait(run)
        assert "worker.lost" in await kinds(engines, run)


async def test_a_busy_worker_that_is_frozen_is_taken_over_and_leaves_no_process_when_killed(
    engines, spawn, counter, lock
):
    worker = await spawn(engines, tools=TOOLS, slots={"nodes": 1}).ready()
    run = await keep_busy(engines, counter, lock)
    await engines.start()  # without the tool, so the run comes to rest once it has been taken over
    worker.signal(signal.SIGSTOP)
    await engines.client.wait(run)
    assert "worker.lost" in await kinds(engines, run)
    children = [Process.of(child.pid) for child in psutil.Process(worker.process.pid).children()]
    worker.kill()
    await until(lambda: not any(child.alive() for child in children), 30)


async def test_a_tool_whose_answer_came_in_time_is_not_timed_out_because_the_worker_was_busy(
    engines, spawn, counter, lock
):
    await spawn(engines, tools=TOOLS).ready()
    sending = await engines.submit(chain({"id": "send", **call("send", counter), "timeout": 2}))
    await until(lambda: counter["sent"])
    with lock:
        await keep_busy(engines, counter, lock)
        counter.times["answered"].append(0)
        await asyncio.sleep(counter.times["sent"][0] + 3 - time.time())
    assert (await engines.client.wait(sending))["status"] == "accepted"
