"""Taking sealed and private files out of a tree, and putting the sealed ones back for a sealed check."""

from collections.abc import Sequence

from replan.plans.errors import Fault
from replan.plans.fields import matcher
from replan.plans.files import WORKSPACE, Tree
from replan.sandbox.trees import Entry, Trees

_REMEMBERED = 256


def fits(patterns: Sequence[str], path: str, *, folder: bool = False) -> bool:
    """Whether a path in a tree is one that these patterns name."""
    top, _, rest = path.partition("/")
    return bool(patterns and rest) and top == WORKSPACE and matcher(tuple(patterns))(rest + "/" * folder)


class Hider:
    """Remembers what it found in a run's latest tree, so that the next costs only their difference."""

    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        self._latest: dict[tuple[str, ...], tuple[Tree, dict[str, Entry]]] = {}

    async def without(self, run: str, tree: Tree, patterns: Sequence[str]) -> Tree:
        if not patterns:
            return tree
        return await self._trees.edit(tree, dict.fromkeys(await self._find((run, "view"), tree, patterns)))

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
        self._latest.pop(key, None)
        self._latest[key] = tree, found
        if len(self._latest) > _REMEMBERED:
            del self._latest[next(iter(self._latest))]
        return found
