"""The one statement that commits the changes of any number of runs.

A run's changes are written only if its row still has the trail head that they were made from. So a commit holds the
row's lock, its events continue the hash chain, and every claim that the rules checked in memory is true in the table.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, insert

from replan.plans.records import Json
from replan.plans.run import Run
from replan.storage import notices, schema
from replan.storage.database import Direct
from replan.storage.schema import runs

_encode = msgspec.json.Encoder().encode


def changes(run: Run, *, wake: bool = False, task: str | None = None) -> Json:
    """What `statement` takes for one run. `wake` adds a row to the outbox; `task` makes it a new run."""
    document: Json = {
        "id": run.id,
        "base": run.committed[2],
        "seq": run.seq,
        "head": run.head,
        "status": run.header.status,
        "revision": run.header.revision,
        "header": run.header,
        "events": run.events,
    }
    for name, table in run.tables.items():
        if table.before:
            document[name] = {key: table.get(key) for key in table.before}
    if told := notices.in_commit(run):
        document["notices"] = told
    if wake:
        document["outbox"] = True
    if task is not None:
        document["tasks"] = {"goal": run.setup.task["goal"], "setup": run.setup, "task": task}
    return document


def statement(documents: Sequence[Json]) -> tuple[Direct, dict[str, Any]]:
    """The statement and its parameters. It returns the ids of the runs whose changes are stored, now or before."""
    parts = frozenset(key for document in documents for key in document).intersection(schema.metadata.tables)
    return _build(parts), {"ids": [document["id"] for document in documents], "batch": _encode(documents).decode()}


def _text(value: str) -> sa.ColumnElement[str]:
    return sa.literal_column(f"'{value}'")


def _field(document: Any, key: str) -> Any:
    return document.op("->", return_type=JSONB)(_text(key))


def _string(document: Any, key: str) -> Any:
    return document.op("->>", return_type=sa.Text)(_text(key))


_SHOWN: dict[str, Callable[[Any], dict[str, Any]]] = {
    "nodes": lambda data: {"state": sa.case((data.is_not(None), sa.func.coalesce(_string(data, "state"), "pending")))},
    "escalations": lambda data: {"open": _string(data, "open").is_distinct_from(_text("false"))},
}
"""The columns that repeat part of a record. A field that has its default is not in the JSON."""


def _insert(table: sa.Table, source: Any, **columns: Any) -> Any:
    return insert(table).from_select(list(columns), sa.select(*columns.values()).select_from(source))


def _records(name: str, won: Any) -> list[Any]:
    table = schema.metadata.tables[name]
    rows = sa.func.jsonb_each(_field(won.c.document, name)).table_valued("key", sa.column("value", JSONB)).lateral()
    source, data = won.join(rows, sa.true()), sa.func.nullif(rows.c.value, _text("null"), type_=JSONB)
    keys = {"run_id": won.c.id, "seq": won.c.seq}
    if name != "definitions":
        columns = {"data": data, **(_SHOWN[name](data) if name in _SHOWN else {})}
        put = _insert(table, source, id=rows.c.key, **keys, **columns)
        updates = {column: put.excluded[column] for column in ["seq", *columns]}
        return [put.on_conflict_do_update(index_elements=["run_id", "id"], set_=updates)]
    needs = (
        sa.func.jsonb_array_elements_text(_field(rows.c.value, "needs"))
        .table_valued("parent", with_ordinality="position")
        .render_derived()
        .lateral()
    )
    without_needs = data.op("-")(sa.cast(_text("needs"), sa.Text))
    edge = {"node": rows.c.key, "position": needs.c.position, "parent": needs.c.parent}
    return [
        _insert(table, source, id=rows.c.key, data=without_needs, revision=won.c.revision, **keys),
        _insert(schema.edges, source.join(needs, sa.true()), **keys, **edge),
    ]


def _rows(name: str, won: Any) -> list[Any]:
    table, part = schema.metadata.tables[name], _field(won.c.document, name)
    if name == "outbox":
        return [insert(table).from_select(["run_id", "seq"], sa.select(won.c.id, won.c.seq).where(part.is_not(None)))]
    if name in ("events", "notices", "tasks"):
        columns = [column for column in table.c if column.name != "run_id" and column.server_default is None]
        unpack = sa.func.jsonb_to_record if name == "tasks" else sa.func.jsonb_to_recordset
        typed = [sa.column(c.name, sa.Text if isinstance(c.type, sa.Text) else c.type) for c in columns]
        rows = unpack(part).table_valued(*typed).render_derived(with_types=True).lateral()
        source = won.join(rows, part.is_not(None) if name == "tasks" else sa.true())
        return [_insert(table, source, run_id=won.c.id, **{column.name: rows.c[column.name] for column in columns})]
    return _records(name, won)


@cache
def _build(parts: frozenset[str]) -> Direct:
    elements = sa.func.jsonb_array_elements(sa.cast(sa.bindparam("batch", type_=sa.Text), JSONB))
    document = elements.table_valued(sa.column("value", JSONB)).c.value
    batch = sa.select(
        *(_string(document, key).label(key) for key in ("id", "base", "head", "status")),
        *(sa.cast(_field(document, key), sa.BigInteger).label(key) for key in ("seq", "revision")),
        document.label("document"),
    ).cte("batch")
    state = {"seq": batch.c.seq, "head": batch.c.head, "status": batch.c.status}
    state["data"] = _field(batch.c.document, "header")

    # A run that another process has locked is passed over, not waited for, so that it cannot hold up the others.
    asked = runs.c.id == sa.any_(sa.bindparam("ids", type_=ARRAY(sa.Text)))
    free = sa.select(runs.c.id).where(asked).with_for_update(skip_locked=True).cte("free")
    update = runs.update().where(asked, runs.c.id == batch.c.id, runs.c.head == batch.c.base, runs.c.id == free.c.id)
    stored: Any = sa.select(update.values(**state, updated_at=sa.func.now()).returning(runs.c.id).cte("moved"))
    if "tasks" in parts:
        new = sa.select(batch.c.id, *state.values()).where(batch.c.base == batch.c.id)
        created = insert(runs).from_select(["id", *state], new).on_conflict_do_nothing().returning(runs.c.id)
        stored = sa.union_all(stored, sa.select(created.cte("created")))
    stored = stored.cte("stored")
    won = sa.select(batch).where(batch.c.id.in_(sa.select(stored.c.id))).cte("won")

    # A connection can be lost after its commit. The statement is then sent again, and finds its own last event.
    events = schema.events
    last = sa.select(events.c.hash).where(events.c.run_id == batch.c.id, events.c.seq == batch.c.seq).scalar_subquery()
    result = sa.select(batch.c.id).where(batch.c.id.in_(sa.select(stored.c.id)) | (last == batch.c.head))
    return Direct(result.add_cte(*(write.cte() for name in sorted(parts) for write in _rows(name, won))))
