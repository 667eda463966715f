"""The programs that the embedded stack needs, installed into the user's cache on first use."""

import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from replan.common.text import trim
from replan.plans.errors import ReplanError
from replan.runtime.settings import Settings

CHANNEL = "conda-forge"
COMPLETE = ".complete"
"""Written last. Programs hold their own path, so a finished install cannot be renamed into place."""

Say = Callable[[str], None]


def say_on_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class Programs:
    """Each program has a prefix of its own, so that nothing is downloaded before it is needed."""

    def __init__(self, cache: Path, say: Say = say_on_stderr) -> None:
        self._folder = cache / "programs" / platform.machine()
        self._say = say

    @property
    def postgres(self) -> Path:
        """The server; `initdb`, `psql` and the others lie beside it."""
        return self._installed("postgresql", "18", megabytes=42) / "postgres"

    @property
    def temporal(self) -> Path:
        return self._installed("temporalio-cli", "1.7", megabytes=48) / "temporal"

    @property
    def bwrap(self) -> Path:
        return self._installed("bubblewrap", "0.11", megabytes=2) / "bwrap"

    def has(self, package: str) -> bool:
        return any(self._folder.glob(f"{package}-*/{COMPLETE}"))

    def _installed(self, package: str, version: str, megabytes: int) -> Path:
        prefix = self._folder / f"{package}-{version}"
        if not (prefix / COMPLETE).exists():
            self._say(f"Downloading {package} {version} from {CHANNEL} (about {megabytes} MB, once) into {prefix}")
            # A process of its own: the solver's memory goes with it, and the caller may have an event loop running.
            command = [sys.executable, "-P", "-m", "replan.stack.install", f"{package} {version}.*", str(prefix)]
            done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            if not (prefix / COMPLETE).exists():
                raise ReplanError(
                    f"{package} could not be installed from {CHANNEL} into {prefix}. Check the network and that "
                    f"REPLAN_CACHE can be written, then try again.\n{trim(done.stderr.strip(), 1500)}"
                )
        return prefix / "bin"


def bwrap(settings: Settings) -> Path:
    """All that a worker needs beside outside servers."""
    return Programs(settings.cache).bwrap
