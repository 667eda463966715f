"""What holds for every request and response, before any route sees it."""

from urllib.parse import unquote, urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from replan.plans.spec.task import MAX_TASK_BYTES
from replan.web.access import READS
from replan.web.api.answers import Error

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
LOOPBACK = ("localhost", "127.0.0.1", "::1")
MAX_BODY_BYTES = MAX_TASK_BYTES + (1 << 20)  # room for a form's other fields
_TOO_LARGE = f"The request is larger than {MAX_TASK_BYTES >> 20} MB, which is the limit."


class Guard:
    def __init__(self, app: ASGIApp, public_url: str | None) -> None:
        self._app, self._public = app, public_url
        self._hosts = {*LOOPBACK, *([urlsplit(public_url).hostname] if public_url else [])}

    def _is_ours(self, host: str) -> bool:
        try:
            return urlsplit(f"//{host}").hostname in self._hosts
        except ValueError:
            return False

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_ours(host):  # any site can point a name of its own at this address
            return 400, "The console does not answer to that host name. Set REPLAN_CONSOLE_URL to its public URL."
        if request.method not in READS and origin not in (None, self._public, f"http://{host}", f"https://{host}"):
            return 403, "The request came from another site, so nothing was changed."
        if "\0" in request.scope["path"] + unquote(request.scope["query_string"]):
            return 400, "The URL holds a NUL character, which no name does."
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, _TOO_LARGE
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if scope["path"].startswith("/static/") else "no-store")
            await send(message)

        refusal = self._refusal(Request(scope))
        app = JSONResponse(Error(error=refusal[1]), refusal[0]) if refusal else self._app
        return await app(scope, limited, guarded)
