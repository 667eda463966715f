"""A worker in another program's event loop, on the connections of that program's client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import structlog
from temporalio.client import Client

from replan.plans.errors import Refused
from replan.runtime import logs
from replan.services.store import Store
from replan.worker.worker import PATIENCE, serve_with

log = structlog.get_logger()

_served: set[str | None] = set()  # databases. A worker is known by its process, so two would take each other's claims.


@asynccontextmanager
async def working(store: Store, temporal: Client, bwrap: Path) -> AsyncIterator[None]:
    """Whatever keeps the worker from starting, or stops it early, is raised here."""
    database = store.settings.database_url
    stop, hurry, ready = asyncio.Event(), asyncio.Event(), asyncio.Event()
    if database in _served:
        raise Refused("This process already has a worker for that database. Share its client, or use `worker=False`.")

    def ended(task: asyncio.Task[None]) -> None:
        _served.discard(database)
        if ready.is_set() and not task.cancelled() and task.exception():
            log.error("the worker has stopped, so runs wait for another", exc_info=task.exception())
        ready.set()

    _served.add(database)
    store.database.patience = PATIENCE
    with logs.masked(store.settings):
        serving = asyncio.create_task(serve_with(store, temporal, bwrap, stop, hurry, ready.set))
        serving.add_done_callback(ended)
        try:
            await ready.wait()
            if not serving.done():
                yield
        finally:
            stop.set()
            try:
                await asyncio.shield(serving)
            except asyncio.CancelledError:  # as by Ctrl-C, while the drain waits for an outside effect
                hurry.set()
                await serving
                raise
