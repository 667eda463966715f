"""Keeping a schedule from running an old time after an outage, and counting the times that were missed.

If Temporal was down, it drops the times that are outside the schedule's window by itself. If only the workers were
down, it has started a workflow for the oldest time and skipped the rest. The worker that gets this workflow refuses it,
and has the schedule start the latest time instead.
"""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from temporalio.api.schedule.v1 import Schedule, SchedulePatch
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest, PatchScheduleRequest
from temporalio.client import Client, ScheduleDescription, ScheduleOverlapPolicy, WorkflowExecutionDescription
from temporalio.common import SearchAttributeKey

from replan.plans.errors import Refused
from replan.runtime import messages
from replan.services import schedules

_SCHEDULE_NAME = SearchAttributeKey.for_keyword("TemporalScheduledById")
_SECOND = timedelta(seconds=1)
_PROMPT_START = timedelta(seconds=2)  # a Temporal that is up starts a workflow within this time
_PAGE = 1000  # the most times that Temporal lists at once
_RECENT = 10  # how many of a schedule's workflows Temporal lists


class Missed(Refused):
    """A scheduled time is too old to run."""


@dataclass
class Counts:
    """What became of a schedule's times."""

    runs: int
    skipped: int
    missed: int
    last_run: str | None


async def counts(temporal: Client, found: ScheduleDescription) -> Counts:
    record, info = schedules.record_of(found.raw_description.schedule), found.raw_description.info
    started = [each.start_workflow_result.workflow_id for each in info.recent_actions]
    ran = [id for id in started if id not in record.not_run_ids]
    missed = record.missed
    if newly_missed := info.missed_catchup_window - record.temporal_missed:
        # Temporal counts a missed time again whenever the schedule wakes, until it next starts a workflow.
        missed += min(newly_missed, len(await _unstarted_times(temporal, found)))
    skipped = info.overlap_skipped + info.buffer_dropped - record.not_skipped
    return Counts(info.action_count - record.not_run, skipped, missed, ran[-1] if ran else None)


async def refuse_if_missed(temporal: Client, task_queue: str, id: str, scheduled_at: datetime) -> None:
    """Raise `Missed` if a scheduled workflow is too late to run. It is safe to call again."""
    workflow = await temporal.get_workflow_handle(id).describe()
    name = workflow.typed_search_attributes.get(_SCHEDULE_NAME)
    found = await schedules.adjust(temporal, name, task_queue) if name else None
    if found is None:
        return
    if id not in schedules.record_of(found.raw_description.schedule).not_run_ids:
        later = await _times_since_if_missed(temporal, found, workflow, scheduled_at)
        if later is None:
            await _store_counts(temporal, found)
            return
        is_replaced = await _start_latest(temporal, found, later)
        found = await temporal.get_schedule_handle(found.id).describe()
        await _store_counts(temporal, found, not_run=id, later=len(later), is_replaced=is_replaced)
    raise Missed(
        f'The schedule "{name}" missed its time {scheduled_at.isoformat()}, as Replan was down. To run that time '
        "anyway, use `replan temporal schedule backfill`."
    )


async def _times_since_if_missed(
    temporal: Client, found: ScheduleDescription, workflow: WorkflowExecutionDescription, scheduled_at: datetime
) -> list[datetime] | None:
    """The schedule's times since a workflow's own, or None if that workflow should run."""
    now, window, delay = datetime.now(UTC), schedules.window_of(found), workflow.start_time - scheduled_at
    # A schedule that is faster than the shortest window has several times in it, and Temporal takes the oldest.
    may_be_overtaken = window == schedules.SHORTEST_WINDOW and _PROMPT_START < delay < window + _PROMPT_START
    if now - scheduled_at <= window and not may_be_overtaken:
        return None
    if found.schedule.policy.overlap != ScheduleOverlapPolicy.SKIP:  # someone has asked Temporal to keep later times
        return None
    # Only a backfill starts a time outside the window. But a schedule that had no record had no window either.
    is_backfill = delay > window and not may_be_overtaken and messages.SCHEDULE in await workflow.memo()
    if is_backfill or scheduled_at < found.info.created_at:
        return None
    times = await _times(temporal, found.id, scheduled_at - _SECOND, now)
    if scheduled_at not in times:  # it was started by hand
        return None
    later = [time for time in times if time > scheduled_at]
    is_overtaken = any(time <= workflow.start_time for time in later)
    return later if is_overtaken or now - scheduled_at > window else None


async def _start_latest(temporal: Client, found: ScheduleDescription, times: list[datetime]) -> bool:
    """Have the schedule start the last of these times once its open workflow has ended. False if that is too late.

    Even an empty request is sent. It wakes the schedule, which just after a restart may not have counted the outage.
    """
    request = PatchScheduleRequest(
        namespace=temporal.namespace, schedule_id=found.id, patch=SchedulePatch(), request_id=str(uuid.uuid4())
    )
    if times and not found.schedule.state.paused and datetime.now(UTC) - times[-1] <= schedules.window_of(found):
        backfill = request.patch.backfill_request.add(overlap_policy=ScheduleOverlapPolicy.BUFFER_ONE.value)
        backfill.start_time.FromDatetime(times[-1])
        backfill.end_time.FromDatetime(times[-1])
    await temporal.workflow_service.patch_schedule(request, retry=True)
    return bool(request.patch.backfill_request)


async def _store_counts(
    temporal: Client, found: ScheduleDescription, not_run: str | None = None, later: int = 0, is_replaced: bool = False
) -> None:
    """Write the count of missed times into the schedule, while Temporal's recent workflows still show the outage.

    `not_run` is a workflow that is being refused, and `later` is how many times came while it was open.
    """

    async def change(found: ScheduleDescription, schedule: Schedule) -> None:
        record, temporal_missed = schedules.record_of(schedule), found.info.num_actions_missed_catchup_window
        refused = None if not_run in record.not_run_ids else not_run
        if temporal_missed == record.temporal_missed and not refused:
            return
        counted = await counts(temporal, found)
        if refused:
            # The times that Temporal skipped behind the workflow move to the missed ones, and count only once there.
            skipped = min(later, counted.skipped)
            dropped = max(len(await _unstarted_times(temporal, found)) - skipped, 0)
            counted.missed = min(counted.missed, record.missed + dropped)
            counted.missed += skipped if is_replaced else skipped + 1
            record.not_skipped += skipped
            record.not_run += 1
            record.not_run_ids = [*record.not_run_ids, refused][-_RECENT:]
        record.missed, record.temporal_missed = counted.missed, temporal_missed
        record.counted_at = datetime.now(UTC).timestamp()
        schedules.set_record(schedule, record)

    await schedules.update(temporal, found, change)


async def _unstarted_times(temporal: Client, found: ScheduleDescription) -> list[datetime]:
    """The times that have no workflow, just before and after the last one, leaving out those already counted."""
    actions = found.info.recent_actions
    counted_at = datetime.fromtimestamp(schedules.record_of(found.raw_description.schedule).counted_at, UTC)
    since = max(counted_at, actions[-2].started_at if len(actions) > 1 else found.info.created_at)
    # A time that was backfilled long afterwards had been missed all the same.
    started = {
        each.scheduled_at for each in actions if each.started_at - each.scheduled_at <= schedules.window_of(found)
    }
    return [time for time in await _times(temporal, found.id, since, datetime.now(UTC)) if time not in started]


async def _times(temporal: Client, name: str, start: datetime, end: datetime) -> list[datetime]:
    """A schedule's times after `start`, and up to `end`."""
    times: list[datetime] = []
    while True:
        request = ListScheduleMatchingTimesRequest(namespace=temporal.namespace, schedule_id=name)
        request.start_time.FromDatetime(times[-1] if times else start)
        request.end_time.FromDatetime(end)
        page = (await temporal.workflow_service.list_schedule_matching_times(request, retry=True)).start_time
        times += [time.ToDatetime(UTC) for time in page]
        if len(page) < _PAGE:
            return times
