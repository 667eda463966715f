"""Bringing a folder on disk from one tree to another, at the cost of their difference."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from replan.common.files import Tree
from replan.sandbox.scratch import in_thread, remove
from replan.workspace.entries import Entry, is_folder
from replan.workspace.trees import Trees

_BLOCK = 4096


def _weight(entry: Entry | None) -> int:
    return entry.size + _BLOCK if entry else 0


def _stamp(path: str, entry: Entry) -> None:
    if entry.kind != "link":
        os.chmod(path, entry.mode)
    os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)


def _whiteout(path: str) -> None:
    os.mknod(path, stat.S_IFCHR, 0)


class Checkout:
    """One change to `folder`. With a `base`, the folder is an overlay's layer above a checkout of that tree.

    A layer hides each path with its own whiteout and has no opaque folders, so that a folder is merged exactly when
    the base has it too. Every parent of a path that is written is a folder in the tree, so no link is ever followed.
    """

    def __init__(self, trees: Trees, folder: Path, base: Tree | None = None) -> None:
        self._trees, self._root, self._base = trees, folder, base
        self._folders: dict[str, Entry] = {}  # parents first
        self._remade: dict[str, list[str]] = {}  # new folders, with the names that the base has in them
        self._gone: dict[str, bool] = {}  # whether each needs a whiteout
        self._leaves: dict[str, Entry] = {}

    async def move(self, before: Tree | None, after: Tree, *, keep: bool = True) -> int:
        """Returns by how many bytes the view grew. `keep` is whether to cache the content as well."""
        grown = 0
        async for path, old, new in self._trees.differences(before, after):
            grown += _weight(new) - _weight(old)
            if await self._enter(path.rpartition("/")[0], after):
                await self._note(path, old, new)
        await in_thread(self._shape)
        files = {path: entry for path, entry in self._leaves.items() if entry.content}
        places = ((path, entry, index) for path, entry in files.items() for index in range(len(entry.content)))
        async for batch in self._trees.batches(files.values(), keep=keep):
            await in_thread(self._fill, batch, places)
        await in_thread(self._seal)
        return grown

    async def _enter(self, folder: str, tree: Tree) -> bool:
        """Note that something changes in this folder, unless it is no folder any more."""
        if folder and folder not in self._folders:
            entry = await self._trees.lookup(tree, folder)
            if entry is None or entry.kind != "folder":
                return False
            await self._enter(folder.rpartition("/")[0], tree)
            self._folders[folder] = entry
        return True

    async def _note(self, path: str, old: Entry | None, new: Entry | None) -> None:
        if new is None:
            self._gone[path] = bool(self._base and await self._trees.lookup(self._base, path))
        elif new.kind != "folder":
            self._leaves[path] = new
        else:
            self._folders[path] = new
            if not is_folder(old):
                self._remade[path] = await self._trees.names(self._base, path) if self._base else []

    def _shape(self) -> None:
        self._root.mkdir(exist_ok=True)
        for path in self._folders:
            place = f"{self._root}/{path}"
            if path in self._remade:
                remove(place)
            with suppress(FileExistsError):
                os.mkdir(place)
            os.chmod(place, 0o700)
            for name in self._remade.get(path, ()):
                _whiteout(f"{place}/{name}")
        for path, hide in self._gone.items():
            remove(f"{self._root}/{path}")
            if hide:
                _whiteout(f"{self._root}/{path}")
        for path, entry in self._leaves.items():
            place = f"{self._root}/{path}"
            remove(place)
            if entry.target is not None:
                os.symlink(entry.target, place)
            elif not entry.content:
                os.mknod(place)
            if not entry.content:
                _stamp(place, entry)

    def _fill(self, chunks: list[bytes], places: Iterator[tuple[str, Entry, int]]) -> None:
        for chunk, (path, entry, index) in zip(chunks, places, strict=False):
            with open(f"{self._root}/{path}", "ab" if index else "xb") as file:
                file.write(chunk)
            if index == len(entry.content) - 1:
                _stamp(file.name, entry)

    def _seal(self) -> None:
        for path, entry in reversed(self._folders.items()):
            _stamp(f"{self._root}/{path}", entry)
