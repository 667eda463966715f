"""Taking hidden files out of a tree, and putting the sealed ones back for a sealed check."""

import time
from collections.abc import Sequence, Set

from cachetools import LRUCache
from msgspec import Struct

from replan.common.files import WORKSPACE, Tree
from replan.common.text import storable
from replan.plans.core.privacy import HiddenFiles
from replan.plans.errors import Fault
from replan.plans.spec.fields import matcher
from replan.plans.spec.task import Task
from replan.workspace.entries import Entry, is_folder
from replan.workspace.trees import Trees

_Key = tuple[str, ...]
_REMEMBERED = 256
_TRUSTED_SECONDS = 600  # no row refers to a tree without its hidden files, so pruning spares it only while it is new


def fits(patterns: Sequence[str], path: str, *, folder: bool = False) -> bool:
    """Whether a path in a tree is one that these patterns name."""
    top, _, rest = path.partition("/")
    if not patterns or not rest or top != WORKSPACE:
        return False
    return matcher(tuple(patterns))(f"{rest}/" if folder else rest)


class _Bare(Struct, frozen=True):
    """A tree with some paths taken out."""

    source: Tree
    hidden: Set[str]
    tree: Tree
    since: float  # when all its pages were last known to be in the database


def _is_beneath(path: str, hidden: Set[str]) -> bool:
    while path and path not in hidden:
        path = path.rpartition("/")[0]
    return bool(path)


class Hider:
    """Remembers what it found in a run's latest tree, and made of it, so that the next costs only their difference."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._latest: LRUCache[_Key, tuple[Tree, dict[str, Entry]]] = LRUCache(_REMEMBERED)
        self._bare: LRUCache[_Key, _Bare] = LRUCache(_REMEMBERED)

    async def without(self, run: str, tree: Tree, patterns: Sequence[str]) -> Tree:
        if not patterns:
            return tree
        hidden = (await self._find((run, "view"), tree, patterns)).keys()
        if not hidden:
            return tree
        key, now = (run, *patterns), time.time()
        last, edits = self._bare.get(key), None
        if last and last.hidden == hidden and 0 <= now - last.since < _TRUSTED_SECONDS:
            edits = await self._catching_up(last, tree)
        if last and edits is not None:
            bare = _Bare(tree, hidden, await self._trees.edit(last.tree, edits), last.since)
        else:
            bare = _Bare(tree, hidden, await self._trees.edit(tree, dict.fromkeys(hidden)), now)
        self._bare[key] = bare
        return bare.tree

    async def for_model(self, run: str, tree: Tree, task: Task, derived: HiddenFiles, submitted: Tree) -> Tree:
        """The tree less its private and sealed files, their history, and the files that were made from private ones."""
        tree = await self._without_content(tree, derived, submitted)
        if task.private and task.includes_git:
            tree = await self.without(run, tree, [".git"])
        return await self.without(run, await self.without(run, tree, task.sealed), task.private)

    async def _without_content(self, tree: Tree, hidden: HiddenFiles, submitted: Tree) -> Tree:
        """The tree less the files that have this content, and less the new folders that hold nothing else."""
        if not hidden:
            return tree
        edits: dict[str, Entry | None] = {}
        emptied, needed = set[str](), set[str]()  # folders that lose something, and those that keep something
        for path, old, new in reversed([each async for each in self._trees.differences(submitted, tree)]):
            if new is None:
                continue
            goes = new.fingerprint in hidden.get(storable(path), ())
            if is_folder(new):
                goes = (goes or path in emptied) and path not in needed and not is_folder(old)
            if goes:
                edits[path] = None
            (emptied if goes else needed).add(path.rpartition("/")[0])
        return await self._trees.edit(tree, edits) if edits else tree

    async def matching(self, run: str, tree: Tree, patterns: Sequence[str]) -> dict[str, Entry]:
        return await self._find((run, "view"), tree, patterns)

    async def _catching_up(self, last: _Bare, tree: Tree) -> dict[str, Entry | None] | None:
        """The edits that bring the last result up to this tree, or None if it is better made anew."""
        edits: dict[str, Entry | None] = {}
        async for path, old, new in self._trees.differences(last.source, tree):
            if len(edits) > len(last.hidden) or (old and new and old.by_model != new.by_model):
                return None  # an edit would not carry over who wrote the file
            if not _is_beneath(path, last.hidden):
                edits[path] = new
        return edits

    async def restored(self, run: str, tree: Tree, patterns: Sequence[str], submitted: Tree) -> Tree:
        """The tree with exactly the submitted files of these patterns."""
        if not patterns:
            return tree
        found = await self._find((run, "view"), tree, patterns)
        originals = await self._find((run, "submitted"), submitted, patterns)
        return tree if found == originals else await self._trees.edit(tree, dict.fromkeys(found) | originals)

    async def _find(self, purpose: tuple[str, str], tree: Tree, patterns: Sequence[str]) -> dict[str, Entry]:
        key = (*purpose, *patterns)
        before, known = self._latest.get(key, (None, {}))
        found = dict(known)
        try:
            async for path, _, entry in self._trees.differences(before, tree):
                if entry and fits(patterns, path, folder=entry.kind != "file"):  # a link may stand for a folder
                    found[path] = entry
                else:
                    found.pop(path, None)
        except Fault:
            if self._latest.pop(key, None) is None:
                raise
            return await self._find(purpose, tree, patterns)  # the remembered tree may have been pruned
        self._latest[key] = tree, found
        return found
