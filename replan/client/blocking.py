"""Calling the async client from code that is not async. `SyncClient`, in sync.py, is made of these parts."""

import os
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.from_thread import start_blocking_portal

from replan.client.client import Client, Worker
from replan.runtime.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


def _close_in(pid: int, resources: ExitStack) -> None:
    """Close a client's resources, unless this is a fork of its process, which has no copy of its thread."""
    if os.getpid() == pid:
        resources.close()


class ClientThread:
    """A `Client` that runs on a thread of its own."""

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

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[ClientThread, P], T]:
    """Turn an async method of `Client` into one that waits for its result."""

    @wraps(method)
    def call(self: ClientThread, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return self._wait(partial(method, self._client, *arguments, **keywords))

    return call


def blocking_iterator(
    method: Callable[Concatenate[Client, P], AsyncIterator[T]],
) -> Callable[Concatenate[ClientThread, P], Iterator[T]]:
    """Turn an async generator of `Client` into a method that gives a plain iterator. No item may be None."""

    @wraps(method)
    def call(self: ClientThread, /, *arguments: P.args, **keywords: P.kwargs) -> Iterator[T]:
        items = method(self._client, *arguments, **keywords)

        async def next_item() -> T | None:
            return await anext(items, None)

        return iter(partial(self._wait, next_item), None)

    return call
