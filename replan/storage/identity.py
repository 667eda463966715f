"""Noticing that the database was restored, from the database alone.

The newest row of `identities` has facts about the database that a backup does not carry over: a loaded dump has new
tables and rows, a recovery has a new timeline, and a copied data folder has new files. If the facts are now different,
the database was restored.

Reading the facts costs too much for every commit. So the row also has a mark, which costs almost nothing to work out
and changes whenever a fact could have: with each start of the server, and with each new table or row. No commit is
stored while the mark is wrong. The process that meets a wrong mark reads the facts, and adds a row with the right one.
"""

from typing import Any, NamedTuple

import asyncpg
import msgspec
import sqlalchemy as sa
import structlog
from sqlalchemy.dialects.postgresql import JSONB, insert

from replan.plans.errors import Fault
from replan.plans.state.lifecycle import ENDED
from replan.storage.database import Database, Direct
from replan.storage.schema import identities, outbox, runs

log = structlog.get_logger()

# For how many seconds after a restore a caller may still send again the id of a run that the restore lost.
_IDS_UNKNOWN = 7 * 86400
_IDS_UNKNOWN_AFTER_SHORT_GAP = 3600
_SHORT_GAP = 300  # between the last write that the database has and the restore, as in a fail-over

_STARTED = "extract(epoch FROM pg_postmaster_start_time())"
_FILES = "extract(epoch FROM (pg_stat_file('PG_VERSION')).change)"  # a copy can keep every time of a file but this one
_TABLES = "(SELECT oid FROM pg_database WHERE datname = current_database()) || ' ' || 'runs'::regclass::oid"
_SERVER_AND_TABLES = f"concat_ws(' ', {_STARTED}, pg_relation_filepath('runs'))"
# After a promotion, the checkpoint has the old timeline until the next one is complete.
_TIMELINE = """(pg_control_system()).system_identifier || ' ' ||
    greatest((pg_control_recovery()).min_recovery_end_timeline, (pg_control_checkpoint()).timeline_id)"""
_NOT_ALLOWED = (asyncpg.InsufficientPrivilegeError, asyncpg.FeatureNotSupportedError, asyncpg.UndefinedFunctionError)

# A dump creates the triggers last, and `--clean` drops them first.
_TRIGGER = "FROM pg_trigger WHERE tgrelid = 'runs'::regclass AND tgname = 'runs_announce_status'"
_LIVE = runs.c.status.not_in([sa.literal_column(f"'{status}'") for status in ENDED])


def _mark(transaction: str) -> sa.ColumnElement[str]:
    return sa.literal_column(f"concat_ws(' ', {_SERVER_AND_TABLES}, {transaction})", sa.Text)


def _newest(*columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return sa.select(*columns).order_by(identities.c.number.desc()).limit(sa.literal_column("1")).correlate(None)


_is_marked = identities.c.mark == _mark("identities.xmin")
RESTORED_AT = _newest(sa.case((_is_marked, identities.c.restored_at))).scalar_subquery()
"""When the latest restore was noticed, 0 if there was none, or NULL while the mark is wrong."""


class Identity(NamedTuple):
    number: int
    is_marked: bool
    was_loaded: bool  # the row was written by another transaction than the one that its mark names
    facts: str  # JSON
    restored_at: float
    ids_unknown_until: float  # until then, an id that the database lacks may belong to a run that the restore lost


_NEWEST = Direct(
    _newest(
        identities.c.number,
        _is_marked,
        sa.literal_column("mark NOT LIKE '% ' || identities.xmin"),
        sa.cast(identities.c.facts, sa.Text),
        *identities.c["restored_at", "ids_unknown_until"],
    )
)


async def current(database: Database) -> Identity:
    """The database's identity. If it may have changed, it is checked and recorded first."""
    while True:
        rows = await database.rows(_NEWEST)
        newest = Identity(*rows[0]) if rows else None
        if newest and newest.is_marked:
            return newest
        await _check(database, newest)


async def _ask(database: Database, expression: str) -> str | None:
    """The value of an SQL expression, or None if this user may not ask for it."""
    try:
        answer: str | None = await database.value(Direct(sa.text(f"SELECT ({expression})::text")))
    except _NOT_ALLOWED:
        return None
    return answer


async def _read_facts(database: Database) -> dict[str, str]:
    """Only a superuser may look at the files. With no timeline to go by, every start of the server counts as new."""
    facts = {
        "tables": await _ask(database, _TABLES),
        "timeline": await _ask(database, _TIMELINE) or await _ask(database, _STARTED),
        "files": await _ask(database, _FILES),
    }
    return {name: value for name, value in facts.items() if value is not None}


async def _was_restored_unrecorded(database: Database, files: str | None) -> bool:
    """Whether a database that has no identity yet was restored, as far as its live runs and its newest one show.

    Replan writes a task and its first commit in one transaction, which creates no trigger. A dump is loaded in a
    transaction for each table, or in one for everything. And a run cannot be older than the files that hold it.
    """
    was_restored = f"""EXISTS (
        SELECT FROM runs JOIN tasks ON tasks.run_id = runs.id
        WHERE ({_LIVE} OR runs.created_at = (SELECT max(created_at) FROM runs)) AND (
            NOT tasks.xmin = (SELECT xmin FROM commits WHERE run_id = runs.id ORDER BY seq LIMIT 1)
            OR tasks.xmin = (SELECT xmin {_TRIGGER})
            OR extract(epoch FROM runs.created_at) < {float(files or 0)}))"""
    return await _ask(database, was_restored) == "true"


async def _ids_unknown_until(database: Database, restored_at: float) -> float:
    last_write = await database.value(sa.select(sa.func.max(runs.c.updated_at)))
    if last_write and restored_at - last_write.timestamp() < _SHORT_GAP:
        return restored_at + _IDS_UNKNOWN_AFTER_SHORT_GAP
    return restored_at + _IDS_UNKNOWN


async def _check(database: Database, last: Identity | None) -> None:
    """Add the row that follows `last`, unless another process has. After a restore, have every live run woken."""
    before = await _ask(database, _SERVER_AND_TABLES)
    if await _ask(database, f"EXISTS (SELECT {_TRIGGER})") != "true":
        raise Fault("The database is being restored, or its restore did not finish. Wait, or restore it again.")
    facts = await _read_facts(database)
    if last is None:
        known, is_restored = {}, await _was_restored_unrecorded(database, facts.get("files"))
    else:
        known = msgspec.json.decode(last.facts)
        is_restored = last.was_loaded or any(known.get(name, value) != value for name, value in facts.items())
    restored_at, ids_unknown_until = (last.restored_at, last.ids_unknown_until) if last else (0.0, 0.0)
    if is_restored:
        restored_at = (await database.value(sa.select(sa.func.now()))).timestamp()
        ids_unknown_until = max(ids_unknown_until, await _ids_unknown_until(database, restored_at))
    else:
        facts = known | facts  # another user may be allowed to see more than this one

    row = sa.select(
        sa.literal(last.number + 1 if last else 1),
        _mark("pg_current_xact_id()::xid"),
        sa.literal(facts, JSONB),
        sa.literal(restored_at),
        sa.literal(ids_unknown_until),
    ).where(sa.literal_column(_SERVER_AND_TABLES) == before)  # or else the facts are out of date
    added = insert(identities).from_select(list(identities.c), row).on_conflict_do_nothing()
    new = added.returning(identities.c.number).cte("added")
    to_wake = sa.select(runs.c.id, runs.c.seq).where(_LIVE, sa.literal(is_restored), sa.exists(new.select()))
    woken = insert(outbox).from_select(["run_id", "seq"], to_wake).on_conflict_do_nothing().cte("woken")
    if await database.rows(new.select().add_cte(woken)) and is_restored:
        log.warning("the database was restored, so the effects of its live runs wait for approval")
