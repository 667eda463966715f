"""The one statement that commits the changes of any number of runs.

A run's changes are written only if its row still has the trail head that they were made from. So a commit holds the
row's lock, its events continue the hash chain, and every claim that the rules checked in memory is true in the table.
They must also have been made in the knowledge of the database's latest restore, so no commit follows one unnoticed.

Each column is one parameter, which is an array. The driver is slow to send an array's items, so a column of JSON goes
as lines of one text, a column of NULL as no items, and a lone run's single row as plain values.
"""

from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from replan.storage import identity
from replan.storage.database import Direct
from replan.storage.runs.changes import TASK, Changes, Write
from replan.storage.runs.record_rows import Row
from replan.storage.schema import events, runs

_STORED = list(runs.c["id", "seq", "head", "status", "data", "created_at", "last_event_at", "nodes_seq"])
RUN_COLUMNS = [*_STORED, sa.Column("base", sa.Text), sa.Column("restored_at", sa.Double)]
_RUNS = Write("runs", "update", runs, RUN_COLUMNS, is_single=True)

_encoder = msgspec.json.Encoder()


def _json(value: object) -> str | None:
    return None if value is None else _encoder.encode(value).decode()


@cache
def _parameters(write: Write) -> list[tuple[str, bool]]:
    """The name of each column's parameter, and whether it is JSON."""
    return [(f"{write.name}_{column.name}", isinstance(column.type, sa.JSON)) for column in write.columns]


def _values(write: Write, rows: list[Row], alone: bool) -> dict[str, Any]:
    if alone and write.is_single:
        given = zip(_parameters(write), rows[0], strict=True)
        return {name: _json(value) if is_json else value for (name, is_json), value in given}
    given = zip(_parameters(write), zip(*rows, strict=True), strict=True)
    return {name: _array(values, is_json) for (name, is_json), values in given}


def _array(values: tuple[Any, ...], is_json: bool) -> Sequence[Any] | str:
    if is_json:
        return _encoder.encode_lines(values)[:-1].decode()
    if values[0] is None and values.count(None) == len(values):
        return ()  # `unnest` fills a short column with NULL
    return values


def statement(batch: Sequence[Changes], *, again: bool) -> tuple[Direct, dict[str, Any]]:
    """The statement and its parameters. It returns the ids of the runs whose changes it stored.

    A connection can be lost after its commit. With `again`, the statement also returns the runs whose changes it finds
    stored already, so that it may be sent twice.
    """
    alone = len(batch) == 1
    parameters = _values(_RUNS, [each.run for each in batch], alone)
    merged: dict[Write, list[Row]] = batch[0].rows if alone else {}
    for each in () if alone else batch:
        for write, rows in each.rows.items():
            merged.setdefault(write, []).extend(rows)
            parameters.setdefault(f"{write.name}_run_id", []).extend([each.run[0]] * len(rows))
    for write, rows in merged.items():
        parameters.update(_values(write, rows, alone))
    return _build(frozenset(merged), alone, again), parameters


def _given_column(write: Write, column: sa.Column[Any], as_array: bool) -> sa.ColumnElement[Any]:
    sent: sa.types.TypeEngine[Any] = column.type
    if isinstance(column.type, sa.Text | sa.JSON):
        sent = sa.Text()
    elif isinstance(column.type, sa.DateTime):
        sent = sa.Double()
    name = f"{write.name}_{column.name}"
    value: Any = sa.bindparam(name, type_=sent)
    if as_array and isinstance(column.type, sa.JSON):
        value = sa.func.unnest(sa.func.string_to_array(value, sa.literal_column("E'\\n'"), sa.literal_column("'null'")))
    elif as_array:
        value = sa.func.unnest(sa.bindparam(name, type_=ARRAY(sent)))
    if isinstance(column.type, sa.JSON):
        value = sa.cast(value, column.type)
    elif isinstance(column.type, sa.DateTime):
        value = sa.func.to_timestamp(value)
    return value.label(column.name)  # type: ignore[no-any-return]


def _given(write: Write, alone: bool) -> sa.Subquery:
    """The rows of one write, from its parameters."""
    values = [_given_column(write, column, not (alone and write.is_single)) for column in write.columns]
    if write is not _RUNS:
        owner = _given_column(_RUNS, runs.c.id, False) if alone else _given_column(write, write.table.c.run_id, True)
        values.insert(0, owner.label("run_id"))
    return sa.select(*values).subquery(f"given_{write.name}")


def _moved(given: sa.Subquery) -> sa.CTE:
    """A run that another process has locked is passed over, not waited for, so that it cannot hold up the others."""
    row = runs.alias("free")
    free = sa.select(row.c.id).where(row.c.id == given.c.id, row.c.head == given.c.base)
    locked = free.with_for_update(skip_locked=True, key_share=True)  # which a check of a foreign key does not block
    update = runs.update().where(runs.c.id == locked.correlate(given).scalar_subquery())
    update = update.where(runs.c.head == given.c.base, given.c.restored_at == identity.RESTORED_AT).returning(runs.c.id)
    state = {name: given.c[name] for name in ("seq", "head", "status", "last_event_at", "nodes_seq")}
    data = sa.func.coalesce(given.c.data, runs.c.data)
    return update.values(**state, data=data, updated_at=sa.func.now()).cte("moved")


def _created(given: sa.Subquery) -> sa.CTE:
    new = sa.select(*(given.c[column.name] for column in _STORED)).where(given.c.base == given.c.id)
    new = new.where(given.c.restored_at == identity.RESTORED_AT)
    return insert(runs).from_select(_STORED, new).on_conflict_do_nothing().returning(runs.c.id).cte("created")


def _written(write: Write, stored: sa.CTE, alone: bool) -> sa.CTE:
    """One write, for the runs that were `stored`."""
    table, rows = write.table, _given(write, alone)
    won = sa.exists(sa.select(stored.c.id)) if alone else rows.c.run_id.in_(sa.select(stored.c.id))
    if write.how == "insert":
        return insert(table).from_select(rows.c.keys(), sa.select(rows).where(won)).cte(write.name)
    same_key = [column == rows.c[column.name] for column in table.primary_key.columns]
    if write.how == "delete":
        return table.delete().where(won, *same_key).cte(write.name)
    values = {column.name: rows.c[column.name] for column in write.columns if not column.primary_key}
    return table.update().where(won, *same_key).values(values).cte(write.name)


@cache
def _build(writes: frozenset[Write], alone: bool, again: bool) -> Direct:
    given = _given(_RUNS, alone)
    stored = _moved(given)
    if TASK in writes:
        stored = sa.union_all(sa.select(stored), sa.select(_created(given))).cte("stored")
    result: Any = sa.select(stored.c.id)
    if again:
        last = sa.select(events.c.hash).where(events.c.run_id == given.c.id, events.c.seq == given.c.seq)
        result = sa.select(given.c.id).where(given.c.id.in_(result) | (last.scalar_subquery() == given.c.head))
    in_order = sorted(writes, key=attrgetter("name"))
    return Direct(result.add_cte(*(_written(write, stored, alone) for write in in_order)))
