"""Applying the engine's rules to stored runs.

A rule is applied to this process's copy of the run, and its result is handed back only once its changes are durable.
Whatever arrives during one commit forms the next, across runs. If another process has written the run meanwhile,
nothing is stored: the copy is rolled back, brought up to date under the row's lock, and the rules are applied again.
The same happens if the database was restored meanwhile, and the run is then held before any rule is applied to it.
"""

import asyncio
import gc
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa
import structlog

from replan.plans.core import restores
from replan.plans.core.claims import Stale
from replan.plans.errors import ReplanError
from replan.plans.execution import lanes
from replan.plans.state import run_transitions
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.run import Run
from replan.runtime import telemetry
from replan.runtime.faults import fault_point
from replan.storage import identity
from replan.storage.database import Database, Query
from replan.storage.runs import changes, commit_statement, lag, queries
from replan.storage.runs.loader import load
from replan.storage.schema import runs

T = TypeVar("T")
Rule = Callable[[Run], T]
log = structlog.get_logger()

_CACHED_NODES, _RUN_NODES = 60_000, 100  # a run counts for some nodes more than it has
_AT_WORK_SECONDS = 10
_LARGE_RUN = 10_000
_LOCK = sa.select(runs.c.id).where(runs.c.id == sa.bindparam("run")).with_for_update(key_share=True)


@dataclass(slots=True)
class _Request:
    future: asyncio.Future[Any]
    rule: Rule[Any] | None
    then: Rule[Any] | None
    wake: bool = False
    result: Any = None
    error: Exception | None = None


def _apply(run: Run, requests: list[_Request], restored_at: float) -> None:
    """Apply each rule. One that raises leaves no trace, whatever it had changed."""
    run.now = time.time()
    for request in requests:
        request.error = None
    index = 0
    while index < len(requests):
        if index == 0:
            restores.notice(run, restored_at)
        request = requests[index]
        index += 1
        if request.rule and not request.error:
            try:
                request.result = request.rule(run)
            except Stale as stale:  # raised before any change
                request.error = stale
            except Exception as error:
                request.error, index = error, 0
                run.roll_back()
    if any(request.rule and not request.error for request in requests) or run.changed:
        lanes.settle(run)
    if run.header.restored_at != restored_at and run.changed:  # it has ended, so there is nothing to hold
        run_transitions.know_of_restore(run, restored_at)


def _changes(run: Run, requests: list[_Request]) -> changes.Changes:
    wake = any(request.wake and not request.error for request in requests)
    return changes.of(run, wake=wake, lags=lag.is_allowed(run))


class Journal:
    def __init__(self, database: Database, on_end: Callable[[Run], None] = lambda _: None) -> None:
        """`on_end` hears of each run that a commit of this journal has ended."""
        self._database, self._on_end = database, on_end
        self._runs: dict[str, Run] = {}  # least recently used first
        self._waiting: dict[str, list[_Request]] = {}
        self._new: dict[str, tuple[Run, str, asyncio.Future[bool]]] = {}
        self._busy: set[str] = set()  # runs on the slow path
        self._tasks: set[asyncio.Task[None]] = set()
        self._flushing = False
        self._loaded = 0  # nodes, since the copies were last counted
        self._restored_at = 0.0  # the database's latest restore, as last seen when a run was created

    def apply(self, id: str, rule: Rule[T], *, wake: bool = False) -> asyncio.Future[T]:
        """Commit a rule. It may be applied more than once, so it must change nothing but the run.

        With `wake`, the commit also leaves word in the outbox that the run's workflow has to look.
        """
        return self._enqueue(id, rule, None, wake)

    def apply_then(self, id: str, rule: Rule[object], then: Rule[T], *, wake: bool = False) -> asyncio.Future[T]:
        """Commit a rule, and look at the run as that commit left it."""
        return self._enqueue(id, rule, then, wake)

    def read(self, id: str, look: Rule[T]) -> asyncio.Future[T]:
        """Look at a run as it is stored now. What `look` returns must not be a live part of it."""
        return self._enqueue(id, None, look, False)

    def create(self, run: Run, task: str) -> asyncio.Future[bool]:
        """Store a new run, with word in the outbox. False means that its id is taken."""
        lanes.settle(run)
        run_transitions.know_of_restore(run, self._restored_at)
        future = asyncio.get_running_loop().create_future()
        if run.id in self._new or run.id in self._waiting or run.id in self._runs:  # a statement names a run once
            self._spawn(self._create_alone(run, task, future))
        else:
            self._new[run.id] = (run, task, future)
            self._kick()
        return future

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _enqueue(self, id: str, rule: Rule[Any] | None, then: Rule[Any] | None, wake: bool) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(id, []).append(_Request(future, rule, then, wake))
        self._kick()
        return future

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _kick(self) -> None:
        if not self._flushing:
            self._flushing = True
            self._spawn(self._flush())

    async def _flush(self) -> None:
        try:
            while (ids := [id for id in self._waiting if id not in self._busy]) or self._new:
                await self._commit_group(ids)
        finally:
            self._flushing = False

    def _prepare(self, id: str) -> tuple[Run, list[_Request]] | None:
        requests, run = self._waiting.pop(id), self._runs.get(id)
        if run is not None:
            try:
                _apply(run, requests, run.header.restored_at)
            except Exception:
                run.roll_back()  # the slow path meets the same error on fresh state, and reports it
            if run.changed:
                return run, requests
        # A rule that changed nothing, or refused, may have been misled by an old copy.
        self._divert(id, requests)
        return None

    async def _commit_group(self, ids: list[str]) -> None:
        changed = [prepared for id in ids if (prepared := self._prepare(id))]
        new, self._new = self._new, {}
        if not changed and not new:
            return
        try:
            documents = [_changes(*prepared) for prepared in changed]
            documents += [changes.of(run, wake=True, task=task) for run, task, _ in new.values()]
            statement, parameters = commit_statement.statement(documents, again=False)
            fault_point("commit.before")
            stored = {id for (id,) in await self._database.once(statement, parameters)}
            fault_point("commit.after")
        except Exception as error:  # the commit's fate is unknown, or one run's data is bad
            ids = [*(run.id for run, _ in changed), *new]
            log.warning("a commit failed, so each of its runs is tried alone", runs=ids[:20], error=repr(error))
            stored = None
        for run, requests in changed:
            if stored and run.id in stored:
                self._finish(run, requests)
            else:
                if stored is not None:
                    run.roll_back()
                self._divert(run.id, requests, run)
        for run, task, future in new.values():
            if stored and run.id in stored:
                self._created(run, future, True)
            else:
                self._spawn(self._create_alone(run, task, future))

    async def _create_alone(self, run: Run, task: str, future: asyncio.Future[bool]) -> None:
        """The statement stores nothing if the id is taken, or if the database's identity has to be checked again."""
        try:
            while not future.done():
                self._restored_at = (await identity.current(self._database)).restored_at
                run_transitions.know_of_restore(run, self._restored_at)
                statement, parameters = commit_statement.statement([changes.of(run, wake=True, task=task)], again=True)
                stored = bool(await self._database.rows(statement, **parameters))
                if stored or await queries.positions(self._database, [run.id]):
                    self._created(run, future, stored)
        except Exception as error:
            resolve(future, None, error)

    def _created(self, run: Run, future: asyncio.Future[bool], stored: bool) -> None:
        if stored:
            self._finish(run, [])
        resolve(future, stored, None)

    def _divert(self, id: str, requests: list[_Request], refused: Run | None = None) -> None:
        """`refused` is the copy whose commit was not stored, or may not have been."""
        self._busy.add(id)
        self._spawn(self._slowly(id, requests, refused))

    async def _slowly(self, id: str, requests: list[_Request], refused: Run | None) -> None:
        run, locked = self._runs.pop(id, refused), refused is not None
        try:
            if not locked:
                run = await self._apply_afresh(self._database.rows, id, run, requests)
                if run.changed and not await self._write(self._database.rows, run, requests):
                    run.roll_back()
                    locked = True
            assert run
            if locked:
                run = await self._under_lock(run, requests)
            self._finish(run, requests)
        except Exception as error:
            for request in requests:
                resolve(request.future, None, error)
        finally:
            self._busy.discard(id)
            if id in self._waiting:
                self._kick()

    async def _apply_afresh(self, query: Query, id: str, run: Run | None, requests: list[_Request]) -> Run:
        """Apply the rules to the run as it is stored now."""
        run, restored_at = await load(query, id, run)
        if not any(request.rule for request in requests):  # looking at a run writes nothing
            restored_at = run.header.restored_at
        elif restored_at is None:
            restored_at = (await identity.current(self._database)).restored_at
        _apply(run, requests, restored_at)
        return run

    async def _write(self, query: Query, run: Run, requests: list[_Request]) -> bool:
        statement, parameters = commit_statement.statement([_changes(run, requests)], again=True)
        fault_point("commit.before")
        stored = bool(await query(statement, **parameters))
        fault_point("commit.after")
        return stored

    async def _under_lock(self, run: Run, requests: list[_Request]) -> Run:
        async def once() -> None:
            nonlocal run
            async with self._database.transaction() as query:
                await query(_LOCK, run=run.id)
                if run.changed and await self._write(query, run, requests):  # an earlier try, whose fate was unknown
                    return
                run.roll_back()
                run = await self._apply_afresh(query, run.id, run, requests)
                if run.changed and not await self._write(query, run, requests):
                    raise RuntimeError(f"run {run.id} changed although its row was locked")

        await self._database.patiently(once)
        return run

    def _finish(self, run: Run, requests: list[_Request]) -> None:
        if telemetry.exporters:
            telemetry.exporting().committed(run)
        if run.events and run.header.status in ENDED:
            self._on_end(run)
        if run.changed:
            earlier = run.lag
            lag.note_commit(run)
            if run.lag and not earlier:
                self._end_lag_later(run.id)
        run.mark_committed()
        is_new = self._runs.pop(run.id, None) is None
        self._runs[run.id] = run
        for request in requests:
            if request.then and not request.error:
                try:
                    request.result = request.then(run)
                except Exception as error:
                    request.error = error
            resolve(request.future, request.result, request.error)
        if is_new:
            self._loaded += len(run.nodes) + _RUN_NODES
        if self._loaded > _CACHED_NODES // 10:
            self._evict()

    def _end_lag_later(self, id: str) -> None:
        """Have the rows written in time, even if the lane makes no commit for a while."""

        async def end() -> None:
            await asyncio.sleep(lag.SECONDS * 1.1)
            if (run := self._runs.get(id)) is None or (run.lag and time.time() - run.lag.since >= lag.SECONDS):
                with suppress(ReplanError):  # Postgres is away, or the run is gone
                    await self.apply(id, lag.end)

        self._spawn(end())

    def _evict(self) -> None:
        """A run that is at work stays, or a few large ones would be loaded again for every commit."""
        self._loaded, size = 0, sum(len(run.nodes) + _RUN_NODES for run in self._runs.values())
        lately = time.time() - _AT_WORK_SECONDS
        for run in list(self._runs.values())[:-1]:
            if size > _CACHED_NODES and not (run.tickets and run.now > lately):
                size -= len(self._runs.pop(run.id).nodes) + _RUN_NODES
                if len(run.nodes) >= _LARGE_RUN:  # its tables point back to it, and a full collection is rare
                    asyncio.get_running_loop().call_soon(gc.collect)


def resolve(future: asyncio.Future[Any], result: object, error: Exception | None) -> None:
    if future.done():  # its caller was cancelled
        return
    if error:
        future.set_exception(error)
    else:
        future.set_result(result)
