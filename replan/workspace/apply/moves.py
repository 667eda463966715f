"""Changing paths in the user's folder so that each change can be checked afterwards, and taken back.

Nothing in the folder is overwritten or deleted. Each move has a slot in the staging folder. The new version waits
there, and trades places with the old one. A slot is thrown away only if it holds one of those two versions, and no
program is writing it. Anything else in a slot is the user's work, and goes back into the folder.
"""

import asyncio
import contextlib
import itertools
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from replan.plans.errors import Refused
from replan.workspace.apply import renames
from replan.workspace.apply.user_folder import UserFolder
from replan.workspace.entries import Entry
from replan.workspace.result_changes import name_some

KEPT = ".replan-kept"
"""The ending of a file that holds the user's work when its own path is taken."""


class Move(Struct, frozen=True):
    """One path changes from `old` to `new`. The path and the slot are relative to the user's folder."""

    path: str
    slot: str
    old: Entry | None
    new: Entry | None


class Changed(Refused):
    """The user has changed paths that the run changes too."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(
            f"Nothing was applied, because you have changed what the run also changes: "
            f"{name_some(sorted(set(paths)))}. Move yours aside, or merge from `replan diff` or `replan export`."
        )


class Moves(Struct, frozen=True):
    """All that one `apply` does to the folder. It is stored before the first move, in case `apply` is killed."""

    moves: list[Move]
    read_only: dict[str, int]  # the folders that must be made writable meanwhile, with their modes

    async def make(self, folder: Path) -> None:
        """Make every move. If this raises, some have been made, and `take_back` must follow."""
        for path, mode in self.read_only.items():
            (folder / path).chmod(mode | 0o700)
        disk = UserFolder(folder)
        for move in self.moves:
            await asyncio.sleep(0)  # so that it can be cancelled
            if not disk.has_parent(move.path) or not disk.has_only(move.path, move.old):
                raise _refusal(disk, move, move.path)
            try:
                _trade(folder, move)
            except (FileExistsError, FileNotFoundError, NotADirectoryError):
                raise Changed([move.path]) from None
        # An edit may have come between a look and its move. No program opens a slot, so this second look is final.
        disk = UserFolder(folder)
        for move in self.moves:
            if not disk.has_only(move.slot, move.old):
                raise _refusal(disk, move, move.slot)
        await asyncio.sleep(0)

    def take_back(self, folder: Path) -> list[str]:
        """Undo the moves that were made. Gives sentences about whatever is not as it was."""
        stuck = [move.path for move in reversed(self.moves) if not _undo(folder, move)]
        removed = [move for move in self.moves if move.new is None]
        kept = self.finish(folder, [*removed, *self._with_users_work(folder)])
        if stuck:
            return [f"These were not put back, as they have changed again: {name_some(sorted(set(stuck)))}.", *kept]
        return kept

    def rescue(self, folder: Path) -> list[str]:
        """After a kill, give the user's work back, and say so. Other moves stand: the user may have built on them."""
        disk, found = UserFolder(folder), self._with_users_work(folder)
        for move, following in itertools.pairwise(self.moves):
            if move.path == following.path and disk.status(following.slot) and move not in found:
                _undo(folder, move)  # the first half of a replacement
        given = [move.path for move in reversed(found) if _undo(folder, move)]
        kept = self.finish(folder, self._with_users_work(folder))
        if given:
            return [f"Your versions of these are back in place: {name_some(sorted(given))}.", *kept]
        return kept

    def finish(self, folder: Path, wanted: Sequence[Move] = ()) -> list[str]:
        """Leave nothing of the user's in the slots, and restore the modes. Gives a sentence if anything was kept.

        What the `wanted` slots hold goes into the folder under new names. So does a folder that is no longer empty:
        a program that is in a folder can still create files in it, wherever it has been moved.
        """
        disk = UserFolder(folder)
        folders = [move for move in self.moves if disk.is_folder(move.slot)]
        for move in folders:
            with contextlib.suppress(OSError):
                (folder / move.slot).rmdir()
        kept = [_keep_beside(folder, move) for move in [*wanted, *folders] if disk.status(move.slot)]
        for path, mode in sorted(self.read_only.items(), reverse=True):
            if (found := disk.status(path)) and found.st_mode == stat.S_IFDIR | mode | 0o700:
                (folder / path).chmod(mode)
        return [f"Your other versions are kept as {name_some(kept)}."] if kept else []

    def _with_users_work(self, folder: Path) -> list[Move]:
        disk = UserFolder(folder)
        filled = (move for move in self.moves if disk.status(move.slot))
        return [
            move for move in filled if not (disk.has_only(move.slot, move.new) or disk.has_only(move.slot, move.old))
        ]


def _refusal(disk: UserFolder, move: Move, place: str) -> Refused:
    if disk.has_writer(place):
        return Refused(
            f"Nothing was applied, because a program has a file open for writing that the run changes: {move.path!r}. "
            "Close it, and apply again."
        )
    return Changed([move.path])


def _trade(folder: Path, move: Move) -> None:
    if move.old is None:
        renames.move(folder / move.slot, folder / move.path)
    elif move.new is None:
        (folder / move.path).rename(folder / move.slot)
    else:
        renames.exchange(folder / move.slot, folder / move.path)


def _undo(folder: Path, move: Move) -> bool:
    """Undo a move if it was made, and say whether it is undone. It stands if the user has changed the new version."""
    disk = UserFolder(folder)
    if disk.has_only(move.slot, move.new):
        return True
    if not disk.has_parent(move.path) or not disk.has_only(move.path, move.new):
        return False
    with contextlib.suppress(OSError):
        _trade(folder, Move(move.path, move.slot, move.new, move.old))
        if UserFolder(folder).has_only(move.slot, move.new):
            return True
        _trade(folder, move)  # an edit came between the look and the trade
    return False


def _keep_beside(folder: Path, move: Move) -> str:
    """Move a slot's content to a free name beside its path, or at the top if its folder is gone."""
    parent, _, name = move.path.rpartition("/")
    stem = os.path.join(parent if UserFolder(folder).has_parent(move.path) else "", name[:50] + KEPT)
    path, numbers = stem, itertools.count(2)
    while True:
        try:
            renames.move(folder / move.slot, folder / path)
        except FileExistsError:
            path = f"{stem}-{next(numbers)}"
        else:
            return path
