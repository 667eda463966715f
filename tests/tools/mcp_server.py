"""A real MCP server: over stdio, or over streamable HTTP on the listening socket whose descriptor is given."""

import asyncio
import os
import socket
import sys
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.responses import Response

server = MCPServer("test", log_level="WARNING")


def note(line):
    with open("calls", "a") as calls:
        print(line, file=calls)


@server.tool(annotations=ToolAnnotations(read_only_hint=True, destructive_hint=False))
def about(context: Context) -> dict[str, Any]:
    """Say what the server can see."""
    request = context.request_context.request
    token = request.headers["x-token"] if request else os.environ["TOKEN"]
    print("token is", token, file=sys.stderr, flush=True)
    key = context.request_context.meta["replan/idempotency-key"]
    return {"pid": os.getpid(), "key": key, "token": token, "leak": os.environ.get("REPLAN_SECRET_OTHER")}


@server.tool(structured_output=False)
def greet(name: str) -> str:
    return f"hello {name}"


@server.tool()
def even(n: int) -> bool:
    return n % 2 == 0


@server.tool()
def fail() -> str:
    raise ToolError("private detail")


@server.tool()
async def hang() -> str:
    await asyncio.sleep(600)


@server.tool()
async def hold() -> bool:
    """Have the next request refused, and wait to be let go."""
    Path("refuse").touch()
    while not Path("go").exists():
        await asyncio.sleep(0.01)
    return True


@server.tool()
def die() -> str:
    note("die")
    os._exit(1)


def flaky(app):
    async def serve(scope, receive, send):
        if refuse := Path("refuse").exists():
            Path("refuse").unlink()
        await (Response(status_code=503) if refuse else app)(scope, receive, send)

    return serve


if len(sys.argv) > 1:
    config = uvicorn.Config(flaky(server.streamable_http_app()), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
