"""After an outage only a schedule's latest time runs. Temporal's clock is real, so one outage serves every case."""

import asyncio
import signal
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from temporalio.client import ScheduleIntervalSpec, ScheduleSpec, ScheduleUpdate

from replan.cli.commands.schedules import _describe
from replan.stack.temporal import Temporal
from tests.harness import Engine, eventually
from tests.schedules.helpers import TASK, backfill, run_times, schedule_as_first_released, times_of

SECOND, DAY = timedelta(seconds=1), timedelta(days=1)


@pytest.fixture
def own_temporal(programs, tmp_path_factory):
    server = Temporal(tmp_path_factory.mktemp("temporal"), programs)
    try:
        server.start()
        yield server
    finally:
        server.end(signal.SIGKILL, 30)


async def test_the_window_is_the_shortest_gap_and_twelve_hours_at_most(engines, name):
    windows = {"0 3 * * *": 12 * 3600, "*/5 * * * *": 300, "0 9,11,17 * * 1-5": 7200, "0 1,22 * * *": 3 * 3600}
    made = await asyncio.gather(
        *(engines.client.schedule(TASK, name=f"{name}-{seconds}", cron=line) for line, seconds in windows.items())
    )
    assert {each["cron"]: each["window"] for each in made} == windows


async def test_only_the_latest_time_runs_after_an_outage(own_temporal, database_url, bwrap, tmp_path):
    async with Engine.open(database_url, own_temporal.address, bwrap, tmp_path) as engine:
        client, temporal = engine.client, await engine.client.temporal()

        async def listed(name):
            return {each["name"]: each for each in await client.schedules()}[name]

        async def has_started():
            return (await listed("waited"))["runs"]

        # "waited" has started a workflow that no worker takes. The time of "late" will be outside its window.
        never = ScheduleSpec(intervals=[ScheduleIntervalSpec(3650 * DAY)])
        every_four = ScheduleSpec(intervals=[ScheduleIntervalSpec(4 * SECOND)])
        await asyncio.gather(
            client.schedule(TASK, name="waited", every=2),
            client.schedule(TASK, name="new", every=4),
            schedule_as_first_released(engine, "old", every_four, every=4),
            schedule_as_first_released(engine, "late", never, every=86400, catchup_window=10 * SECOND),
        )
        await eventually(has_started)
        late = datetime.now(UTC).replace(microsecond=0) + 4 * SECOND

        def daily_at_that_time(update):
            interval = ScheduleIntervalSpec(DAY, timedelta(seconds=late.timestamp()) % DAY)
            return ScheduleUpdate(replace(update.description.schedule, spec=ScheduleSpec(intervals=[interval])))

        await temporal.get_schedule_handle("late").update(daily_at_that_time)
        assert (await listed("late"))["next_at"] == late.timestamp()
        own_temporal.end(signal.SIGKILL, 30)
        await asyncio.sleep((late + 10 * SECOND - datetime.now(UTC)).total_seconds())
        back = datetime.now(UTC)
        await asyncio.to_thread(own_temporal.start)
        await engine.start()

        for name, gap in {"waited": 2 * SECOND, "new": 4 * SECOND, "old": 4 * SECOND}.items():
            handle = temporal.get_schedule_handle(name)
            [first, *_] = await eventually(partial(run_times, engine, name))
            await handle.pause()
            assert first > back - gap, name
            times = await times_of(engine, name, (await handle.describe()).info.created_at, datetime.now(UTC))
            summary = await listed(name)
            assert summary["missed"] >= times.index(first) > 1, name
            assert summary["runs"] + summary["skipped"] + summary["missed"] <= len(times), name

        summary = await listed("late")
        assert (summary["runs"], summary["missed"]) == (0, 1)
        assert "1 missed" in _describe(summary)
        await backfill(engine, "late", late, late + SECOND)
        assert await eventually(partial(run_times, engine, "late")) == [late]
        summary = await listed("late")
        assert (summary["runs"], summary["missed"]) == (1, 1)


async def test_a_backfill_runs_every_time_although_later_ones_have_come(engine, name):
    async def all_have_run():
        return await run_times(engine, name) == times

    await engine.client.schedule(TASK, name=name, every="1h")
    await (await engine.client.temporal()).get_schedule_handle(name).pause()
    end = datetime.now(UTC)
    times = await times_of(engine, name, end - 3 * 3600 * SECOND, end)
    await backfill(engine, name, times[0], end)
    await eventually(all_have_run, 30)
    assert [each["missed"] for each in await engine.client.schedules()] == [0]
