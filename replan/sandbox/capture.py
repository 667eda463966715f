"""Turning what a command left on disk into a tree. Nothing may still be running in the folder."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from replan.common.files import HOME, Tree
from replan.plans.errors import Refused
from replan.sandbox.limits import Limits, amount
from replan.sandbox.scratch import in_thread
from replan.workspace.content import holds
from replan.workspace.entries import TOPS, Entry, split
from replan.workspace.trees import Trees

CACHES = frozenset({"__pycache__", ".pytest_cache"})

Marks = Mapping[str, tuple[int, ...]]
"""How each path of a plain copy stood before the command ran."""


def _is_cache(path: str) -> bool:
    return path == f"{HOME}/.cache" or path.rpartition("/")[2] in CACHES


def _mark(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode


def _scan(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Every path but caches, parents first. A folder that its owner may not enter is opened up."""
    os.chmod(root, 0o700)
    ahead = [top for top in TOPS if os.path.lexists(root / top)]
    while ahead:
        path = ahead.pop()
        status = os.lstat(f"{root}/{path}")
        yield path, status
        if stat.S_ISDIR(status.st_mode):
            if status.st_mode & 0o700 != 0o700:
                os.chmod(f"{root}/{path}", 0o700)
            inside = (f"{path}/{name}" for name in os.listdir(f"{root}/{path}"))
            ahead += (each for each in inside if not _is_cache(each))


def survey(root: Path) -> Marks:
    found = list(_scan(root))
    for path, status in reversed(found):
        if stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 != 0o700:
            os.chmod(f"{root}/{path}", stat.S_IMODE(status.st_mode))
    return {path: _mark(status) for path, status in found}


@dataclass
class _Found:
    modes: dict[str, int] = field(default_factory=dict)  # of each path that was written
    gone: list[str] = field(default_factory=list)
    remade: list[str] = field(default_factory=list)  # folders that no longer show what the view has in them


def _is_opaque(place: str) -> bool:
    with suppress(OSError):
        return os.getxattr(place, "user.overlay.opaque") == b"y"
    return False


def _leak(path: str, secrets: Sequence[bytes]) -> Refused:
    shown = os.fsencode(path)
    for secret in sorted(secrets, key=len, reverse=True):
        shown = shown.replace(secret, b"***")
    return Refused(f"it left a secret in {os.fsdecode(shown)!r}")


def _inspect(root: Path, marks: Marks | None, limits: Limits, secrets: Sequence[bytes]) -> _Found:
    found, files, size, unseen = _Found(), [], 0, set(marks or ())
    for path, status in _scan(root):
        place, kind = f"{root}/{path}", stat.S_IFMT(status.st_mode)
        unseen.discard(path)
        if marks and marks.get(path) == _mark(status):
            continue
        if kind != stat.S_IFDIR and (path in TOPS or kind not in (stat.S_IFREG, stat.S_IFLNK)):
            found.gone.append(path)  # a whiteout, or something that a tree cannot hold
            continue
        text = os.fsencode(f"{path}\0{os.readlink(place)}" if kind == stat.S_IFLNK else path)
        if any(secret in text for secret in secrets):
            raise _leak(path, secrets)
        split(path)
        if path not in TOPS:
            found.modes[path] = status.st_mode & 0o777
        if kind == stat.S_IFREG:
            files.append(path)
            size += status.st_size
        elif kind == stat.S_IFDIR and marks is None:
            os.chmod(place, 0o700)
            if _is_opaque(place):
                found.remade.append(path)
        if size > limits.delta or len(found.modes) > limits.delta_paths:
            raise Refused(
                f"its changes are too large to keep: over {amount(limits.delta)} or {limits.delta_paths} paths"
            )
    for path in files:  # only now, as hard links share their mode
        if not found.modes[path] & stat.S_IRUSR:
            os.chmod(f"{root}/{path}", 0o600)
        if secrets and holds(f"{root}/{path}", secrets):
            raise _leak(path, secrets)
    found.gone += unseen
    return found


async def captured(
    trees: Trees, view: Tree, root: Path, marks: Marks | None, limits: Limits, secrets: Sequence[bytes], by_model: bool
) -> Tree:
    """The view with the changes in `root`, which is an overlay's upper layer or, with `marks`, a whole copy.

    Raises Refused, with nothing uploaded, if they cannot be kept.
    """
    found = await in_thread(_inspect, root, marks, limits, secrets)
    edits: dict[str, Entry | None] = dict.fromkeys(found.gone)
    for folder in found.remade:
        edits.update({path: None async for path, _ in trees.walk(view, folder)})
    if found.modes:
        entries = await trees.store_files(root / path for path in found.modes)
        for (path, mode), entry in zip(found.modes.items(), entries, strict=True):
            edits[path] = replace(entry, mode=mode)
    return await trees.edit(view, edits, by_model=by_model)
