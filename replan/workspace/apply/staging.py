"""The staging folder, where `apply` and `export` gather files. It is inside the user's folder, since a rename cannot
cross file systems."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from replan.plans.errors import Refused
from replan.workspace.apply.moves import Moves
from replan.workspace.apply.user_folder import inherit
from replan.workspace.snapshot import STAGING

_RECORD = "moves.json"
"""While this file exists, the slots may hold the user's work."""


@contextlib.contextmanager
def staging_in(folder: Path) -> Iterator[Path]:
    """Lock a folder, deal with what a killed `apply` left in it, and give an empty staging folder."""
    staging = folder / STAGING
    with _opened(folder) as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"Another run is being written to {str(folder)!r}. Try again after it.") from None
        _clear(folder)
        try:
            staging.mkdir(mode=0o700)
            inherit(staging, folder.stat())
            (staging / ".gitignore").write_text("*\n")
            yield staging
        finally:
            if not (staging / _RECORD).exists():
                shutil.rmtree(staging, ignore_errors=True)


def record(staging: Path, moves: Moves) -> None:
    """Store the moves that are about to be made. The staging folder is then kept until `forget` is called."""
    draft = staging / "draft"
    with draft.open("w") as file:  # as JSON, which unlike msgpack can hold a name that is not UTF-8
        json.dump({"inode": staging.stat().st_ino, "moves": msgspec.to_builtins(moves)}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.rename(staging / _RECORD)
    with _opened(staging) as handle:
        os.fsync(handle)


def forget(staging: Path) -> None:
    (staging / _RECORD).unlink()


def _clear(folder: Path) -> None:
    staging, rescued = folder / STAGING, []
    if (staging / _RECORD).exists():
        rescued = _recorded(staging).rescue(folder)
        forget(staging)
    shutil.rmtree(staging, ignore_errors=True)
    if rescued:
        killed = "Nothing was applied. An earlier `apply` was killed, just as it had moved an edit of yours aside."
        raise Refused(" ".join([killed, *rescued, "Look them over, and apply again."]))


def _recorded(staging: Path) -> Moves:
    """The stored moves. A record that came with a copy or a clone of the folder is not followed."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        stored = json.loads((staging / _RECORD).read_bytes())
        if stored["inode"] == staging.lstat().st_ino:
            return msgspec.convert(stored["moves"], Moves)
    raise Refused(
        f"{str(staging)!r} was not left by an `apply` to this folder, and may hold files of yours. "
        "Move it away, and apply again."
    )


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield handle
    finally:
        os.close(handle)
