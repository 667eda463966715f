"""The embedded Temporal server: the development server, on loopback, with a database file and no UI."""

import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

from replan.plans.errors import ReplanError
from replan.stack.programs import Programs
from replan.stack.service import Service

_HOST = "127.0.0.1"
_STARTS = 3
_PRAGMAS = ["journal_mode=WAL", "synchronous=FULL"]
_CONFIGURATION = [
    "history.transferProcessorMaxPollRPS=10000",  # or each hand-off of a task costs 50 ms
    # Listings then lag by up to a second, and a short workflow is written to them once instead of three times.
    "history.visibilityProcessorMaxPollRPS=1",
    "history.visibilityTaskBatchSize=2000",
    "system.enableActivityEagerExecution=true",
    'frontend.httpAllowedHosts=["none.invalid"]',  # the HTTP API has no off switch, and a web page could post to it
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
        return f"{_HOST}:{self.record()['port']}"

    def start(self) -> None:
        if self.record().get("namespace") != self._namespace:
            self.stop()  # it creates namespaces only as it starts
        # It chooses several ports before it binds them, so a start can fail by chance.
        for _ in range(_STARTS - 1):
            with suppress(ReplanError):
                return self._start()
        return self._start()

    def _start(self) -> None:
        if self.process() is None:
            program = self._programs.temporal
            port = _free_port(self.record().get("port", 0))
            options = ["--headless", f"--ip={_HOST}", f"--port={port}", f"--namespace={self._namespace}"]
            options += ["--db-filename=temporal.db", "--log-level=error"]
            options += [f"--sqlite-pragma={pragma}" for pragma in _PRAGMAS]
            options += [f"--dynamic-config-value={value}" for value in _CONFIGURATION]
            self.spawn(
                [program, "server", "start-dev", *options], self._environment, port=port, namespace=self._namespace
            )
        self.await_ready(self._serves_the_namespace)

    def stop(self) -> None:
        self.end(signal.SIGTERM, 2)  # it may wait long for open polls, and its database survives a kill

    def _serves_the_namespace(self) -> bool:
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, self.record()["port"])):
                return False
        options = [f"--address={self.address}", f"--namespace={self._namespace}", "--command-timeout=5s"]
        command = [str(self._programs.temporal), "workflow", "count", *options]
        done = subprocess.run(command, env=self._environment, stdin=subprocess.DEVNULL, capture_output=True)
        return done.returncode == 0


def _free_port(wanted: int) -> int:
    """The port of last time if it is free, so that running workers and clients find the server again."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((_HOST, wanted))
        except OSError:
            probe.bind((_HOST, 0))
        return int(probe.getsockname()[1])
