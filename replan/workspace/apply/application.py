"""A run's result into the user's folder, never over the user's own edits; or into a new folder."""

import asyncio
import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from replan.common.files import WORKSPACE, Tree
from replan.plans.errors import Refused, ReplanError
from replan.workspace.apply import renames
from replan.workspace.apply.moves import Changed, Move, Moves
from replan.workspace.apply.signals import cancelled_by_signals
from replan.workspace.apply.staging import forget, record, staging_in
from replan.workspace.apply.user_folder import UserFolder, inherit, take_owner
from replan.workspace.entries import is_folder
from replan.workspace.result_changes import changes, write_out
from replan.workspace.snapshot import STAGING
from replan.workspace.trees import Difference, Trees


async def apply(trees: Trees, before: Tree, after: Tree, folder: Path) -> list[str]:
    """Make all of a run's changes or none, and give the paths that changed, relative to the folder.

    After a kill, every path is as it was or as it should be, so applying again finishes the job.
    """
    wanted = await changes(trees, before, after)
    if not folder.is_dir():
        raise Refused(f"The workspace {str(folder)!r} is no longer a folder. `replan export` gives the result.")
    try:
        with cancelled_by_signals(), staging_in(folder) as staging:
            steps = await asyncio.to_thread(_plan, folder, wanted)
            moves = _moves(steps, can_exchange=renames.can_exchange(staging))
            moves = await _gather(trees, folder, moves)
            remarks = await _make(folder, Moves(moves, _read_only(folder, moves)))
            _set_folder_modes(folder, steps)
    except OSError as error:
        raise ReplanError(_stopped(folder, error)) from error
    if remarks:
        raise ReplanError(" ".join(["The run was applied, but you wrote into a folder that it removes.", *remarks]))
    return [path for path, _, _ in steps]


async def export(trees: Trees, tree: Tree, folder: Path) -> None:
    """Write the whole workspace, with its modes and times. If that is interrupted, nothing is left behind."""
    items = [(path.removeprefix(f"{WORKSPACE}/"), entry) async for path, entry in trees.walk(tree)]
    items = [(path, entry) for path, entry in items if path.partition("/")[0] != STAGING]
    try:
        _require_empty(folder)
        with cancelled_by_signals(), _created(folder), staging_in(folder) as staging:
            gathered, owner = staging / "workspace", folder.stat()
            gathered.mkdir()
            for path, entry in items:
                if is_folder(entry):
                    (gathered / path).mkdir(mode=0o700)
            await write_out(trees, [(gathered / path, entry) for path, entry in items if not is_folder(entry)])
            for path, _ in items:
                inherit(gathered / path, owner)
            await asyncio.sleep(0)  # the last moment at which it can be cancelled
            _require_empty(folder)
            for name in os.listdir(gathered):
                renames.move(gathered / name, folder / name)
            for path, entry in reversed(items):
                os.utime(folder / path, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)
                if is_folder(entry):
                    (folder / path).chmod(entry.mode)
    except OSError as error:
        raise ReplanError(f"Exporting to {str(folder)!r} stopped: {error}. Mend that and export anew.") from error


def _require_empty(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or set(os.listdir(folder)) - {STAGING}):
        raise Refused(f"{str(folder)!r} is in use. Export into a new or an empty folder.")


@contextlib.contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Create a folder and those above it. If the block fails, the new ones that are still empty are removed."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        for each in reversed(missing):
            each.mkdir(exist_ok=True)
            inherit(each, each.parent.stat())
        yield
    except BaseException:
        for each in missing:
            with contextlib.suppress(OSError):
                each.rmdir()
        raise


def _stopped(folder: Path, error: OSError) -> str:
    return f"Applying to {str(folder)!r} stopped: {error}. Mend that and apply again."


def _flush(files: list[Path]) -> None:
    """Or a power cut could leave an empty file where the user's was."""
    for file in files:
        with contextlib.suppress(PermissionError), file.open("rb") as stream:  # its mode may forbid reading
            os.fsync(stream.fileno())


def _plan(folder: Path, wanted: list[Difference]) -> list[Difference]:
    """The changes that are still to be made. Refuses if the user's own work is in the way of any."""
    disk, touched = UserFolder(folder), {path for path, _, _ in wanted}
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
            steps.append((path, old if found else None, new))  # a swap of file and folder may be half done
            if disk.is_folder(path) and not is_folder(new):
                conflicts += {f"{path}/{name}" for name in os.listdir(folder / path)} - touched
        else:
            conflicts.append(path)
    if conflicts:
        raise Changed(conflicts)
    return steps


def _parents(path: str) -> Iterator[str]:
    return (path[:end] for end, character in enumerate(path) if character == "/")


def _moves(steps: list[Difference], *, can_exchange: bool) -> list[Move]:
    """The moves in order: removals with children first, and then all else with parents first."""
    ordered: list[Difference] = [(path, old, None) for path, old, new in reversed(steps) if new is None]
    for path, old, new in steps:
        if new is None or (is_folder(old) and is_folder(new)):
            continue
        if old and not can_exchange:
            ordered += [(path, old, None), (path, None, new)]
        else:
            ordered.append((path, old, new))
    return [Move(path, f"{STAGING}/{number}", old, new) for number, (path, old, new) in enumerate(ordered)]


async def _gather(trees: Trees, folder: Path, moves: list[Move]) -> list[Move]:
    """Put each new version into its slot. Gives the moves with the modes that the file system has really set."""
    # Files get the present time, in the run's order. An older one would pass for stale with `make`.
    files = [(folder / move.slot, move.new) for move in moves if move.new and not is_folder(move.new)]
    files.sort(key=lambda file: file[1].mtime_ns)
    await write_out(trees, files)
    disk, gathered = UserFolder(folder), []
    for move in moves:
        new, slot = move.new, folder / move.slot
        if new:
            if is_folder(new):
                slot.mkdir(mode=new.mode | 0o700)
            _set_owner(disk, move.path, slot)
            new = replace(new, mode=slot.lstat().st_mode & 0o777)
        gathered.append(replace(move, new=new))
    await asyncio.to_thread(_flush, [slot for slot, entry in files if entry.kind == "file"])
    return gathered


def _set_owner(disk: UserFolder, path: str, slot: Path) -> None:
    """A path keeps its owner. A new one belongs to the nearest thing above it that exists."""
    if replaced := disk.status(path):
        take_owner(slot, replaced)
        return
    above = (disk.status(parent) for parent in reversed([".", *_parents(path)]))
    if nearest := next(filter(None, above), None):
        inherit(slot, nearest)


def _read_only(folder: Path, moves: list[Move]) -> dict[str, int]:
    """The folders that the moves must write to and cannot, with their modes. Moving a folder writes to it too."""
    paths = {move.path.rpartition("/")[0] for move in moves} | {move.path for move in moves if is_folder(move.old)}
    disk = UserFolder(folder)
    locked = (path for path in paths if path and disk.is_folder(path) and not os.access(folder / path, os.W_OK))
    return {path: stat.S_IMODE((folder / path).stat().st_mode) for path in locked}


async def _make(folder: Path, moves: Moves) -> list[str]:
    """Make all the moves, or take them back and raise. Gives a sentence if work of the user's had to be renamed."""
    staging = folder / STAGING
    record(staging, moves)
    try:
        await moves.make(folder)
    except BaseException as error:
        remarks = moves.take_back(folder)
        forget(staging)
        if remarks and isinstance(error, Refused):
            raise Refused(" ".join([str(error), *remarks])) from None
        if remarks and isinstance(error, OSError):
            raise ReplanError(" ".join([_stopped(folder, error), *remarks])) from error
        raise
    remarks = moves.finish(folder)
    forget(staging)
    return remarks


def _set_folder_modes(folder: Path, steps: list[Difference]) -> None:
    """Done last, since a folder must be writable until then. A mode that the user has just set stays."""
    disk = UserFolder(folder)
    for path, old, new in reversed(steps):
        found = disk.status(path) if is_folder(new) else None
        if new and found and stat.S_ISDIR(found.st_mode) and (not is_folder(old) or disk.has(path, old)):
            (folder / path).chmod(new.mode | found.st_mode & stat.S_ISGID)
