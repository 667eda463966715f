"""A program that never closes its `SyncClient`."""

import asyncio
import subprocess
import sys

from replan.stack.worker import environment
from tests.harness import states

PROGRAM = """
import time
from replan import SyncClient

client = SyncClient(worker={worker!r})
node = {{"id": "send", "run": "sleep 1; echo sent > receipt", "effect": "irreversible"}}
run = client.submit({{"goal": "Send", "nodes": [node]}})
while {worker!r} and client.show(run)["nodes"][0]["state"] not in ("executing", "verified"):
    time.sleep(0.02)
"""


async def exits_quietly(engine, worker):
    variables = environment(engine.settings.model_copy(update={"drain_seconds": 0.1}))
    command = [sys.executable, "-c", PROGRAM.format(worker=worker)]
    done = await asyncio.to_thread(subprocess.run, command, env=variables, capture_output=True, text=True, timeout=45)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


async def test_the_program_exits(engines):
    await exits_quietly(engines, False)


async def test_its_own_worker_first_finishes_the_effect_that_it_began(engines):
    await exits_quietly(engines, "here")
    (run,) = await engines.client.runs()
    assert states(await engines.client.show(run["id"]))["send"] == "verified"
