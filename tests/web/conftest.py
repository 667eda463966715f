import socket
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2
import pytest

from replan.client.tokens import ROLES
from replan.web.server import serving
from tests.engine.conftest import engine, engines, gate  # noqa: F401


class Console:
    """The app on loopback. `tokens[role]` is a token named after its role, and `console.viewer` a client with it."""

    def __init__(self, url, tokens, stack):
        self.url, self.tokens, self._stack = url, tokens, stack
        self.viewer, self.submitter, self.operator = (self.http(tokens[role]) for role in ROLES)

    @classmethod
    @asynccontextmanager
    async def open(cls, client):
        async with AsyncExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            await stack.enter_async_context(serving(client, listener))
            tokens = {role: await client.add_token(role, role) for role in ROLES}
            yield cls(f"http://127.0.0.1:{listener.getsockname()[1]}", tokens, stack)

    def http(self, token=None):
        """A client that keeps cookies and follows no redirect."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        http = httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        self._stack.push_async_callback(http.aclose)
        return http

    async def logged_in(self, role):
        """A client with a login's cookie, as a browser has."""
        http = self.http()
        assert (await http.post("/login", data={"token": self.tokens[role]})).status_code == 303
        return http


@pytest.fixture
async def console(engines):  # noqa: F811
    """Ask for `engine` as well to have a worker."""
    async with Console.open(engines.client) as console:
        yield console
