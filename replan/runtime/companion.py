"""A small process that tells Postgres that a worker is alive while the worker is too busy to say so itself.

A worker reports from its event loop. A tool can hold that loop up for minutes, with one long C call or with blocking
code in an `async def`. Other workers would then take its nodes over, and its commands would be killed half-way.

The worker keeps two times in a file in memory: when its next report is overdue, and when it counts as hung. Between
the two, the companion reports for it, unless the worker's process is stopped. The companion ends with the worker.

This file is also the companion's program, so it imports nothing else of Replan.
"""

import os
import signal
import struct
import subprocess
import sys
import time

_TIMES = struct.Struct("dd")  # by `time.monotonic`, which is the same clock in both processes
_URL = "REPLAN_DATABASE_URL"
_OVERDUE_SECONDS = 0.75
_LOOK_SECONDS = 0.25
_REPORT_SECONDS = 10
_LIGHT_SECONDS = 5
"""For this long the companion does without the database driver, so that a short-lived worker never pays for it."""


class Companion:
    """The worker's side."""

    def __init__(self, database_url: str, statement: str, worker: str) -> None:
        """`statement` is the SQL that says that a worker is alive. Its one parameter is the worker's name."""
        self._times = os.memfd_create("replan-companion")
        self._command = [sys.executable, "-P", __file__, str(os.getpid()), str(self._times), statement, worker]
        self._environment = {**os.environ, _URL: database_url}  # not an argument, which other users can read
        self._reported = self._patience = 0.0
        self._share()
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[self._times],
            start_new_session=True,  # out of the reach of Ctrl-C
        )

    def _share(self) -> None:
        os.pwrite(self._times, _TIMES.pack(self._reported + _OVERDUE_SECONDS, self._reported + self._patience), 0)

    def cover(self, seconds: float) -> None:
        """Note that work begins which may keep the worker busy for this long."""
        if seconds > self._patience:
            if not self._patience:
                self._reported = time.monotonic()
            self._patience = seconds
            self._share()

    def reported(self, patience: float) -> None:
        """Note that the worker has just reported. `patience` is how long its work may keep it busy: 0 with no work."""
        self._reported, self._patience = time.monotonic(), patience
        self._share()
        if self._process.poll() is not None:
            self._process = self._start()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._times)


def _is_needed(pid: int, times: int) -> bool:
    """Whether the worker is overdue, and is neither hung nor stopped by a signal or a debugger."""
    overdue, hung = _TIMES.unpack(os.pread(times, _TIMES.size, 0))
    if not overdue < time.monotonic() < hung:
        return False
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            state = file.read().rpartition(b")")[2].split()[0]
    except OSError:
        return False
    return state not in (b"T", b"t", b"Z")


async def _keep_reporting(pid: int, times: int, statement: str, worker: str) -> None:
    import asyncio

    import asyncpg

    asyncio.get_running_loop().add_reader(os.pidfd_open(pid), os._exit, 0)  # even while it waits for Postgres
    connection = None
    while os.getppid() == pid:
        if _is_needed(pid, times):
            try:
                async with asyncio.timeout(_REPORT_SECONDS):
                    # With no cache of statements it keeps nothing in the session, so a connection pooler does no harm.
                    connection = connection or await asyncpg.connect(os.environ[_URL], statement_cache_size=0)
                    await connection.execute(statement, worker)
            except Exception:  # Postgres is out of reach, which the worker's own log says
                if connection:
                    connection.terminate()
                connection = None
        await asyncio.sleep(_LOOK_SECONDS)


def _main(pid: int, times: int, statement: str, worker: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor may send it to both, and the worker then drains
    began = time.monotonic()
    while os.getppid() == pid:
        if _is_needed(pid, times) or time.monotonic() - began > _LIGHT_SECONDS:
            import asyncio

            return asyncio.run(_keep_reporting(pid, times, statement, worker))
        time.sleep(_LOOK_SECONDS)
    return None


if __name__ == "__main__":
    _main(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
