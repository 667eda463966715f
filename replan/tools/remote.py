"""The tools of MCP servers."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, cast

from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from replan.common.text import storable
from replan.plans.errors import Fault, NotSent, Refused
from replan.plans.spec.fields import quoted, suggestion
from replan.plans.spec.schemas import mismatch
from replan.plans.state.records import Json, ToolSpec
from replan.runtime.masking import Mask
from replan.runtime.settings import Settings
from replan.tools.connection import CONNECT_SECONDS, Connection
from replan.tools.outcomes import BAD_ARGUMENTS, Failed
from replan.tools.registry import ToolContext
from replan.tools.servers import read_servers

KEY = "replan/idempotency-key"


class RemoteTool:
    ends_with_call = False

    def __init__(self, connection: Connection, tool: types.Tool) -> None:
        server = connection.server
        check = tool.name in server.checks
        self.where = f'the server "{connection.name}" in {connection.file}'
        self.spec = ToolSpec(
            f"{connection.name}.{tool.name}",
            tool.input_schema,
            storable(tool.description or ""),
            check,
            # Never the server's own hints: a wrong one would let an effect be repeated.
            "none" if check else server.effects.get(tool.name, "irreversible"),
            queue=server.queue,
        )
        self._connection = connection
        self._name = tool.name

    async def call(self, arguments: Json, context: ToolContext, deadline: float) -> Any:
        if problem := mismatch(self.spec.parameters, arguments):
            raise Failed(BAD_ARGUMENTS, problem)
        # Giving up ahead of the deadline tells a server that is out of reach from a tool that is slow.
        patience = 0.9 * (deadline - asyncio.get_running_loop().time())
        try:
            # The session sends a request once; the client's own `call_tool` may send it again.
            meta = cast(types.RequestParamsMeta, {KEY: context.key})
            async with self._connection.ready(patience) as client:
                result = await client.session.call_tool(self._name, arguments, meta=meta)
        except (ConnectionClosedError, SessionNotFoundError):
            raise Fault(
                f'The MCP server "{self._connection.name}" went away during a call to "{self.spec.name}", '
                "which may or may not have taken effect. See the worker's log."
            ) from None
        except MCPError as error:
            raise Failed("got an error from its server", str(error)) from None
        text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if result.is_error:
            raise Failed("reported an error", text)
        value = text if result.structured_content is None else result.structured_content
        return _verdict(value) if self.spec.check else value


def _verdict(value: Any) -> Any:
    """Structured content is an object, so servers wrap a bare boolean as {"result": ...}, or give it as text."""
    if isinstance(value, dict) and list(value) == ["result"]:
        return value["result"]
    return {"true": True, "false": False}.get(value.strip().lower(), value) if isinstance(value, str) else value


async def discover(file: Path, settings: Settings, resources: AsyncExitStack) -> list[RemoteTool]:
    """Connect to every server in the file, side by side. Closing `resources` disconnects them."""
    mask = Mask.of(settings)
    servers = read_servers(file, settings.secrets)
    connections = [Connection(name, server, file, mask) for name, server in servers.items()]
    for connection in connections:
        resources.push_async_callback(connection.close)
    listings = await asyncio.gather(*map(_tools_of, connections))
    return [tool for listing in listings for tool in listing]


async def _tools_of(connection: Connection) -> list[RemoteTool]:
    try:
        async with connection.ready(CONNECT_SECONDS) as client, asyncio.timeout(CONNECT_SECONDS):
            page = await client.list_tools()
            tools = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                tools += page.tools
    except NotSent:
        raise
    except Exception as error:
        raise connection.unreachable(error) from None
    names = {tool.name for tool in tools}
    for name in (*connection.server.effects, *connection.server.checks):
        if name not in names:
            advice = suggestion(name, names) or ' Take it out of "effects" and "checks".'
            raise Refused(f'{connection.file}: the server "{connection.name}" has no tool {quoted(name)}.{advice}')
    return [RemoteTool(connection, tool) for tool in tools]
