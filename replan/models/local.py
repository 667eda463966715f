"""The local model, as the worker sees it: a child process that is started on first need and then stays loaded."""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import structlog

from replan.models.calls import UNSENT, Progress, Reply, Request, Unbilled
from replan.models.weights import NAME, Answer, Failed, LoadingStatus, prepared
from replan.plans.errors import Fault

log = structlog.get_logger()

GRACE = 10.0
"""Seconds to wait for an abandoned call, which cannot end while its prompt is being read. A reload takes as long."""


class LocalModel:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._child: _Child | None = None
        self._loading: asyncio.Task[_Child] | None = None
        self._status = LoadingStatus(f"Starting the local model {NAME}")
        self._since = time.monotonic()
        self._turn = asyncio.Lock()  # one call uses every core, so two at once would gain nothing

    async def ready(self, progress: Progress | None = None) -> "_Child":
        """Callers share one load, which goes on if one of them is cancelled."""
        if self._child and self._child.alive:
            return self._child
        if self._loading is None or self._loading.done():
            self._loading = asyncio.create_task(self._load())
        loading = self._loading
        while not (await asyncio.wait([loading], timeout=1))[0]:
            if progress:
                seconds = time.monotonic() - self._since
                await progress(f"{self._status.text}: {seconds:.0f} s so far", self._status.fraction)
        if loading.cancelled():
            raise Unbilled("The local model was shut down while it was loading.")
        return loading.result()

    async def ask(self, request: Request, timeout: float) -> Reply:
        """The time limit starts with this call's turn. Cancelled before then, it is `is_unbilled`."""
        sent = False
        try:
            async with self._turn:
                if self._child:
                    await self._child.catch_up()
                child = await self.ready()
                sent = True
                return await child.ask(request, timeout)
        except asyncio.CancelledError as cancellation:
            if not sent:
                cancellation.add_note(UNSENT)
            raise

    async def close(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.gather(self._loading, return_exceptions=True)
        if self._child:
            await self._child.stop()

    async def _load(self) -> "_Child":
        if self._child:
            log.warning("local model is being restarted")
            await self._child.stop()
        if not prepared(self._cache).exists():
            await (await self._start("prepare")).stop()  # a process of its own gives back the memory that this takes
        self._child = await self._start("serve")
        return self._child

    async def _start(self, job: str) -> "_Child":
        child = _Child()
        await child.spawn(job, self._cache)
        while not (status := await child.receive(LoadingStatus)).done:
            if status.text != self._status.text:
                self._since = time.monotonic()
            self._status = status
        return child


class _Child:
    """A process that speaks JSON lines."""

    _owes = False  # an answer

    async def spawn(self, job: str, cache: Path) -> None:
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `stop`)
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "replan.models.child", job, str(cache), str(os.getpid())),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._stderr,
            limit=2**24,
        )

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not self._stderr.closed

    async def ask(self, request: Request, timeout: float) -> Reply:
        assert self._process.stdin
        self._process.stdin.write(msgspec.json.encode(request) + b"\n")
        self._owes = True
        try:
            async with asyncio.timeout(timeout):
                answer: Answer = await self.receive(Answer)
        except TimeoutError:
            await self.stop()
            raise Fault(f"The local model did not answer within {timeout:g} s (REPLAN_MODEL_TIMEOUT).") from None
        except asyncio.CancelledError:
            if self.alive:
                self._process.stdin.write(b"\n")
            raise
        return answer.reply

    async def catch_up(self) -> None:
        """Drop an abandoned call's answer, so that it cannot go to the next call."""
        if self._owes and self.alive:
            try:
                async with asyncio.timeout(GRACE):
                    await self.receive(Answer)
            except (TimeoutError, Fault):
                await self.stop()

    async def receive(self, expected: Any) -> Any:
        assert self._process.stdout
        try:
            line = await self._process.stdout.readline()
            if not line.endswith(b"\n"):
                raise await self._death()
            message = msgspec.json.decode(line, type=expected | Failed)
            if isinstance(message, Failed):
                raise Unbilled(message.text, curable=message.curable)
        except BaseException as error:
            if not (self._owes and isinstance(error, asyncio.CancelledError)):
                await self.stop()
            raise
        self._owes = False
        return message

    async def stop(self) -> None:
        self._stderr.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()

    async def _death(self) -> Fault:
        status = await self._process.wait()
        if self._stderr.closed:
            return Unbilled("The local model was shut down.")
        if status == -9:
            return Unbilled("The local model was killed, most likely for want of memory. It needs about 6 GB.")
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 600))
        return Unbilled(f"The local model ended with status {status}: {self._stderr.read().decode(errors='replace')}")
