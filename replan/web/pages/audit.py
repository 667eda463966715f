"""A run's audit page, and the checks that it offers."""

from fastapi import APIRouter, Request, Response

from replan.web.access import Engine, Operator, Viewer
from replan.web.pages.lists import PageNumber
from replan.web.pages.rendering import render, unchanged
from replan.web.pages.run import run_frame

router = APIRouter(prefix="/runs/{run}/audit")

_DELTAS = 50


@router.get("")
async def trail(request: Request, user: Viewer, client: Engine, run: str, page: PageNumber = 1) -> Response:
    if not (live := await run_frame(request, user, client, run)):
        return unchanged()
    told = await client.audit_show(run, sealed=user.sees_sealed)
    deltas, more = told.deltas[(page - 1) * _DELTAS : page * _DELTAS], len(told.deltas) > page * _DELTAS
    return render(request, "run/audit.html", **live, told=told, deltas=deltas, page=page, more=more)


@router.get("/verify")
async def verify(request: Request, user: Viewer, client: Engine, run: str) -> Response:
    return render(request, "parts/verified.html", report=await client.audit_verify(run))


@router.get("/why")
async def why(request: Request, user: Viewer, client: Engine, run: str, path: str) -> Response:
    return render(request, "parts/why.html", found=await client.why(run, path, sealed=user.sees_sealed))


@router.post("/recheck")
async def recheck(request: Request, user: Operator, client: Engine, run: str) -> Response:
    return render(request, "parts/rechecked.html", report=await client.audit_recheck(run))
