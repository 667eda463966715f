"""Notifications for the webhook that a run has escalated or ended. Each is stored by its commit until it is sent."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from replan.plans.state.events import OF_RUN_STATUS, EscalationOpened, Event
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.storage.database import Database
from replan.storage.schema import events, notices, tasks

OPENED = "escalation.opened"
_ENDS = tuple(OF_RUN_STATUS[status] for status in ENDED)


class Notice(NamedTuple):
    run: str
    seq: int
    tries: int  # with this one
    age: timedelta
    goal: str
    event: Json


def in_commit(run: Run) -> list[int]:
    """Which of a run's uncommitted events to tell. An escalation that closed as it opened asks nobody anything."""
    return [event.seq for event in run.typed_events if _is_news(run, event)]


def _is_news(run: Run, event: Event) -> bool:
    if isinstance(event, EscalationOpened):
        return run.escalations[event.escalation].open
    return isinstance(event, _ENDS)


def _is(notice: Notice) -> sa.ColumnElement[bool]:
    return sa.and_(notices.c.run_id == notice.run, notices.c.seq == notice.seq)


async def claim(database: Database, limit: int, lease: timedelta) -> Sequence[Notice]:
    """Some that are due. No other worker takes them until the lease is over, as it is if this one dies."""
    due = sa.select(notices.c.run_id, notices.c.seq).where(notices.c.due_at <= sa.func.now())
    free = due.order_by(notices.c.due_at, notices.c.seq).limit(limit).with_for_update(skip_locked=True).cte("free")
    take = notices.update().values(tries=notices.c.tries + 1, due_at=sa.func.now() + lease)
    take = take.where(*(table.c.run_id == notices.c.run_id for table in (free, events, tasks)))
    take = take.where(*(table.c.seq == notices.c.seq for table in (free, events)))
    own = (notices.c.run_id, notices.c.seq, notices.c.tries, sa.func.now() - notices.c.created_at)
    rows = await database.rows(take.returning(*own, tasks.c.goal, events.c.body))
    return [Notice(run, seq, tries, age, goal, msgspec.json.decode(body)) for run, seq, tries, age, goal, body in rows]


async def put_off(database: Database, notice: Notice, delay: timedelta) -> None:
    await database.rows(notices.update().values(due_at=sa.func.now() + delay).where(_is(notice)))


async def remove(database: Database, notice: Notice) -> None:
    await database.rows(notices.delete().where(_is(notice)))


async def forget(database: Database, *, untried: timedelta, tried: timedelta) -> None:
    """Drop those that have reached these ages."""
    age = sa.func.now() - notices.c.created_at
    await database.rows(notices.delete().where((age > tried) | ((notices.c.tries == 0) & (age > untried))))
