"""A detached process that outlives the command which started it, and that a later command can find and stop."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from replan.common.text import printable
from replan.plans.errors import ReplanError

HOST = "127.0.0.1"
_START_SECONDS = 120
_LOG_BYTES = 20_000_000  # past this, the next start sets the log aside
_children: list[subprocess.Popen[bytes]] = []  # held so that a long-lived caller reaps them


class Process(NamedTuple):
    """A pid is used again, after a restart of the machine above all, so it counts only with its time of birth."""

    pid: int
    born: str | None

    @classmethod
    def of(cls, pid: int) -> "Process":
        return cls(pid, _born(pid))

    def alive(self) -> bool:
        _children[:] = [child for child in _children if child.poll() is None]
        return self.born is not None and _born(self.pid) == self.born

    def killed(self) -> bool:
        """Whether SIGKILL is on its way: tearing down a large process takes a moment."""
        with contextlib.suppress(OSError):
            pending = Path(f"/proc/{self.pid}/status").read_bytes().partition(b"\nShdPnd:")[2].split()
            return bool(pending and int(pending[0], 16) >> (signal.SIGKILL - 1) & 1)
        return False

    def send(self, number: signal.Signals) -> None:
        if self.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def ends_within(self, seconds: float) -> bool:
        return wait_until(lambda: not self.alive(), seconds)

    def end(self, polite: signal.Signals, patience: float) -> None:
        for number, seconds in ((polite, patience), (signal.SIGKILL, 30)):
            self.send(number)
            if self.ends_within(seconds):
                return
        raise ReplanError(f"Process {self.pid} does not end, even on SIGKILL. Is a disk or a mount stuck?")


def _born(pid: int) -> str | None:
    """The boot and the tick at which it started, which unlike a date do not move when the clock is set."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    state, threads, tick = fields[0], int(fields[17]), fields[19]
    if state in "ZX" and threads <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{tick}"


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Service:
    """One such process, with its record and its log in `folder`. The caller keeps two starts from overlapping."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.log = folder / f"{name}.log"
        self._record = folder / f"{name}.json"

    def record(self) -> dict[str, Any]:
        """What was noted at the last start, which is kept after the process has gone."""
        try:
            return dict(json.loads(self._record.read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError):  # a power cut can leave it empty
            return {}

    def process(self) -> Process | None:
        record = self.record()
        process = Process(record.get("pid", 0), record.get("born"))
        if process.alive() and process.killed():
            process.ends_within(30)
        return process if process.alive() else None

    def listen(self) -> socket.socket:
        """On the port of last time if it is free, so that running workers, open pages and links find it again."""
        try:
            return socket.create_server((HOST, self.record().get("port", 0)))
        except OSError:
            return socket.create_server((HOST, 0))

    def spawn(
        self, command: Sequence[str | Path], environment: Mapping[str, str], keep: Sequence[int] = (), **notes: object
    ) -> None:
        """`keep` has the file descriptors that it inherits."""
        if self.log.exists() and self.log.stat().st_size > _LOG_BYTES:
            self.log.replace(self.log.with_suffix(".log.old"))
        with self.log.open("ab") as log:
            log_start = log.tell()
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=keep,
                start_new_session=True,
            )
        _children.append(child)
        self._write({**Process.of(child.pid)._asdict(), "log_start": log_start, **notes})

    def await_ready(self, ready: Callable[[], bool]) -> None:
        """Also takes over the wait from a command that was interrupted in it."""
        if self.record().get("ready"):
            return
        if not wait_until(lambda: self.process() is None or ready(), _START_SECONDS):
            self.end(signal.SIGTERM, 5)
            raise ReplanError(f"The {self.name} process was not ready in {_START_SECONDS} s. {self._last_words()}")
        if self.process() is None:
            raise ReplanError(f"The {self.name} process stopped as it started. {self._last_words()}")
        self._write({**self.record(), "ready": True})

    def end(self, polite: signal.Signals, patience: float) -> None:
        if process := self.process():
            process.end(polite, patience)

    def _write(self, record: dict[str, Any]) -> None:
        draft = self._record.with_suffix(".new")
        draft.write_text(json.dumps(record))
        draft.replace(self._record)

    def _last_words(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(self.record()["log_start"], self.log.stat().st_size - 3000))
            return f"The end of {self.log}:\n{printable(log.read().decode(errors='replace').strip())}"
