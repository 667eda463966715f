"""The connections that every part of the client shares."""

import asyncio
from typing import TYPE_CHECKING, TypeVar

import structlog
from msgspec import to_builtins

from replan.common.text import storable, trim
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.runtime.identity import user_name
from replan.services.store import Store
from replan.storage.runs import queries
from replan.storage.runs.journal import Rule
from replan.storage.runs.loader import DamagedRun

if TYPE_CHECKING:
    from temporalio.client import Client as Temporal

    from replan.services.workflow_delivery import Delivery

T = TypeVar("T")
log = structlog.get_logger()

_DELIVERY_SECONDS = 10


class Base:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._temporal: Temporal | None = None
        self._connecting = asyncio.Lock()

    async def temporal(self) -> "Temporal":
        """Connected on first need: its import is slow, and looking at a run takes only Postgres."""
        async with self._connecting:
            if self._temporal is None:
                from replan.runtime.temporal import connect

                self._temporal = await connect(self.store.settings)
        return self._temporal

    async def find(self, run: str) -> str:
        """The id of the one run that has this id, or whose id starts so."""
        return await queries.find_run(self.store.database, run)

    def _who(self, by: str | None, why: str | None) -> Json:
        note = why and trim(storable(self.store.mask.text(why)), 4000)
        return {"by": storable(by or user_name()), "why": note or None}

    async def _read(self, run: str, look: Rule[T]) -> T:
        return await self._look(await self.find(run), look)

    async def _look(self, id: str, look: Rule[T]) -> T:
        """Read a run. If that fails because its rows are not as its trail has them, say so."""
        try:
            return await self.store.journal.read(id, look)
        except (LookupError, TypeError, ValueError, AttributeError, AssertionError, RecursionError):
            from replan.audit.verification import has_bad_rows

            if await has_bad_rows(self.store.database, id):
                raise DamagedRun(id) from None
            raise

    async def _report(self, id: str, look: Rule[Json]) -> Json:
        """What the caller gets is its own: this process's copy of the run may be the one that a worker is at."""
        report: Json = await self._look(id, lambda run: to_builtins(look(run)))
        return report

    async def _delivery(self) -> "Delivery":
        from replan.services.workflow_delivery import Delivery

        return Delivery(self.store, await self.temporal())

    async def _deliver(self, id: str, position: int, *, new: bool = False) -> None:
        """The commit is what counts. If Temporal cannot be told now, a worker will tell it from the outbox."""
        try:
            async with asyncio.timeout(_DELIVERY_SECONDS):
                await (await self._delivery()).deliver(id, position, new=new)
        except Exception as error:
            log.warning("stored, but Temporal has not been told yet; a worker will tell it", run=id, error=str(error))

    async def _steer(self, id: str, rule: Rule[object]) -> None:
        def position(run: Run) -> int:
            return run.seq

        await self._deliver(id, await self.store.journal.apply_then(id, rule, position, wake=True))
