"""Checking every blob and tree that a trail names against its digest. No cache is believed."""

import hashlib
from collections.abc import Iterator
from itertools import islice

import msgspec

from replan.audit.chain import PartResult
from replan.plans.state.events import KINDS
from replan.plans.state.records import Json
from replan.plans.state.references import references_of
from replan.storage.database import Database
from replan.storage.runs import raw_rows
from replan.workspace.listings import references

_AT_ONCE = 1000
_REMEMBERED = 200_000
"""Past this many, what was checked is forgotten, and checked again if it is named again."""


def _named(event: Json) -> Iterator[tuple[str, bool]]:
    """Each blob that an event names, and whether it is a page of a tree."""
    for reference in references_of(KINDS[event["kind"]]):
        if reference.path[0] in event:
            yield from ((digest, reference.is_tree) for digest in reference.digests_in(event))


def _below(content: bytes) -> Iterator[tuple[str, bool]]:
    pages, chunks = references(content)
    yield from ((page, True) for page in pages)
    yield from ((chunk, False) for chunk in chunks)


class ContentCheck:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._due: dict[tuple[str, bool], int] = {}  # to the first event that needs it
        self._checked: set[tuple[str, bool]] = set()
        self._count = 0
        self._bad: PartResult | None = None

    def note(self, event: Json) -> None:
        if not self._bad and event["kind"] in KINDS:
            self._add(_named(event), event["seq"])

    def _add(self, blobs: Iterator[tuple[str, bool]], seq: int) -> None:
        for blob in blobs:
            if blob not in self._checked:
                self._due[blob] = min(seq, self._due.get(blob, seq))

    def _blame(self, seq: int, digest: str, what: str) -> None:
        if self._bad is None or seq < (self._bad.event or 0):
            self._bad = PartResult("bad", f"Blob {digest[:64]}, which event {seq} needs, {what}.", seq)

    async def check(self) -> None:
        """All that was noted so far."""
        while self._due:
            batch = {blob: self._due.pop(blob) for blob in list(islice(reversed(self._due), _AT_ONCE))}
            if len(self._checked) > _REMEMBERED:
                self._checked.clear()
            self._checked.update(batch)
            self._count += len(batch)
            async for digest, content in raw_rows.contents(self._database, {digest for digest, _ in batch}):
                for is_page in (False, True):
                    if seq := batch.pop((digest, is_page), 0):
                        self._look(digest, content, is_page, seq)
            for (digest, _), seq in batch.items():
                self._blame(seq, digest, "is missing")

    def _look(self, digest: str, content: bytes, is_page: bool, seq: int) -> None:
        if hashlib.sha256(content).hexdigest() != digest:
            self._blame(seq, digest, "was altered")
        elif is_page:
            try:
                self._add(_below(content), seq)
            except msgspec.DecodeError:
                self._blame(seq, digest, "is no part of a tree")

    def part(self) -> PartResult:
        return self._bad or PartResult(
            "ok", f"Each of {self._count:,} blobs of files, logs and prompts has its digest."
        )
