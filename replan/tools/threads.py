"""Threads for blocking tools.

The standard executor will not do: hung calls fill it up, and the process waits for them at exit.
"""

import asyncio
import contextlib
import contextvars
import ctypes
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

_MOST_IDLE = 32


class Abandoned(BaseException):
    """Raised inside a blocking tool whose call has timed out or was cancelled."""


class _Job:
    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.variables = contextvars.copy_context()
        self.loop = asyncio.get_running_loop()
        self.ended = self.loop.create_future()
        self.value: Any = None
        self.error: BaseException | None = None
        self._lock = threading.Lock()
        self._thread: int | None = None
        self._abandoned = False

    def run(self) -> None:
        """Raises Abandoned, at the latest as it leaves, if the caller gave up before the function ended."""
        with self._lock:
            if self._abandoned:
                raise Abandoned
            self._thread = threading.get_ident()
        try:
            self.value = self.variables.run(self.function)
        except BaseException as error:
            self.error = error
        with self._lock:
            self._thread = None
            if self._abandoned:
                raise Abandoned

    def abandon(self) -> None:
        """Stop the function at its next line of Python. Left alone, it could act after its undo or its retry."""
        with self._lock:
            self._abandoned = True
            if self._thread is not None:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(self._thread), ctypes.py_object(Abandoned))

    def wake(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)


class Threads:
    """Gives each call a thread at once. The worker's slots bound how many calls there are."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[_Job | None]] = []
        self._lock = threading.Lock()
        self._closed = False

    async def run(self, function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        """Its value and its exception. The latter is not raised, as a coroutine cannot pass on a StopIteration."""
        job = _Job(function)
        self._take().put(job)
        try:
            await job.ended
        except asyncio.CancelledError:
            job.abandon()
            raise
        return job.value, job.error

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)

    def _take(self) -> SimpleQueue[_Job | None]:
        with self._lock:
            if self._idle:
                return self._idle.pop()
        inbox: SimpleQueue[_Job | None] = SimpleQueue()
        threading.Thread(target=self._serve, args=(inbox,), name="replan-tool", daemon=True).start()
        return inbox

    def _serve(self, inbox: SimpleQueue[_Job | None]) -> None:
        # The thread of an abandoned job ends, so an exception meant for that job can never reach another.
        with contextlib.suppress(Abandoned):
            while self._serve_one(inbox):
                pass

    def _serve_one(self, inbox: SimpleQueue[_Job | None]) -> bool:
        if (job := inbox.get()) is None:
            return False
        job.run()
        with self._lock:
            if stays := not self._closed and len(self._idle) < _MOST_IDLE:
                self._idle.append(inbox)
        with contextlib.suppress(RuntimeError):  # the loop has closed
            job.loop.call_soon_threadsafe(job.wake)
        return stays
