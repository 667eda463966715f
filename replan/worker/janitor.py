"""A worker's work in the background.

It delivers the notifications that a dead process left, finds runs with no workflow, calls the webhook, and brings
schedules up to date.
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

import structlog
from temporalio.client import Client

from replan.runtime import messages
from replan.services import schedules
from replan.services.store import Store
from replan.services.workflow_delivery import Delivery
from replan.storage import workers
from replan.storage.runs import outbox, queries
from replan.worker import webhook

log = structlog.get_logger()

OUTBOX_SECONDS, SWEEP_SECONDS, SCHEDULES_SECONDS = 1, 15, 600


async def _guarded(work: Awaitable[object]) -> None:
    try:
        await work
    except Exception as error:
        log.warning("housekeeping will be tried again", error=str(error))


async def _every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        await _guarded(work())
        await asyncio.sleep(seconds)


async def keep_house(store: Store, temporal: Client, delivery: Delivery) -> None:
    async def deliver() -> None:
        for id, position in (await outbox.overdue(store.database, timedelta(seconds=OUTBOX_SECONDS))).items():
            await _guarded(delivery.deliver(id, position))

    async def sweep() -> None:
        await workers.forget_silent(store.database)
        if live := await queries.live_runs(store.database):
            # Temporal's listing lags, so it only tells which runs to look at more closely.
            query = f"WorkflowType = '{messages.RUN_TASK}' AND ExecutionStatus = 'Running'"
            running = {found.id async for found in temporal.list_workflows(query)}
            for id in set(live) - running:
                await _guarded(delivery.revive(id))

    async def tell() -> None:
        await (webhook.send_due if store.settings.webhook_url else webhook.forget_unwanted)(store)

    async def adjust_schedules() -> None:
        for name in await schedules.names(temporal):
            await _guarded(schedules.adjust(temporal, name, store.settings.task_queue))

    adjusting = _every(SCHEDULES_SECONDS, adjust_schedules)
    telling = _every(OUTBOX_SECONDS if store.settings.webhook_url else SWEEP_SECONDS, tell)
    await asyncio.gather(_every(OUTBOX_SECONDS, deliver), _every(SWEEP_SECONDS, sweep), telling, adjusting)
