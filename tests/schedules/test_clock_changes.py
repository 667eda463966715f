"""A cron line gives one run for each local time, whatever the zone does with its clocks."""

import asyncio
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from temporalio.client import ScheduleSpec, ScheduleUpdate

from replan import Refused
from tests.harness import eventually
from tests.schedules.helpers import TASK, backfill, run_times, schedule_as_first_released, times_of, utc

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)
# A zone, a line, and times in UTC that must follow one another.
NIGHTS = [
    ("America/New_York", "30 1 * * *", ["2025-11-01 05:30", "2025-11-02 05:30", "2025-11-03 06:30"]),
    ("Europe/Paris", "30 2 * * *", ["2025-03-29 01:30", "2025-03-30 01:00", "2025-03-31 00:30"]),
    ("Europe/Paris", "30 2 * * SUN", ["2025-10-19 00:30", "2025-10-26 00:30", "2025-11-02 01:30"]),
    ("Europe/Paris", "@hourly", ["2025-10-25 23:00", "2025-10-26 00:00", "2025-10-26 01:00", "2025-10-26 02:00"]),
    ("Australia/Lord_Howe", "15 2 * * *", ["2025-10-03 15:45", "2025-10-04 15:30", "2025-10-05 15:15"]),
    ("America/Havana", "@daily", ["2025-03-08 05:00", "2025-03-09 05:00", "2025-03-10 04:00"]),
    ("America/Havana", "@daily", ["2025-11-01 04:00", "2025-11-02 04:00", "2025-11-03 05:00"]),
    ("America/Nuuk", "30 23 * * *", ["2025-03-29 01:30", "2025-03-30 00:59", "2025-03-31 00:30"]),
]
ZONES = [
    *("America/New_York", "America/Havana", "America/Santiago", "America/St_Johns", "America/Nuuk", "Europe/Paris"),
    *("Europe/Dublin", "Africa/Cairo", "Asia/Beirut", "Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll"),
]


async def test_the_night_of_a_change_has_one_run(engines, name):
    async def found(number, zone, line, times):
        await engines.client.schedule(TASK, name=f"{name}-{number}", cron=line, timezone=zone)
        times = await times_of(engines, f"{name}-{number}", utc(times[0]) - MINUTE, utc(times[-1]))
        return zone, line, [f"{time:%Y-%m-%d %H:%M}" for time in times]

    assert await asyncio.gather(*(found(number, *night) for number, night in enumerate(NIGHTS))) == NIGHTS


def by_watching_the_clock(zone, start, end, matches, every_hour):
    """Look at the zone's clock once a minute, as a cron daemon does."""
    times, shown = set(), start.astimezone(zone).replace(tzinfo=None)
    for minutes in range(1, (end - start) // MINUTE + 1):
        now = start + minutes * MINUTE
        clock = now.astimezone(zone).replace(tzinfo=None)
        if every_hour and matches(clock):
            times.add(now)
        while shown < clock:
            shown += MINUTE
            if not every_hour and matches(shown):
                times.add(now if shown.date() == clock.date() else now - MINUTE)
    return sorted(times)


async def test_random_lines_fire_as_a_cron_daemon_would(engines, name):
    async def check(seed):
        rng, zone = random.Random(seed), ZoneInfo(ZONES[seed])
        minutes, hours = rng.sample(range(60), rng.randint(1, 3)), rng.sample([23, 0, 1, 2, 3, 12], rng.randint(1, 4))
        weekdays, every_hour = rng.choice([range(7), range(7), [0], [5, 6]]), rng.random() < 0.25

        def matches(clock):
            return (
                clock.minute in minutes and (every_hour or clock.hour in hours) and clock.isoweekday() % 7 in weekdays
            )

        fields = [minutes, "*" if every_hour else hours, "*", "*", weekdays]
        line = " ".join(",".join(map(str, field)) for field in fields)
        await engines.client.schedule(TASK, name=f"{name}-{seed}", cron=line, timezone=zone.key)
        first = datetime(rng.randint(2024, 2099), 1, 1, 12, tzinfo=UTC)
        days = [first + number * DAY for number in range(365)]
        changes = [day for day in days if day.astimezone(zone).utcoffset() != (day + DAY).astimezone(zone).utcoffset()]
        assert changes
        for day in [*changes, rng.choice(days)]:
            start, end = day - DAY, day + 2 * DAY
            wanted = by_watching_the_clock(zone, start, end, matches, every_hour)
            assert await times_of(engines, f"{name}-{seed}", start, end) == wanted, (zone, line)

    await asyncio.gather(*map(check, range(len(ZONES))))


async def test_a_backfill_over_a_change_runs_each_day_with_its_own_date(engine, name):
    async def three_runs():
        return len(await run_times(engine, name)) == 3

    await engine.client.schedule(TASK, name=name, cron="30 23 * * *", timezone="America/Nuuk")
    await backfill(engine, name, utc("2025-03-28 12:00"), utc("2025-03-31 12:00"))
    await eventually(three_runs, 30)
    days = [(await engine.files(await engine.client.wait(run["id"])))["day"] for run in await engine.client.runs()]
    assert sorted(days) == ["2025-03-28", "2025-03-29", "2025-03-30"]


async def test_a_worker_mends_a_schedule_of_the_first_release_and_keeps_its_state(engines, name):
    zone, line, times = NIGHTS[0]
    spec = ScheduleSpec(cron_expressions=[line], time_zone_name=zone)
    await (await schedule_as_first_released(engines, name, spec, cron=line)).pause()
    [before] = await engines.client.schedules()

    async def is_mended():
        return await times_of(engines, name, utc(times[0]) - MINUTE, utc(times[-1])) == list(map(utc, times))

    assert not await is_mended()
    await engines.start()
    await eventually(is_mended, 20)
    assert await engines.client.schedules() == [before | {"window": 12 * 3600}]
    assert (await engines.client.wait(await engines.client.run_schedule(name)))["status"] == "accepted"


async def test_a_worker_keeps_the_times_that_were_set_with_temporals_tools(engines, name):
    def add_noon(update):
        schedule = update.description.schedule
        schedule.spec.cron_expressions = ["0 12 * * *"]
        return ScheduleUpdate(schedule)

    await engines.client.schedule(TASK, name=name, cron="0 3 * * *", timezone="Europe/Paris")
    await (await engines.client.temporal()).get_schedule_handle(name).update(add_noon)
    await engines.start()
    await engines.client.run_schedule(name)  # a worker looks at the schedule before each of its runs
    times = await times_of(engines, name, utc("2025-01-01 00:00"), utc("2025-01-02 00:00"))
    assert times == [utc("2025-01-01 02:00"), utc("2025-01-01 12:00")]


async def test_a_line_with_a_day_and_a_weekday_is_refused(engines, name):
    with pytest.raises(Refused, match=r'crontab.*"0 0 13 \* \*" and "0 0 \* \* FRI"'):
        await engines.client.schedule(TASK, name=name, cron="0 0 13 * FRI")
    # With a star at the start of either field, crontab also wants both to match.
    made = await engines.client.schedule(TASK, name=name, cron="0 0 */2 * FRI")
    next_at = datetime.fromtimestamp(made["next_at"], UTC)
    assert (next_at.day % 2, f"{next_at:%a}") == (1, "Fri")
