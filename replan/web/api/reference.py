"""The API's routes together, their OpenAPI document, and a page that is drawn from it."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute

from replan.plans.state.records import Json
from replan.web.access import Viewer, role_of
from replan.web.api import audits, controls, queries
from replan.web.api.answers import Error
from replan.web.pages.rendering import render

PAGE = "/api/docs"
_DESCRIPTION = (
    "Send a token as `Authorization: Bearer TOKEN`. A run or an escalation may be named by a unique start of its id. "
    'A refusal has a 4xx status and the body `{"error": "..."}`, and has changed nothing.'
)


_PARTS = (queries.router, controls.router, audits.router)
router = APIRouter(
    prefix="/api",
    responses={
        "4XX": {"model": Error, "description": "Refused"},
        503: {"model": Error, "description": "Postgres or Temporal cannot be reached"},
    },
)
for _part in _PARTS:
    router.include_router(_part)


@cache
def document() -> Json:
    whole = get_openapi(title="Replan", version=version("replan"), description=_DESCRIPTION, routes=router.routes)
    for route in (route for part in _PARTS for route in part.routes if isinstance(route, APIRoute)):
        for operation in whole["paths"][router.prefix + route.path].values():
            if operation["operationId"].startswith(f"{route.name}_api_"):
                operation |= {"operationId": route.name, "x-role": role_of(route.endpoint)}
    return whole


def _inputs(operation: Json) -> Iterator[tuple[str, str, bool, str]]:
    """Name, place, whether it is required, and meaning."""
    for each in operation.get("parameters", ()):
        if each["in"] == "query":
            yield each["name"], "URL", each["required"], each.get("description", "")
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    if "$ref" in body:
        model = document()["components"]["schemas"][body["$ref"].rpartition("/")[2]]
        for name, field in model["properties"].items():
            yield name, "JSON body", name in model.get("required", ()), field["description"]


@router.get("/openapi.json", include_in_schema=False)
async def openapi(user: Viewer) -> Response:
    return JSONResponse(document())


@router.get("/docs", include_in_schema=False)
async def page(user: Viewer, request: Request) -> Response:
    routes = [
        {**operation, "method": method.upper(), "path": path, "inputs": list(_inputs(operation))}
        for path, methods in document()["paths"].items()
        for method, operation in methods.items()
    ]
    return render(request, "api.html", about=_DESCRIPTION, routes=routes)
