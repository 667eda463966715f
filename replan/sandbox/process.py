"""One bubblewrap process, from its start until nothing that it started is left.

bubblewrap and the sandbox's init share a process group with a small guard, which kills the group when time is up or
its pipe from the worker closes. So neither a frozen worker nor a dead one lets a command run on, and killing the init
takes the whole PID namespace with it.
"""

import asyncio
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from replan.plans.errors import Fault, NotSent
from replan.sandbox.disk import Disk
from replan.sandbox.host import SYSTEM_PATH
from replan.sandbox.launch import Launch
from replan.sandbox.limits import Limits, amount, watch_disk, watch_processes
from replan.sandbox.logs import Ends
from replan.sandbox.scratch import finish

LOG_BYTES, STDERR_BYTES = 10_000_000, 4000
_GUARD = 'read -r -t "$0"; kill -KILL 0'
_MAX_UNMOUNTS = 64
_LONGEST = 10**8  # seconds; bash takes no infinity


class SandboxFault(Fault):
    """The sandbox itself failed, as opposed to the database behind it."""


class NeverStarted(SandboxFault, NotSent):
    """It failed before it got as far as the command."""


async def _ended(pid: int, group: int) -> None:
    """Wait for a member of the group. The kernel ends an init only after all the others in its namespace."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    with suppress(ProcessLookupError), ExitStack() as stack:
        descriptor = os.pidfd_open(pid)
        stack.callback(os.close, descriptor)
        if os.getpgid(pid) == group:  # or else the number is someone else's by now
            loop.add_reader(descriptor, done.set)
            stack.callback(loop.remove_reader, descriptor)
            await done.wait()


async def _told(stop: asyncio.Event) -> str:
    await stop.wait()
    return "it was still running"


class Unmounts:
    """Unmounting an overlay flushes the whole file system beneath it, which no node should have to wait for.

    An open descriptor keeps a sandbox's mounts after its processes have gone, and a thread closes it.
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "unmount")
        self._room = threading.Semaphore(_MAX_UNMOUNTS)

    def hold(self, init: int) -> int | None:
        """None if it is too late, or too many are held: the sandbox then unmounts as it ends."""
        if self._room.acquire(blocking=False):
            with suppress(OSError):
                return os.open(f"/proc/{init}/ns/mnt", os.O_RDONLY)
            self._room.release()
        return None

    def release(self, descriptor: int) -> None:
        self._thread.submit(os.close, descriptor).add_done_callback(lambda _: self._room.release())

    def close(self) -> None:
        self._thread.shutdown()


class Process:
    def __init__(
        self, limits: Limits, timeout: float, on_output: Callable[[bytes], None] | None, unmounts: Unmounts, disk: Disk
    ) -> None:
        self.log = Ends(LOG_BYTES // 3, LOG_BYTES - LOG_BYTES // 3)
        self.stderr = Ends(0, STDERR_BYTES)
        self.exit: int | None = None
        self.stopped: str | None = None
        self.timed_out = False
        self.seconds = 0.0
        self._limits, self._on_output, self._unmounts = limits, on_output, unmounts
        self._disk = disk
        self._mounts: int | None = None
        self._timeout = min(max(timeout, 0.001), _LONGEST)
        self._loop = asyncio.get_running_loop()
        self._init: asyncio.Future[int] = self._loop.create_future()
        self._flood: asyncio.Future[str] = self._loop.create_future()
        self._status = b""
        self._readers: dict[int, Callable[[bytes], None]] = {}
        self._children: list[subprocess.Popen[bytes]] = []

    @property
    def spawned(self) -> bool:
        return len(self._children) > 1

    async def run(self, bwrap: Path, launch: Launch, folder: Path, allowance: int, stop: asyncio.Event | None) -> None:
        """Run to the end, or to a limit. `folder` may grow by the limit over the `allowance` that it starts with."""
        began = time.monotonic()
        waits: list[asyncio.Future[str] | asyncio.Future[None]] = [self._flood]
        try:
            self._spawn(bwrap, launch)
            guard, wrapper = self._children
            waits.append(asyncio.create_task(_ended(wrapper.pid, guard.pid)))
            waits.append(asyncio.create_task(watch_processes(self._limits, self._init)))
            waits.append(asyncio.create_task(watch_disk(self._limits, folder, allowance)))
            waits.append(asyncio.create_task(self._disk.watch()))
            if stop:
                waits.append(asyncio.create_task(_told(stop)))
            done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
            self.stopped = next(filter(None, (each.result() for each in done)), None)
        finally:
            self.seconds = time.monotonic() - began
            for each in waits:
                each.cancel()
            await finish(self._end())
        self._conclude()

    def _spawn(self, bwrap: Path, launch: Launch) -> None:
        env, nothing = {"PATH": SYSTEM_PATH}, subprocess.DEVNULL
        guard = subprocess.Popen(
            ["bash", "-c", _GUARD, f"{self._timeout + 0.001:.3f}"],
            stdin=subprocess.PIPE,
            stdout=nothing,
            stderr=nothing,
            env=env,
            process_group=0,
        )
        self._children.append(guard)
        with ExitStack() as stack:
            stack.callback(launch.close)
            out, err, status = (self._pipe(stack, take) for take in (self._print, self._complain, self._report))
            stdin = launch.stdin()
            stack.callback(stdin.close)
            self._children.append(
                subprocess.Popen(
                    [bwrap, "--json-status-fd", str(status), *launch.arguments],
                    stdin=stdin.fileno(),
                    stdout=out,
                    stderr=err,
                    pass_fds=[status, *(file.fileno() for file in launch.files)],
                    env=env,
                    umask=0o022,
                    process_group=guard.pid,
                )
            )

    def _pipe(self, stack: ExitStack, take: Callable[[bytes], None]) -> int:
        reading, writing = os.pipe()
        stack.callback(os.close, writing)
        os.set_blocking(reading, False)
        self._readers[reading] = take
        self._loop.add_reader(reading, self._read, reading)
        return writing

    def _read(self, descriptor: int) -> bool:
        try:
            data = os.read(descriptor, 1 << 20)
        except BlockingIOError:
            return False
        if data:
            self._readers[descriptor](data)
        else:
            self._loop.remove_reader(descriptor)
        return bool(data)

    def _print(self, data: bytes) -> None:
        self.log.add(data)
        self._disk.hear(data)
        if self.log.size > self._limits.output:
            self.stopped = f"it printed more than {amount(self._limits.output)}"
            if not self._flood.done():
                self._flood.set_result(self.stopped)
        elif self._on_output:
            self._loop.call_soon(self._on_output, data)  # so that its errors cannot cut the clearing-up short

    def _complain(self, data: bytes) -> None:
        self.stderr.add(data)
        self._print(data)

    def _report(self, data: bytes) -> None:
        self._status += data
        if not self._init.done() and (match := re.search(rb'"child-pid": (\d+)\D', self._status)):
            self._init.set_result(int(match[1]))
            self._mounts = self._unmounts.hold(int(match[1]))

    def _drain(self) -> None:
        for descriptor in self._readers:
            while self._read(descriptor):
                pass

    async def _end(self) -> None:
        if self._children:
            group = self._children[0].pid  # ours until the guard is reaped
            os.killpg(group, signal.SIGKILL)
            for child in self._children:
                await _ended(child.pid, group)
            self._drain()
            if self._init.done():
                await _ended(self._init.result(), group)
        self._drain()
        for descriptor in self._readers:
            self._loop.remove_reader(descriptor)
            os.close(descriptor)
        for child in self._children:
            child.wait()
            if child.stdin:
                child.stdin.close()
        if self._mounts is not None:
            self._unmounts.release(self._mounts)

    def _conclude(self) -> None:
        """bubblewrap reports an exit code only if it got as far as the command, and the command cannot forge one."""
        if self.stopped:
            return
        if match := re.search(rb'"exit-code": (\d+)', self._status):
            self.exit = int(match[1])
        elif self.seconds >= self._timeout:
            self.timed_out = True
            self.stopped = f"it ran past its time limit of {self._timeout:g} s"
        elif self._children[1].returncode < 0:
            raise SandboxFault("The sandbox was killed from outside. Is the machine short of memory?")
        elif self._disk.is_to_blame(failed=True):
            raise self._disk.fault(started=False)
        else:
            raise NeverStarted(f"The sandbox could not start: {self.stderr.kept(()).decode(errors='replace').strip()}")
