"""What the ways of handing a result over have in common: which changes are the user's, and writing them out."""

import os
from collections.abc import Sequence
from pathlib import Path

from replan.common.files import WORKSPACE, Tree
from replan.common.text import some
from replan.workspace.entries import Entry, alike, is_folder
from replan.workspace.ignores import GIT
from replan.workspace.snapshot import STAGING
from replan.workspace.trees import Difference, Trees

_NAMED = 20


async def changes(trees: Trees, before: Tree, after: Tree) -> list[Difference]:
    """Relative to the workspace, parents first. A repository's own files are never part of a result."""
    found = []
    async for full, old, new in trees.differences(before, after):
        top, _, path = full.partition("/")
        reserved = GIT in path.lower().split("/") or STAGING in path.split("/")
        if top == WORKSPACE and path and not reserved and not alike(old, new):
            found.append((path, old, new))
    return found


async def git_changes(trees: Trees, before: Tree, after: Tree) -> list[Difference]:
    """The changes that git can see: it keeps no folders, and of a mode only whether the owner may execute."""
    found = []
    for path, was, now in await changes(trees, before, after):
        old, new = (None if is_folder(entry) else entry for entry in (was, now))
        if _as_git_sees(old) != _as_git_sees(new):
            found.append((path, old, new))
    return found


def git_mode(entry: Entry) -> str:
    if entry.kind == "link":
        return "120000"
    return "100755" if entry.mode & 0o100 else "100644"


def _as_git_sees(entry: Entry | None) -> object:
    return (git_mode(entry), entry.content, entry.target) if entry else None


async def write_out(trees: Trees, items: Sequence[tuple[Path, Entry]]) -> None:
    """Create files and links at paths where nothing is, in folders that exist."""
    batches = trees.batches((entry for _, entry in items), keep=False)
    chunks = (chunk async for batch in batches for chunk in batch)
    for path, entry in items:
        if entry.target is not None:
            path.symlink_to(entry.target)
            continue
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            for _ in entry.content:
                file.write(await anext(chunks))
            os.fchmod(file.fileno(), entry.mode)


def name_some(paths: Sequence[str]) -> str:
    return some([repr(path) for path in paths], _NAMED)
