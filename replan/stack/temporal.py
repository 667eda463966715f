"""The embedded Temporal server: the development server, behind a gate, with a database file and no UI."""

import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from replan.plans.errors import ReplanError
from replan.runtime.settings import tunnel_name
from replan.stack import gate
from replan.stack.programs import Programs
from replan.stack.service import HOST, Service

_STARTS = 3
_PRAGMAS = ["journal_mode=WAL", "synchronous=FULL"]
_CONFIGURATION = [
    "history.transferProcessorMaxPollRPS=10000",  # or each hand-off of a task costs 50 ms
    # Listings then lag by up to a second, and a short workflow is written to them once instead of three times.
    "history.visibilityProcessorMaxPollRPS=1",
    "history.visibilityTaskBatchSize=2000",
    "history.visibilityProcessorSchedulerWorkerCount=1",  # so that live runs do not queue behind them for SQLite
    "system.enableActivityEagerExecution=true",
]


class Temporal(Service):
    def __init__(self, folder: Path, programs: Programs, namespace: str = "default") -> None:
        super().__init__("temporal", folder)
        self._programs = programs
        self._namespace = namespace
        self._environment = {"HOME": str(folder)}  # so that the user's own Temporal profiles play no part

    @property
    def address(self) -> str:
        """Where it listens, or last did."""
        return f"{HOST}:{self.record()['port']}"

    def start(self) -> None:
        if self.record().get("namespace") != self._namespace:
            self.stop()  # it creates namespaces only as it starts
        # It chooses several ports before it binds them, so a start can fail by chance.
        for _ in range(_STARTS - 1):
            with suppress(ReplanError):
                return self._start()
        try:
            return self._start()
        except ReplanError as error:
            if "bwrap: " not in str(error):
                raise
            from replan.sandbox.sandbox import CURE

            raise ReplanError(f"{error}\n{CURE.format(bwrap=self._programs.bwrap)}") from None

    def _start(self) -> None:
        if self.process() is None:
            options = ["--headless", f"--ip={HOST}", f"--port={gate.PORT}", f"--namespace={self._namespace}"]
            options += ["--db-filename=temporal.db", "--log-level=error"]
            options += [f"--sqlite-pragma={pragma}" for pragma in _PRAGMAS]
            options += [f"--dynamic-config-value={value}" for value in _CONFIGURATION]
            server = [self._programs.bwrap, self._programs.temporal, "server", "start-dev", *options]
            with self.listen() as listener:
                port, kept = listener.getsockname()[1], listener.fileno()
                script = [sys.executable, "-ISu", gate.__file__, "outside", str(kept), tunnel_name(f"{HOST}:{port}")]
                self.spawn(
                    [*script, *map(str, server)], self._environment, [kept], port=port, namespace=self._namespace
                )
        self.await_ready(self._serves_the_namespace)

    def stop(self) -> None:
        self.end(signal.SIGTERM, 10)

    def _serves_the_namespace(self) -> bool:
        options = [f"--address={self.address}", f"--namespace={self._namespace}", "--command-timeout=5s"]
        command = [str(self._programs.temporal), "workflow", "count", *options]
        done = subprocess.run(command, env=self._environment, stdin=subprocess.DEVNULL, capture_output=True)
        return done.returncode == 0
