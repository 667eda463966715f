"""The user's folder as a tree."""

import asyncio
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from replan.common.files import WORKSPACE, Tree
from replan.plans.errors import Refused
from replan.workspace.content import holds
from replan.workspace.entries import Entry, split
from replan.workspace.folders import require
from replan.workspace.ignores import GIT, Include, Rule, is_ignored, rules_above, rules_in
from replan.workspace.known_files import KnownFiles, Stamp
from replan.workspace.trees import Trees

MAX_BYTES, MAX_FILES = 2_000_000_000, 200_000
STAGING = ".replan-staging"
"""Where `apply` and `export` gather files. A killed one leaves it behind, and it is never part of a workspace."""

_EDITS_AT_ONCE = 20_000
_LEAVE_OUT = "List it in .gitignore, or name a smaller folder as the workspace."


async def snapshot(
    trees: Trees,
    folder: Path | None,
    include: Sequence[str] = (),
    *,
    skip: Sequence[Path] = (),
    forbidden: Sequence[bytes] = (),
    remember: bool = True,
) -> Tree:
    """Limits and secrets are checked before anything is stored. As in git, sockets and pipes are passed over.

    With `remember`, a file that has not changed since the folder's last snapshot is not read again.
    """
    tree = await trees.empty()
    if folder is None:
        return tree
    require(folder)
    root = Path(os.path.realpath(folder))
    known = KnownFiles(trees.cache if remember else None)
    try:
        stamps = await asyncio.to_thread(_survey, root, Include(include), skip, forbidden, known)
        paths = list(stamps)
        for start in range(0, len(paths), _EDITS_AT_ONCE):
            some = {path: stamps[path] for path in paths[start : start + _EDITS_AT_ONCE]}
            entries = await _store(trees, root, some, known)
            tree = await trees.edit(tree, {f"{WORKSPACE}/{path}": entries[path] for path in some})
    except OSError as error:
        if error.filename is None:
            raise  # the database's connection, not the user's file
        raise Refused(f"{error.filename!r} cannot be read ({error.strerror}). {_LEAVE_OUT}") from None
    await asyncio.to_thread(known.save)
    return tree


async def _store(trees: Trees, root: Path, stamps: Mapping[str, Stamp], known: KnownFiles) -> dict[str, Entry]:
    entries = {path: known.entry(stamp) for path, stamp in stamps.items() if stamp in known}
    missing = await trees.missing(entries.values())  # they may have been pruned, or this may be another database
    unread = [path for path in stamps if path not in entries or not missing.isdisjoint(entries[path].content)]
    for path, entry in zip(unread, await trees.store_files(root / path for path in unread), strict=True):
        entries[path] = entry
        known.learn(stamps[path], entry)
    return entries


def check_size(workspace: str, files: int, size: int, last: str) -> None:
    if files > MAX_FILES or size > MAX_BYTES:
        limit = f"{MAX_FILES:,} files" if files > MAX_FILES else f"{MAX_BYTES / 1e9:g} GB"
        raise Refused(f"The workspace {workspace!r} is over the limit of {limit}, reached at {last!r}. {_LEAVE_OUT}")


def _survey(
    root: Path, include: Include, skip: Sequence[Path], forbidden: Sequence[bytes], known: KnownFiles
) -> dict[str, Stamp]:
    skipped = {os.path.realpath(folder) for folder in skip}
    if str(root) in skipped:
        raise Refused(f"The workspace {str(root)!r} is Replan's own folder. Name another, or move REPLAN_HOME.")
    stamps, files, folders, size = {}, 0, 0, 0
    for path, status in _walk(root, "", rules_above(root), include, skipped, out=False):
        split(f"{WORKSPACE}/{path}")  # refuses a path that a tree cannot hold
        stamps[path] = Stamp.of(status)
        if stat.S_ISDIR(status.st_mode):
            folders += 1
        else:
            files += 1
        if stat.S_ISREG(status.st_mode):
            size += status.st_size
        check_size(str(root), max(files, folders), size, path)
    known.load(root, stamps, forbidden)
    if not forbidden:
        return stamps
    for path, stamp in stamps.items():
        if _holds(root, path, stamp, forbidden, searched=stamp in known):
            raise Refused(
                f"{str(root / path)!r} holds the value of a secret, and the workspace is stored. List the file in "
                ".gitignore and give the node `secrets: [NAME]` instead."
            )
    return stamps


def _walk(
    root: Path, at: str, rules: list[Rule], include: Include, skipped: set[str], out: bool
) -> Iterator[tuple[str, os.stat_result]]:
    """Parents first. `out` says that this folder is ignored, so only what `include` names comes from it."""
    rules = rules if out else rules + rules_in(root / at)
    with os.scandir(root / at) as items:
        for item in items:
            path, is_folder = at + item.name, item.is_dir(follow_symlinks=False)
            is_special = not (is_folder or item.is_symlink() or item.is_file(follow_symlinks=False))
            if is_special or item.path in skipped or item.name == STAGING:
                continue
            ignored = out or item.name == GIT or is_ignored(rules, item.path, is_folder)
            wanted = not ignored or include.names(path, is_folder)
            if wanted:
                yield path, item.stat(follow_symlinks=False)
            if is_folder and (wanted or include.reaches_into(path)):
                for beneath in _walk(root, f"{path}/", rules, include, skipped, ignored):
                    if not wanted:
                        wanted = True
                        yield path, item.stat(follow_symlinks=False)
                    yield beneath


def _holds(root: Path, path: str, stamp: Stamp, forbidden: Sequence[bytes], searched: bool) -> bool:
    place = f"{root}/{path}"
    spelled = os.fsencode(f"{path}\0{os.readlink(place) if stat.S_ISLNK(stamp.mode) else ''}")
    if any(form in spelled for form in forbidden):
        return True
    return stat.S_ISREG(stamp.mode) and not searched and holds(place, forbidden)
