"""A run's rows as they are stored, in bounded pieces and past every cache, for those who check them."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from replan.storage.database import Database
from replan.storage.runs.loader import NoSuchRun, Records, latest
from replan.storage.schema import blobs, commits, escalations, events, runs, tasks

_PAGE, _BYTES = 5000, 16 << 20
_REMOVED = msgspec.Raw(b"null")
_asked = blobs.c.digest == sa.any_(sa.bindparam("digests", type_=ARRAY(sa.Text)))


def _text(column: Any) -> Any:
    return sa.cast(column, sa.Text).label(column.name)


async def head_row(database: Database, id: str) -> Any:
    """Its `seq`, `head`, `status`, `data` as text, and `age`: how long ago it was written."""
    age = (sa.func.now() - runs.c.updated_at).label("age")
    rows = await database.rows(
        sa.select(*runs.c["seq", "head", "status"], _text(runs.c.data), age).where(runs.c.id == id)
    )
    if not rows:
        raise NoSuchRun(id)
    return rows[0]


async def task_rows(database: Database, id: str) -> Sequence[Any]:
    return await database.rows(sa.select(tasks.c.goal, _text(tasks.c.setup), tasks.c.task).where(tasks.c.run_id == id))


async def _pages(database: Database, query: sa.Select[Any], key: sa.Column[Any]) -> AsyncIterator[Sequence[Any]]:
    """`key` is the query's first column."""
    query = query.order_by(key).limit(_PAGE)
    rows = await database.rows(query)
    while rows:
        yield rows
        rows = await database.rows(query.where(key > rows[-1][0])) if len(rows) == _PAGE else []


def event_pages(database: Database, id: str) -> AsyncIterator[Sequence[Any]]:
    query = sa.select(*events.c["seq", "kind", "node", "body", "hash"]).where(events.c.run_id == id)
    return _pages(database, query, events.c.seq)


def escalation_pages(database: Database, id: str) -> AsyncIterator[Sequence[Any]]:
    query = sa.select(escalations.c.id, _text(escalations.c.data), escalations.c.open)
    return _pages(database, query.where(escalations.c.run_id == id), escalations.c.id)


async def commit_rows(database: Database, id: str) -> list[tuple[int, str]]:
    query = sa.select(*commits.c["seq", "records"]).where(commits.c.run_id == id)
    return [(seq, text) async for page in _pages(database, query, commits.c.seq) for seq, text in page]


def records(rows: Sequence[tuple[int, str]]) -> Records:
    """The latest version of each, without those that were removed."""
    found = latest(text for _, text in rows)
    return {name: {key: raw for key, raw in each.items() if raw != _REMOVED} for name, each in found.items()}


async def contents(database: Database, digests: Collection[str]) -> AsyncIterator[tuple[str, bytes]]:
    """Those of these blobs that are stored, unchecked, some megabytes at a time."""
    sizes = sa.select(blobs.c.digest, sa.func.octet_length(blobs.c.content)).where(_asked)
    batches: list[list[str]] = []
    total = _BYTES
    for digest, size in await database.rows(sizes, digests=list(digests)):
        if total >= _BYTES:
            batches.append([])
            total = 0
        batches[-1].append(digest)
        total += size
    for batch in batches:
        for digest, content in await database.rows(
            sa.select(*blobs.c["digest", "content"]).where(_asked), digests=batch
        ):
            yield digest, content


async def goes_on(database: Database, id: str, seq: int) -> bool:
    """Whether a trail has events after this one."""
    return bool(await database.value(sa.select(sa.exists().where(events.c.run_id == id, events.c.seq > seq))))
