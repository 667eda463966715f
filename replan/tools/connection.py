"""The connection to one MCP server, made again whenever it is found dead."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import httpx2
import structlog
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from replan.common.text import printable
from replan.plans.errors import NotSent
from replan.runtime.masking import Mask
from replan.tools.servers import Server

CONNECT_SECONDS = 60
"""Long enough for a launcher such as `npx` to fetch its server."""

log = structlog.get_logger()


class _Session:
    """One life of a connection. It has a task to itself, as the client must be entered and left by the same one."""

    def __init__(self, connection: "Connection") -> None:
        self.client: Client | None = None
        self.error: BaseException = ConnectionError("the connection was closed")
        self.settled = asyncio.Event()
        self.calls = 0  # in flight
        # Unlike a task's cancellation, a scope's lets the client finish ending the server's process.
        self.scope = anyio.CancelScope(deadline=anyio.current_time() + CONNECT_SECONDS)
        self.task = asyncio.create_task(self._live(connection))

    async def _live(self, connection: "Connection") -> None:
        try:
            with self.scope:
                async with connection.client() as self.client:
                    self.scope.deadline = float("inf")
                    self.settled.set()
                    await anyio.sleep_forever()
            if not self.settled.is_set():
                self.error = TimeoutError("it did not answer")
        except Exception as error:
            self.error = error
        finally:
            self.client = None
            self.settled.set()


class Connection:
    def __init__(self, name: str, server: Server, file: Path, mask: Mask) -> None:
        self.name = name
        self.server = server
        self.file = file
        self._mask = mask
        self._session: _Session | None = None
        self._open: dict[asyncio.Task[None], _Session] = {}
        self._closed = False

    @asynccontextmanager
    async def ready(self, patience: float) -> AsyncIterator[Client]:
        """A client whose server has just answered. Raises NotSent if there is none within `patience` seconds."""
        try:
            async with asyncio.timeout(patience):
                session, client = await self._answering()
        except TimeoutError:
            raise self.unreachable(TimeoutError("it did not answer")) from None
        session.calls += 1
        try:
            yield client
        finally:
            session.calls -= 1
            if session is not self._session:
                self._drop(session)

    async def _answering(self) -> tuple[_Session, Client]:
        """The session in use if it still works, or else a new one.

        A call is never repeated, so a server that died or forgot us has to be found out by a harmless request first.
        """
        if (session := self._session) and (client := session.client):
            with suppress(Exception):
                await client.list_tools()
                if session is self._session:
                    return session, client
            self._drop(session)
        elif session and session.settled.is_set():
            self._drop(session)
        if self._closed:
            raise self.unreachable(ConnectionError("the worker is stopping"))
        if self._session is None:
            self._session = _Session(self)
            self._open[self._session.task] = self._session
            self._session.task.add_done_callback(self._open.pop)
        session = self._session
        await session.settled.wait()
        if session.client is None:
            raise self.unreachable(session.error)
        return session, session.client

    async def close(self) -> None:
        self._closed = True
        for session in self._open.values():
            session.scope.cancel()
        if self._open:
            await asyncio.wait(self._open)

    def unreachable(self, error: BaseException) -> NotSent:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = printable(self._mask.text(f"{type(error).__name__}: {error}"))
        return NotSent(
            f'The MCP server "{self.name}" cannot be reached ({cause}). '
            f"See the worker's log, and check the server and its entry in {self.file}."
        )

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        server = self.server
        if server.command:
            command = StdioServerParameters(
                command=server.command, args=server.args, env=server.env, cwd=self.file.parent
            )
            reader, writer = os.pipe()
            threading.Thread(target=self._relay, args=(reader,), name="replan-mcp-log", daemon=True).start()
            with open(writer, "w") as errors:
                async with Client(stdio_client(command, errors), cache=None, validate_tool_results=False) as client:
                    yield client
        else:
            assert server.url
            # No limit on reading: the node's own timeout bounds a call.
            timeout = httpx2.Timeout(CONNECT_SECONDS, read=None)
            async with httpx2.AsyncClient(headers=server.headers, timeout=timeout) as http:
                transport = streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
                async with Client(transport, cache=None, validate_tool_results=False) as client:
                    yield client

    def _drop(self, session: _Session) -> None:
        """Its calls may finish first: one refused request must not leave the outcome of the others unknown."""
        if not session.calls:
            session.scope.cancel()
        if self._session is session:
            self._session = None

    def _relay(self, pipe: int) -> None:
        """The server holds secrets, so what it prints is masked on its way to the worker's log."""
        with open(pipe, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                log.info("MCP server output", server=self.name, line=printable(self._mask.text(line.rstrip())))
