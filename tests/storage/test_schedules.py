import subprocess
import time
import uuid
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from replan import Client, Refused, Settings
from replan.stack.stack import Stack
from tests.harness import eventually
from tests.storage.test_retention import age

COPY = {"nodes": [{"id": "copy", "run": 'cp in out; echo -n "$REPLAN_SCHEDULED_AT" > at'}]}
YEARLY = {"cron": "0 3 1 7 *"}


@pytest.fixture
async def name(engines):
    yield f"nightly-{uuid.uuid4().hex[:8]}"
    for schedule in await engines.client.schedules():
        await engines.client.unschedule(schedule["name"])


def share(engine):
    engine.client.store.settings = engine.settings.model_copy(update={"workspace_roots": [engine.folder]})


async def fire(engine, name):
    """Have the schedule start a run now, and give the run's files."""

    async def new():
        return {run["id"] for run in await engine.client.runs()} - known

    known = {run["id"] for run in await engine.client.runs()}
    await (await engine.client.temporal()).get_schedule_handle(name).trigger()
    [id] = await eventually(new)
    return await engine.files(await engine.client.wait(id))


async def test_a_run_sees_the_folder_as_it_is_then_and_knows_its_time_even_after_a_prune(engine, name):
    share(engine)
    made = await engine.client.schedule(engine.task(COPY, {"in": "old"}), name=name, timezone="Asia/Tokyo", **YEARLY)
    assert datetime.fromtimestamp(made["next_at"], ZoneInfo("Asia/Tokyo")).timetuple()[1:5] == (7, 1, 3, 0)
    assert await engine.client.schedules() == [made]
    await age(engine.client.store.database)
    assert (await engine.client.prune(older_than=0))["stored_tasks"] == 0
    (engine.workspace / "in").write_text("new")
    files = await fire(engine, name)
    assert files["out"] == "new"
    assert abs(datetime.fromisoformat(files["at"]).timestamp() - time.time()) < 60

    await engine.client.unschedule(name)
    assert await engine.client.schedules() == []
    await age(engine.client.store.database)
    assert (await engine.client.prune(older_than=0))["stored_tasks"] == 1


async def test_a_run_sees_the_latest_commit_of_a_local_repository(engine, name):
    def commit(text):
        (engine.workspace / "in").write_text(text)
        for command in ("init -q", "add in", "-c user.name=test -c user.email=test@example.com commit -qm change"):
            subprocess.run(["git", *command.split()], cwd=engine.workspace, check=True)

    engine.workspace.mkdir()
    commit("old")
    task = engine.task(COPY | {"workspace": {"git": "workspace"}})
    with pytest.raises(Refused, match="REPLAN_WORKSPACE_ROOTS"):
        await engine.client.schedule(task, name=name, **YEARLY)
    share(engine)
    await engine.client.schedule(task, name=name, **YEARLY)
    commit("new")
    assert (await fire(engine, name))["out"] == "new"


async def test_a_time_that_comes_while_the_last_run_is_live_is_skipped(engine, name):
    async def skipped():
        [schedule] = await engine.client.schedules()
        return schedule["skipped"] and await engine.client.runs() and schedule

    await engine.client.schedule(engine.task("nodes: [{id: ask, approve: Go}]"), name=name, every="1s")
    schedule = await eventually(skipped)
    assert (schedule["every"], schedule["runs"]) == (1, 1)
    assert [run["id"] for run in await engine.client.runs()] == [schedule["last_run"]]


async def test_a_folder_needs_no_root_where_a_server_is_embedded(temporal_address, tmp_path):
    settings = Settings(home=tmp_path / "home", temporal_address=temporal_address, task_queue=uuid.uuid4().hex)
    try:
        async with await Client.connect(settings, worker=False) as client:
            await client.schedule(COPY | {"goal": "Copy", "workspace": str(tmp_path)}, name="embedded", **YEARLY)
            assert [each["name"] for each in await client.schedules()] == ["embedded"]
            await client.unschedule("embedded")
    finally:
        Stack(settings).down()


async def test_what_could_never_run_is_refused_at_once(engines, name):
    client, task = engines.client, {"goal": "Copy"} | COPY
    for changes, options, why in [
        ({}, {}, "either"),
        ({}, YEARLY | {"every": 5}, "either"),
        ({}, {"cron": "nightly"}, "five fields"),
        ({}, {"cron": "61 * * * *"}, "(?i)minute"),
        ({}, {"cron": "0 0 30 2 *"}, "never comes"),
        ({}, YEARLY | {"timezone": "Mars/Olympus"}, "Mars/Olympus"),
        ({}, {"every": "1h", "timezone": "UTC"}, "goes with `cron`"),
        ({}, {"every": 0.5}, "not an interval"),
        ({}, {"every": "often"}, "not an interval"),
        ({}, YEARLY | {"name": "two words"}, "name"),
        ({"params": {"day": "string"}}, YEARLY, "day"),
        ({"nodes": [{"id": "a", "tool": "absent"}]}, YEARLY, "absent"),
        ({"workspace": str(engines.folder)}, YEARLY, "git: URL"),
    ]:
        with pytest.raises(Refused, match=why):
            await client.schedule(task | changes, **{"name": name} | options)
    share(engines)
    with pytest.raises(Refused, match="not a folder"):
        await client.schedule(task | {"workspace": str(engines.folder / "absent")}, name=name, **YEARLY)
    with pytest.raises(Refused, match="no schedule"):
        await client.unschedule(name)
    await client.schedule(task, name=name, **YEARLY)
    with pytest.raises(Refused, match="exists"):
        await client.schedule(task, name=name, every=60)
    assert [(each["name"], each["cron"]) for each in await client.schedules()] == [(name, YEARLY["cron"])]
