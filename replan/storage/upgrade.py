"""Applying the migrations."""

import asyncio
import threading

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, func, select, text
from sqlalchemy.ext.asyncio import AsyncEngine

from replan.plans.errors import ReplanError

_LOCK = 0x7265706C616E  # "replan"
_ALEMBIC = threading.Lock()  # it keeps its connection in a global, so two at once would write to one database


def configuration() -> Config:
    config = Config()
    config.set_main_option("script_location", "replan:migrations")
    return config


def _migrate(connection: Connection) -> None:
    config = configuration()
    config.attributes["connection"] = connection
    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise ReplanError(f"This database was written by a newer Replan ({error}). Upgrade Replan.") from error


async def upgrade(engine: AsyncEngine) -> None:
    """In one transaction, and one process at a time."""
    while not _ALEMBIC.acquire(blocking=False):
        await asyncio.sleep(0.02)
    try:
        async with engine.execution_options(isolation_level="READ COMMITTED").begin() as connection:
            await connection.run_sync(_migrate)
    finally:
        _ALEMBIC.release()
