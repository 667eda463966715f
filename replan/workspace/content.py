"""File content as chunks: kept in Postgres, and cached on the local disk once read."""

import asyncio
import errno
import hashlib
import io
import os
import stat
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from replan.plans.errors import Refused
from replan.storage.blobs import SMALL, Blobs
from replan.workspace.entries import Entry

CHUNK = 4_000_000
BATCH_BYTES, BATCH_COUNT = 2 * CHUNK, 1000
CACHE_BYTES = 2 << 30
_BLOCK = 4096

Piece = Entry | tuple[str, bytes]


async def send(blobs: Blobs, batch: Mapping[str, bytes]) -> None:
    if sum(map(len, batch.values())) > SMALL:
        batch = {digest: batch[digest] for digest in await blobs.missing(list(batch))}
    await blobs.put(batch)


def is_full_disk(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def holds(place: str, secrets: Sequence[bytes]) -> bool:
    overlap, window = max(map(len, secrets)), b""
    with open(place, "rb") as file:
        while chunk := file.read(CHUNK):
            window = window[-overlap:] + chunk
            if any(secret in window for secret in secrets):
                return True
    return False


def _cut(file: BinaryIO, mode: int, mtime_ns: int) -> Iterator[Piece]:
    """A file's chunks, and then its entry."""
    digests, size = [], 0
    while chunk := file.read(CHUNK):
        digests.append(hashlib.sha256(chunk).hexdigest())
        size += len(chunk)
        yield digests[-1], chunk
    yield Entry("file", mode, mtime_ns, size, tuple(digests))


def _pieces(paths: Iterable[Path]) -> Iterator[Piece]:
    for path in paths:
        status = os.lstat(path)
        mode = status.st_mode & 0o777
        if stat.S_ISLNK(status.st_mode):
            yield Entry("link", 0o777, status.st_mtime_ns, target=os.readlink(path))
        elif stat.S_ISDIR(status.st_mode):
            yield Entry("folder", mode, status.st_mtime_ns)
        elif stat.S_ISREG(status.st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                yield from _cut(file, mode, status.st_mtime_ns)
        else:
            raise Refused(f"{path} is not a file, a link or a folder. Leave it out.")


def _next_batch(pieces: Iterator[Piece], entries: list[Entry]) -> tuple[dict[str, bytes], bool]:
    """Some chunks to send, and whether more may follow."""
    batch, size = {}, 0
    for piece in pieces:
        if isinstance(piece, Entry):
            entries.append(piece)
            continue
        batch[piece[0]] = piece[1]
        size += len(piece[1])
        if size >= BATCH_BYTES or len(batch) >= BATCH_COUNT:
            return batch, True
    return batch, False


def _batches(entries: Iterable[Entry]) -> Iterator[list[str]]:
    batch, size = [], 0
    for entry in entries:
        for digest in entry.content:
            batch.append(digest)
            size += min(entry.size, CHUNK)
            if size >= BATCH_BYTES or len(batch) >= BATCH_COUNT:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


class Content:
    def __init__(self, blobs: Blobs, cache: Path, cache_bytes: int = CACHE_BYTES) -> None:
        self._blobs = blobs
        self._cache = cache
        self._cache_bytes = cache_bytes
        self._unswept = cache_bytes  # so that the first write measures what earlier processes left

    async def store_files(self, paths: Iterable[Path]) -> list[Entry]:
        return await self._store(_pieces(paths))

    async def store_bytes(self, data: bytes, mode: int) -> Entry:
        pieces, entries = _cut(io.BytesIO(data), mode, time.time_ns()), list[Entry]()
        if len(data) > SMALL:
            return (await self._store(pieces))[0]
        await self._blobs.put(_next_batch(pieces, entries)[0])  # hashing it costs less than a thread would
        return entries[0]

    async def _store(self, pieces: Iterator[Piece]) -> list[Entry]:
        entries: list[Entry] = []
        batch, more = await asyncio.to_thread(_next_batch, pieces, entries)
        while more:
            reading = asyncio.to_thread(_next_batch, pieces, entries)
            (batch, more), _ = await asyncio.gather(reading, send(self._blobs, batch))
        await send(self._blobs, batch)
        return entries

    async def missing(self, entries: Iterable[Entry]) -> set[str]:
        digests, missing = [digest for entry in entries for digest in entry.content], set()
        for start in range(0, len(digests), BATCH_COUNT):
            missing |= await self._blobs.missing(digests[start : start + BATCH_COUNT])
        return missing

    async def batches(self, entries: Iterable[Entry], keep: bool = True) -> AsyncIterator[list[bytes]]:
        """The chunks of many files in order, some megabytes at a time."""
        for digests in _batches(entries):
            found = await asyncio.to_thread(self._recall, digests)
            if wanted := set(digests) - found.keys():
                fetched = await self._blobs.get(wanted)
                if keep:
                    await asyncio.to_thread(self._keep, fetched)
                found |= fetched
            yield [found[digest] for digest in digests]

    def _recall(self, digests: list[str]) -> dict[str, bytes]:
        found = {}
        for digest in set(digests):
            with suppress(FileNotFoundError):
                with open(f"{self._cache}/{digest}", "rb") as file:
                    chunk = file.read()
                if hashlib.sha256(chunk).hexdigest() == digest:  # a power cut may have cut it short
                    found[digest] = chunk
                    os.utime(self._cache / digest)
        return found

    def _keep(self, chunks: Mapping[str, bytes]) -> None:
        try:
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            for digest, chunk in chunks.items():
                self._write(digest, chunk)
                self._unswept += len(chunk) + _BLOCK
        except OSError as error:
            if not is_full_disk(error):
                raise
            return  # the chunks are in hand, and can be fetched again
        if self._unswept > self._cache_bytes // 8:
            self._unswept = 0
            self._sweep()

    def _write(self, digest: str, chunk: bytes) -> None:
        descriptor, draft = tempfile.mkstemp(dir=self._cache, prefix="part-")
        try:
            with open(descriptor, "wb") as file:
                file.write(chunk)
            with suppress(FileNotFoundError):  # another process's sweep took it
                os.replace(draft, self._cache / digest)
        except OSError:
            Path(draft).unlink(missing_ok=True)
            raise

    def _sweep(self) -> None:
        """Drop the chunks that were read longest ago."""
        held = []
        for item in os.scandir(self._cache):
            with suppress(FileNotFoundError):
                if item.is_file():
                    held.append((item.stat().st_mtime_ns, item.stat().st_size + _BLOCK, item.path))
        room = self._cache_bytes
        for _, size, path in sorted(held, reverse=True):
            room -= size
            if room < 0:
                Path(path).unlink(missing_ok=True)
