"""The activities that the workflow calls.

A lane outlives the activity that started it. Temporal gives an activity up after a missed heartbeat, and at
continue-as-new; neither is a reason to kill an hour's work. So the next activity for the ticket attaches to the lane,
or is offered again until it reaches the worker that has it. A lane is stopped only by what Postgres says.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

import msgspec
import structlog
from temporalio import activity
from temporalio.client import Client
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from replan.activities import submitting
from replan.activities.admission import admit
from replan.activities.context import Bench
from replan.activities.delivery import Delivery, abandon
from replan.activities.lane import Elsewhere, Lane
from replan.activities.notary import Notary, Sighting, sight
from replan.activities.search_buying import Purchase
from replan.plans import lanes, loading, waits
from replan.plans.errors import Fault, Refused
from replan.plans.records import ENDED, Json
from replan.plans.run import Run
from replan.plans.search_calls import Order
from replan.plans.summary import summarize
from replan.plans.text import canonical
from replan.plans.values import bind_params
from replan.runtime import messages, telemetry
from replan.runtime.identity import this_process
from replan.runtime.messages import Head, Progress
from replan.storage import outbox, queries, workers

T = TypeVar("T")
log = structlog.get_logger()

BEAT = 0.5
_OFFER_AGAIN = timedelta(seconds=0.5)
_SLOT_SECONDS = 2
_MAX_RESULT = 1 << 20
_REMEMBERED_RUNS = 10_000


def _result(run: Run) -> Json:
    """The summary, less its longest lists where Temporal would not take it whole."""
    summary = summarize(run, nodes=len(run.nodes) < 10_000)
    for key in ("nodes", "quarantine", "escalations", "revisions", "model_written", "skipped", "effects", "goal"):
        if len(canonical(summary)) <= _MAX_RESULT:
            break
        summary.pop(key, None)
    return summary


def _run_id() -> str:
    id = activity.info().workflow_id
    assert id
    return id


class Activities:
    def __init__(self, bench: Bench, temporal: Client, slots: Mapping[str, int]) -> None:
        """`slots` is by task queue. Temporal counts them too, but not for a lane that has outlived its activity."""
        self._slots = {queue: asyncio.Semaphore(count) for queue, count in slots.items()}
        self.delivery = Delivery(bench.store, temporal)
        self._notary = Notary(bench.store)
        self._bench, self._store, self._worker = bench, bench.store, this_process()
        self._lanes: dict[tuple[str, int], tuple[Lane, asyncio.Task[Progress]]] = {}
        self._purchases: dict[Order, tuple[Purchase, asyncio.Task[bool]]] = {}
        self._reported: dict[str, int] = {}  # run to the highest ticket that a reply of this worker has covered
        self._errands: set[asyncio.Task[Any]] = set()
        self._has_lanes = asyncio.Event()

    @activity.defn(name=messages.OPEN)
    async def open(self, task: RawValue, scheduled_at: str | None, trace: str | None, _: Head | None) -> Progress:
        """Take a task from a Temporal client. Any head in its memo is only that client's word."""
        return await self._attend(self._open(_run_id(), task.payload.data, scheduled_at, trace))

    @activity.defn(name=messages.SYNC)
    async def sync(self, after: int, head: Head | None) -> Progress:
        return await self._attend(self._guarded(self._progress(_run_id(), waits.tick, after, head)))

    @activity.defn(name=messages.ABANDON)
    async def abandon(self, after: int, head: Head | None) -> Progress:
        return await self._attend(self._guarded(self._progress(_run_id(), abandon, after, head)))

    @activity.defn(name=messages.LANE)
    async def lane(self, ticket: int, head: Head | None) -> Progress:
        id = _run_id()
        if (id, ticket) not in self._lanes:
            lane = Lane(self._bench, self._worker, id, ticket, lambda: self._errand(self.delivery.signal(id)))
            task = self._errand(self._run_lane(lane, self._slots[activity.info().task_queue], head))
            task.add_done_callback(lambda _: self._lanes.pop((id, ticket)))
            self._lanes[id, ticket] = lane, task
            self._has_lanes.set()
        lane, task = self._lanes[id, ticket]
        try:
            return await self._attend(self._guarded(asyncio.shield(task), lane))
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
            purchase = Purchase(self._bench, self._worker, order)
            task = self._errand(purchase.work())
            task.add_done_callback(lambda _: self._purchases.pop(order))
            self._purchases[order] = purchase, task
            self._has_lanes.set()
        if not await asyncio.shield(self._purchases[order][1]):
            raise Elsewhere("The call waits for others to settle the budget, or another worker is making it.")

    def _at_work(self) -> list[tuple[Lane | Purchase, asyncio.Task[Any]]]:
        return [*self._lanes.values(), *self._purchases.values()]

    async def _guarded(self, work: Awaitable[Progress], lane: Lane | None = None) -> Progress:
        """Knowing the id of a finished run is not enough to read its summary. One that worked on the run may."""
        progress, id = await work, _run_id()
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
                activity.heartbeat()
            return future.result()
        except Elsewhere as error:
            benign = ApplicationErrorCategory.BENIGN
            raise ApplicationError(str(error), next_retry_delay=_OFFER_AGAIN, category=benign) from None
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

    async def _open(self, id: str, data: bytes, scheduled_at: str | None, trace: str | None) -> Progress:
        store, workspace = self._store, None
        submitting.check_run_id(id)
        if stored := await self._stored(data):
            task, params, workspace = (
                await asyncio.to_thread(loading.parse, stored.task),
                stored.params,
                stored.workspace,
            )
        else:
            task = await asyncio.to_thread(loading.load, data, "task")
            admit(task, store.settings.inline_allow or ["all"])
            params = bind_params(task, {}, text=False)
        if not await submitting.is_submitted(store, id, task, params):
            # A stored task came through the database, so its author is no remote submitter.
            roots = None if stored else store.settings.workspace_roots
            workspace = workspace or await submitting.take_in(store, task, base=None, roots=roots)
            origin = {"by": "schedule" if scheduled_at else "temporal", "trace": trace, "scheduled_at": scheduled_at}
            position = await submitting.submit(store, id, task, params, workspace, **origin)
            await outbox.acknowledge(store.database, id, position)
        return await self._progress(id, waits.tick, 0, None)

    async def _stored(self, data: bytes) -> submitting.Stored | None:
        try:
            reference = msgspec.json.decode(data, type=dict[str, str]) if len(data) < 200 else {}
        except msgspec.DecodeError:
            return None
        return await submitting.load_stored(self._store, reference["stored"]) if list(reference) == ["stored"] else None

    async def _run_lane(self, lane: Lane, slot: asyncio.Semaphore, head: Head | None) -> Progress:
        try:
            async with asyncio.timeout(_SLOT_SECONDS):
                await slot.acquire()
        except TimeoutError:
            raise Elsewhere("This worker's slots are all taken.") from None
        try:
            await lane.work()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        except asyncio.CancelledError:
            await self._store.journal.apply(lane.run, lane.leave, wake=True)
            raise
        finally:
            slot.release()
        return await self._progress(lane.run, lane.leave, None, head)

    async def _progress(self, id: str, rule: Callable[[Run], object], after: int | None, head: Head | None) -> Progress:
        def describe(run: Run) -> Progress:
            issued, reported = run.header.issued, self._reported.pop(id, 0)
            since = min(reported, issued) if after is None else after
            if run.header.status in ENDED:
                return Progress(run.seq, run.head, since, issued, [], summary=_result(run))
            self._reported[id] = issued
            if len(self._reported) > _REMEMBERED_RUNS:
                del self._reported[next(iter(self._reported))]
            new = [(t, lanes.queue_of(run, t), lanes.label(run, t)) for t in sorted(run.tickets) if t > since]
            return Progress(run.seq, run.head, since, issued, new, lanes.wake_at(run))

        def look(run: Run) -> tuple[Progress, Sighting]:
            return describe(run), sight(run)

        began = time.time()
        progress, seen = await self._store.journal.apply_then(id, rule, look)
        progress.vouched, progress.rests = await self._notary.vouch(seen, head), seen.rests
        if telemetry.exporters and after is not None:  # a lane has a span of its own
            name, parent = activity.info().activity_type, telemetry.parent_of(id, seen.setup)
            with telemetry.span(name, {"replan.run": id, "replan.status": seen.status}, parent=parent, began=began):
                pass  # only now is the run's trace known
        return progress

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
                positions = {id: seq for id, (seq, _) in (await queries.positions(database, by_run)).items()}
            except Exception as error:
                log.warning("this worker could not report", error=str(error))
                continue
            for id, seq in positions.items():
                if behind := [lane for lane in by_run[id] if lane.checked != seq]:
                    self._errand(self._stop_stale(id, behind))

    async def _stop_stale(self, id: str, held: list[Lane | Purchase]) -> None:
        await asyncio.gather(*(self._store.journal.read(id, lane.stop_stale) for lane in held))

    async def drain(self, seconds: float) -> None:
        """Let lanes finish the nodes that they are at, and give back those that take longer."""
        for lane, task in self._lanes.values():
            lane.closes_at = 0
            if not lane.has_claim:
                task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while at_work := self._at_work():
                    await asyncio.wait([task for _, task in at_work])
        for task in self._errands:
            task.cancel()
        if self._errands:
            await asyncio.wait(self._errands, timeout=5)
