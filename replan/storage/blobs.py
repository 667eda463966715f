"""Content, stored once under its SHA-256."""

import asyncio
import hashlib
from collections.abc import Collection, Mapping
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from replan.plans.errors import Fault
from replan.storage.database import Database, Direct
from replan.storage.schema import blobs

FRESH = timedelta(hours=1)
"""A blob that a writer has just stored, or found stored, was marked as used within this time. Retention spares it."""
SMALL = 64_000  # bytes. Below this, asking what is missing costs more than sending it.

_digests = sa.bindparam("digests", type_=ARRAY(sa.Text))
_asked = blobs.c.digest == sa.any_(_digests)
_fresh = blobs.c.used_at > sa.func.now() - FRESH
_touched = blobs.update().where(_asked, ~_fresh).values(used_at=sa.func.now()).returning(blobs.c.digest).cte()
_PRESENT = Direct(sa.union_all(sa.select(blobs.c.digest).where(_asked, _fresh), sa.select(_touched.c.digest)))
_GET = Direct(sa.select(blobs.c.digest, blobs.c.content).where(_asked))
_new = sa.select(sa.func.unnest(_digests), sa.func.unnest(sa.bindparam("contents", type_=ARRAY(sa.LargeBinary))))
_PUT = Direct(
    insert(blobs)
    .from_select(["digest", "content"], _new)
    .on_conflict_do_update(index_elements=["digest"], set_={"used_at": sa.func.now()}, where=~_fresh)
)


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._gathered: dict[str, bytes] = {}
        self._putting: asyncio.Task[None] | None = None

    async def missing(self, digests: Collection[str]) -> set[str]:
        if not digests:
            return set()
        return set(digests) - {digest for (digest,) in await self._database.rows(_PRESENT, digests=list(digests))}

    async def put(self, contents: Mapping[str, bytes]) -> None:
        """Small ones that are put in one turn of the event loop, as by a lane's nodes, share a statement."""
        if sum(map(len, contents.values())) > SMALL:
            await self._put(contents)
        elif contents:
            self._gathered.update(contents)
            self._putting = self._putting or asyncio.create_task(self._put_gathered())
            await asyncio.shield(self._putting)

    async def _put_gathered(self) -> None:
        contents, self._gathered, self._putting = self._gathered, {}, None
        await self._put(contents)

    async def _put(self, contents: Mapping[str, bytes]) -> None:
        digests = sorted(contents)  # one order for all writers, so that they cannot deadlock
        await self._database.rows(_PUT, digests=digests, contents=[contents[digest] for digest in digests])

    async def get(self, digests: Collection[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = dict(await self._database.rows(_GET, digests=list(digests)))
        for digest in digests:
            if digest not in found or hashlib.sha256(found[digest]).hexdigest() != digest:
                what = "was altered in" if digest in found else "is missing from"
                raise Fault(f"Blob {digest} {what} the database.", curable=False)
        return found

    async def store(self, content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()
        await self.put({digest: content})
        return digest

    async def load(self, digest: str) -> bytes:
        return (await self.get([digest]))[digest]
