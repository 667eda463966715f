"""The embedded stack of one home: Postgres, Temporal, a worker and the console, less what the settings put outside."""

import contextlib
import os
import stat
import threading
from collections.abc import Iterator
from typing import Any

from filelock import FileLock, Timeout

from replan.plans.errors import Refused, ReplanError
from replan.runtime.masking import without_password
from replan.runtime.settings import Settings
from replan.stack.console import Console
from replan.stack.postgres import Postgres
from replan.stack.programs import Programs, Say, say_on_stderr
from replan.stack.temporal import Temporal
from replan.stack.worker import Busy, Worker

_PLAIN_TEMPORAL = dict.fromkeys(["temporal_tls", "temporal_ca", "temporal_cert", "temporal_key", "temporal_api_key"])


class Stack:
    def __init__(self, settings: Settings, say: Say = say_on_stderr) -> None:
        self._settings = settings
        self._say = say
        self._home = settings.home.resolve()
        self._programs = Programs(settings.cache, say)
        self._postgres = Postgres(self._home, self._programs)
        self._temporal = Temporal(self._home, self._programs, settings.temporal_namespace)
        self._given_up = threading.Event()
        self._worker = Worker(self._home, say, self._given_up)
        self._console = Console(self._home)

    def up(self, worker: bool = True, *, beside_cluster: bool = False) -> Settings:
        """Start whatever is not running, and give the settings with both servers filled in.

        Where both servers are outside, the cluster has its own workers: a local one is started only with
        `beside_cluster`, though one that is running is always kept to these settings.
        """
        if not worker or (self.is_cluster and not beside_cluster and self._worker.process() is None):
            return self.servers()
        try:
            return self._start_worker(even_if_busy=False)
        except Busy:
            self._worker.wait_for_effects()  # with no lock held, so the worker and other commands go on meanwhile
            return self._start_worker(even_if_busy=True)  # its drain finishes any effect that has begun since

    def give_up(self) -> None:
        """End the wait of an `up` in another thread for the worker's outside effects."""
        self._given_up.set()

    def _start_worker(self, *, even_if_busy: bool) -> Settings:
        with self._lock("worker"):
            resolved = self.servers()
            _ = self._programs.bwrap  # installed here, where the user sees the download
            workers_own = self._worker.start(resolved, even_if_busy=even_if_busy)
            with self._lock("console"):
                if self._console.process() or (resolved.console and not resolved.console_url and not self.is_cluster):
                    self._console.start(workers_own, self._worker.record()["given"])
        return resolved

    def console(self) -> str:
        """The console's URL. Unless the settings name one, this home's is started if need be, and waited for."""
        if self._settings.console_url:
            return self._settings.console_url
        resolved = self.servers()
        with self._lock("console"):
            self._console.start(resolved)
            self._console.await_ready(self._console.answers)
        return self._console.url

    def servers(self) -> Settings:
        """For commands that only look: the worker is left as it is, and is not waited for."""
        if self.is_cluster:
            return self._settings
        with self._lock("servers"):
            if self._settings.database_url is None:
                self._postgres.start()
            if self._settings.temporal_address is None:
                self._temporal.start()
            return self._filled_in(postgres=True, temporal=True)

    def running_servers(self) -> Settings:
        """The settings with those embedded servers filled in that are running. Nothing is started."""
        return self._filled_in(postgres=bool(self._postgres.process()), temporal=bool(self._temporal.process()))

    def _filled_in(self, *, postgres: bool, temporal: bool) -> Settings:
        found: dict[str, object] = {"home": self._home}
        if postgres and self._settings.database_url is None:
            found["database_url"] = self._postgres.url
        if temporal and self._settings.temporal_address is None:
            found |= {**_PLAIN_TEMPORAL, "temporal_address": self._temporal.address}
        return self._settings.model_copy(update=found)

    def down(self, *, now: bool = False) -> None:
        """Stop all that this home started, whatever the settings now say. The data stays.

        Outside effects in flight are waited for, unless `now` is set or the worker's drain is 0 seconds.
        """
        if not self._home.exists():
            return
        if now:
            self.check_home()
            self._worker.interrupt()  # before the lock, which a command that waits for an effect may hold
        with self._lock("worker"):
            self._worker.stop(now=now or self._worker.record().get("drain_seconds") == 0)
            with self._lock("console"):
                self._console.stop()
            with self._lock("servers"):
                self._temporal.stop()
                self._postgres.stop()

    def status(self) -> dict[str, dict[str, Any] | None]:
        """None stands for a part that is not running. An outside server has no pid, and is not tried."""
        temporal, postgres, worker = self._temporal.process(), self._postgres.process(), self._worker.process()
        parts: dict[str, dict[str, Any] | None] = {
            "temporal": {"address": self._temporal.address, "pid": temporal.pid} if temporal else None,
            "postgres": {"url": self._postgres.url, "pid": postgres.pid} if postgres else None,
            "worker": {"pid": worker.pid} if worker else None,
            "console": {"url": self._console.url} if self._console.process() else None,
        }
        if self._settings.console_url:
            parts["console"] = {"url": self._settings.console_url}
        if self._settings.temporal_address:
            parts["temporal"] = {"address": self._settings.temporal_address, "pid": None}
        if self._settings.database_url:
            parts["postgres"] = {"url": without_password(self._settings.database_url), "pid": None}
        return parts

    def is_own(self) -> bool:
        """Whether the settings name an embedded server. Only this machine reaches those, so every worker is here."""
        return self._settings.database_url == self._postgres.url or (
            self._temporal.process() is not None and self._settings.temporal_address == self._temporal.address
        )

    def worker_differences(self) -> list[str]:
        """The names of what the latest worker, running or not, was given otherwise than one started now would be."""
        return self._worker.differences(self.servers(), self.tool_folders()) if self._worker.record() else []

    def missing_programs(self) -> list[str]:
        """The packages of the embedded servers that have yet to be downloaded."""
        outside = {"postgresql": self._settings.database_url, "temporalio-cli": self._settings.temporal_address}
        return [package for package in outside if not outside[package] and not self._programs.has(package)]

    def tool_folders(self) -> list[str]:
        """Where a worker started now would find the tools. Refused if it would not."""
        return self._worker.folders(self._settings)

    @property
    def is_cluster(self) -> bool:
        return self._settings.is_cluster

    @contextlib.contextmanager
    def _lock(self, part: str) -> Iterator[None]:
        """The worker has a lock of its own, so that its drain holds up no command that only looks."""
        lock = FileLock(self._home / f"{part}.lock")
        try:
            self._make_home()
            try:
                lock.acquire(timeout=3)
            except Timeout:
                self._say(f"Waiting for another command, which is starting or stopping the {part}")
                lock.acquire()
            yield
        except OSError as error:
            raise ReplanError(f"The stack in {self._home} (REPLAN_HOME) cannot be managed: {error}") from error
        finally:
            lock.release()

    def _make_home(self) -> None:
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.check_home()
        if self._home.stat().st_mode & 0o077:
            self._home.chmod(0o700)

    def check_home(self) -> None:
        if not self._home.exists():
            return
        found = self._home.stat()
        if found.st_uid != os.geteuid() or found.st_mode & stat.S_ISVTX:
            raise Refused(f"REPLAN_HOME is {self._home}, which is shared or another user's. Name a folder of your own.")
