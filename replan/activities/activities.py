"""The activities that the workflow calls.

A lane outlives the activity that started it. Temporal gives an activity up after a missed heartbeat, and at
continue-as-new; neither is a reason to kill an hour's work. So the next activity for the ticket attaches to the lane,
or is offered again until it reaches the worker that has it. A lane is stopped only by what Postgres says.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import structlog
from temporalio import activity
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from replan.activities.lane import Elsewhere, Lane
from replan.activities.progress import Reporter
from replan.activities.search.call_worker import Purchase
from replan.activities.step import WorkerResources
from replan.activities.temporal_submission import open_run
from replan.plans.core.model_calls import Order
from replan.plans.errors import Fault, Refused
from replan.plans.execution import waits
from replan.runtime import messages, telemetry
from replan.runtime.companion import Companion
from replan.runtime.identity import this_process
from replan.runtime.messages import NODES, Head, Progress
from replan.services.workflow_delivery import Delivery, abandon
from replan.storage import workers
from replan.storage.runs import queries

T = TypeVar("T")
log = structlog.get_logger()

BEAT = 0.5
_OFFER_AGAIN = timedelta(seconds=0.5)
_SLOT_SECONDS = 2
_FIRST_LANE_SECONDS = 1
_HUNG_SECONDS = 60
"""A worker whose event loop has stood still for this much longer than any of its nodes may take is hung."""


def _run_id() -> str:
    id = activity.info().workflow_id
    assert id
    return id


def _offered_again(why: str) -> ApplicationError:
    return ApplicationError(why, next_retry_delay=_OFFER_AGAIN, category=ApplicationErrorCategory.BENIGN)


class Activities:
    def __init__(
        self, resources: WorkerResources, temporal: Client, slots: Mapping[str, int], companion: Companion
    ) -> None:
        """`slots` is by task queue. Temporal counts them too, but not for a lane that has outlived its activity."""
        self._slots = {queue: asyncio.Semaphore(count) for queue, count in slots.items()}
        self.delivery = Delivery(resources.store, temporal)
        self._reporter = Reporter(resources.store)
        self._resources, self._store, self._worker = resources, resources.store, this_process()
        self._lanes: dict[tuple[str, int], tuple[Lane, asyncio.Task[Progress]]] = {}
        self._purchases: dict[Order, tuple[Purchase, asyncio.Task[bool]]] = {}
        self._errands: set[asyncio.Task[Any]] = set()
        self._has_lanes = asyncio.Event()
        self._companion = companion
        self._is_draining = False

    @activity.defn(name=messages.BEGIN)
    async def begin(self, task: RawValue, scheduled_at: str | None, trace: str | None, head: Head | None) -> Progress:
        """A workflow's first activity, which is local: `open` or `sync`, and then a lone lane of quick nodes.

        A small plan so ends in one workflow task. A lane that takes longer goes on, and an activity attaches to it.
        """
        id, data = _run_id(), task.payload.data
        opening = open_run(self._store, id, data, scheduled_at, trace, briefly=True) if data else None
        return await self._attend(self._begin(id, opening, head))

    @activity.defn(name=messages.OPEN)
    async def open(self, task: RawValue, scheduled_at: str | None, trace: str | None, _: Head | None) -> Progress:
        """Take a task from a Temporal client. Any head in its memo is only that client's word."""
        await self._attend(open_run(self._store, _run_id(), task.payload.data, scheduled_at, trace))
        return await self._attend(self._reporter.progress(_run_id(), waits.tick, 0, None))

    @activity.defn(name=messages.SYNC)
    async def sync(self, after: int, head: Head | None) -> Progress:
        return await self._reply(self._reporter.progress(_run_id(), waits.tick, after, head))

    @activity.defn(name=messages.ABANDON)
    async def abandon(self, after: int, head: Head | None) -> Progress:
        return await self._reply(self._reporter.progress(_run_id(), abandon, after, head))

    @activity.defn(name=messages.LANE)
    async def lane(self, ticket: int, head: Head | None) -> Progress:
        id, queue = _run_id(), activity.info().task_queue
        if self._is_draining and (id, ticket) not in self._lanes:  # from a poll that was already on its way
            raise _offered_again("This worker is stopping.")
        lane, task = self._lanes.get((id, ticket)) or self._start_lane(id, ticket, self._slot(queue), head)
        try:
            return await self._reply(asyncio.shield(task), lane)
        except asyncio.CancelledError:
            if (details := activity.cancellation_details()) and details.not_found:
                self._errand(self.delivery.revive(id))  # the workflow may have been terminated
            raise

    @activity.defn(name=messages.CALL)
    async def call(self, run: str, key: str, tries: int) -> None:
        """Make a model call that a search has ordered. One that it has not is never made."""
        await self._attend(self._purchase(Order(run, key, tries)))

    async def _purchase(self, order: Order) -> None:
        if order not in self._purchases:
            purchase = Purchase(self._resources, self._worker, order)
            task = self._errand(purchase.work())
            task.add_done_callback(lambda _: self._purchases.pop(order))
            self._purchases[order] = purchase, task
            self._watch()
        if not await asyncio.shield(self._purchases[order][1]):
            raise Elsewhere("The call waits for others to settle the budget, or another worker is making it.")

    def _at_work(self) -> list[tuple[Lane | Purchase, asyncio.Task[Any]]]:
        return [*self._lanes.values(), *self._purchases.values()]

    async def _reply(self, work: Awaitable[Progress], lane: Lane | None = None) -> Progress:
        progress = await self._attend(work)
        return await self._attend(self._guarded(progress, lane)) if progress.summary else progress

    async def _guarded(self, progress: Progress, lane: Lane | None = None) -> Progress:
        """Knowing the id of a finished run is not enough to read its summary. One that worked on the run may."""
        id = _run_id()
        if progress.summary is None or (lane and lane.has_claim):
            return progress
        if await self.delivery.came_late(id, activity.info().workflow_run_id):
            return replace(progress, summary={"id": id, "status": progress.summary["status"]})
        return progress

    async def _attend(self, work: Awaitable[T]) -> T:
        """Heartbeat until the work is done. No error that leaves here may carry a secret into Temporal's history."""
        future = asyncio.ensure_future(work)
        if telemetry.exporters and (info := activity.info()):
            delay = info.started_time - info.current_attempt_scheduled_time
            telemetry.exporting().waited(info.task_queue, delay.total_seconds())
        try:
            while not (await asyncio.wait([future], timeout=BEAT))[0]:
                if not activity.info().is_local:
                    activity.heartbeat()
            return future.result()
        except Elsewhere as error:
            raise _offered_again(str(error)) from None
        except Exception as error:
            refused = isinstance(error, Refused) or (isinstance(error, Fault) and not error.curable)
            if not refused:
                log.warning("an activity will be retried", run=_run_id(), exc_info=error)
            message = self._store.mask.text(str(error))[:20_000]
            raise ApplicationError(message, type=type(error).__name__, non_retryable=refused) from None
        finally:
            future.cancel()

    def _errand(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        def forget(task: asyncio.Task[T]) -> None:
            self._errands.discard(task)
            if not task.cancelled() and not isinstance(task.exception(), Elsewhere | None):
                log.warning("background work failed", exc_info=task.exception())

        task = asyncio.create_task(work)
        self._errands.add(task)
        task.add_done_callback(forget)
        return task

    async def _begin(self, id: str, opening: Awaitable[None] | None, head: Head | None) -> Progress:
        if opening:
            await opening
        first = await self._reporter.progress(id, waits.tick, 0, None if opening else head)
        if not first.quick or NODES in self._store.settings.rates or (id, first.lanes[0][0]) in self._lanes:
            return first if opening else await self._guarded(first)
        over, head = asyncio.Event(), first.vouched or head
        lane, task = self._start_lane(id, first.lanes[0][0], nullcontext(), head)
        tell, lane.on_news = lane.on_news, over.set
        task.add_done_callback(lambda _: over.set())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_LANE_SECONDS):
                    await over.wait()
        finally:
            lane.on_news = tell
        if task.done() and (ended := task.result()).summary:
            return ended if opening else await self._guarded(ended, lane)
        return await self._reporter.progress(id, waits.tick, 0, head)

    def _start_lane(
        self, id: str, ticket: int, slot: AbstractAsyncContextManager[None], head: Head | None
    ) -> tuple[Lane, asyncio.Task[Progress]]:
        lane = Lane(
            self._resources, self._worker, id, ticket, lambda: self._errand(self.delivery.signal(id)), self._watch
        )
        task = self._errand(self._run_lane(lane, slot, head))
        task.add_done_callback(lambda _: self._lanes.pop((id, ticket)))
        self._lanes[id, ticket] = lane, task
        self._watch()
        return lane, task

    def _watch(self, timeout: float = 0) -> None:
        """Have this worker reported as alive from now on, as work begins that may take `timeout` seconds."""
        self._has_lanes.set()
        self._companion.cover(timeout + _HUNG_SECONDS)

    def _patience(self) -> float:
        """For how long the work in hand may keep the event loop from running."""
        if not self._at_work():
            return 0
        return max((lane.timeout for lane, _ in self._lanes.values()), default=0) + _HUNG_SECONDS

    @asynccontextmanager
    async def _slot(self, queue: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_SLOT_SECONDS):
                await self._slots[queue].acquire()
        except TimeoutError:
            raise Elsewhere("This worker's slots are all taken.") from None
        try:
            yield
        finally:
            self._slots[queue].release()

    async def _run_lane(self, lane: Lane, slot: AbstractAsyncContextManager[None], head: Head | None) -> Progress:
        async with slot:
            try:
                await lane.work()
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
            except asyncio.CancelledError:
                await self._store.journal.apply(lane.run, lane.leave, wake=True)
                raise
        return await self._reporter.progress(lane.run, lane.leave, None, head)

    async def keep_watch(self) -> None:
        """While there are lanes: say that this worker lives, and stop the steps that have lost their claim."""
        database = self._store.database
        while True:
            await self._has_lanes.wait()
            await asyncio.sleep(BEAT)
            by_run: dict[str, list[Lane | Purchase]] = {}
            for lane, _ in self._at_work():
                if lane.has_claim:
                    by_run.setdefault(lane.run, []).append(lane)
            if not self._at_work():
                self._has_lanes.clear()
            holding = {id: {str(lane.ticket): lane.report for lane in held} for id, held in by_run.items()}
            try:
                await workers.beat(database, self._worker, holding)
                self._companion.reported(self._patience())
                positions = {id: seq for id, (seq, _) in (await queries.positions(database, by_run)).items()}
            except Exception as error:
                log.warning("this worker could not report", error=str(error))
                continue
            for id, seq in positions.items():
                if behind := [lane for lane in by_run[id] if lane.checked != seq]:
                    self._errand(self._stop_stale(id, behind))

    async def _stop_stale(self, id: str, held: list[Lane | Purchase]) -> None:
        await asyncio.gather(*(self._store.journal.read(id, lane.stop_stale) for lane in held))

    async def drain(self, seconds: float, hurry: asyncio.Event) -> None:
        """Let lanes finish the nodes that they are at, and give back those that take longer than `seconds`.

        An outside effect or an undo cannot be given back, so it is waited for until it ends, which its own timeout
        sees to. With 0 seconds, or once `hurry` is set, everything is stopped at once.
        """
        self._is_draining = True
        for lane, task in self._lanes.values():
            lane.closes_at = 0
            if not lane.has_claim:
                task.cancel()
        if seconds:
            waits = [asyncio.create_task(self._finish_work(seconds)), asyncio.create_task(hurry.wait())]
            try:
                await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for wait in waits:
                    wait.cancel()
        for errand in self._errands:
            if not errand.cancelling():  # or it would be cut short as it gives its nodes back
                errand.cancel()
        if self._errands:
            await asyncio.wait(self._errands, timeout=5)

    async def _finish_work(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while at_work := self._at_work():
                    await asyncio.wait([task for _, task in at_work])
        effects = []
        for work, task in self._at_work():
            if isinstance(work, Lane) and work.effect:
                log.warning("waiting for an outside effect to end; SIGINT stops it", run=work.run, node=work.effect)
                effects.append(task)
            elif not task.cancelling():
                task.cancel()
        if effects:
            await asyncio.wait(effects)
