from datetime import UTC, datetime

from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.client import (
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleBackfill,
    ScheduleOverlapPolicy,
    SchedulePolicy,
)

from tests.harness import eventually

TASK = {
    "goal": "Write the day",
    "params": {"day": {"type": "string", "format": "date", "default": "today"}},
    "nodes": [{"id": "day", "run": 'echo -n "$PARAM_DAY" > day'}],
}


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


async def times_of(engine, name, start, end):
    """When Temporal would start a run: after `start`, and up to `end`."""
    temporal = await engine.client.temporal()
    request = ListScheduleMatchingTimesRequest(
        namespace=temporal.namespace, schedule_id=name, start_time=start, end_time=end
    )
    reply = await temporal.workflow_service.list_schedule_matching_times(request)
    return [time.ToDatetime(UTC) for time in reply.start_time]


async def backfill(engine, name, start, end):
    handle = (await engine.client.temporal()).get_schedule_handle(name)
    await handle.backfill(ScheduleBackfill(start, end, ScheduleOverlapPolicy.BUFFER_ALL))


async def run_times(engine, name):
    """The times for which a schedule's runs were scheduled, in order."""
    ids = [run["id"] for run in await engine.client.runs() if run["id"].startswith(f"{name}-")]
    return sorted(datetime.fromisoformat(id.removeprefix(f"{name}-")) for id in ids)


async def schedule_as_first_released(engine, name, spec, *, cron=None, every=None, catchup_window=None):
    """Store a schedule in the form that version 0.1.0 gave it."""
    reference, queue = await engine.client.store_task(TASK), engine.settings.task_queue
    action = ScheduleActionStartWorkflow("RunTask", reference, id=name, task_queue=queue)
    policy = SchedulePolicy(overlap=ScheduleOverlapPolicy.SKIP)
    if catchup_window:
        policy.catchup_window = catchup_window
    memo = {"goal": TASK["goal"], "cron": cron, "timezone": spec.time_zone_name, "every": every}
    handle = await (await engine.client.temporal()).create_schedule(name, Schedule(action, spec, policy), memo=memo)

    async def is_listed():
        return name in [each["name"] for each in await engine.client.schedules()]

    await eventually(is_listed)
    return handle
