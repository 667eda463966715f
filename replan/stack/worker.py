"""The embedded worker. It gets the settings of the latest command, but never at the cost of an outside effect."""

import contextlib
import hashlib
import os
import re
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from replan.plans.errors import ReplanError
from replan.runtime.settings import Settings, is_setting
from replan.sandbox import mirrors
from replan.stack import sources
from replan.stack.programs import Say
from replan.stack.service import Process, Service

if TYPE_CHECKING:
    from replan.stack.running_worker import RunningWorker

MODULE = "replan.cli.main"
_GRACE_SECONDS = 10  # to cancel what the drain left, and exit
_IDLE_SECONDS = 1  # a worker with no work has ended by then
_LOOK_SECONDS = 0.5

# What the libraries of the providers, and of OpenTelemetry, read.
_PROVIDERS = re.compile(
    r".*_(API_KEY|BASE_URL)|(ANTHROPIC|AZURE_OPENAI|GEMINI|GOOGLE|HF|OPENAI|OTEL)_.*|(HTTPS?|ALL|NO)_PROXY",
    re.IGNORECASE,
)

# Like `-m`, with the tools' folders last on the path, where a stray `json.py` in one of them shadows nothing.
_WITH_FOLDERS = "import runpy, sys; sys.path += {!a}; runpy.run_module({!a}, run_name='__main__', alter_sys=True)"


class Busy(Exception):
    """The worker has to be replaced, but it has outside effects in flight."""


class Worker(Service):
    def __init__(self, folder: Path, say: Say, given_up: threading.Event) -> None:
        """Setting `given_up`, from another thread, ends a wait for outside effects with an error."""
        super().__init__("worker", folder)
        self._say, self._given_up = say, given_up
        self._ready = folder / "worker.ready"

    def folders(self, settings: Settings) -> list[str]:
        """Where it finds the tools' modules."""
        return sources.tool_folders(settings.tools, [*_current_folder(), *self.record().get("folders", [])])

    def differences(self, settings: Settings, folders: list[str]) -> list[str]:
        given, had = _fingerprints(settings, folders), self.record()["given"]
        return sorted(name for name in given | had if given.get(name) != had.get(name))

    def start(self, settings: Settings, *, even_if_busy: bool) -> Settings:
        """See that a worker runs with these settings, and give them with whatever it has kept for live runs."""
        folders = self.folders(settings)
        if (process := self.process()) is None:
            self._launch(environment(settings), _notes(settings, folders))
        elif self.differences(settings, folders) or self._is_leaving():
            return self._replace(process, settings, folders, even_if_busy)
        self.await_ready(self._ready.exists)
        return settings

    def _is_leaving(self) -> bool:
        return bool(self.record().get("ready")) and not self._ready.exists()

    def _replace(self, process: Process, settings: Settings, folders: list[str], even_if_busy: bool) -> Settings:
        from replan.stack.handover import hand_over

        old, record = _look_at(process), self.record()
        settings, folders, kept = hand_over(old, record["folders"], settings, folders)
        changed = self.differences(settings, folders)
        must_go = bool(changed) or self._is_leaving()
        if must_go and not even_if_busy and old.effects():
            raise Busy
        for name, run in sorted(kept.items()):
            self._say(f"The worker keeps {name}, which this shell lacks and the run {run} needs.")
        if changed:
            self._say(f"Restarting the worker, once its running steps end. Changed: {', '.join(changed)}")
        try:
            if must_go:
                self.stop()
                self._launch(environment(settings), _notes(settings, folders))
            self.await_ready(self._ready.exists)
        except ReplanError:
            if self.process() is None and old.environment:  # or live runs would lose their worker, and its secrets
                self._say("The new worker did not start, so one with the earlier settings is started again.")
                self._launch(old.environment, {name: record.get(name) for name in _notes(settings, folders)})
                with contextlib.suppress(ReplanError):
                    self.await_ready(self._ready.exists)
            raise
        return settings

    def _launch(self, variables: dict[str, str], notes: dict[str, Any]) -> None:
        self._ready.unlink(missing_ok=True)
        entry = ["-c", _WITH_FOLDERS.format(notes["folders"], MODULE)] if notes["folders"] else ["-m", MODULE]
        command = [sys.executable, "-P", *entry, "worker"]
        self.spawn(command, variables | {"REPLAN_READY_FILE": str(self._ready)}, **notes)

    def wait_for_effects(self) -> bool:
        """Wait until the outside effects that are in flight now have ended. Gives whether there were any."""
        if (process := self.process()) is None:
            return False
        worker = _look_at(process)
        if not (awaited := worker.effects()):
            return False
        names = ", ".join(f'"{node}" of run {run}' for run, node in sorted(awaited)[:5])
        self._say(
            f"The worker has to stop, but it is running an outside effect: {names}. Waiting for that to end. "
            "`replan down --now` interrupts it, and its outcome is then unknown."
        )
        while awaited and process.alive():
            if self._given_up.wait(_LOOK_SECONDS):
                raise ReplanError("The wait for the worker's outside effects was given up.")
            if (still := worker.effects({run for run, _ in awaited})) is not None:
                awaited &= still
        return True

    def interrupt(self) -> None:
        """Tell the worker to stop all of its work at once."""
        if process := self.process():
            process.send(signal.SIGTERM)
            process.send(signal.SIGINT)

    def stop(self, *, now: bool = False) -> None:
        """Drain the worker, and kill it if it overstays. Unless `now`, that waits for its outside effects."""
        record = self.record()
        if not now and not record.get("finishes_effects"):  # its drain would cut them short, so wait for a gap first
            while self.wait_for_effects():
                pass
        self._ready.unlink(missing_ok=True)
        if (process := self.process()) is None:
            return
        process.send(signal.SIGTERM)
        if not now and not process.ends_within(_IDLE_SECONDS):
            self.wait_for_effects()
            while not process.ends_within(record["drain_seconds"]) and self.wait_for_effects():
                pass
        process.end(signal.SIGTERM, _GRACE_SECONDS)


def _look_at(process: Process) -> "RunningWorker":
    from replan.stack.running_worker import RunningWorker  # the database's libraries are slow to load

    return RunningWorker(process.pid)


def _notes(settings: Settings, folders: list[str]) -> dict[str, Any]:
    """What a worker's record says of it. A worker of an earlier release does not finish its effects as it drains."""
    return {
        "given": _fingerprints(settings, folders),
        "folders": folders,
        "drain_seconds": settings.drain_seconds,
        "finishes_effects": settings.drain_seconds > 0,
    }


def environment(settings: Settings) -> dict[str, str]:
    """For a process of Replan's own that has just these settings, and starts in another folder."""
    inherited = {name: value for name, value in os.environ.items() if not is_setting(name)}
    return inherited | settings.environment() | {"PYTHONPATH": os.pathsep.join(sources.python_path())}


def _current_folder() -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        return [os.getcwd()]
    return []


def _fingerprints(settings: Settings, folders: list[str]) -> dict[str, str]:
    """A digest of each thing that the worker reads once, under the name by which a person knows it."""
    given: dict[str, object] = {name: value for name, value in os.environ.items() if _PROVIDERS.fullmatch(name)}
    given |= mirrors.settings()
    given |= settings.environment()
    given["Replan's own code"] = (os.path.realpath(sys.prefix), sources.stamps(sources.own_files()))
    if settings.tools:
        given["the tools' source"] = sources.stamps(sources.tool_files(settings.tools, folders))
    named = [settings.mcp, settings.temporal_ca, settings.temporal_cert, settings.temporal_key]
    named += [settings.signing_key, *settings.trusted_keys]
    given |= {str(file): sources.stamps([file]) for file in named if file}
    return {name: hashlib.sha256(ascii(value).encode()).hexdigest() for name, value in given.items()}
