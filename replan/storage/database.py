"""The connection to Postgres."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import asyncpg
import sqlalchemy as sa
import structlog
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from replan.plans.errors import Fault, ReplanError

T = TypeVar("T")
Query = Callable[..., Awaitable[Sequence[Any]]]
"""Takes a statement and its parameters by name, and gives rows."""
log = structlog.get_logger()

REVISION = "0003"
"""The newest migration. Comparing with it spares every start the import of Alembic."""

_SESSION = {
    "application_name": "replan",
    # A frozen process must not keep a run's row locked.
    "idle_in_transaction_session_timeout": "5000",
    "jit": "off",
}
# A direct statement finds its rows by key. Its one plan may be made while the tables are small, and must stay good.
_DIRECT_SESSION = _SESSION | {"plan_cache_mode": "force_generic_plan"}
_DIRECT_SESSION |= dict.fromkeys(["enable_seqscan", "enable_hashjoin", "enable_mergejoin"], "off")
_DIRECT_CONNECTIONS = 4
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
        if type(error) in (asyncpg.InterfaceError, asyncpg.InternalClientError):  # it was closed under the driver
            return True
        error = error.__cause__
    return False


class Direct:
    """A statement that every run pays for. SQLAlchemy compiles it once, and it then goes straight to the driver.

    That halves the cost of a small commit. No value is converted, so its parameters and columns must be of plain types.
    """

    def __init__(self, statement: Any) -> None:
        self.statement = statement

    @cached_property
    def compiled(self) -> tuple[str, list[tuple[str, Any]]]:
        """The SQL, and each of its parameters with its default."""
        compiled = self.statement.compile(dialect=PGDialect_asyncpg())  # type: ignore[no-untyped-call]
        return str(compiled), [(name, compiled.params[name]) for name in compiled.positiontup]


async def execute(
    connection: AsyncConnection, statement: sa.Executable | Direct, /, **parameters: Any
) -> Sequence[Any]:
    result = await connection.execute(statement.statement if isinstance(statement, Direct) else statement, parameters)
    return result.all() if result.returns_rows else []


class Database:
    def __init__(self, url: str, *, patience: float = 5) -> None:
        """`patience` is for how many seconds an outage is waited out."""
        self.patience = patience
        self._connect = partial(asyncpg.connect, url, server_settings=_SESSION, timeout=10)
        self._connect_direct = partial(asyncpg.connect, url, server_settings=_DIRECT_SESSION, timeout=10)
        # asyncpg's own pool starts a task to take each connection back, which adds a sixth to a commit's CPU time.
        self._idle: list[asyncpg.Connection] = []
        self._turns = asyncio.Semaphore(_DIRECT_CONNECTIONS)
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            # asyncpg reads the URL itself, so that libpq's parameters (host, sslmode) mean what they do elsewhere.
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=10,
            max_overflow=0,  # a connection beyond the pool is closed after each use, and a new one costs a fork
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
                from replan.storage import identity
                from replan.storage.upgrade import upgrade

                await upgrade(database.engine)
                await identity.current(database)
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
        while self._idle:
            self._idle.pop().terminate()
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
                if time.monotonic() - began > self.patience:
                    raise Fault(f"Postgres cannot be reached: {cause}") from error
                log.info("waiting for Postgres", cause=str(cause))
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.5)

    async def rows(self, statement: sa.Executable | Direct, /, **parameters: Any) -> Sequence[Any]:
        """Run one statement that may safely be repeated, as a transaction of its own."""

        async def once() -> Sequence[Any]:
            if isinstance(statement, Direct):
                return await self.once(statement, parameters)
            async with self.engine.connect() as connection:
                return await execute(connection, statement, **parameters)

        return await self.patiently(once)

    async def once(self, statement: Direct, parameters: dict[str, Any]) -> Sequence[Any]:
        """Send a statement, and wait out no outage."""
        sql, defaults = statement.compiled
        async with self._turns:
            connection = self._idle.pop() if self._idle else await self._connect_direct()
            try:
                rows: Sequence[Any] = await connection.fetch(sql, *itertools.starmap(parameters.get, defaults))
            except BaseException:
                connection.terminate()
                raise
            self._idle.append(connection)
        return rows

    @asynccontextmanager
    async def listening(self, channel: str, hear: Callable[[str], None]) -> AsyncIterator[None]:
        """Hear a channel's notices, for as long as one connection lasts."""
        connection = await self.patiently(self._connect)
        try:
            await connection.add_listener(channel, lambda _connection, _pid, _channel, text: hear(str(text)))
            yield
        finally:
            connection.terminate()

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Query]:
        async with self.engine.execution_options(isolation_level="READ COMMITTED").begin() as connection:
            yield partial(execute, connection)

    async def value(self, statement: sa.Executable | Direct, /, **parameters: Any) -> Any:
        rows = await self.rows(statement, **parameters)
        return rows[0][0] if rows else None
