"""A worker's own folder on the local disk, and clearing up after it."""

import asyncio
import fcntl
import os
import stat
import tempfile
import threading
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_PREFIX = "sandbox-"
_LONG = 1000
_MAX_DISCARDED = 32


async def finish(work: Awaitable[T]) -> T:
    """Put off a cancellation until the work is done."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from (None if task.cancelled() else task.exception())
    return task.result()


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """A thread cannot be cancelled, and must not be left writing in a folder that is about to be removed."""
    return await finish(asyncio.to_thread(function, *arguments))


def remove(path: Path | str) -> None:
    """Remove whatever is there. Unlike `shutil.rmtree`, this copes with mode 000 and with any depth."""
    try:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
    except FileNotFoundError:
        return
    os.chmod(path, 0o700)
    folders = [str(path)]
    for folder in folders:
        for item in list(os.scandir(folder)):
            if not item.is_dir(follow_symlinks=False):
                os.unlink(item.path)
                continue
            os.chmod(item.path, 0o700)
            folders.append(item.path)
            if len(os.fsencode(item.path)) > len(os.fsencode(path)) + _LONG:
                folders[-1] = f"{path}/{uuid.uuid4().hex}"
                os.rename(item.path, folders[-1])
    for folder in reversed(folders):
        os.rmdir(folder)


def _lock(folder: Path, flags: int = 0) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


class Scratch:
    """Locked for as long as its worker lives, so a folder with no lock is a dead worker's, and is swept."""

    def __init__(self, parent: Path) -> None:
        self._remover = ThreadPoolExecutor(1, "remove")
        self._room = threading.Semaphore(_MAX_DISCARDED)
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        turn = _lock(parent)  # or a new folder could be swept before it is locked
        try:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
            self._held = _lock(self.path)
            for other in parent.glob(f"{_PREFIX}*"):
                try:
                    held = _lock(other, fcntl.LOCK_NB)
                except OSError:
                    continue
                remove(other)
                os.close(held)
        finally:
            os.close(turn)

    def fresh(self, kind: str) -> Path:
        """A path that nothing has yet."""
        return self.path / f"{kind}-{uuid.uuid4().hex[:12]}"

    def discard(self, path: Path) -> bool:
        """Remove it soon, as even an empty folder's removal may wait for the disk. False if too many are waiting."""
        if not self._room.acquire(blocking=False):
            return False
        self._remover.submit(remove, path).add_done_callback(lambda _: self._room.release())
        return True

    def close(self) -> None:
        self._remover.shutdown()
        remove(self.path)
        os.close(self._held)
