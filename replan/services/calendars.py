"""Turns a cron line in a time zone into Temporal calendars in UTC.

Given the zone itself, Temporal skips a local time that the clocks jump over, and may fire twice for one that they
repeat. UTC has no such times. So each local day is converted here, by these rules:

- A time that the clocks repeat counts the first time only.
- A time that the clocks jump over counts at the moment of the jump.
- A line for every hour follows elapsed time: it has no jumped-over hour, and has a repeated hour twice.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import msgspec
from temporalio.api.schedule.v1 import Range, StructuredCalendarSpec

COMMENT = "Converted to UTC by Replan"
_FIRST_DAY, _LAST_DAY = date(2000, 1, 2), date(2100, 12, 30)  # Temporal's calendars cover the years 2000 to 2100
_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)

Numbers = tuple[int, ...]
# Times that one calendar can hold: how many days after the local date they are in UTC, their hours and their minutes.
_Block = tuple[int, Numbers, Numbers]


class CronLine(msgspec.Struct, frozen=True):
    """A cron line as Temporal has parsed it, with its zone. It is kept in a schedule, so it is a stored format."""

    minutes: Numbers
    hours: Numbers
    days: Numbers
    months: Numbers
    weekdays: Numbers  # Sunday is 0
    zone: str

    @classmethod
    def of(cls, calendar: StructuredCalendarSpec, zone: str) -> "CronLine":
        fields = calendar.minute, calendar.hour, calendar.day_of_month, calendar.month, calendar.day_of_week
        minutes, hours, days, months, weekdays = map(numbers_in, fields)
        return cls(minutes, hours, days, months, weekdays, zone)

    def times_on(self, day: date) -> list[datetime]:
        """The line's times on a day, in order, as the zone's clocks show them."""
        zone = ZoneInfo(self.zone)
        return [datetime.combine(day, time(hour, minute), zone) for hour in self.hours for minute in self.minutes]

    def shortest_gap(self) -> timedelta:
        """The least time between two of the line's times, supposing that it fires on two days in a row."""
        times = self.times_on(_FIRST_DAY)
        return min(later - earlier for earlier, later in pairwise([*times, times[0] + _DAY]))


def numbers_in(ranges: Iterable[Range]) -> Numbers:
    return tuple(sorted({number for each in ranges for number in range(each.start, each.end + 1, each.step)}))


@lru_cache(maxsize=64)
def in_utc(line: CronLine) -> list[StructuredCalendarSpec] | None:
    """Calendars in UTC that hold exactly the line's times, or None if the zone's clocks never change."""
    zone = ZoneInfo(line.zone)
    midnights = [datetime.combine(_FIRST_DAY + n * _DAY, time(), zone) for n in range((_LAST_DAY - _FIRST_DAY).days)]
    if len({midnight.utcoffset() for midnight in midnights}) == 1:
        return None
    dates: dict[tuple[Numbers, Numbers], list[date]] = defaultdict(list)
    ordinary: dict[timedelta | None, list[_Block]] = {}  # days with no change of the clocks differ only by offset
    for midnight in midnights:
        day, offset = midnight.date(), midnight.utcoffset()
        if day.day not in line.days or day.month not in line.months or day.isoweekday() % 7 not in line.weekdays:
            continue
        if offset != (midnight + _DAY).replace(fold=1).utcoffset():
            blocks = _blocks(line, day)
        else:
            blocks = ordinary[offset] = ordinary.get(offset) or _blocks(line, day)
        for days_later, hours, minutes in blocks:
            dates[hours, minutes].append(day + days_later * _DAY)
    return [calendar for (hours, minutes), days in dates.items() for calendar in _calendars(days, hours, minutes)]


def _exists(local: datetime) -> bool:
    """False for a time that the clocks jump over."""
    return local.astimezone(UTC).astimezone(local.tzinfo) == local


def _moments(local: datetime, is_hourly: bool) -> list[datetime]:
    """When to fire for one local time, in UTC."""
    if is_hourly:
        return [local.replace(fold=fold).astimezone(UTC) for fold in (0, 1)] if _exists(local) else []
    after_jump = local
    while not _exists(after_jump):
        after_jump += _MINUTE
    if after_jump.date() != local.date():  # a run takes its date from its time, so it has to stay on its own day
        return [after_jump.astimezone(UTC) - _MINUTE]
    return [after_jump.astimezone(UTC)]


def _blocks(line: CronLine, day: date) -> list[_Block]:
    """One local day's times in UTC. Hours that have the same minutes share a block."""
    moments = {moment for local in line.times_on(day) for moment in _moments(local, len(line.hours) == 24)}
    minutes_by_hour = defaultdict(list)
    for moment in sorted(moments):
        minutes_by_hour[(moment.date() - day).days, moment.hour].append(moment.minute)
    hours_by_minutes = defaultdict(list)
    for (days_later, hour), minutes in minutes_by_hour.items():
        hours_by_minutes[days_later, tuple(minutes)].append(hour)
    return [(days_later, tuple(hours), minutes) for (days_later, minutes), hours in hours_by_minutes.items()]


def _calendars(dates: list[date], hours: Numbers, minutes: Numbers) -> Iterator[StructuredCalendarSpec]:
    """Calendars for these times on these dates. Years and months that have the same days share one."""
    days_by_month = defaultdict(list)
    for each in dates:
        days_by_month[each.year, each.month].append(each.day)
    years_by_days = defaultdict(list)
    for (year, month), days in days_by_month.items():
        years_by_days[month, tuple(days)].append(year)
    months_by_years = defaultdict(list)
    for (month, same_days), years in years_by_days.items():
        months_by_years[tuple(years), same_days].append(month)
    for (same_years, same_days), months in months_by_years.items():
        yield StructuredCalendarSpec(
            second=_ranges([0]),
            minute=_ranges(minutes),
            hour=_ranges(hours),
            day_of_month=_ranges(same_days),
            month=_ranges(months),
            year=_ranges(same_years),
            day_of_week=_ranges(range(7)),
            comment=COMMENT,
        )


def _ranges(numbers: Iterable[int]) -> list[Range]:
    ranges: list[Range] = []
    for number in sorted(set(numbers)):
        if ranges and ranges[-1].end == number - 1:
            ranges[-1].end = number
        else:
            ranges.append(Range(start=number, end=number, step=1))
    return ranges
