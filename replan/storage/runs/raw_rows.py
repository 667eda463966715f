"""A run's rows as they are stored, in bounded pieces and past every cache, for those who check them."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY

from replan.storage.database import Database
from replan.storage.runs.loader import NoSuchRun
from replan.storage.runs.record_rows import Row, columns_of
from replan.storage.schema import blobs, commits, escalations, events, runs, tasks

_PAGE, _BYTES = 5000, 16 << 20
_asked = blobs.c.digest == sa.any_(sa.bindparam("digests", type_=ARRAY(sa.Text)))


def _text(column: Any) -> Any:
    return sa.cast(column, sa.Text).label(column.name)


async def head_row(database: Database, id: str) -> Any:
    """The run's row, with `data` as text, and `age`: how long ago it was written."""
    age = (sa.func.now() - runs.c.updated_at).label("age")
    rows = await database.rows(
        sa.select(
            *runs.c["seq", "head", "status", "created_at", "last_event_at", "nodes_seq"], _text(runs.c.data), age
        ).where(runs.c.id == id)
    )
    if not rows:
        raise NoSuchRun(id)
    return rows[0]


async def task_rows(database: Database, id: str) -> Sequence[Any]:
    return await database.rows(sa.select(tasks.c.goal, _text(tasks.c.setup), tasks.c.task).where(tasks.c.run_id == id))


async def _pages(database: Database, query: sa.Select[Any], *key: sa.Column[Any]) -> AsyncIterator[Sequence[Any]]:
    """The query's first columns are `key`."""
    query = query.order_by(*key).limit(_PAGE)
    rows = await database.rows(query)
    while rows:
        yield rows
        if len(rows) < _PAGE:
            return
        rows = await database.rows(query.where(sa.tuple_(*key) > tuple(rows[-1][: len(key)])))


def event_pages(database: Database, id: str) -> AsyncIterator[Sequence[Any]]:
    query = sa.select(*events.c["seq", "kind", "node", "body", "hash"]).where(events.c.run_id == id)
    return _pages(database, query, events.c.seq)


def escalation_pages(database: Database, id: str) -> AsyncIterator[Sequence[Any]]:
    query = sa.select(escalations.c.id, _text(escalations.c.data), escalations.c.open)
    return _pages(database, query.where(escalations.c.run_id == id), escalations.c.id)


async def commit_rows(database: Database, id: str) -> list[tuple[int, int, str]]:
    query = sa.select(*commits.c["seq", "revision", "records"]).where(commits.c.run_id == id)
    return [tuple(row) async for page in _pages(database, query, commits.c.seq) for row in page]


async def rows_of(database: Database, id: str, table: sa.Table) -> AsyncIterator[Row]:
    """A run's rows in one of the plan's tables, as `record_rows` lays them out. JSON comes as text."""
    columns = [_text(column) if isinstance(column.type, sa.JSON) else column for column in columns_of(table)]
    query = sa.select(*columns).where(table.c.run_id == id)
    async for page in _pages(database, query, *list(table.primary_key.columns)[1:]):
        for row in page:
            yield tuple(row)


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
