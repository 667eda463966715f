"""The command that opens the console, or serves it."""

import asyncio
import html
import os
import signal
import socket
import sys
import webbrowser
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from replan.cli.connection import connected
from replan.cli.display.output import report, say
from replan.cli.options import AsJson
from replan.client.client import Client
from replan.client.tokens import LINK_LASTS
from replan.plans.errors import Refused
from replan.runtime import logs
from replan.runtime.settings import load_settings
from replan.stack.console import inherited_listener
from replan.stack.stack import Stack

_HOST, _PORT = "127.0.0.1", 8700


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refused(f"The console cannot listen on {host}:{port} ({error}). Change --host or --port.") from None


async def _serve(listener: socket.socket) -> None:
    from replan.web.guard import LOOPBACK
    from replan.web.server import serving

    settings, stop = load_settings(), asyncio.Event()
    logs.configure(settings)
    host, port = listener.getsockname()[:2]
    async with await Client.connect(settings, worker=False) as client, serving(client, listener):
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        say(f"The console listens on http://{f'[{host}]' if ':' in host else host}:{port}")
        if host not in LOOPBACK and not settings.console_url:
            say("It answers only to the name localhost, until REPLAN_CONSOLE_URL gives its public URL.")
        await stop.wait()


def _open_browser(link: str, home: Path) -> None:
    """By way of a private file, as any user can read a browser's command line."""
    if sys.stdout.isatty() and any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        page = home / "console-login.html"
        page.touch(0o600)
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(link)}">')
        webbrowser.open(page.as_uri())


async def console(
    *,
    serve: Annotated[bool, Parameter(help="Run a console alone, in the foreground.")] = False,
    host: Annotated[str | None, Parameter(help=f"With --serve, the address to listen on: {_HOST} by default.")] = None,
    port: Annotated[
        int | None,
        Parameter(help=f"With --serve, the port: {_PORT} by default.", validator=validators.Number(gte=0, lte=65535)),
    ] = None,
    json: AsJson = False,
) -> None:
    if serve:
        return await _serve(inherited_listener() or _listen(host or _HOST, _PORT if port is None else port))
    if host is not None or port is not None:
        raise Refused("--host and --port go with --serve.")
    settings = load_settings()
    async with connected("stop") as client:
        url = Stack(settings, say).console()
        link = await client.login_link(url)
    report(json, {"url": url, "link": link}, link)
    if not json:
        say(f"The link logs one browser in as an operator. It works once, within {LINK_LASTS.seconds // 60} minutes.")
        _open_browser(link, settings.home)
    return None
