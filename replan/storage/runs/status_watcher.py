"""Waiting for runs to come to rest. One connection and one query serve every caller in the process."""

import asyncio
from contextlib import suppress
from itertools import chain

from replan.plans.state.lifecycle import AT_REST
from replan.plans.state.run import Run
from replan.storage.database import Database
from replan.storage.runs import queries
from replan.storage.runs.journal import resolve

CHANNEL = "replan_status"
"""A trigger on `runs` sends a run's id here when its status changes."""
_ALL_SECONDS = 0.5  # a notice is lost with its connection, and a pooler may carry none, so every run is looked at too


class StatusWatcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, set[asyncio.Future[Run | None]]] = {}
        self._changed: set[str] = set()
        self._news = asyncio.Event()
        self._all_at = 0.0
        self._watcher: asyncio.Task[None] | None = None

    async def wait(self, id: str) -> Run | None:
        """Until the run has ended, waits for an operator, or is gone. Gives the run if this process has ended it."""
        future: asyncio.Future[Run | None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(id, set()).add(future)
        self._notice(id)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            return await future
        finally:
            self._waiting[id].discard(future)
            if not self._waiting[id]:
                del self._waiting[id]

    def ended(self, run: Run) -> None:
        for future in self._waiting.get(run.id, ()):
            resolve(future, run, None)

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            await asyncio.gather(self._watcher, return_exceptions=True)

    def _notice(self, id: str) -> None:
        if id in self._waiting:
            self._changed.add(id)
            self._news.set()

    async def _watch(self) -> None:
        try:
            async with self._database.listening(CHANNEL, self._notice):
                while True:
                    await self._look(await self._next())
        except Exception as error:
            self._watcher = None
            for future in chain(*self._waiting.values()):
                resolve(future, None, error)

    async def _next(self) -> set[str]:
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._all_at if self._waiting else None):
                await self._news.wait()
        changed, self._changed = self._changed, set()
        self._news.clear()
        if loop.time() < self._all_at:
            return changed
        self._all_at = loop.time() + _ALL_SECONDS
        return set(self._waiting)

    async def _look(self, ids: set[str]) -> None:
        asked = {id: set(self._waiting.get(id, ())) for id in ids}  # a caller who comes later needs a later look
        found = await queries.positions(self._database, ids)
        for id, futures in asked.items():
            if id not in found or found[id][1] in AT_REST:
                for future in futures:
                    resolve(future, None, None)
