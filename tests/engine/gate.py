"""A loopback server at which a command can be held, so that tests order events without sleeping."""

import asyncio
from collections import defaultdict


class Gate:
    """A command that calls `wait(name)` is held until `open(name)`, and then prints `body`."""

    body = "passed"

    def __init__(self):
        self.arrivals = []
        self._open, self._reached = defaultdict(asyncio.Event), defaultdict(asyncio.Event)

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self._port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *error):
        self._server.close()
        self.open(*self._open)

    async def _serve(self, reader, writer):
        name = (await reader.readline()).decode().strip()
        self.arrivals.append(name)
        self._reached[name].set()
        await self._open[name].wait()
        writer.write(self.body.encode())
        writer.close()

    def wait(self, name):
        return f"exec 3<>/dev/tcp/127.0.0.1/{self._port}; echo {name} >&3; cat <&3"

    def node(self, id, **keys):
        return {"id": id, "run": self.wait(id), "network": True, "effect": "none", **keys}

    def open(self, *names):
        for name in names:
            self._open[name].set()

    async def reached(self, *names):
        async with asyncio.timeout(60):
            for name in names:
                await self._reached[name].wait()
