"""Making one tree from others: by edits, and by joins.

Every write carries a Lamport stamp, one above the highest in the tree that it was made on, and a deletion leaves a
tombstone at each path that it removes. A descendant's write therefore outranks its ancestors', and a join need only
keep the highest write at each path. Unordered writes to one path are refused before they get here.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from replan.plans.errors import Refused
from replan.workspace.entries import Entry, alike, is_folder, split
from replan.workspace.listings import ABSENT, Draft, Listings, Ref, Slot

ORIGIN = b"origin"
"""A tombstone beside the top folders, which names the first tree made from the empty one: the workspace."""


@dataclass(slots=True)
class _Wish:
    """The edits at and beneath one path."""

    path: str = ""  # set if the path itself is edited
    entry: Entry | None = None
    adds: bool = False  # whether something is put beneath it
    beneath: dict[bytes, "_Wish"] = field(default_factory=dict)


class Editor:
    def __init__(self, listings: Listings, stamp: int, by_model: bool) -> None:
        self._listings = listings
        self._draft = Draft(listings)
        self._stamp = stamp
        self._by_model = by_model
        self._newest = 0  # the time for folders made on the way; the clock would make equal edits differ

    async def apply(self, root: Ref | None, edits: Mapping[str, Entry | None]) -> Ref | None:
        top = _Wish()
        for path, entry in edits.items():
            await self._listings.rest()
            wish = top
            for name in split(path):
                if entry is not None:
                    wish.adds = True
                wish = wish.beneath.setdefault(name, _Wish())
            wish.path, wish.entry = path, entry
            self._newest = max(self._newest, entry.mtime_ns if entry else 0)
            if "/" not in path and entry and not is_folder(entry):
                raise Refused(f"{path!r} must stay a folder. Name a path inside it.")
        for wish in top.beneath.values():
            wish.adds = True  # removing a top folder only empties it
        root = await self._folder(root, top.beneath, "", clear=False)
        if root and root.clock == 2 == self._stamp:
            root = await self._draft.update(root, {ORIGIN: Slot(target=root.address.encode())})
        await self._draft.save()
        return root

    async def _folder(self, listing: Ref | None, wishes: dict[bytes, _Wish], at: str, clear: bool) -> Ref | None:
        if clear:
            wishes = {name: _Wish() for name in await self._listings.live([listing])} | wishes
        slots = {}
        for name, wish in wishes.items():
            await self._listings.rest()
            old = await self._listings.find(listing, name)
            if (new := await self._slot(old, wish, at + os.fsdecode(name), clear)) != old:
                slots[name] = new
        return await self._draft.update(listing, slots)

    async def _slot(self, old: Slot, wish: _Wish, path: str, cleared: bool) -> Slot:
        was = old.entry
        entry = wish.entry if wish.path or cleared else was
        removed = entry is None
        if wish.adds:
            entry = entry or (was if was and is_folder(was) else Entry("folder", 0o755, self._newest))
            if not is_folder(entry):
                raise Refused(f"{path!r} is a {entry.kind}, so nothing can be put beneath it. Use another path.")
        below = old.below
        clear = cleared or removed or not (is_folder(was) and is_folder(entry))
        if wish.beneath or (clear and below):
            below = await self._folder(below, wish.beneath, f"{path}/", clear)
        if entry is None:
            return Slot(None, self._stamp, self._stamp, below) if was else replace(old, below=below)
        if not alike(was, entry):
            by_model = (self._by_model or entry.by_model) and (was is None or was.by_model)
            return Slot.of(entry, self._stamp, self._stamp, below, by_model)
        if entry.mtime_ns != old.mtime_ns:
            return Slot.of(entry, old.stamp, self._stamp, below, old.by_model)
        return replace(old, below=below)


def _rank(slot: Slot) -> tuple[int, int, bytes]:
    """Ties are broken by content, so that the order of the parents never matters."""
    return slot.stamp, slot.touched, msgspec.msgpack.encode(replace(slot, below=None))


async def join(listings: Listings, draft: Draft, refs: Sequence[Ref]) -> Ref | None:
    slots = {}
    for name, rivals in (await listings.disputes(refs)).items():
        await listings.rest()
        written = [slot for slot in rivals if slot is not ABSENT]
        belows = list(dict.fromkeys(slot.below for slot in written if slot.below))
        below = await join(listings, draft, belows) if len(belows) > 1 else next(iter(belows), None)
        slots[name] = replace(max(written, key=_rank), below=below)
    return await draft.update(refs[0], slots)
