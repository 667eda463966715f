"""The one statement that commits the changes of any number of runs.

A run's changes are written only if its row still has the trail head that they were made from. So a commit holds the
row's lock, its events continue the hash chain, and every claim that the rules checked in memory is true in the table.
They must also have been made in the knowledge of the database's latest restore, so no commit follows one unnoticed.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec.structs import astuple
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, insert

from replan.plans.state import attestation
from replan.plans.state.run import Run
from replan.storage import identity
from replan.storage.database import Direct
from replan.storage.runs import notices
from replan.storage.schema import escalations, events, metadata, runs

Changes = dict[str, list[tuple[Any, ...]]]
"""One run's rows, by table. Each has the columns with no default, in order; that of `runs` has `_CONDITIONS` too."""

_encode = msgspec.json.Encoder().encode
_ONE_ROW = ("runs", "commits", "tasks", "outbox")  # for each run
_CONDITIONS: list[sa.ColumnClause[Any]] = [sa.column("base", sa.Text), sa.column("restored_at", sa.Double)]


def _json(value: object) -> str:
    return _encode(value).decode()


def changes(run: Run, *, wake: bool = False, task: str | None = None) -> Changes:
    """What `statement` takes for one run. `wake` adds a row to the outbox; `task` makes it a new run."""
    records = attestation.attest(run)
    id, seq, (old_header, _, base) = run.id, run.seq, run.committed
    header = None if run.header is old_header and task is None else _json(run.header)
    rows: Changes = {
        "runs": [(id, seq, run.head, run.header.status, header, base, run.header.restored_at)],
        "events": [(id, *astuple(event)) for event in run.events],
    }
    if asked := run.escalations.changes():
        rows["escalations"] = [(id, key, seq, _json(each), each.open) for key, each in asked.items()]
    rows["commits"] = [(id, seq, run.header.revision, records)]
    if told := notices.in_commit(run):
        rows["notices"] = [(id, position) for position in told]
    if wake:
        rows["outbox"] = [(id, seq)]
    if task is not None:
        rows["tasks"] = [(id, run.setup.task["goal"], _json(run.setup), task)]
    return rows


def statement(batch: Sequence[Changes], *, again: bool) -> tuple[Direct, dict[str, Any]]:
    """The statement and its parameters. It returns the ids of the runs whose changes it stored.

    A connection can be lost after its commit. With `again`, the statement also returns the runs whose changes it finds
    stored already, so that it may be sent twice.
    """
    alone = len(batch) == 1
    tables = batch[0] if alone else _merged(batch)
    parameters: dict[str, Any] = {}
    for name, rows in tables.items():
        values = rows[0] if alone and name in _ONE_ROW else zip(*rows, strict=True)
        parameters.update(zip(_PARAMETERS[name], values, strict=True))
    return _build(frozenset(tables), alone, again), parameters


def _merged(batch: Sequence[Changes]) -> Changes:
    tables: Changes = {}
    for each in batch:
        for name, rows in each.items():
            tables.setdefault(name, []).extend(rows)
    return tables


def _columns(name: str) -> list[sa.ColumnClause[Any]]:
    given = [column for column in metadata.tables[name].c if column.server_default is None and column.name != "held_at"]
    return [*given, *_CONDITIONS] if name == "runs" else [*given]


_PARAMETERS = {name: [f"{name}_{column.name}" for column in _columns(name)] for name in metadata.tables}


def _given(name: str, alone: bool) -> sa.Subquery:
    """A table's new rows, from a parameter for each column. A lone run has few arrays, as they cost more."""
    values = []
    for column, parameter in zip(_columns(name), _PARAMETERS[name], strict=True):
        kind = sa.Text() if isinstance(column.type, sa.Text | JSONB) else column.type
        value: Any = sa.bindparam(parameter, type_=kind)
        if not (alone and name in _ONE_ROW):
            value = sa.func.unnest(sa.bindparam(parameter, type_=ARRAY(kind)))
        values.append((sa.cast(value, JSONB) if isinstance(column.type, JSONB) else value).label(column.name))
    return sa.select(*values).subquery(f"given_{name}")


def _moved(given: sa.Subquery) -> sa.CTE:
    """A run that another process has locked is passed over, not waited for, so that it cannot hold up the others."""
    row = runs.alias("free")
    free = sa.select(row.c.id).where(row.c.id == given.c.id, row.c.head == given.c.base)
    update = runs.update().where(runs.c.id == free.with_for_update(skip_locked=True).correlate(given).scalar_subquery())
    update = update.where(runs.c.head == given.c.base, given.c.restored_at == identity.RESTORED_AT).returning(runs.c.id)
    state = {"seq": given.c.seq, "head": given.c.head, "status": given.c.status, "updated_at": sa.func.now()}
    return update.values(**state, data=sa.func.coalesce(given.c.data, runs.c.data)).cte("moved")


def _created(given: sa.Subquery) -> sa.CTE:
    names = [name for name in given.c.keys() if name in runs.c]  # noqa: SIM118  # not a dict
    new = sa.select(*(given.c[name] for name in names)).where(given.c.base == given.c.id)
    new = new.where(given.c.restored_at == identity.RESTORED_AT)
    return insert(runs).from_select(names, new).on_conflict_do_nothing().returning(runs.c.id).cte("created")


@cache
def _build(tables: frozenset[str], alone: bool, again: bool) -> Direct:
    given = _given("runs", alone)
    stored: Any = _moved(given)
    if "tasks" in tables:
        stored = sa.union_all(sa.select(stored), sa.select(_created(given))).cte("stored")
    writes = []
    for name in sorted(tables - {"runs"}):
        rows = _given(name, alone)
        won = sa.exists(sa.select(stored.c.id)) if alone else rows.c.run_id.in_(sa.select(stored.c.id))
        put = insert(metadata.tables[name]).from_select(rows.c.keys(), sa.select(rows).where(won))
        if name == escalations.name:
            put = put.on_conflict_do_update(index_elements=["run_id", "id"], set_=dict(put.excluded.items()[2:]))
        writes.append(put.cte(f"new_{name}"))
    result: Any = sa.select(stored.c.id)
    if again:
        last = sa.select(events.c.hash).where(events.c.run_id == given.c.id, events.c.seq == given.c.seq)
        result = sa.select(given.c.id).where(given.c.id.in_(result) | (last.scalar_subquery() == given.c.head))
    return Direct(result.add_cte(*writes))
