"""Deleting old runs and stored tasks, and then the blobs that nothing refers to.

Any 64 hex digits in a kept row count as a reference, so a new field or table needs no word here. The marks are kept in
a temporary table, not in memory. Nothing is locked against writers. What they are about to refer to is safe because:

- whoever stores a blob, or finds it stored, marks it as used, and one that was used lately is spared;
- a step in progress may have made trees that no row names yet, so "lately" is counted from the oldest claim;
- whoever copies references out of a run or a stored task holds it first, and what is held is not deleted.
"""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, insert
from sqlalchemy.schema import CreateTable

from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.storage.blobs import FRESH
from replan.storage.database import Database, Query, execute
from replan.storage.runs.loader import NoSuchRun
from replan.storage.runs.queries import LIVE
from replan.storage.schema import Name, blobs, events, metadata, outbox, pruned_ids, runs, stored_tasks

References = Callable[[bytes], tuple[list[str], list[str]]]

GRACE = 2 * FRESH
"""A blob's mark may be `FRESH` old when a writer relies on it. The writer then has as long again to commit."""

_DIGEST_LENGTH = 64
_DIGEST = f"[0-9a-f]{{{_DIGEST_LENGTH}}}"
_QUOTE = '"'
_RUNS_AT_ONCE, _BLOBS_AT_ONCE, _BYTES_AT_ONCE = 50, 1000, 16 << 20
_REMEMBERED = 200_000
_SIGNS_OF_AN_EFFECT = ("effect.intended", "trail.doubted", "run.id_reused")

_marks = sa.Table(
    "marks",
    sa.MetaData(),
    sa.Column("digest", Name, primary_key=True),
    sa.Column("unread", sa.Boolean),  # NULL for a chunk, which need not be read
    sa.Index("marks_unread", "digest", postgresql_where=sa.text("unread")),
    prefixes=["TEMPORARY"],
)
_size = sa.func.octet_length(blobs.c.content)
_unmarked = ~sa.exists().where(_marks.c.digest == blobs.c.digest)


def digests_in(content: bytes) -> list[str]:
    return [found.decode() for found in re.findall(_DIGEST.encode(), content)]


async def hold(database: Database, run: str) -> None:
    """Keep a run for a while. Call it before reading a run whose trees or logs another run is to refer to."""
    if not await database.rows(
        runs.update().where(runs.c.id == run).values(held_at=sa.func.now()).returning(runs.c.id)
    ):
        raise NoSuchRun(run)


async def was_pruned(database: Database, id: str) -> bool:
    """Whether a run that may have had an outside effect had this id, and was pruned."""
    return bool(await database.rows(sa.select(pruned_ids).where(pruned_ids.c.id == id)))


def _among(column: sa.ColumnElement[Any], values: Collection[str]) -> sa.ColumnElement[bool]:
    return column == sa.any_(sa.literal(list(values), ARRAY(sa.Text)))


def _run_of(table: sa.Table) -> sa.Column[str] | None:
    return runs.c.id if table is runs else table.c.get("run_id")


def _is_free(table: sa.Table) -> sa.ColumnElement[bool]:
    return table.c.held_at.is_(None) | (table.c.held_at < sa.func.now() - FRESH)


async def prune(
    database: Database, older_than: float, scheduled: Collection[str], references: References, *, dry_run: bool
) -> Json:
    before = await database.value(sa.select(sa.func.now())) - timedelta(seconds=older_than)
    ids, size = await _prune_runs(database, before, dry_run)
    tasks = await _prune_tasks(database, before, scheduled, dry_run)

    async def collect() -> tuple[int, int, int]:
        async with database.engine.connect() as connection:
            try:
                query = partial(execute, connection)
                unused_since = await _oldest_claim(query) - GRACE
                await _mark_rows(query, *((ids, tasks) if dry_run else ((), ())))
                await _mark_blobs(query, references)
                return await _sweep(query, unused_since, dry_run)
            finally:
                await connection.invalidate()  # the marks go with the session

    count, freed, spared = await database.patiently(collect)
    counts = {"runs": len(ids), "stored_tasks": len(tasks), "blobs": count}
    return {**counts, "bytes": size + freed, "spared_bytes": spared, "dry_run": dry_run}


async def _prune_runs(database: Database, before: datetime, dry_run: bool) -> tuple[list[str], int]:
    # A run with word in the outbox has a workflow that is yet to hear of its end.
    told = ~sa.exists().where(outbox.c.run_id == runs.c.id)
    old = sa.select(runs.c.id).where(runs.c.status.in_(ENDED), runs.c.updated_at < before, _is_free(runs), told)
    old = old.order_by(runs.c.id).limit(_RUNS_AT_ONCE)

    async def some(after: str) -> tuple[list[str], int]:
        async with database.transaction() as query:
            found = [id for (id,) in await query(old.where(runs.c.id > after).with_for_update(skip_locked=True))]
            await query(sa.text("SET LOCAL replan.retention = 'on'"))
            if not dry_run:
                acted = sa.select(events.c.run_id).where(_among(events.c.run_id, found))
                acted = acted.where(events.c.kind.in_(_SIGNS_OF_AN_EFFECT))
                await query(insert(pruned_ids).from_select(["id"], acted).on_conflict_do_nothing())
            sizes = [await _remove_rows(query, table, found, dry_run) for table in metadata.tables.values()]
            return found, sum(sizes)

    ids: list[str] = []
    total = 0
    while True:
        found, size = await database.patiently(partial(some, ids[-1] if ids else ""))
        if not found:
            return ids, total
        ids += found
        total += size


async def _remove_rows(query: Query, table: sa.Table, ids: list[str], dry_run: bool) -> int:
    run = _run_of(table)
    if run is None or not ids:
        return 0
    [(size,)] = await query(
        sa.select(sa.func.sum(sa.func.pg_column_size(table.table_valued()))).where(_among(run, ids))
    )
    if not dry_run:
        await query(table.delete().where(_among(run, ids)))
    return int(size or 0)


async def _prune_tasks(database: Database, before: datetime, scheduled: Collection[str], dry_run: bool) -> list[str]:
    digest, last_used = stored_tasks.c.digest, sa.func.greatest(stored_tasks.c.stored_at, stored_tasks.c.held_at)
    old = sa.and_(last_used < before, _is_free(stored_tasks), ~_among(digest, scheduled))
    statement = sa.select(digest).where(old) if dry_run else stored_tasks.delete().where(old).returning(digest)
    return [found for (found,) in await database.rows(statement)]


async def _oldest_claim(query: Query) -> datetime:
    """When the oldest step in progress began, or now."""
    at = sa.func.to_timestamp(sa.func.min(sa.cast(events.c.body, JSONB)["at"].as_float()))
    nodes = sa.table("nodes", sa.column("run_id", Name), sa.column("data", JSONB))
    # An array, as a join would have the view read the commits of every run.
    live = sa.func.array(sa.select(runs.c.id).where(runs.c.status.in_(LIVE)).scalar_subquery())
    claimed = sa.and_(events.c.run_id == nodes.c.run_id, events.c.seq == nodes.c.data["since"].as_integer())
    oldest = sa.select(sa.func.least(sa.func.now(), at)).select_from(nodes.join(events, claimed))
    rows = await query(oldest.where(nodes.c.run_id == sa.any_(live), nodes.c.data.has_key("worker")))
    moment: datetime = rows[0][0]
    return moment


def _digests_among(piece: sa.ColumnElement[str]) -> sa.CompoundSelect[Any]:
    """Postgres's regular expressions are slow, and nearly every digest is a whole column or a whole JSON string.

    So rows are cut at their quotes. A piece of a digest's length is taken as it is: if it is none, it names no blob.
    """
    long = sa.select(piece).where(sa.func.octet_length(piece) >= _DIGEST_LENGTH).distinct().cte().c.piece
    is_whole = sa.func.octet_length(long) == _DIGEST_LENGTH
    matches = sa.func.regexp_matches(long, _DIGEST, "g", type_=ARRAY(sa.Text))
    return sa.union_all(sa.select(long).where(is_whole), sa.select(sa.func.unnest(matches)).where(~is_whole))


async def _mark_rows(query: Query, without_runs: Collection[str], without_tasks: Collection[str]) -> None:
    """In one statement, and so from one snapshot: a reference that moves between tables is seen in one of them."""
    found = []
    for table in metadata.tables.values():
        if table is not blobs:
            pieces = sa.func.string_to_array(sa.func.concat_ws(_QUOTE, *table.c), _QUOTE)
            rows = sa.select(sa.func.unnest(pieces).label("piece")).select_from(table)
            if (run := _run_of(table)) is not None:
                rows = rows.where(~_among(run, without_runs))
            found.append(rows.where(~_among(table.c.digest, without_tasks)) if table is stored_tasks else rows)
    named = _digests_among(sa.union_all(*found).subquery().c.piece)
    await query(CreateTable(_marks))
    for index in _marks.indexes:
        await query(sa.schema.CreateIndex(index))
    stored = sa.select(blobs.c.digest, sa.true()).where(blobs.c.digest.in_(named))
    await query(insert(_marks).from_select(list(_marks.c), stored))


def _mark(digests: Collection[str], unread: bool | None) -> sa.Executable:
    """A mark on a blob that does not exist does no harm, and costs less than looking for the blob."""
    each = sa.func.unnest(sa.literal(sorted(digests), ARRAY(sa.Text)))
    put = insert(_marks).from_select(list(_marks.c), sa.select(each, sa.literal(unread, sa.Boolean)))
    if unread is None:
        return put.on_conflict_do_nothing()
    # The same bytes can be both a file's chunk and a page of a tree.
    return put.on_conflict_do_update(index_elements=["digest"], set_={"unread": True}, where=_marks.c.unread.is_(None))


def _within_a_batch(sizes: Sequence[tuple[str, int | None]]) -> list[str]:
    batch, total = [], 0
    for digest, size in sizes:
        batch.append(digest)
        total += size or 0
        if total >= _BYTES_AT_ONCE:
            break
    return batch


def _news(digests: set[str], marked: set[str]) -> set[str]:
    """Versions of a page name much the same blobs. Remembering the latest marks spares Postgres most repeats."""
    if len(marked) > _REMEMBERED:
        marked.clear()
    new = digests - marked
    marked |= new
    return new


async def _mark_blobs(query: Query, references: References) -> None:
    size = sa.select(_size).where(blobs.c.digest == _marks.c.digest).scalar_subquery()
    unread = sa.select(_marks.c.digest, size).where(_marks.c.unread).order_by(_marks.c.digest).limit(_BLOBS_AT_ONCE)
    marked_deeper, marked_chunks = set[str](), set[str]()
    while batch := _within_a_batch(await query(unread)):
        deeper, chunks = set[str](), set[str]()
        for (content,) in await query(sa.select(blobs.c.content).where(_among(blobs.c.digest, batch))):
            more, leaves = references(content)
            deeper.update(more)
            chunks.update(leaves)
        await query(_marks.update().where(_among(_marks.c.digest, batch)).values(unread=False))
        await query(_mark(_news(deeper, marked_deeper), True))
        await query(_mark(_news(chunks, marked_chunks), None))


async def _sweep(query: Query, unused_since: datetime, dry_run: bool) -> tuple[int, int, int]:
    """How many blobs went, their bytes, and the bytes of those that were only spared."""
    await query(sa.text("ANALYZE pg_temp.marks"))
    stale = blobs.c.used_at < unused_since
    [(spared,)] = await query(sa.select(sa.func.coalesce(sa.func.sum(_size), 0)).where(_unmarked, ~stale))
    garbage = sa.select(blobs.c.digest).where(_unmarked, stale).order_by(blobs.c.digest).limit(_BLOBS_AT_ONCE)
    count, freed, after = 0, 0, ""
    while batch := [digest for (digest,) in await query(garbage.where(blobs.c.digest > after))]:
        # A writer may have used one since, or be doing so: the lock looks at `stale` again, and waits for nobody.
        free = sa.select(blobs.c.digest).where(_among(blobs.c.digest, batch), stale)
        gone = blobs.delete().where(blobs.c.digest.in_(free.with_for_update(skip_locked=True))).returning(_size)
        sizes = [size for (size,) in await query(free.with_only_columns(_size) if dry_run else gone)]
        count, freed, after = count + len(sizes), freed + sum(sizes), batch[-1]
    return count, freed, spared
