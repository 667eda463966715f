"""Starting one of the programs in `inside/`, with a socket to whoever is to talk to it."""

import asyncio
import shlex
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files

from replan.checks.context import CheckContext
from replan.checks.inside.plain import CHANNEL, MAX_BYTES
from replan.checks.runner import Runner
from replan.sandbox.host import RUN
from replan.sandbox.sandbox import Result

PACKAGE = "replan_inside"
LIBRARY = f"{RUN}/library"
_OPEN = f"exec 9<&0 </dev/null; export {CHANNEL}=9"


@cache
def source(module: str) -> bytes:
    return files("replan.checks.inside").joinpath(f"{module}.py").read_bytes()


def python(module: str, *arguments: object) -> str:
    """The command for a module's `main`. Nothing in the workspace can be imported until that has started."""
    code = f"import sys; sys.path[0] = {LIBRARY!r}; from {PACKAGE}.{module} import main; main()"
    return shlex.join(["exec", "python3", "-usBc", code, *map(str, arguments)])


@asynccontextmanager
async def started(
    runner: Runner,
    context: CheckContext,
    module: str,
    command: str,
    channel: socket.socket,
    extra: Mapping[str, bytes] | None = None,
) -> AsyncIterator[Callable[[float | None], Awaitable[Result]]]:
    """Run a command meanwhile. Gives a function that lets it have so many more seconds, and returns its result."""
    given = {f"{name}.py": source(name) for name in ("__init__", "plain", module)} | dict(extra or {})
    given = {f"{LIBRARY}/{PACKAGE}/{name}": content for name, content in given.items()}
    stop = asyncio.Event()
    task = asyncio.create_task(runner.raw(context, f"{_OPEN}\n{command}", files=given, channel=channel, stop=stop))
    task.add_done_callback(lambda _: channel.close())  # or the other side would wait for one that never started

    async def ended(grace: float | None) -> Result:
        await asyncio.wait([task], timeout=grace)
        stop.set()
        return await task

    try:
        yield ended
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


@asynccontextmanager
async def conversation() -> AsyncIterator[tuple[socket.socket, asyncio.StreamReader, asyncio.StreamWriter]]:
    """One end of a socket for a sandbox, and the streams of the other."""
    ours, theirs = socket.socketpair()
    with theirs:
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MAX_BYTES)
        try:
            yield theirs, reader, writer
        finally:
            writer.transport.abort()


async def line_from(reader: asyncio.StreamReader) -> bytes:
    """Nothing, if the other side has gone or the line is past the limit."""
    try:
        return await reader.readline()
    except (ValueError, ConnectionError):
        return b""
