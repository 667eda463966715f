"""The client for code that is not async."""

import os
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from replan.client.client import Client, Worker
from replan.client.queries import Update
from replan.runtime.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["SyncClient", P], T]:
    @wraps(method)
    def call(self: "SyncClient", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return self._wait(partial(method, self._client, *arguments, **keywords))

    return call


def _close_in(pid: int, resources: ExitStack) -> None:
    """Close a client's resources, unless this is a fork of its process, which has no copy of its thread."""
    if os.getpid() == pid:
        resources.close()


class SyncClient:
    """`Client`, run on a thread of its own. It may be shared between threads. One left open is closed at exit."""

    def __init__(self, settings: Settings | None = None, *, worker: Worker = True) -> None:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._client = self._wait(partial(Client.connect, settings, worker=worker))
            stack.callback(self._portal.call, self._client.close)
            self._close = weakref.finalize(self, _close_in, os.getpid(), stack.pop_all())
        if worker == "here":
            # A worker needs thread pools to finish its work, and Python shuts those down before it runs `atexit`.
            threading._register_atexit(self._close)  # type: ignore[attr-defined]

    def _wait(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        future: Future[T] = self._portal.start_task_soon(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def follow(self, run: str, *, after: int = 0) -> Iterator[Update]:
        updates = self._client.follow(run, after=after)

        async def following() -> Update | None:
            return await anext(updates, None)

        return iter(partial(self._wait, following), None)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    run = _blocking(Client.run)
    submit = _blocking(Client.submit)
    store_task = _blocking(Client.store_task)
    wait = _blocking(Client.wait)
    show = _blocking(Client.show)
    runs = _blocking(Client.runs)
    inbox = _blocking(Client.inbox)
    events = _blocking(Client.events)
    logs = _blocking(Client.logs)
    candidates = _blocking(Client.candidates)
    inbox_size = _blocking(Client.inbox_size)
    live_log = _blocking(Client.live_log)
    overview = _blocking(Client.overview)
    position = _blocking(Client.position)
    node = _blocking(Client.node)
    exchanges = _blocking(Client.exchanges)
    changes = _blocking(Client.changes)
    revision = _blocking(Client.revision)
    preview = _blocking(Client.preview)
    preview_revoke = _blocking(Client.preview_revoke)
    diff = _blocking(Client.diff)
    export = _blocking(Client.export)
    apply = _blocking(Client.apply)
    commit = _blocking(Client.commit)
    resolve = _blocking(Client.resolve)
    pause = _blocking(Client.pause)
    resume = _blocking(Client.resume)
    cancel = _blocking(Client.cancel)
    revoke = _blocking(Client.revoke)
    send = _blocking(Client.send)
    fork = _blocking(Client.fork)
    recipe = _blocking(Client.recipe)
    verify_recipe = _blocking(Client.verify_recipe)
    schedule = _blocking(Client.schedule)
    schedules = _blocking(Client.schedules)
    run_schedule = _blocking(Client.run_schedule)
    unschedule = _blocking(Client.unschedule)
    audit_show = _blocking(Client.audit_show)
    audit_verify = _blocking(Client.audit_verify)
    audit_export = _blocking(Client.audit_export)
    audit_recheck = _blocking(Client.audit_recheck)
    audit_key = _blocking(Client.audit_key)
    why = _blocking(Client.why)
    add_token = _blocking(Client.add_token)
    tokens = _blocking(Client.tokens)
    remove_token = _blocking(Client.remove_token)
    prune = _blocking(Client.prune)
