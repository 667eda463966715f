"""The ways to hand a task in."""

import asyncio
import json
import sys

import pytest

from replan import Refused, SyncClient

PLAIN_CLIENT = """
import asyncio, json, sys
from temporalio.client import Client, WorkflowFailureError

async def main(address, queue):
    client = await Client.connect(address)
    results = {}
    for id, task in json.load(sys.stdin).items():
        try:
            results[id] = await client.execute_workflow("RunTask", task, id=f"{id}-{queue}", task_queue=queue)
        except WorkflowFailureError as error:
            results[id] = error.cause.message
    assert "replan" not in sys.modules
    print(json.dumps(results))

asyncio.run(main(*sys.argv[1:]))
"""


async def test_the_sync_client_runs_a_task_and_the_same_id_attaches(engine):
    task = {"goal": "Write", "nodes": [{"id": "a", "write": "a", "text": "x"}]}
    id = f"once-{engine.settings.task_queue}"

    def use():
        with SyncClient(engine.settings, worker=False) as client:
            first = client.run(task, id=id)
            assert client.run(task, id=id) == first
            with pytest.raises(Refused, match="another task"):
                client.submit(task | {"goal": "Other"}, id=id)
            return [update.summary["status"] for update in client.follow(client.fork(id))], client.diff(id)

    statuses, patch = await asyncio.to_thread(use)
    assert statuses[-1] == "accepted"
    assert b"+x" in patch


async def test_a_temporal_client_that_knows_nothing_of_replan_gets_summaries_and_refusals(engines):
    inside, outside = engines.folder / "roots" / "project", engines.folder / "elsewhere"
    for folder in (inside, outside):
        folder.mkdir(parents=True)
        (folder / "in").write_text("x")
    (inside.parent / "link").symlink_to(outside)
    await engines.start(workspace_roots=[inside.parent])
    task = {"goal": "Copy", "workspace": str(inside), "nodes": [{"id": "a", "run": "cp in out"}]}
    large = {"goal": "Large", "nodes": [{"id": "a", "write": "a", "text": "x" * 3_000_000}]}
    tasks = {
        "valid": task,
        "invalid": task | {"nodes": [{"id": "total"}, {"id": "b", "needs": ["totl"]}]},
        "outside": task | {"workspace": str(outside)},
        "linked": task | {"workspace": str(inside.parent / "link")},
        "large": await engines.client.store_task(large),
    }
    settings, pipe = engines.settings, asyncio.subprocess.PIPE
    arguments = ("-I", "-c", PLAIN_CLIENT, settings.temporal_address, settings.task_queue)
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, stdin=pipe, stdout=pipe)
    results = json.loads((await process.communicate(json.dumps(tasks).encode()))[0])

    assert await engines.files(results["valid"]) == {"in": "x", "out": "x"}
    assert 'Did you mean "total"?' in results["invalid"]
    assert all("REPLAN_WORKSPACE_ROOTS" in results[id] for id in ("outside", "linked"))
    assert len((await engines.files(results["large"]))["a"]) == 3_000_000
    history = await (await engines.client.temporal()).get_workflow_handle(results["large"]["id"]).fetch_history()
    assert sum(event.ByteSize() for event in history.events) < 50_000
    assert len(await engines.client.runs()) == 2
