"""The console's pages and the HTTP API, as one application on one client."""

from collections.abc import Mapping
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from replan.client.client import Client
from replan.common.text import storable
from replan.plans.errors import Fault, ReplanError
from replan.plans.operator.decisions import AlreadyClosed
from replan.storage.runs.loader import DamagedRun, NoSuchRun
from replan.web import login
from replan.web.api import reference
from replan.web.api.answers import Error
from replan.web.guard import Guard
from replan.web.pages import audit, forms, lists, run
from replan.web.pages.rendering import error_page

_STATUSES = ((NoSuchRun, 404), (AlreadyClosed, 409), (DamagedRun, 409), (Fault, 503), (ReplanError, 400))


def _explain(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers
    if isinstance(error, RequestValidationError):
        return 400, "\n".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()), None
    return next(status for kind, status in _STATUSES if isinstance(error, kind)), str(error), None


async def _answer(request: Request, error: Exception) -> Response:
    status, message, headers = _explain(error)
    message = storable(request.app.state.client.store.mask.text(message))
    if request.url.path.startswith("/api/") and request.url.path != reference.PAGE:
        return JSONResponse(Error(error=message), status, headers)
    return login.to_login(request) if status == 401 else error_page(request, status, message)


def create_app(client: Client) -> FastAPI:
    # FastAPI's own pages for the OpenAPI document load scripts from outside, and need no login.
    app = FastAPI(title="Replan", openapi_url=None)
    app.state.client = client
    app.add_middleware(Guard, public_url=client.store.settings.console_url)
    for kind in (ReplanError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer)
    app.include_router(reference.router)
    for pages in (login, lists, run, audit, forms):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")), "static")
    return app
