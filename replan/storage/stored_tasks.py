"""Which blobs are stored tasks. Only these may be named from Temporal: a submitter can get any bytes into a blob."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from replan.common.text import storable
from replan.storage.database import Database
from replan.storage.schema import stored_tasks


async def pin(database: Database, digest: str) -> None:
    put = insert(stored_tasks).values(digest=digest)
    await database.rows(put.on_conflict_do_update(index_elements=["digest"], set_={"stored_at": sa.func.now()}))


async def hold(database: Database, digest: str) -> bool:
    """Whether this is a stored task. If so, retention spares it for a while."""
    held = stored_tasks.update().where(stored_tasks.c.digest == storable(digest)).values(held_at=sa.func.now())
    return bool(await database.rows(held.returning(stored_tasks.c.digest)))
