"""An id whose run the database no longer has, because of a restore or of pruning."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.client import WorkflowFailureError
from temporalio.common import SearchAttributeKey, SearchAttributePair, TypedSearchAttributes

from benchmarks.rig import chain
from tests.audit.superuser import OF_RUNS, tamper
from tests.harness import eventually
from tests.restores.backups import asked, dump, ended, load, sending, without_history

REUSED = "may have been used before"


async def through_temporal(engine, task, id, scheduled_at=None):
    """Start a workflow as a Temporal client does, or with `scheduled_at` as a schedule does."""
    key = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")
    attributes = TypedSearchAttributes([SearchAttributePair(key, scheduled_at)] if scheduled_at else [])
    temporal, queue = await engine.client.temporal(), engine.settings.task_queue
    await temporal.start_workflow("RunTask", task, id=id, task_queue=queue, search_attributes=attributes)

    async def stored():
        return [run for run in await engine.client.runs(search=id) if run["id"] == id]

    await eventually(stored)


def days_later(monkeypatch, days):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + days * 86400)


async def test_a_chosen_id_asks_for_a_while_after_a_restore(
    engine, counter, programs, new_database, bwrap, tmp_path, monkeypatch
):
    backup = await dump(programs, engine.settings.database_url, tmp_path / "backup")
    night, task = datetime.now(UTC), sending(counter, "send")
    await engine.run(task, id="lost")
    await engine.stop()

    await load(programs, url := new_database(), backup)
    async with without_history(programs, url, bwrap, tmp_path / "restored") as restored:
        scheduled = await restored.client.store_task(task)
        await asked(restored, await restored.submit(task, id="lost"), REUSED)
        await through_temporal(restored, scheduled, "nightly-then", night)
        await asked(restored, "nightly-then", REUSED)
        await restored.client.cancel("lost")
        await asked(restored, await restored.client.fork("lost"), "earlier effects may still stand")
        assert counter["send"] == 1

        assert (await restored.run(task))["status"] == "accepted"
        await through_temporal(restored, scheduled, "nightly-next", night + timedelta(days=1))
        assert await ended(restored, "nightly-next") == "accepted"
        with monkeypatch.context() as patch:
            days_later(patch, 8)
            await restored.submit(task, id="new")
        assert await ended(restored, "new") == "accepted"


async def test_an_id_that_temporal_remembers_asks_through_both_doors_however_late(engine, counter):
    client = engine.client
    stored = await client.store_task(task := sending(counter, "send"))
    for id in ("by-client", "by-temporal"):
        await ended(engine, await engine.submit(task, id=id))

    async def listed():  # Temporal's listing is a second late
        return [each async for each in (await client.temporal()).list_workflows("WorkflowId = 'by-temporal'")]

    await eventually(listed)
    await tamper(client, *(f"DELETE FROM {table.name}" for table in OF_RUNS))

    await asked(engine, await engine.submit(task, id="by-client"), REUSED)
    await through_temporal(engine, stored, "by-temporal")
    await asked(engine, "by-temporal", REUSED)
    assert counter["send"] == 2

    with pytest.raises(WorkflowFailureError):
        temporal = await client.temporal()
        await temporal.execute_workflow("RunTask", {"gaol": "x"}, id="mistyped", task_queue=engine.settings.task_queue)
    await through_temporal(engine, stored, "mistyped")
    assert await ended(engine, "mistyped") == "accepted"


async def test_a_pruned_id_asks_when_temporal_has_forgotten_it(engine, counter, programs, bwrap, tmp_path):
    task = sending(counter, "send")
    source = await engine.run(sending(counter, "never", {"id": "ask", "approve": "Go on?"}), id="never-sent")
    await engine.resolve(source, "reject")
    for id in ("pruned", "pruned-too"):
        await ended(engine, await engine.submit(task, id=id))
    await engine.stop()
    assert (await engine.client.prune(older_than=0))["runs"] == 3

    async with without_history(programs, engine.settings.database_url, bwrap, tmp_path / "later") as later:
        await asked(later, await later.submit(task, id="pruned"), REUSED)
        harmless = await later.run("nodes: [{id: a}]")
        await asked(later, await later.client.fork(harmless["id"], task=task, id="pruned-too"), REUSED)
        assert counter["send"] == 2
        assert (await later.run(task, id="never-sent"))["status"] == "accepted"


async def test_a_fork_asks_before_it_undoes_an_effect_that_it_did_not_see_succeed(engine, counter):
    task = chain(counter.undoable("book", "book", "false"), {"id": "keep", "approve": "Keep it?"}, on_failure="undo")
    source = await engine.run(task)
    fork = await engine.client.wait(await engine.client.fork(source["id"]))
    await engine.resolve(await engine.resolve(fork, "approve"), "done")
    await engine.client.cancel(fork["id"])
    await asked(engine, fork["id"], "may have been undone already")
    assert counter["book/undo"] == 0
