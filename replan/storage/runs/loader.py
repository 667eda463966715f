"""Loading a run, or only what has changed in it, in one statement and so from one snapshot."""

from collections.abc import Iterable
from datetime import datetime
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from replan.common.gc_pause import uncollected
from replan.plans.errors import Refused
from replan.plans.state.records import Header, Setup
from replan.plans.state.run import Run
from replan.storage import identity
from replan.storage.database import Direct, Query
from replan.storage.schema import commits, escalations, runs, tasks

Records = dict[str, dict[str, msgspec.Raw]]
"""Kind of record to id to its JSON, which is `null` for one that was removed."""

decode_records = msgspec.json.Decoder(Records).decode


class NoSuchRun(Refused):
    def __init__(self, id: str) -> None:
        super().__init__(f'There is no run "{id}". `replan ls` lists the runs.')


def _load() -> Direct:
    """A row for each newer commit, and one for the run, with its newer escalations in the place of records."""
    id, since = sa.bindparam("run", type_=sa.Text), sa.bindparam("since", type_=sa.BigInteger)
    asked = sa.select(sa.cast(sa.func.json_object_agg(escalations.c.id, escalations.c.data), sa.Text))
    asked = asked.where(escalations.c.run_id == id, escalations.c.seq > since)
    setup = sa.select(sa.cast(tasks.c.setup, sa.Text)).where(tasks.c.run_id == id, since == 0)
    own = (runs.c.head, sa.cast(runs.c.data, sa.Text), setup.scalar_subquery(), identity.RESTORED_AT)
    run = sa.select(runs.c.seq, asked.scalar_subquery(), *own).where(runs.c.id == id)
    newer = sa.select(commits.c.seq, commits.c.records, *(sa.null() for _ in own))
    return Direct(sa.union_all(run, newer.where(commits.c.run_id == id, commits.c.seq > since)))


_LOAD = _load()


def latest(texts: Iterable[str]) -> Records:
    """The last version of each record in these commits."""
    records: Records = {}
    for text in texts:
        for name, changed in decode_records(text).items():
            records.setdefault(name, {}).update(changed)
    return records


async def last_written(query: Query, id: str) -> datetime:
    rows = await query(sa.select(runs.c.updated_at).where(runs.c.id == id))
    if not rows:
        raise NoSuchRun(id)
    written: datetime = rows[0][0]
    return written


@uncollected()
def _take_in(run: Run, texts: Iterable[str], asked: str | None) -> None:
    records = latest(texts)
    records["escalations"] = msgspec.json.decode(asked or "{}", type=dict[str, msgspec.Raw])
    for name, table in run.tables.items():
        if name in records:
            decode = msgspec.json.Decoder(table.kind | None).decode
            for key, record in records[name].items():
                table.load(key, decode(record))


async def catch_up(query: Query, id: str, run: Run | None) -> Run:
    """The run as it is stored. One that is given must have no changes of its own, and is brought up to date."""
    return (await load(query, id, run))[0]


async def load(query: Query, id: str, run: Run | None) -> tuple[Run, float | None]:
    """What `catch_up` gives, and the database's `identity.RESTORED_AT`."""
    rows = await query(_LOAD, run=id, since=run.seq if run else 0)
    own: Any = next((row for row in rows if row[2] is not None), None)
    if own is None:
        raise NoSuchRun(id)
    seq, asked, head, stored_header, setup, restored_at = own
    if run and run.head == head:
        return run, restored_at
    header = msgspec.json.decode(stored_header, type=Header)
    if run is None:
        run = Run(id, msgspec.json.decode(setup, type=Setup), header)
    elif seq <= run.seq or _origin(header) != _origin(run.header):
        return await load(query, id, None)
    _take_in(run, (row[1] for row in sorted(rows, key=itemgetter(0)) if row is not own), asked)
    run.header, run.seq, run.head, run.lineage = header, seq, head, object()
    run.mark_committed()
    return run, restored_at


def _origin(header: Header) -> tuple[float, int]:
    """What differs if a run was pruned and its id used again, or was restored. An older copy of it is then useless."""
    return header.created_at, header.base
