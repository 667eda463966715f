"""A run's result into the user's folder, never over the user's own edits; or into a new folder."""

import asyncio
import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from replan.plans.errors import Refused, ReplanError
from replan.plans.files import WORKSPACE, Tree
from replan.sandbox.content import CHUNK
from replan.sandbox.delivery import changes, name_some, write_out
from replan.sandbox.entries import Entry, is_folder
from replan.sandbox.snapshot import STAGING
from replan.sandbox.trees import Difference, Trees


async def apply(trees: Trees, before: Tree, after: Tree, folder: Path) -> list[str]:
    """Gives the paths that it changed, relative to the folder.

    New content is first gathered beside its place, and then each path changes by one rename. Whenever that stops,
    every path is as it was or as it should be, so applying again finishes the job.
    """
    wanted = await changes(trees, before, after)
    try:
        with _staging(folder) as staging:
            steps = await asyncio.to_thread(_plan, folder, wanted)
            # Files get the present time, in the run's order. An older one would pass for stale with `make`.
            files = [(path, new) for path, _, new in steps if new and not is_folder(new)]
            files.sort(key=lambda file: file[1].mtime_ns)
            staged = {path: staging / str(number) for number, (path, _) in enumerate(files)}
            await write_out(trees, [(staged[path], entry) for path, entry in files])
            await asyncio.to_thread(_flush, [staged[path] for path, entry in files if entry.kind == "file"])
            if await asyncio.to_thread(_plan, folder, wanted) != steps:
                raise Refused(f"{str(folder)!r} changed meanwhile, so nothing was applied. Apply again.")
            _commit(folder, steps, staged)
    except OSError as error:
        raise ReplanError(f"Applying to {str(folder)!r} stopped: {error}. Mend that and apply again.") from error
    return [path for path, _, _ in steps]


async def export(trees: Trees, tree: Tree, folder: Path) -> None:
    """The whole workspace, with its modes and times."""
    items = [(folder / path.removeprefix(f"{WORKSPACE}/"), entry) async for path, entry in trees.walk(tree)]
    try:
        if os.path.lexists(folder) and (not folder.is_dir() or os.listdir(folder)):
            raise Refused(f"{str(folder)!r} is in use. Export into a new or an empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, entry in items:
            if is_folder(entry):
                path.mkdir(mode=0o700)
        await write_out(trees, [(path, entry) for path, entry in items if not is_folder(entry)])
        for path, entry in reversed(items):
            os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)
            if is_folder(entry):
                path.chmod(entry.mode)
    except OSError as error:
        raise ReplanError(f"Exporting to {str(folder)!r} stopped: {error}. Mend that and export anew.") from error


@contextlib.contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Inside the folder, since a rename cannot cross file systems."""
    if not folder.is_dir():
        raise Refused(f"The workspace {str(folder)!r} is no longer a folder. `replan export` gives the result.")
    staging = folder / STAGING
    with contextlib.ExitStack() as cleanup:
        handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        cleanup.callback(os.close, handle)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refused(f"Another run is being applied to {str(folder)!r}. Apply this one after it.") from None
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(mode=0o700)
        cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
        yield staging


def _flush(files: list[Path]) -> None:
    """Or a power cut could leave an empty file where the user's was."""
    for file in files:
        with contextlib.suppress(PermissionError), file.open("rb") as stream:  # its mode may forbid reading
            os.fsync(stream.fileno())


def _plan(folder: Path, wanted: list[Difference]) -> list[Difference]:
    """The changes that are still to be made. Refuses if the user's own work is in the way of any."""
    disk, touched = _Disk(folder), {path for path, _, _ in wanted}
    steps, conflicts = [], []
    for path, old, new in wanted:
        found = disk.status(path)
        barrier = next((parent for parent in _parents(path) if not disk.is_folder(parent)), None)
        if barrier and barrier not in touched and (new or disk.status(barrier)):
            conflicts.append(barrier)
        elif disk.has(path, new):
            continue
        elif new and is_folder(new) and not is_folder(old) and disk.is_folder(path):
            continue  # the user has that folder too, perhaps ignored, and it keeps its mode
        elif disk.has(path, old) or (found is None and old and new and is_folder(old) != is_folder(new)):
            steps.append((path, old, new))  # a swap of file and folder takes two moves, and may be half done
            if disk.is_folder(path) and not is_folder(new):
                conflicts += {f"{path}/{name}" for name in os.listdir(folder / path)} - touched
        else:
            conflicts.append(path)
    if conflicts:
        raise Refused(
            f"Nothing was applied, because you have changed what the run also changes: "
            f"{name_some(sorted(set(conflicts)))}. Move yours aside, or merge from `replan diff` or `replan export`."
        )
    return steps


def _commit(folder: Path, steps: list[Difference], staged: dict[str, Path]) -> None:
    modes = {}  # to set at the end, since a folder must be writable until then
    try:
        for parent in {(folder / path).parent for path, _, _ in steps}:
            if parent.is_dir() and not os.access(parent, os.W_OK) and _is_direct(folder, parent):
                mode = stat.S_IMODE(parent.stat().st_mode)
                parent.chmod(mode | 0o700)
                modes[parent] = mode
        for path, old, new in reversed(steps):
            if old and (new is None or is_folder(old) != is_folder(new)):
                with contextlib.suppress(FileNotFoundError):
                    (os.rmdir if is_folder(old) else os.unlink)(folder / path)
                modes.pop(folder / path, None)
        for path, old, new in steps:
            if new and is_folder(new):
                if not is_folder(old):
                    (folder / path).mkdir(mode=new.mode | 0o700)
                modes[folder / path] = new.mode | (folder / path).stat().st_mode & stat.S_ISGID
            elif new:
                staged[path].replace(folder / path)
    finally:
        for place in sorted(modes, reverse=True):
            place.chmod(modes[place])


def _is_direct(folder: Path, place: Path) -> bool:
    return place.resolve() == folder.resolve() / place.relative_to(folder)


def _parents(path: str) -> Iterator[str]:
    return (path[:end] for end, character in enumerate(path) if character == "/")


class _Disk:
    """The user's folder as it is now. Nothing is seen through a link."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: dict[str, os.stat_result | None] = {}

    def status(self, path: str) -> os.stat_result | None:
        if path not in self._seen:
            parent = path.rpartition("/")[0]
            self._seen[path] = None
            if not parent or self.is_folder(parent):
                with contextlib.suppress(FileNotFoundError):
                    self._seen[path] = os.lstat(self._folder / path)
        return self._seen[path]

    def is_folder(self, path: str) -> bool:
        found = self.status(path)
        return found is not None and stat.S_ISDIR(found.st_mode)

    def has(self, path: str, entry: Entry | None) -> bool:
        found = self.status(path)
        if found is None or entry is None:
            return found is None and entry is None
        if entry.kind == "link":
            return stat.S_ISLNK(found.st_mode) and os.readlink(self._folder / path) == entry.target
        if found.st_mode & 0o777 != entry.mode:
            return False
        if entry.kind == "folder":
            return stat.S_ISDIR(found.st_mode)
        if not stat.S_ISREG(found.st_mode) or found.st_size != entry.size:
            return False
        with (self._folder / path).open("rb") as file:
            return all(hashlib.sha256(file.read(CHUNK)).hexdigest() == digest for digest in entry.content)
