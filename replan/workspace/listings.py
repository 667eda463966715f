"""One folder's listing, stored as a trie on the hashes of its names, so that an edit rewrites only a few small pages.

A listing remembers every name it ever had. Its address covers all of that. Its digest covers only what is there now,
and is computed as if the trie had been built from that alone.
"""

import asyncio
import hashlib
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from replan.storage.blobs import Blobs
from replan.workspace.content import BATCH_COUNT, send
from replan.workspace.entries import Entry, Kind

PAGE, FAN = 32, 16
CACHE_BYTES = 16 << 20  # as stored; several times that in memory
_TURN = 0.005  # seconds of work before other tasks get the event loop


class Ref(Struct, frozen=True, array_like=True, gc=False):
    address: str
    digest: str  # empty when nothing in it is live
    live: int
    clock: int  # the highest stamp at any depth


class Slot(Struct, frozen=True, array_like=True, gc=False):
    """The last write to one name."""

    kind: Kind | None = None  # None is a tombstone
    stamp: int = 0  # when its essence last changed
    touched: int = 0  # when it was last written at all: a mere `touch` must not beat another branch's edit
    below: Ref | None = None  # outlives the folder, as the tombstones of what it held
    mode: int = 0
    mtime_ns: int = 0
    size: int = 0
    content: tuple[str, ...] = ()
    target: bytes | None = None
    by_model: bool = False

    @classmethod
    def of(cls, entry: Entry, stamp: int, touched: int, below: Ref | None, by_model: bool) -> "Slot":
        target = None if entry.target is None else os.fsencode(entry.target)
        mtime_ns = max(-(2**63), min(entry.mtime_ns, 2**63 - 1))
        return cls(entry.kind, stamp, touched, below, entry.mode, mtime_ns, entry.size, entry.content, target, by_model)

    @property
    def entry(self) -> Entry | None:
        if self.kind is None:
            return None
        target = None if self.target is None else os.fsdecode(self.target)
        return Entry(self.kind, self.mode, self.mtime_ns, self.size, self.content, target, self.by_model)

    @property
    def inside(self) -> Ref | None:
        """The listing, if this is a folder with something in it."""
        return self.below if self.kind == "folder" and self.below and self.below.live else None


ABSENT = Slot()
Slots = dict[bytes, Slot]
Subtrie = Ref | Slots | None
"""Some of a listing: stored, loose, or nothing."""

Page = Slots | list[Ref | None]

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Page).decode


def references(content: bytes) -> tuple[list[str], list[str]]:
    """The pages and the chunks of files that a stored page refers to. Raises msgspec's DecodeError if it is none."""
    page = _decode(content)
    if isinstance(page, list):
        return [ref.address for ref in page if ref], []
    slots = page.values()
    return [slot.below.address for slot in slots if slot.below], [chunk for slot in slots for chunk in slot.content]


def _hash(value: object) -> str:
    return hashlib.sha256(_encode(value)).hexdigest()


def _shard(name: bytes, depth: int) -> int:
    return int(hashlib.sha256(name).hexdigest()[depth], FAN)


def _scatter(slots: Slots, depth: int) -> list[Slots]:
    shards: list[Slots] = [{} for _ in range(FAN)]
    for name, slot in slots.items():
        shards[_shard(name, depth)][name] = slot
    return shards


def _digest(slots: Slots) -> str:
    live = [
        (name, entry.essence, slot.inside and slot.inside.digest)
        for name, slot in sorted(slots.items())
        if (entry := slot.entry)
    ]
    return _hash(("names", live)) if live else ""


class Listings:
    """Reads listings, through a bounded cache."""

    def __init__(self, blobs: Blobs) -> None:
        self.blobs = blobs
        self._cache: LRUCache[str, tuple[Page, int]] = LRUCache(CACHE_BYTES, getsizeof=itemgetter(1))
        self._rested = time.monotonic()

    async def rest(self) -> None:
        """Let other tasks run, since a cached walk would otherwise never wait."""
        if time.monotonic() - self._rested > _TURN:
            await asyncio.sleep(0)
            self._rested = time.monotonic()

    def remember(self, address: str, page: Page, size: int) -> None:
        if size <= CACHE_BYTES:
            self._cache[address] = page, size

    async def pages(self, addresses: Sequence[str]) -> list[Page]:
        await self.rest()
        found = {}
        for address in addresses:
            if address in self._cache:
                found[address] = self._cache[address][0]
        wanted = list(set(addresses) - found.keys())
        for start in range(0, len(wanted), BATCH_COUNT):
            for address, data in (await self.blobs.get(wanted[start : start + BATCH_COUNT])).items():
                await self.rest()
                found[address] = _decode(data)
                self.remember(address, found[address], len(data))
        return [found[address] for address in addresses]

    async def _open(self, parts: Sequence[Subtrie]) -> list[Page]:
        stored = iter(await self.pages([part.address for part in parts if isinstance(part, Ref)]))
        return [next(stored) if isinstance(part, Ref) else part or {} for part in parts]

    async def find(self, listing: Ref | None, name: bytes) -> Slot:
        depth = 0
        while listing:
            [page] = await self._open([listing])
            if isinstance(page, dict):
                return page.get(name, ABSENT)
            listing = page[_shard(name, depth)]
            depth += 1
        return ABSENT

    async def live(self, parts: Iterable[Ref | None]) -> Slots:
        slots: Slots = {}
        while refs := [ref for ref in parts if ref and ref.live]:
            parts = []
            for page in await self._open(refs):
                await self.rest()
                if isinstance(page, dict):
                    slots.update((name, slot) for name, slot in page.items() if slot.kind)
                else:
                    parts += page
        return slots

    async def disputes(self, parts: Sequence[Subtrie], depth: int = 0) -> dict[bytes, list[Slot]]:
        """For each name on which the listings disagree, its distinct slots in the listings' order."""
        parts = list({part if isinstance(part, Ref) else id(part or None): part for part in parts}.values())
        if len(parts) < 2:
            return {}
        pages = await self._open(parts)
        leaves = [page for page in pages if isinstance(page, dict)]
        if len(leaves) == len(pages):
            return await self._compare(leaves)
        rows: list[Sequence[Subtrie]] = []
        for page in pages:
            await self.rest()
            rows.append(_scatter(page, depth) if isinstance(page, dict) else page)
        found: dict[bytes, list[Slot]] = {}
        for column in zip(*rows, strict=True):
            found |= await self.disputes(column, depth + 1)
        return found

    async def _compare(self, leaves: list[Slots]) -> dict[bytes, list[Slot]]:
        seen: dict[bytes, list[Slot]] = {}
        for leaf in leaves:
            await self.rest()
            for name, slot in leaf.items():
                seen.setdefault(name, []).append(slot)
        for name, slots in seen.items():
            if len(slots) < len(leaves):
                slots.insert(len(slots) if name in leaves[0] else 0, ABSENT)
        return {name: distinct for name, slots in seen.items() if len(distinct := list(dict.fromkeys(slots))) > 1}


class Draft:
    """Writes listings. They are in Postgres once `save` returns."""

    def __init__(self, listings: Listings) -> None:
        self._listings = listings
        self._unsent: dict[str, bytes] = {}

    async def update(self, listing: Ref | None, slots: Slots) -> Ref | None:
        return (await self._update(listing, slots, 0))[0]

    async def _update(self, listing: Ref | None, slots: Slots, depth: int) -> tuple[Ref | None, Slots | None]:
        """The new listing and, when they are known and few, its live slots."""
        if not slots:
            return listing, None
        [page] = await self._listings.pages([listing.address]) if listing else [{}]
        if isinstance(page, dict):
            slots = page | slots
            if len(slots) <= PAGE:
                return await self._leaf(slots), {name: slot for name, slot in slots.items() if slot.kind}
            page = [None] * FAN
        shards = [await self._update(*pair, depth + 1) for pair in zip(page, _scatter(slots, depth), strict=True)]
        refs = [ref for ref, _ in shards]
        live = sum(ref.live for ref in refs if ref)
        few = None
        if live <= PAGE:
            few = await self._listings.live(ref for ref, known in shards if known is None)
            for _, known in shards:
                few |= known or {}
        digest = _hash(("shards", [ref.digest if ref else "" for ref in refs])) if few is None else _digest(few)
        return Ref(await self._add(refs), digest, live, max(ref.clock for ref in refs if ref)), few

    async def _leaf(self, slots: Mapping[bytes, Slot]) -> Ref:
        page = dict(sorted(slots.items()))
        return describe(await self._add(page), page)

    async def _add(self, page: Page) -> str:
        await self._listings.rest()
        data = _encode(page)
        address = hashlib.sha256(data).hexdigest()
        self._listings.remember(address, page, len(data))
        self._unsent[address] = data
        if len(self._unsent) >= BATCH_COUNT:
            await self.save()
        return address

    async def save(self) -> None:
        await send(self._listings.blobs, self._unsent)
        self._unsent = {}


def describe(address: str, page: Slots) -> Ref:
    live = sum(slot.kind is not None for slot in page.values())
    clock = max(max(slot.touched, slot.below.clock if slot.below else 0) for slot in page.values())
    return Ref(address, _digest(page), live, clock)
