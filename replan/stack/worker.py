"""The embedded worker, and the rule that it never runs on with settings other than those of the latest command."""

import contextlib
import hashlib
import os
import re
import signal
import sys
from pathlib import Path

from replan.runtime.settings import Settings, is_setting
from replan.sandbox import mirrors
from replan.stack import sources
from replan.stack.programs import Say
from replan.stack.service import Service

MODULE = "replan.cli.main"
_GRACE_SECONDS = 10  # to cancel what the drain left, and exit

# What the libraries of the providers, and of OpenTelemetry, read.
_PROVIDERS = re.compile(
    r".*_(API_KEY|BASE_URL)|(ANTHROPIC|AZURE_OPENAI|GEMINI|GOOGLE|HF|OPENAI|OTEL)_.*|(HTTPS?|ALL|NO)_PROXY",
    re.IGNORECASE,
)

# Like `-m`, with the tools' folders last on the path, where a stray `json.py` in one of them shadows nothing.
_WITH_FOLDERS = "import runpy, sys; sys.path += {!a}; runpy.run_module({!a}, run_name='__main__', alter_sys=True)"


class Worker(Service):
    def __init__(self, folder: Path, say: Say) -> None:
        super().__init__("worker", folder)
        self._say = say
        self._ready = folder / "worker.ready"

    def folders(self, settings: Settings) -> list[str]:
        """Where it finds the tools' modules."""
        return sources.tool_folders(settings.tools, [*_current_folder(), *self.record().get("folders", [])])

    def differences(self, settings: Settings) -> list[str]:
        given, had = _fingerprints(settings, self.folders(settings)), self.record()["given"]
        return sorted(name for name in given | had if given.get(name) != had.get(name))

    def start(self, settings: Settings) -> None:
        if self.process():
            if changed := self.differences(settings):
                self._say(f"Restarting the worker, once its running steps end. Changed: {', '.join(changed)}")
                self.stop()
            elif self.record().get("ready") and not self._ready.exists():
                self.stop()  # it is already on its way out
        if self.process() is None:
            self._ready.unlink(missing_ok=True)
            folders = self.folders(settings)
            entry = ["-c", _WITH_FOLDERS.format(folders, MODULE)] if folders else ["-m", MODULE]
            self.spawn(
                [sys.executable, "-P", *entry, "worker"],
                environment(settings) | {"REPLAN_READY_FILE": str(self._ready)},
                given=_fingerprints(settings, folders),
                folders=folders,
                drain_seconds=settings.drain_seconds,
            )
        self.await_ready(self._ready.exists)

    def stop(self) -> None:
        self._ready.unlink(missing_ok=True)
        self.end(signal.SIGTERM, self.record().get("drain_seconds", 0) + _GRACE_SECONDS)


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
