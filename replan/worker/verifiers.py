"""A worker for the learned verifiers alone. It runs no command, and so needs no sandbox."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

import structlog
from temporalio.worker import Worker

from replan.activities.search.verifier_activity import Scoring
from replan.runtime.messages import VERIFIERS, task_queue
from replan.runtime.settings import Settings
from replan.runtime.temporal import connect
from replan.storage.blobs import Blobs
from replan.storage.database import Database
from replan.verifiers.service import Service
from replan.verifiers.verifier import Verifier

log = structlog.get_logger()

_SLOTS = 64  # a slot only waits for the device, and what waits together is batched


async def serve_verifiers(
    settings: Settings,
    verifiers: dict[str, Verifier],
    stop: asyncio.Event,
    on_ready: Callable[[], object] = lambda: None,
) -> None:
    """Work until `stop` is set, then drain."""
    assert settings.database_url
    temporal = await connect(settings)
    database = await Database.open(settings.database_url)
    try:
        async with Worker(
            temporal,
            task_queue=task_queue(settings.task_queue, VERIFIERS),
            activities=[Scoring(Blobs(database), Service(verifiers)).score],
            max_concurrent_activities=settings.slots.get(VERIFIERS, _SLOTS),
            max_task_queue_activities_per_second=settings.rates.get(VERIFIERS),
            graceful_shutdown_timeout=timedelta(seconds=settings.drain_seconds),
        ):
            log.info("worker is ready", verifiers=list(verifiers))
            on_ready()
            await stop.wait()
    finally:
        await database.close()
