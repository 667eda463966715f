"""Questions across runs, and about a run's trail."""

import math
from collections.abc import AsyncIterator, Collection
from typing import Any, get_args

import msgspec
import sqlalchemy as sa

from replan.common.text import storable
from replan.plans.errors import Refused
from replan.plans.state.lifecycle import ENDED, RunStatus
from replan.plans.state.records import Definition, Escalation, Json, StoredEvent
from replan.reports.details import Version
from replan.storage.database import Database, Direct
from replan.storage.runs.loader import DamagedRun, NoSuchRun, decode_records
from replan.storage.schema import commits, escalations, events, runs, tasks

_PAGE = 2000
_definition = msgspec.json.Decoder(Definition | None).decode
_asked = runs.c.id == sa.any_(sa.bindparam("ids", type_=sa.ARRAY(sa.Text)))
_POSITIONS = Direct(sa.select(runs.c.id, runs.c.seq, runs.c.status).where(_asked))
LIVE = [status for status in get_args(RunStatus) if status not in ENDED]  # an index can serve IN, but not NOT IN


async def _by_prefix(database: Database, column: sa.Column[Any], prefix: str, *more: sa.Column[Any]) -> Any:
    """The row whose id is this, or the only one that starts so."""
    near = sa.select(column, *more).where(column >= prefix).order_by(column).limit(3)
    found = [row for row in await database.rows(near) if prefix and row[0].startswith(prefix)]
    if len(found) > 1 and found[0][0] != prefix:
        raise Refused(
            f'More than one id starts with "{prefix}": {", ".join(row[0] for row in found)}. Type more of it.'
        )
    return found[0] if found else None


async def find_run(database: Database, prefix: str) -> str:
    row = await _by_prefix(database, runs.c.id, prefix)
    if row is None:
        raise NoSuchRun(prefix)
    return str(row.id)


async def find_escalation(database: Database, prefix: str) -> tuple[str, str]:
    """The escalation's run, and its whole id."""
    row = await _by_prefix(database, escalations.c.id, prefix, escalations.c.run_id)
    if row is None:
        raise Refused(f'There is no escalation "{prefix}". `replan inbox` lists the open ones.')
    return row.run_id, row.id


async def list_runs(
    database: Database, *, status: RunStatus | None, limit: int, search: str = "", offset: int = 0
) -> list[Json]:
    query = sa.select(
        runs.c.id, runs.c.status, tasks.c.goal, runs.c.created_at, runs.c.last_event_at.label("updated_at")
    )
    query = query.join(tasks, tasks.c.run_id == runs.c.id).order_by(runs.c.created_at.desc(), runs.c.id)
    query = query.limit(limit).offset(offset)
    for word in storable(search).split():
        named = runs.c.id.startswith(word, autoescape=True)
        query = query.where(named | tasks.c.goal.icontains(word, autoescape=True))
    rows = await database.rows(query.where(runs.c.status == status) if status else query)
    times = ("created_at", "updated_at")
    return [row._asdict() | {name: getattr(row, name).timestamp() for name in times} for row in rows]


async def live_runs(database: Database) -> list[str]:
    return [id for (id,) in await database.rows(sa.select(runs.c.id).where(runs.c.status.in_(LIVE)))]


async def positions(database: Database, ids: Collection[str]) -> dict[str, tuple[int, RunStatus]]:
    """How far each run's trail has come, and its status."""
    rows = await database.rows(_POSITIONS, ids=list(ids))
    return {id: (seq, status) for id, seq, status in rows}


async def open_escalations(
    database: Database, *, limit: int | None = None, offset: int = 0
) -> list[tuple[str, str, str, Escalation]]:
    """Each with its run, the run's goal and its id, oldest first."""
    goal = sa.select(tasks.c.goal).where(tasks.c.run_id == escalations.c.run_id).scalar_subquery()
    query = sa.select(escalations.c.run_id, goal, escalations.c.id, escalations.c.data).where(escalations.c.open)
    query = query.order_by(escalations.c.data["at"], escalations.c.id).limit(limit).offset(offset)
    return [(run, goal, id, _escalation(run, data)) for run, goal, id, data in await database.rows(query)]


def _escalation(run: str, data: object) -> Escalation:
    """One damaged row does not keep the other runs' questions from being listed."""
    try:
        return msgspec.convert(data, Escalation)
    except msgspec.ValidationError:
        return Escalation(None, "fault", str(DamagedRun(run)), 0, ())


async def count_open_escalations(database: Database) -> int:
    return int(await database.value(sa.select(sa.func.count()).where(escalations.c.open)))


async def plan_versions(database: Database, id: str) -> list[Version]:
    """Every place that each node has had in the plan, oldest first. Copies are left out."""
    query = sa.select(*commits.c["revision", "records"]).where(commits.c.run_id == id).order_by(commits.c.seq)
    versions = []
    for revision, text in await database.rows(query.where(commits.c.records.contains('"definitions"'))):
        changed = [(node, _definition(raw)) for node, raw in decode_records(text).get("definitions", {}).items()]
        for node, found in sorted(changed, key=lambda pair: pair[1].position if pair[1] else math.inf):
            if not (found and found.copy_of):
                versions.append(Version(node, revision, list(found.needs) if found else None))
    return versions


async def submitted_task(database: Database, id: str) -> Json:
    task: Json = msgspec.json.decode(await database.value(sa.select(tasks.c.task).where(tasks.c.run_id == id)))
    return task


async def trail(
    database: Database, id: str, *, after: int = 0, until: int | None = None, node: str | None = None
) -> AsyncIterator[StoredEvent]:
    """A run's events in order, a page at a time."""
    query = sa.select(*(events.c[name] for name in StoredEvent.__struct_fields__)).where(events.c.run_id == id)
    query = query if until is None else query.where(events.c.seq <= until)
    query = (query if node is None else query.where(events.c.node == node)).order_by(events.c.seq).limit(_PAGE)
    while True:
        rows = await database.rows(query.where(events.c.seq > after))
        for row in rows:
            yield StoredEvent(*row)
        if len(rows) < _PAGE:
            return
        after = rows[-1].seq
