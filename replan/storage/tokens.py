"""Tokens, and the logins of browsers. Only the digest of a secret is stored."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from replan.plans.state.records import Json
from replan.storage.database import Database
from replan.storage.schema import logins, tokens

_FRESH = logins.c.expires_at > sa.func.now()


async def add(database: Database, name: str, role: str, digest: str) -> bool:
    """False if the name is another token's."""
    await database.rows(insert(tokens).values(name=name, role=role, digest=digest).on_conflict_do_nothing())
    return await holder(database, digest) is not None


async def every(database: Database) -> list[Json]:
    rows = await database.rows(sa.select(tokens.c.name, tokens.c.role, tokens.c.created_at).order_by(tokens.c.name))
    return [row._asdict() | {"created_at": row.created_at.timestamp()} for row in rows]


async def remove(database: Database, name: str) -> bool:
    """Its logins go with it, by their foreign key."""
    return bool(await database.rows(tokens.delete().where(tokens.c.name == name).returning(tokens.c.name)))


async def holder(database: Database, digest: str) -> tuple[str, str] | None:
    """A token's name and role."""
    rows = await database.rows(sa.select(tokens.c.name, tokens.c.role).where(tokens.c.digest == digest))
    return tuple(rows[0]) if rows else None


async def _put_login(database: Database, source: sa.Select[str, str, str], digest: str, lasts: timedelta) -> None:
    await database.rows(logins.delete().where(~_FRESH))
    row = source.add_columns(sa.literal(digest), sa.func.now() + lasts)
    put = insert(logins).from_select(["name", "role", "token", "digest", "expires_at"], row)
    await database.rows(put.on_conflict_do_nothing())


async def log_in(database: Database, token: str, digest: str, lasts: timedelta) -> None:
    """Nothing happens if no token has that digest."""
    held = sa.select(tokens.c.name, tokens.c.role, tokens.c.digest).where(tokens.c.digest == token)
    await _put_login(database, held.with_for_update(key_share=True, read=True), digest, lasts)


async def add_link(database: Database, name: str, role: str, digest: str, lasts: timedelta) -> None:
    await _put_login(database, sa.select(sa.literal(name), sa.literal(role), sa.cast(None, sa.Text)), digest, lasts)


async def use_link(database: Database, link: str, digest: str, lasts: timedelta) -> None:
    """The link's row becomes the login's, so of two who use it at once, one gets in."""
    renew = logins.update().values(digest=digest, expires_at=sa.func.now() + lasts)
    await database.rows(renew.where(logins.c.digest == link, _FRESH))


async def logged_in(database: Database, digest: str) -> tuple[str, str] | None:
    """A login's name and role."""
    rows = await database.rows(sa.select(logins.c.name, logins.c.role).where(logins.c.digest == digest, _FRESH))
    return tuple(rows[0]) if rows else None


async def log_out(database: Database, digest: str) -> None:
    await database.rows(logins.delete().where(logins.c.digest == digest))
