"""Renames that never overwrite anything."""

import ctypes
import errno
import os
from pathlib import Path

_AT_FDCWD, _RENAME_NOREPLACE, _RENAME_EXCHANGE = -100, 1, 2
_LIBC = ctypes.CDLL(None, use_errno=True)


def move(source: Path, target: Path) -> None:
    """Rename to a path where nothing is. Raises `FileExistsError` if something is there."""
    try:
        _renameat2(source, target, _RENAME_NOREPLACE)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        _move_without_flags(source, target)


def exchange(one: Path, other: Path) -> None:
    """Swap two paths in one step, whatever kind of thing each is."""
    _renameat2(one, other, _RENAME_EXCHANGE)


def can_exchange(scratch: Path) -> bool:
    """Whether the file system of a scratch folder has `exchange`. NFS, for one, does not."""
    one, other = scratch / "one", scratch / "other"
    one.touch()
    other.touch()
    try:
        exchange(one, other)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return False
    return True


def _move_without_flags(source: Path, target: Path) -> None:
    """For a file system that has only plain renames. The target is first claimed, which fails if it is taken."""
    if source.is_dir() and not source.is_symlink():
        target.mkdir()
        source.rename(target)
    else:
        os.link(source, target, follow_symlinks=False)
        source.unlink()


def _renameat2(source: Path, target: Path, flags: int) -> None:
    if _LIBC.renameat2(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(target), flags):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), str(source), None, str(target))
