"""Deleting old runs and stored tasks, and then the blobs that nothing refers to.

A blob is needed if a kept record or event declares a reference to it (see `blob_marks`). Nothing is locked against
writers. What they are about to refer to is safe because:

- whoever stores a blob, or finds it stored, marks it as used, and one that was used lately is spared;
- a step in progress may have made trees that no row names yet, so "lately" is counted from the oldest claim;
- whoever copies references out of a run or a stored task holds it first, and what is held is not deleted.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import partial

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB, insert

from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.storage import blob_marks
from replan.storage.blob_marks import BLOBS_AT_ONCE, ReadPage, among, marks
from replan.storage.blobs import FRESH
from replan.storage.database import Database, Query, execute
from replan.storage.runs.loader import NoSuchRun
from replan.storage.runs.queries import LIVE
from replan.storage.schema import blobs, events, metadata, nodes, outbox, pruned_ids, runs, stored_tasks

GRACE = 2 * FRESH
"""A blob's mark may be `FRESH` old when a writer relies on it. The writer then has as long again to commit."""

_RUNS_AT_ONCE = 50
_SIGNS_OF_AN_EFFECT = ("effect.intended", "trail.doubted", "run.id_reused")

_size = sa.func.octet_length(blobs.c.content)
_unmarked = ~sa.exists().where(marks.c.digest == blobs.c.digest)


async def hold(database: Database, run: str) -> None:
    """Keep a run for a while. Call it before reading a run whose trees or logs another run is to refer to."""
    if not await database.rows(
        runs.update().where(runs.c.id == run).values(held_at=sa.func.now()).returning(runs.c.id)
    ):
        raise NoSuchRun(run)


async def was_pruned(database: Database, id: str) -> bool:
    """Whether a run that may have had an outside effect had this id, and was pruned."""
    return bool(await database.rows(sa.select(pruned_ids).where(pruned_ids.c.id == id)))


def _run_of(table: sa.Table) -> sa.Column[str] | None:
    return runs.c.id if table is runs else table.c.get("run_id")


def _is_free(table: sa.Table) -> sa.ColumnElement[bool]:
    return table.c.held_at.is_(None) | (table.c.held_at < sa.func.now() - FRESH)


async def prune(
    database: Database, older_than: float, scheduled: Collection[str], read_page: ReadPage, *, dry_run: bool
) -> Json:
    before = await database.value(sa.select(sa.func.now())) - timedelta(seconds=older_than)
    ids, size = await _prune_runs(database, before, dry_run)
    tasks = await _prune_tasks(database, before, scheduled, dry_run)

    async def collect() -> tuple[int, int, int]:
        async with database.engine.connect() as connection:
            try:
                query = partial(execute, connection)
                unused_since = await _oldest_claim(query) - GRACE
                await blob_marks.mark_roots(query, *((ids, tasks) if dry_run else ((), ())))
                await blob_marks.mark_trees(query, read_page)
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
                acted = sa.select(events.c.run_id).where(among(events.c.run_id, found))
                acted = acted.where(events.c.kind.in_(_SIGNS_OF_AN_EFFECT))
                await query(insert(pruned_ids).from_select(["id"], acted).on_conflict_do_nothing())
            sizes = [await _remove_rows(query, table, found, dry_run) for table in reversed(metadata.sorted_tables)]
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
    [(size,)] = await query(sa.select(sa.func.sum(sa.func.pg_column_size(table.table_valued()))).where(among(run, ids)))
    if not dry_run:
        await query(table.delete().where(among(run, ids)))
    return int(size or 0)


async def _prune_tasks(database: Database, before: datetime, scheduled: Collection[str], dry_run: bool) -> list[str]:
    digest, last_used = stored_tasks.c.digest, sa.func.greatest(stored_tasks.c.stored_at, stored_tasks.c.held_at)
    old = sa.and_(last_used < before, _is_free(stored_tasks), ~among(digest, scheduled))
    statement = sa.select(digest).where(old) if dry_run else stored_tasks.delete().where(old).returning(digest)
    return [found for (found,) in await database.rows(statement)]


async def _oldest_claim(query: Query) -> datetime:
    """When the oldest step in progress began, or now."""
    at = sa.func.to_timestamp(sa.func.min(sa.cast(events.c.body, JSONB)["at"].as_float()))
    claimed = sa.and_(events.c.run_id == nodes.c.run_id, events.c.seq == nodes.c.data["since"].as_integer())
    oldest = sa.select(sa.func.least(sa.func.now(), at)).select_from(nodes.join(runs).join(events, claimed))
    rows = await query(oldest.where(runs.c.status.in_(LIVE), nodes.c.data.has_key("worker")))
    moment: datetime = rows[0][0]
    return moment


async def _sweep(query: Query, unused_since: datetime, dry_run: bool) -> tuple[int, int, int]:
    """How many blobs went, their bytes, and the bytes of those that were only spared."""
    await query(sa.text("ANALYZE pg_temp.marks"))
    stale = blobs.c.used_at < unused_since
    [(spared,)] = await query(sa.select(sa.func.coalesce(sa.func.sum(_size), 0)).where(_unmarked, ~stale))
    garbage = sa.select(blobs.c.digest).where(_unmarked, stale).order_by(blobs.c.digest).limit(BLOBS_AT_ONCE)
    count, freed, after = 0, 0, ""
    while batch := [digest for (digest,) in await query(garbage.where(blobs.c.digest > after))]:
        # A writer may have used one since, or be doing so: the lock looks at `stale` again, and waits for nobody.
        free = sa.select(blobs.c.digest).where(among(blobs.c.digest, batch), stale)
        gone = blobs.delete().where(blobs.c.digest.in_(free.with_for_update(skip_locked=True))).returning(_size)
        sizes = [size for (size,) in await query(free.with_only_columns(_size) if dry_run else gone)]
        count, freed, after = count + len(sizes), freed + sum(sizes), batch[-1]
    return count, freed, spared
