"""What workers tell each other through the database: that they live, what they hold, and which tools they have."""

from collections.abc import Collection, Mapping
from datetime import timedelta

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from replan.plans.state.records import Json, ToolSpec
from replan.storage import offers
from replan.storage.database import Database, Direct
from replan.storage.schema import strategies, tools, workers

Holding = Mapping[str, Mapping[str, Json]]
"""Run to ticket to what a worker reports of its work on it."""

SILENCE = timedelta(seconds=2.5)
"""A worker that has held work and said nothing for this long is suspected to be dead."""
_TOOLS = Direct(sa.select(tools.c.name, sa.cast(tools.c.data, sa.Text)))
_ALIVE = insert(workers).values(id=sa.bindparam("worker"), holding=sa.text("'{}'"), seen_at=sa.func.now())
_STILL_ALIVE = Direct(_ALIVE.on_conflict_do_update(index_elements=["id"], set_={"seen_at": sa.func.now()}))


def alive_statement() -> str:
    """The SQL with which a companion reports for its worker, whose name is the one parameter."""
    return _STILL_ALIVE.compiled[0]


async def beat(database: Database, worker: str, holding: Holding) -> None:
    row = {"holding": holding, "seen_at": sa.func.now()}
    await database.rows(insert(workers).values(id=worker, **row).on_conflict_do_update(index_elements=["id"], set_=row))


async def forget_silent(database: Database) -> None:
    is_silent = workers.c.seen_at < sa.func.now() - timedelta(hours=1)
    await database.rows(workers.delete().where(is_silent, ~workers.c.id.startswith(offers.PREFIX)))


async def held(database: Database, run: str) -> dict[str, dict[str, Json]]:
    """Live worker to ticket to report, for one run."""
    query = sa.select(workers.c.id, workers.c.holding[run]).where(workers.c.holding.has_key(run))
    return dict(await database.rows(query.where(workers.c.seen_at > sa.func.now() - SILENCE)))


async def is_alive(database: Database, worker: str) -> bool:
    """Whether a worker, or its companion, has reported lately. A worker that has no work does not report."""
    query = sa.select(workers.c.id).where(workers.c.id == worker, workers.c.seen_at > sa.func.now() - SILENCE)
    return bool(await database.rows(query))


async def runs_of(database: Database, worker: str) -> set[str]:
    """The runs that a worker was working on when it last reported."""
    return set(await database.value(sa.select(workers.c.holding).where(workers.c.id == worker)) or ())


async def strategy_catalog(database: Database) -> dict[str, list[str]]:
    """The names of users' own strategies, and of their options."""
    return dict(await database.rows(sa.select(strategies.c.name, strategies.c.data)))


async def tool_catalog(database: Database, needed: Collection[str]) -> dict[str, ToolSpec]:
    rows = await database.rows(_TOOLS) if needed else ()
    return {name: msgspec.json.decode(data, type=ToolSpec) for name, data in rows}
