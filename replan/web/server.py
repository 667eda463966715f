"""Serving the application."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from replan.client.client import Client
from replan.web.app import create_app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for whoever owns the process."""
        yield


@asynccontextmanager
async def serving(client: Client, listener: socket.socket) -> AsyncIterator[None]:
    """Answer on a socket that listens already, for as long as the block lasts."""
    # Connections inherit this. asyncio would not set it on them, and each reply's body would wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        create_app(client),
        log_config=None,
        access_log=False,  # it would hold the one-time links
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,  # a page's stream of changes never ends by itself
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
