"""Word that a run's workflow has to read Postgres. It is written with the commit, and stays until it is delivered."""

from datetime import timedelta

import sqlalchemy as sa

from replan.storage import identity
from replan.storage.database import Database, Direct
from replan.storage.schema import outbox

_ACKNOWLEDGE = Direct(
    outbox.delete().where(outbox.c.run_id == sa.bindparam("run"), outbox.c.seq <= sa.bindparam("up_to"))
)


async def overdue(database: Database, age: timedelta) -> dict[str, int]:
    """Each run whose writer has not delivered the word itself, with the latest position.

    A restore leaves word for every live run once it is noticed, so this looks for one too.
    """
    await identity.current(database)
    query = sa.select(outbox.c.run_id, sa.func.max(outbox.c.seq)).where(outbox.c.created_at < sa.func.now() - age)
    return dict(await database.rows(query.group_by(outbox.c.run_id)))


async def acknowledge(database: Database, run: str, up_to: int) -> None:
    await database.rows(_ACKNOWLEDGE, run=run, up_to=up_to)
