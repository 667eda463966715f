"""A look at the embedded worker that is running: what it was started with, and what runs need from it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import psutil

from replan.plans.errors import ReplanError
from replan.runtime.identity import process_name
from replan.storage.database import Database
from replan.storage.runs import live_runs

T = TypeVar("T")


class RunningWorker:
    def __init__(self, pid: int) -> None:
        self._name = process_name(pid) or ""
        self.environment: dict[str, str] = {}  # from the process itself, as secrets are never written to a file
        with suppress(psutil.Error):
            self.environment = psutil.Process(pid).environ()
        self.database_url = self.environment.get("REPLAN_DATABASE_URL")

    def effects(self, among: Collection[str] | None = None) -> set[tuple[str, str]] | None:
        """The run and the node of each outside effect that it has in flight, in all runs or `among` some."""
        return self._ask(lambda database: live_runs.effects_in_flight(database, self._name, among))

    def needs(self) -> live_runs.Needs | None:
        return self._ask(live_runs.needs)

    def _ask(self, question: Callable[[Database], Awaitable[T]]) -> T | None:
        """Ask the worker's database, which may not be this shell's. None means that it cannot be reached."""

        async def ask(url: str) -> T:
            database = await Database.open(url, patience=0)
            try:
                return await question(database)
            finally:
                await database.close()

        if self.database_url:
            with suppress(ReplanError), ThreadPoolExecutor(1) as thread:  # the caller's thread may have a loop already
                return thread.submit(asyncio.run, ask(self.database_url)).result()
        return None
