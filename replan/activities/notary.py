"""Vouching for the head of a run's trail, and signing it whenever the run comes to rest.

The database is not believed. A head is vouched for only if it lies on one chain with the head that Temporal holds, the
last signed one, and those that this worker has vouched for. While this process has made every commit itself, it has
computed that chain in memory and reads nothing. Otherwise it hashes the events that it has not seen.
"""

import asyncio
import time
from bisect import bisect, insort
from dataclasses import dataclass, field
from typing import NamedTuple

import structlog
from cachetools import LRUCache

from replan.plans.spec.task import ACCEPT
from replan.plans.state.lifecycle import RunStatus
from replan.plans.state.records import Setup
from replan.plans.state.run import Run, link
from replan.runtime import signing
from replan.runtime.messages import Head
from replan.services.store import Store
from replan.storage.runs import heads, queries

log = structlog.get_logger()

_RUNS, _POINTS = 2000, 256


class RunSnapshot(NamedTuple):
    """A run as one commit left it."""

    id: str
    created_at: float
    seq: int
    hash: str
    status: RunStatus
    rests: bool  # it has ended, or waits for a person, a timer or an event, or is paused
    lineage: object
    setup: Setup
    result: tuple[str, str] | None


def snapshot_of(run: Run) -> RunSnapshot:
    status = run.header.status
    delta = run.nodes[ACCEPT].delta if status == "accepted" else None
    result = (delta.tree.address, delta.tree.digest) if delta else None
    rests = status != "running" or not run.tickets
    return RunSnapshot(run.id, run.header.created_at, run.seq, run.head, status, rests, run.lineage, run.setup, result)


@dataclass(slots=True)
class _Known:
    """What this worker is sure of about one run."""

    points: list[tuple[int, str]] = field(default_factory=list)  # on one chain, in order
    lineage: object = None  # of the copy of the run whose head is the last point
    adopted: int = 0
    signed: int = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Notary:
    def __init__(self, store: Store) -> None:
        self._database, self._key = store.database, signing.signing_key(store.settings)
        self._trusted = signing.trusted_keys(store.settings)
        self._known: LRUCache[tuple[str, float], _Known] = LRUCache(_RUNS)  # a pruned id may be used again

    async def vouch(self, seen: RunSnapshot, held: Head | None) -> Head | None:
        """`held` is Temporal's head. None means that the trail was rewritten."""
        known = self._known.setdefault((seen.id, seen.created_at), _Known())
        async with known.lock:
            if not await self._continues(known, seen, held):
                log.error("the trail was rewritten or restored, so its effects are held", run=seen.id, seq=seen.seq)
                return None
            if seen.rests and seen.seq > known.signed:
                await self._sign(seen, known.adopted)
                known.signed = seen.seq
        return Head(seen.seq, seen.hash, known.adopted)

    async def _continues(self, known: _Known, seen: RunSnapshot, held: Head | None) -> bool:
        last = None if known.points else await heads.latest(self._database, seen.id)
        if last and signing.is_genuine(last, self._trusted) and last.head["run"] == seen.id:
            known.points.append((last.head["seq"], last.head["hash"]))
            known.adopted, known.signed = last.head["adopted"], last.head["seq"]
        if held:
            known.adopted = max(known.adopted, held.adopted)
            if not await self._admit(known, seen.id, (held.seq, held.hash)):
                return False
        point = seen.seq, seen.hash
        if not known.points:
            known.adopted = seen.seq
        if known.lineage is seen.lineage and seen.seq > known.points[-1][0]:
            known.points.append(point)
        elif not await self._admit(known, seen.id, point):
            return False
        known.lineage = seen.lineage if known.points[-1] == point else None
        del known.points[:-_POINTS]
        return True

    async def _admit(self, known: _Known, id: str, point: tuple[int, str]) -> bool:
        """Add a point, if the stored events link it to the known ones."""
        points = known.points
        if point in points:
            return True
        place = bisect(points, point)
        if place < len(points) and not await self._links(id, point, points[place]):
            return False
        if points and place == len(points):
            if not await self._links(id, points[-1], point):
                return False
            known.lineage = None
        insort(points, point)
        return True

    async def _links(self, id: str, start: tuple[int, str], end: tuple[int, str]) -> bool:
        seq, hash = start
        async for event in queries.trail(self._database, id, after=seq, until=end[0]):
            seq, hash = seq + 1, link(hash, event.body)
        return (seq, hash) == end

    async def _sign(self, seen: RunSnapshot, adopted: int) -> None:
        head = {"type": signing.HEAD, "run": seen.id, "seq": seen.seq, "hash": seen.hash, "status": seen.status}
        tree = seen.setup.tree
        statement = seen.result and signing.statement(head, seen.setup.digest, (tree.address, tree.digest), seen.result)
        signed = signing.sign(self._key, head | {"adopted": adopted, "at": int(time.time())}, statement)
        await heads.put(self._database, signed)
