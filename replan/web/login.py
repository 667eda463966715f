"""Logging a browser in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from replan.client.tokens import LOGIN_LASTS
from replan.web.access import Viewer, cookie_name, logins
from replan.web.pages.rendering import render

router = APIRouter()

_NEXT = "replan-next"


def to_login(request: Request) -> Response:
    """The page that was asked for is remembered, so that a link in an alert leads there after the login."""
    response = RedirectResponse("/login", 303)
    if request.method == "GET" and request.headers.get("sec-fetch-dest", "document") == "document":
        response.set_cookie(_NEXT, request.scope["raw_path"].decode("latin-1"), 600, path="/login", httponly=True)
    return response


def _enter(request: Request, cookie: str | None, refusal: str) -> Response:
    if cookie is None:
        page = render(request, "login.html", message=refusal)
        page.status_code = 401
        return page
    response = RedirectResponse("/" + request.cookies.get(_NEXT, "").lstrip("/\\"), 303)  # never another site
    public = request.app.state.client.store.settings.console_url or ""
    secure = request.url.scheme == "https" or public.startswith("https://")
    response.set_cookie(cookie_name(request), cookie, int(LOGIN_LASTS.total_seconds()), httponly=True, secure=secure)
    response.delete_cookie(_NEXT, path="/login")
    return response


@router.get("/login")
async def form(request: Request) -> Response:
    return render(request, "login.html", message="")


@router.post("/login")
async def with_token(request: Request, token: Annotated[str, Form()] = "") -> Response:
    cookie = await logins(request).begin("token", token.strip())
    return _enter(request, cookie, "That token is unknown, or was revoked.")


@router.get("/login/{code}")
async def with_link(request: Request, code: str) -> Response:
    cookie = await logins(request).begin("link", code)
    return _enter(request, cookie, "That link was used already, or has expired. `replan console` makes another.")


@router.post("/logout")
async def logout(request: Request, user: Viewer) -> Response:
    await logins(request).end(request.cookies.get(cookie_name(request), ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(cookie_name(request))
    return response
