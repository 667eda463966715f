"""Loading a run from its rows, or bringing a copy up to date from the newer commits. Each sees one snapshot."""

from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import aggregate_order_by

from replan.common.gc_pause import uncollected
from replan.plans.errors import Refused, ReplanError
from replan.plans.state.events import NodeFailed, NodeVerified
from replan.plans.state.records import Header, Setup
from replan.plans.state.run import Lag, Run
from replan.storage import identity
from replan.storage.database import Direct, Query
from replan.storage.runs import record_rows
from replan.storage.schema import commits, escalations, events, nodes, runs, tasks

Records = dict[str, dict[str, msgspec.Raw]]
"""Kind of record to id to its JSON, which is `null` for one that was removed."""

decode_records = msgspec.json.Decoder(Records).decode
_decode_verdict = msgspec.json.Decoder(NodeVerified | NodeFailed).decode
_decode_by_id = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class NoSuchRun(Refused):
    def __init__(self, id: str) -> None:
        super().__init__(f'There is no run "{id}". `replan ls` lists the runs.')


class DamagedRun(ReplanError):
    def __init__(self, id: str) -> None:
        super().__init__(f"Run {id} does not verify: its rows are damaged. `replan audit verify {id}` says more.")


_id = sa.bindparam("run", type_=sa.Text)


def _text(value: Any) -> sa.Cast[str]:
    return sa.cast(value, sa.Text)


def _as_object(key: sa.Column[Any], record: sa.Column[Any], order: sa.Column[Any]) -> sa.ScalarSelect[str]:
    """All of the run's records in one table, as a JSON object."""
    records = sa.func.json_object_agg(key, aggregate_order_by(record, order))
    return sa.select(_text(records)).where(key.table.c.run_id == _id).scalar_subquery()


_RECORDS = {
    "definitions": _as_object(nodes.c.id, nodes.c.definition, nodes.c.position),
    "nodes": _as_object(nodes.c.id, nodes.c.record, nodes.c.position),
    "escalations": _as_object(escalations.c.id, escalations.c.data, escalations.c.seq),
    **{
        kind: _as_object(each.table.c[1], each.table.c.record, each.table.c[1])
        for kind, each in record_rows.TABLES.items()
    },
}
_own = (runs.c.seq, runs.c.head, _text(runs.c.data), identity.RESTORED_AT, runs.c.nodes_seq)
_setup = sa.select(_text(tasks.c.setup)).where(tasks.c.run_id == _id).scalar_subquery()
_WHOLE = Direct(sa.select(*_own, _setup, *_RECORDS.values()).where(runs.c.id == _id))

_newer = sa.select(commits.c.seq, sa.null(), commits.c.records, sa.null(), sa.null())
_newer = _newer.where(commits.c.run_id == _id, commits.c.seq > sa.bindparam("since", type_=sa.BigInteger))
_NEWER = Direct(sa.union_all(sa.select(*_own).where(runs.c.id == _id), _newer))
"""The run's own row, which alone has a head, and a row for each newer commit."""


def _between(text: sa.Column[str]) -> sa.Select[Any]:
    seq = text.table.c.seq
    texts = sa.select(sa.func.array_agg(aggregate_order_by(text, seq))).where(text.table.c.run_id == _id)
    return texts.where(
        seq > sa.bindparam("since", type_=sa.BigInteger), seq <= sa.bindparam("until", type_=sa.BigInteger)
    )


_verdicts = _between(events.c.body).where(events.c.kind.in_([sa.literal("node.verified"), sa.literal("node.failed")]))
_AHEAD = Direct(sa.select(_between(commits.c.records).scalar_subquery(), _verdicts.scalar_subquery()))
"""The commits and the verdicts that the rows lack. Those never change, so a later snapshot has the same."""


async def last_written(query: Query, id: str) -> datetime:
    rows = await query(sa.select(runs.c.updated_at).where(runs.c.id == id))
    if not rows:
        raise NoSuchRun(id)
    written: datetime = rows[0][0]
    return written


def _latest(texts: Iterable[str]) -> Records:
    """The last version of each record in these commits."""
    records: Records = {}
    for text in texts:
        for kind, changed in decode_records(text).items():
            records.setdefault(kind, {}).update(changed)
    return records


@uncollected()
def _take_in(run: Run, records: Records, header: Header, seq: int, head: str) -> Run:
    for kind, table in run.tables.items():
        if kind in records:
            decode = msgspec.json.Decoder(table.kind | None).decode
            for key, record in records[kind].items():
                table.load(key, decode(record))
    run.header, run.seq, run.head, run.lineage = header, seq, head, object()
    run.mark_committed()
    return run


async def catch_up(query: Query, id: str, run: Run | None) -> Run:
    """The run as it is stored. One that is given must have no changes of its own, and is brought up to date."""
    return (await load(query, id, run))[0]


async def load(query: Query, id: str, run: Run | None) -> tuple[Run, float | None]:
    """What `catch_up` gives, and the database's `identity.RESTORED_AT`."""
    try:
        return (run and await _load_newer(query, run)) or await _load_whole(query, id)
    except msgspec.DecodeError:
        raise DamagedRun(id) from None


async def _load_whole(query: Query, id: str) -> tuple[Run, float | None]:
    rows = await query(_WHOLE, run=id)
    if not rows:
        raise NoSuchRun(id)
    seq, head, stored_header, restored_at, nodes_seq, setup, *texts = rows[0]
    header = msgspec.json.decode(stored_header, type=Header)
    run = Run(id, msgspec.json.decode(setup or "null", type=Setup), header)
    records = {kind: _decode_by_id(text) for kind, text in zip(_RECORDS, texts, strict=True) if text}
    run.lag, lagging = await _lag(query, id, nodes_seq, seq)
    records.setdefault("nodes", {}).update(lagging)
    return _take_in(run, records, header, seq, head), restored_at


async def _load_newer(query: Query, run: Run) -> tuple[Run, float | None] | None:
    """None if the copy is of no use: the run was restored, or was pruned and its id used again."""
    rows = await query(_NEWER, run=run.id, since=run.seq)
    own: Any = next((row for row in rows if row[1] is not None), None)
    if own is None:
        raise NoSuchRun(run.id)
    seq, head, stored_header, restored_at, nodes_seq = own
    if run.head == head:
        return run, restored_at
    header = msgspec.json.decode(stored_header, type=Header)
    if seq <= run.seq or (header.created_at, header.base) != (run.header.created_at, run.header.base):
        return None
    records = _latest(row[2] for row in sorted(rows, key=itemgetter(0)) if row is not own)
    run.lag, _ = await _lag(query, run.id, nodes_seq, seq)
    return _take_in(run, records, header, seq, head), restored_at


async def _lag(query: Query, id: str, nodes_seq: int | None, seq: int) -> tuple[Lag | None, dict[str, msgspec.Raw]]:
    """What a run's rows lack, if they lag, and the latest records of those nodes."""
    if nodes_seq is None:
        return None, {}
    [(texts, bodies)] = await query(_AHEAD, run=id, since=nodes_seq, until=seq)
    nodes = _latest(texts or ()).get("nodes", {})
    return Lag(nodes_seq, 0, set(nodes), list(map(_decode_verdict, bodies or ()))), nodes
