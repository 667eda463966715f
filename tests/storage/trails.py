import hashlib

import sqlalchemy as sa

from replan.storage.runs import queries


async def sql(database, text, **parameters):
    return await database.rows(sa.text(text), **parameters)


async def assert_chained(database, id):
    """Recompute a run's hash chain from its rows."""
    head, seq = id, 0
    async for event in queries.trail(database, id):
        head, seq = hashlib.sha256(f"{head}\n{event.body}".encode()).hexdigest(), seq + 1
        assert (event.seq, event.hash) == (seq, head)
    assert await sql(database, "SELECT seq, head FROM runs WHERE id = :id", id=id) == [(seq, head)]
