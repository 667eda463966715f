"""The connection to Postgres."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self, TypeVar

import asyncpg
import sqlalchemy as sa
import structlog
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from replan.plans.errors import Fault, ReplanError

T = TypeVar("T")
Query = Callable[..., Awaitable[Sequence[Any]]]
"""Takes a statement and its parameters by name, and gives rows."""
log = structlog.get_logger()

REVISION = "0001"
"""The newest migration. Comparing with it spares every start the import of Alembic."""

_SESSION = {
    "application_name": "replan",
    # A frozen process must not keep a run's row locked.
    "idle_in_transaction_session_timeout": "5000",
    "jit": "off",
}
_PASSING = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.ReadOnlySQLTransactionError,  # during a fail-over
)


def _is_outage(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, _PASSING) or getattr(error, "connection_invalidated", False):
            return True
        error = error.__cause__
    return False


async def execute(connection: AsyncConnection, statement: sa.Executable, /, **parameters: Any) -> Sequence[Any]:
    result = await connection.execute(statement, parameters)
    return result.all() if result.returns_rows else []


class Database:
    def __init__(self, url: str, *, patience: float = 5) -> None:
        """`patience` is for how many seconds an outage is waited out."""
        self._patience = patience
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            # asyncpg reads the URL itself, so that libpq's parameters (host, sslmode) mean what they do elsewhere.
            async_creator=lambda: asyncpg.connect(url, server_settings=_SESSION, timeout=10),
            isolation_level="AUTOCOMMIT",
            pool_size=8,
            max_overflow=4,
            pool_timeout=None,
            pool_reset_on_return=None,
            hide_parameters=True,
        )

    @classmethod
    async def open(cls, url: str, *, patience: float = 5) -> Self:
        """Connect, and bring the schema up to date."""
        database = cls(url, patience=patience)
        try:
            if await database._revision() != REVISION:
                from replan.storage.upgrade import upgrade

                await upgrade(database.engine)
        except (asyncpg.PostgresError, sa.exc.DBAPIError, ValueError) as error:
            await database.close()
            cause = getattr(error, "orig", error)
            raise ReplanError(f"Postgres cannot be used: {cause}. Check REPLAN_DATABASE_URL.") from error
        return database

    async def _revision(self) -> str | None:
        if await self.value(sa.select(sa.func.to_regclass("alembic_version").is_(None))):
            return None
        revision: str | None = await self.value(sa.text("SELECT version_num FROM alembic_version"))
        return revision

    async def close(self) -> None:
        await self.engine.dispose()

    async def patiently(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do work that may safely be repeated, waiting out an outage."""
        began, pause = time.monotonic(), 0.02
        while True:
            try:
                return await work()
            except Exception as error:
                if not _is_outage(error):
                    raise
                cause = getattr(error, "orig", error)
                if time.monotonic() - began > self._patience:
                    raise Fault(f"Postgres cannot be reached: {cause}") from error
                log.info("waiting for Postgres", cause=str(cause))
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.5)

    async def rows(self, statement: sa.Executable, /, **parameters: Any) -> Sequence[Any]:
        """Run one statement that may safely be repeated, as a transaction of its own."""

        async def once() -> Sequence[Any]:
            async with self.engine.connect() as connection:
                return await execute(connection, statement, **parameters)

        return await self.patiently(once)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Query]:
        async with self.engine.execution_options(isolation_level="READ COMMITTED").begin() as connection:
            yield partial(execute, connection)

    async def value(self, statement: sa.Executable, /, **parameters: Any) -> Any:
        rows = await self.rows(statement, **parameters)
        return rows[0][0] if rows else None
