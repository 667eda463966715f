"""Real backups and restores, made with Postgres's own programs, and runs that an outside counter watches."""

import asyncio
import subprocess
from contextlib import asynccontextmanager

from benchmarks.rig import chain
from replan.stack.temporal import Temporal
from tests.harness import Engine, eventually

EFFECT = {"effect": "irreversible", "timeout": 60}


async def call(programs, name, *arguments):
    command = [programs.postgres.with_name(name), *arguments]
    return (await asyncio.to_thread(subprocess.run, command, check=True, capture_output=True, env={})).stdout


async def dump(programs, url, file):
    await call(programs, "pg_dump", "--format=custom", f"--file={file}", url)
    return file


async def load(programs, url, file, *options):
    """Put a dump in the place of whatever the database has."""
    await call(programs, "pg_restore", "--clean", "--if-exists", f"--dbname={url}", *options, file)


@asynccontextmanager
async def without_history(programs, url, bwrap, folder):
    """An engine on this database, with a Temporal that has never heard of its runs."""
    folder.mkdir()
    temporal = Temporal(folder, programs)
    try:
        await asyncio.to_thread(temporal.start)
        async with Engine.open(url, temporal.address, bwrap, folder) as engine:
            await engine.start()
            yield engine
    finally:
        temporal.stop()


def sending(counter, name, *before, **keys):
    """A task whose last node, `send`, has an effect that is counted under this name."""
    return chain(*before, counter.node("send", name, **EFFECT | keys))


def gate():
    return {"id": "gate", "wait": {"event": "go"}}


async def asked(engine, run, about):
    """The run's open question, once it has one with these words. A run that ends instead fails the test."""

    async def found():
        summary = await engine.client.show(run)
        assert summary["status"] in ("running", "waiting", "paused"), f"{run} is {summary['status']}, and did not ask"
        return next((each for each in summary["escalations"] if each["open"] and about in each["message"]), None)

    return await eventually(found, 30)


async def ended(engine, run):
    """The run's status, once it and its workflow have ended."""

    async def closed():
        return (await (await engine.client.temporal()).get_workflow_handle(run).describe()).close_time

    await eventually(closed, 30)
    return (await engine.client.show(run))["status"]
