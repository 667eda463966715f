"""Storing the run of a task that a Temporal client has sent, inline or by reference."""

import asyncio
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import msgspec
from temporalio import activity

from replan.activities.admission import admit
from replan.activities.lane import Elsewhere
from replan.plans import loading
from replan.plans.spec.values import bind_params
from replan.services import missed_times, submissions
from replan.services.store import Store
from replan.storage.runs import outbox


async def _stored(store: Store, data: bytes) -> submissions.Stored | None:
    try:
        reference = msgspec.json.decode(data, type=dict[str, str]) if len(data) < 200 else {}
    except msgspec.DecodeError:
        return None
    return await submissions.load_stored(store, reference["stored"]) if list(reference) == ["stored"] else None


def _day(scheduled_at: str | None, timezone: str | None) -> date | None:
    if scheduled_at is None:
        return None
    return datetime.fromisoformat(scheduled_at).astimezone(ZoneInfo(timezone) if timezone else UTC).date()


async def open_run(
    store: Store, id: str, data: bytes, scheduled_at: str | None, trace: str | None, *, briefly: bool = False
) -> None:
    """With `briefly`, a task whose workspace has yet to be taken in is left to a caller who has more time."""
    submissions.check_run_id(id)
    if stored := await _stored(store, data):
        task, workspace = await asyncio.to_thread(loading.parse, stored.task), stored.workspace
        params = bind_params(task, stored.params, text=False, today=_day(scheduled_at, stored.timezone))
    else:
        task, workspace = await asyncio.to_thread(loading.load, data, "task"), None
        admit(task, store.settings.inline_allow)
        params = bind_params(task, {}, text=False, today=_day(scheduled_at, None))
    if await submissions.is_submitted(store, id, task, params):
        return
    if scheduled_at:
        queue, time = store.settings.task_queue, datetime.fromisoformat(scheduled_at)
        await missed_times.refuse_if_missed(activity.client(), queue, id, time)
    if briefly and task.workspace and not workspace:
        raise Elsewhere("Its workspace has to be taken in first.")
    # A stored task came through the database, so its author is no remote submitter.
    roots = None if stored else store.settings.workspace_roots
    workspace = workspace or await submissions.take_in(store, task, base=None, roots=roots)
    origin = {"by": "schedule" if scheduled_at else "temporal", "trace": trace, "scheduled_at": scheduled_at}
    position = await submissions.submit(store, id, task, params, workspace, **origin)
    await outbox.acknowledge(store.database, id, position)
