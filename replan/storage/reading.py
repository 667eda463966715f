"""Loading a run, or only what has changed in it, in one statement and so from one snapshot."""

from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB, aggregate_order_by

from replan.plans.errors import Refused
from replan.plans.records import Header, Setup
from replan.plans.run import Run
from replan.storage import schema
from replan.storage.database import Direct, Query
from replan.storage.schema import definitions, edges, runs, tasks

RECORDS = (
    "definitions",
    "nodes",
    "effects",
    "escalations",
    "quarantine",
    "revisions",
    "messages",
    "candidates",
    "calls",
)


class NoSuchRun(Refused):
    def __init__(self, id: str) -> None:
        super().__init__(f'There is no run "{id}". `replan ls` lists the runs.')


_id, _since = sa.bindparam("run", type_=sa.Text), sa.bindparam("since", type_=sa.BigInteger)


def _changed(name: str) -> sa.ColumnElement[Any]:
    table = schema.metadata.tables[name]
    data: Any = table.c.data
    if table is definitions:
        needs = sa.select(sa.func.jsonb_agg(aggregate_order_by(edges.c.parent, edges.c.position))).where(
            edges.c.run_id == _id, edges.c.seq == table.c.seq, edges.c.node == table.c.id
        )
        parents = sa.func.coalesce(needs.scalar_subquery(), sa.func.jsonb_build_array())
        data = data.op("||", return_type=JSONB)(sa.func.jsonb_build_object(sa.literal_column("'needs'"), parents))
    # Of several versions of a definition the last is decoded last, and so wins.
    rows = sa.func.json_object_agg(table.c.id, aggregate_order_by(data, table.c.seq))
    found = sa.select(sa.cast(rows, sa.Text)).where(table.c.run_id == _id, table.c.seq > _since)
    return sa.case((runs.c.seq > _since, found.scalar_subquery()))


_setup = sa.select(sa.cast(tasks.c.setup, sa.Text)).where(tasks.c.run_id == _id, _since == 0).scalar_subquery()
_columns = (runs.c.seq, runs.c.head, sa.cast(runs.c.data, sa.Text), _setup, *map(_changed, RECORDS))
_LOAD = Direct(sa.select(*_columns).where(runs.c.id == _id))


async def last_written(query: Query, id: str) -> datetime:
    rows = await query(sa.select(runs.c.updated_at).where(runs.c.id == id))
    if not rows:
        raise NoSuchRun(id)
    written: datetime = rows[0][0]
    return written


async def catch_up(query: Query, id: str, run: Run | None) -> Run:
    """The run as it is stored. One that is given must have no changes of its own, and is brought up to date."""
    rows = await query(_LOAD, run=id, since=run.seq if run else 0)
    if not rows:
        raise NoSuchRun(id)
    seq, head, stored_header, setup, *tables = rows[0]
    if run and run.head == head:
        return run
    header = msgspec.json.decode(stored_header, type=Header)
    if run is None:
        run = Run(id, msgspec.json.decode(setup, type=Setup), header)
    elif header.created_at != run.header.created_at or seq <= run.seq:  # pruned and its id used again, or restored
        return await catch_up(query, id, None)
    for name, records in zip(RECORDS, tables, strict=True):
        table = run.tables[name]
        for key, record in msgspec.json.decode(records or "{}", type=dict[str, table.kind | None]).items():  # type: ignore[name-defined]
            table.load(key, record)
    run.header, run.seq, run.head, run.lineage = header, seq, head, object()
    run.mark_committed()
    return run
