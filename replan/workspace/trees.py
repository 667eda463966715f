"""Views as content-addressed trees. A tree never changes, and shares all it can with the one it came from."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from pathlib import Path

from cachetools import LRUCache

from replan.common.files import WORKSPACE, Change, Tree
from replan.plans.errors import Refused
from replan.storage.blobs import Blobs
from replan.workspace.content import BATCH_COUNT, Content
from replan.workspace.edits import ORIGIN, Editor, join
from replan.workspace.entries import MOUNT, TOPS, Entry, alike, encode, is_folder
from replan.workspace.listings import ABSENT, Draft, Listings, Ref, Slot, describe

Difference = tuple[str, Entry | None, Entry | None]
_MAX_LINKS = 40
_ROOTS = 4096  # remembered, as one node asks for its view's several times


def _tree(root: Ref | None) -> Tree:
    assert root, "every tree has its top folders"
    return Tree(root.address, root.digest)


class Trees:
    """Whatever a method returns is in Postgres by then."""

    def __init__(self, blobs: Blobs, cache: Path) -> None:
        self.cache = cache
        self._listings = Listings(blobs)
        self._roots: LRUCache[str, Ref] = LRUCache(_ROOTS)
        self._content = Content(blobs, cache)

    async def store_files(self, paths: Iterable[Path]) -> list[Entry]:
        """Entries for files, links (not followed) and folders, in order. Sends what is missing, in bounded memory."""
        return await self._content.store_files(paths)

    async def missing(self, entries: Iterable[Entry]) -> set[str]:
        """Which of these files' chunks Postgres lacks. The others count as just stored, so pruning spares them."""
        return await self._content.missing(entries)

    async def store_bytes(self, data: bytes, mode: int = 0o644) -> Entry:
        return await self._content.store_bytes(data, mode)

    async def empty(self) -> Tree:
        tops = dict.fromkeys(TOPS, Entry("folder", 0o755))
        return _tree(await Editor(self._listings, 1, by_model=False).apply(None, tops))

    async def edit(self, tree: Tree, edits: Mapping[str, Entry | None], *, by_model: bool = False) -> Tree:
        """Missing parents are created. None removes a path and all beneath it, except what these edits put there."""
        if not edits:
            return tree
        root = await self._root(tree)
        return _tree(await Editor(self._listings, root.clock + 1, by_model).apply(root, edits))

    async def write(self, tree: Tree, path: str, data: bytes, *, by_model: bool) -> Tree:
        old = await self.lookup(tree, path)
        if old and old.kind != "file":
            raise Refused(f"Cannot write {path!r}: it is a {old.kind}. Name a file.")
        entry = await self.store_bytes(data, old.mode if old else 0o644)
        return await self.edit(tree, {path: entry}, by_model=by_model)

    async def lookup(self, tree: Tree, path: str) -> Entry | None:
        """What is at exactly this path. No link is followed."""
        return (await self._slot(tree, path)).entry

    async def read(self, tree: Tree, path: str, limit: int | None = None) -> bytes | None:
        """A file's first `limit` bytes, or None if no file is at this path. No link is followed."""
        entry = await self.lookup(tree, path)
        if entry is None or entry.kind != "file":
            return None
        data = bytearray()
        async for chunk in self.chunks(entry):
            data += chunk
            if limit is not None and len(data) >= limit:
                break
        return bytes(data[:limit])

    async def chunks(self, entry: Entry) -> AsyncIterator[bytes]:
        async for batch in self.batches([entry]):
            for chunk in batch:
                yield chunk

    def batches(self, entries: Iterable[Entry], *, keep: bool = True) -> AsyncIterator[list[bytes]]:
        """The chunks of many files in order, with few round trips. `keep` is whether they are worth caching."""
        return self._content.batches(entries, keep)

    async def walk(self, tree: Tree, under: str = WORKSPACE) -> AsyncIterator[tuple[str, Entry]]:
        """All that is beneath a folder, without the folder itself: sorted by name, parents first."""
        async for path, _, entry in self._differences(None, (await self._slot(tree, under)).inside, f"{under}/"):
            assert entry
            yield path, entry

    async def names(self, tree: Tree, folder: str) -> list[str]:
        """What is directly in a folder."""
        return sorted(map(os.fsdecode, await self._listings.live([(await self._slot(tree, folder)).inside])))

    async def origin(self, tree: Tree) -> bytes | None:
        """A mark shared by the trees that descend from one workspace, and so have most of their files in common."""
        return (await self._listings.find(await self._root(tree), ORIGIN)).target

    async def resolve(self, tree: Tree, path: str) -> str | None:
        """Where a path leads once its links are followed, or None if that is nowhere or outside the tree."""
        at, ahead, links = [MOUNT[1:]], path.split("/")[::-1], 0
        while ahead:
            name = ahead.pop()
            if name in ("", ".", ".."):
                at = at[:-1] if name == ".." else at
                continue
            at.append(name)
            if at == [MOUNT[1:]]:
                continue
            entry = await self.lookup(tree, "/".join(at[1:])) if at[0] == MOUNT[1:] else None
            if entry is None or (entry.kind == "file" and ahead) or links > _MAX_LINKS:
                return None
            if entry.target is not None:
                links += 1
                at = [] if entry.target.startswith("/") else at[:-1]
                ahead += entry.target.split("/")[::-1]
        return "/".join(at[1:]) or None

    async def differences(self, before: Tree | None, after: Tree) -> AsyncIterator[Difference]:
        """Each path whose entries differ at all, times included, parents first."""
        old = await self._root(before) if before else None
        async for difference in self._differences(old, await self._root(after), ""):
            yield difference

    async def diff(self, before: Tree, after: Tree) -> list[Change]:
        """Changes of content, mode and link. A folder whose mode changed is FOLDER both before and after."""
        if before.digest == after.digest:
            return []
        return [
            Change(
                path,
                old.fingerprint if old else None,
                new.fingerprint if new else None,
                last.kind,
                old.by_model if old else False,
                new.target if new else None,
            )
            async for path, old, new in self.differences(before, after)
            if not alike(old, new) and (last := new or old)
        ]

    async def join(self, trees: Sequence[Tree]) -> Tree:
        """The view that has the deltas of all these."""
        distinct = list(dict.fromkeys(trees))
        if len(distinct) == 1:
            return distinct[0]
        await self._listings.pages([tree.address for tree in distinct])  # in one round trip
        draft = Draft(self._listings)
        root = await join(self._listings, draft, [await self._root(tree) for tree in distinct])
        await draft.save()
        return _tree(root)

    async def rebase(self, before: Tree, after: Tree, onto: Tree) -> Tree:
        """The same delta on another view. A folder that it removes stays, if it holds what the delta never saw."""
        if before == onto:
            return after
        edits: dict[str, Entry | None] = {}
        for path, old, new in reversed([each async for each in self.differences(before, after)]):
            if alike(old, new) and not alike(new, await self.lookup(onto, path)):
                continue  # a new time must not bring old content with it
            held = await self.names(onto, path) if new is None and is_folder(old) else []
            if all(f"{path}/{name}" in edits for name in held):
                edits[path] = new
        return await self.edit(onto, edits)

    async def _root(self, tree: Tree) -> Ref:
        if tree.address not in self._roots:
            [page] = await self._listings.pages([tree.address])
            assert isinstance(page, dict), "the top folders fit in one page"
            self._roots[tree.address] = describe(tree.address, page)
        return self._roots[tree.address]

    async def _slot(self, tree: Tree, path: str) -> Slot:
        slot = Slot("folder", below=await self._root(tree))
        for name in encode(path).split(b"/"):
            slot = await self._listings.find(slot.inside, name)
        return slot

    async def _differences(self, old: Ref | None, new: Ref | None, at: str) -> AsyncIterator[Difference]:
        if old and new:
            pairs = await self._listings.disputes([old, new])
        else:
            slots = await self._listings.live([old or new])
            pairs = {name: [slot, ABSENT] if old else [ABSENT, slot] for name, slot in slots.items()}
        inner = [ref.address for pair in pairs.values() for slot in pair if (ref := slot.inside)]
        await self._listings.pages(inner[:BATCH_COUNT])  # in one round trip
        for name in sorted(pairs):
            await self._listings.rest()
            path, (before, after) = at + os.fsdecode(name), pairs[name]
            if (was := before.entry) != (now := after.entry):
                yield path, was, now
            if before.inside != after.inside:
                async for difference in self._differences(before.inside, after.inside, f"{path}/"):
                    yield difference
