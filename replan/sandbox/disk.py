"""Noticing that the worker's disk filled up while a command ran, which says nothing about the command."""

import asyncio
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from replan.plans.errors import Fault, NotSent
from replan.workspace.content import is_full_disk

_COMPLAINT = re.compile(rb"No space left on device|Disk quota exceeded|ENOSPC|disk is full")
_LEAST_BYTES, _LEAST_FILES = 1 << 20, 16  # a file system refuses writes a little before its count reaches 0
_TRIAL_BYTES = 256 << 10
_LOOK_SECONDS = 0.05


class Disk:
    """The disk under `folder`, during one command. A command may remove its files as it fails, so look often."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._free: int | None = None
        self._was_full = self._was_filling = self._complained = False

    async def watch(self) -> None:
        """Look at the free space until cancelled."""
        while True:
            self._look()
            await asyncio.sleep(_LOOK_SECONDS)

    def _look(self) -> None:
        with suppress(OSError):
            status = os.statvfs(self._folder)
            free = status.f_bavail * status.f_frsize
            # A file system that does not count its blocks or its files gives 0 as their total.
            if (status.f_blocks and free < _LEAST_BYTES) or (status.f_files and status.f_favail < _LEAST_FILES):
                self._was_full = True
            if self._free is not None and self._free - free > free:  # at this rate, it is full before the next look
                self._was_filling = True
            self._free = free

    def hear(self, output: bytes) -> None:
        """Take a piece of what the command has printed."""
        if not self._complained and _COMPLAINT.search(output):
            self._complained = True
            self._look()

    def is_to_blame(self, *, failed: bool) -> bool:
        """Whether the command, which has ended, ran out of room. Its own word is not enough."""
        if not (failed or self._complained):
            return False
        self._look()
        return self._was_full or (self._complained and (self._was_filling or self._refuses_writes()))

    def _refuses_writes(self) -> bool:
        """A quota does not show in the free space."""
        try:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                file.write(bytes(_TRIAL_BYTES))
        except OSError as error:
            return is_full_disk(error)
        return False

    def fault(self, *, started: bool) -> Fault:
        kind = Fault if started else NotSent
        return kind(
            f"The disk that holds {self._folder} is full, or filled up during the command. "
            "Free some space on it, or move the worker's REPLAN_HOME to a larger disk."
        )
