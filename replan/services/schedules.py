"""Reading Replan's schedules in Temporal, and adjusting them so that they fire at the right times.

A schedule is first stored with its plain cron line or interval, which Temporal parses. `adjust` then converts the line
to UTC and sets the window for a late start. The client does that to a new schedule, and workers do it to all of them.
"""

import asyncio
import copy
import uuid
from collections.abc import Awaitable, Callable
from datetime import timedelta

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.api.schedule.v1 import Schedule, ScheduleSpec
from temporalio.api.workflowservice.v1 import UpdateScheduleRequest
from temporalio.client import Client, ScheduleDescription
from temporalio.service import RPCError, RPCStatusCode

from replan.plans.errors import Fault
from replan.runtime import messages
from replan.services import calendars
from replan.services.calendars import CronLine

LONGEST_WINDOW = timedelta(hours=12)
SHORTEST_WINDOW = timedelta(seconds=10)  # Temporal takes no less
_TEMPORALS_WINDOW = timedelta(days=365)  # its default
_UPDATE_TRIES = 10


class Record(msgspec.Struct):
    """What Replan keeps in the memo of a schedule's action, the only memo that can change. It is a stored format."""

    line: CronLine | None = None  # what the calendars were converted from
    missed: int = 0  # times that were missed up to `counted_at`
    counted_at: float = 0
    temporal_missed: int = 0  # Temporal's own count at `counted_at`
    not_skipped: int = 0  # times that Temporal counts as skipped, behind a workflow that never ran
    not_run: int = 0  # how many such workflows there were...
    not_run_ids: list[str] = []  # ...and the latest of them


def record_of(schedule: Schedule) -> Record:
    memo = schedule.action.start_workflow.memo.fields
    return msgspec.json.decode(memo[messages.SCHEDULE].data, type=Record) if messages.SCHEDULE in memo else Record()


def set_record(schedule: Schedule, record: Record) -> None:
    payload = Payload(metadata={"encoding": b"json/plain"}, data=msgspec.json.encode(record))
    schedule.action.start_workflow.memo.fields[messages.SCHEDULE].CopyFrom(payload)


def window_of(found: ScheduleDescription) -> timedelta:
    """How late one of the schedule's times may still start."""
    return found.raw_description.schedule.policies.catchup_window.ToTimedelta()


async def names(temporal: Client) -> list[str]:
    """The schedules that start a `RunTask`, on any task queue."""
    listing = await temporal.list_schedules()
    return sorted([each.id async for each in listing if each.raw_entry.info.workflow_type.name == messages.RUN_TASK])


async def describe(temporal: Client, name: str) -> ScheduleDescription | None:
    try:
        return await temporal.get_schedule_handle(name).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


def is_on_queue(found: ScheduleDescription, task_queue: str) -> bool:
    """The namespace may be shared with other programs, and with other task queues."""
    started = found.raw_description.schedule.action.start_workflow
    return started.workflow_type.name == messages.RUN_TASK and started.task_queue.name == task_queue


async def update(
    temporal: Client, found: ScheduleDescription, change: Callable[[ScheduleDescription, Schedule], Awaitable[None]]
) -> ScheduleDescription:
    """Have `change` edit a copy of the schedule, and store that. Gives the schedule as it then is.

    Temporal silently drops an update that conflicts with another. So this repeats until `change` changes nothing.
    """
    for _ in range(_UPDATE_TRIES):
        schedule = copy.deepcopy(found.raw_description.schedule)
        await change(found, schedule)
        if schedule == found.raw_description.schedule:
            return found
        request = UpdateScheduleRequest(
            namespace=temporal.namespace,
            schedule_id=found.id,
            schedule=schedule,
            conflict_token=found.raw_description.conflict_token,
            identity=temporal.identity,
            request_id=str(uuid.uuid4()),
        )
        await temporal.workflow_service.update_schedule(request, retry=True)
        found = await temporal.get_schedule_handle(found.id).describe()
    raise Fault(f'Temporal did not take a change to the schedule "{found.id}".')


async def adjust(temporal: Client, name: str, task_queue: str) -> ScheduleDescription | None:
    """Bring a schedule up to date, and give it. Gives None unless Replan made it for this task queue."""
    found = await describe(temporal, name)
    if found is None or not is_on_queue(found, task_queue):
        return None
    memo = await found.memo()
    if "cron" not in memo and "every" not in memo:
        return None
    return await update(temporal, found, _adjust)


async def _adjust(_: ScheduleDescription, schedule: Schedule) -> None:
    record, spec = record_of(schedule), schedule.spec
    if not any(calendar.comment == calendars.COMMENT for calendar in spec.structured_calendar):
        record.line = _cron_line(spec)
    elif any(calendar.comment != calendars.COMMENT for calendar in spec.structured_calendar):
        record.line = None  # someone has added times with Temporal's tools, and converting again would drop them
    # A converted line is converted again, as a zone's rules may have changed since.
    if record.line and (converted := await asyncio.to_thread(calendars.in_utc, record.line)):
        spec.ClearField("timezone_name")
        spec.ClearField("structured_calendar")
        spec.structured_calendar.extend(converted)
    if schedule.policies.catchup_window.ToTimedelta() == _TEMPORALS_WINDOW:
        schedule.policies.catchup_window.FromTimedelta(_fitting_window(spec, record.line))
    set_record(schedule, record)


def _cron_line(spec: ScheduleSpec) -> CronLine | None:
    """The one cron line that gives a schedule's times. None for an interval, or for what no cron line can say."""
    if len(spec.structured_calendar) != 1 or spec.interval or spec.exclude_structured_calendar:
        return None
    [calendar] = spec.structured_calendar
    if calendar.year or calendars.numbers_in(calendar.second) != (0,):
        return None
    return CronLine.of(calendar, spec.timezone_name or "UTC")


def _fitting_window(spec: ScheduleSpec, line: CronLine | None) -> timedelta:
    """A window that holds one time at most, because after an outage Temporal starts the oldest time in it."""
    gaps = [each.interval.ToTimedelta() for each in spec.interval]
    if line:
        gaps.append(line.shortest_gap())
    return max(min([LONGEST_WINDOW, *gaps]), SHORTEST_WINDOW)
