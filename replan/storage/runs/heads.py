"""The signed heads of trails. Nothing that is read here is to be believed before its signature is checked."""

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from replan.common.text import canonical
from replan.plans.state.records import SignedHead
from replan.storage.database import Database, Direct
from replan.storage.schema import heads

_PUT = Direct(insert(heads).on_conflict_do_nothing())
_OF_RUN = sa.select(heads.c.signed).where(heads.c.run_id == sa.bindparam("run"))
_LATEST = Direct(_OF_RUN.order_by(heads.c.seq.desc()).limit(1))


def decode(text: str | bytes) -> SignedHead:
    try:
        return msgspec.json.decode(text, type=SignedHead)
    except (ValueError, RecursionError):
        return SignedHead({}, "", "")  # which no key verifies


async def put(database: Database, signed: SignedHead) -> None:
    await database.rows(_PUT, run_id=signed.head["run"], seq=signed.head["seq"], signed=canonical(signed).decode())


async def latest(database: Database, run: str) -> SignedHead | None:
    text = await database.value(_LATEST, run=run)
    return None if text is None else decode(text)


async def every(database: Database, run: str) -> list[SignedHead]:
    """Oldest first."""
    return [decode(text) for (text,) in await database.rows(_OF_RUN.order_by(heads.c.seq), run=run)]
