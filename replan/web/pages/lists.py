"""The inbox and the list of runs."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query, Request, Response

from replan.plans.state.lifecycle import RunStatus
from replan.web.access import Engine, Viewer
from replan.web.pages.rendering import frame, render, unchanged

router = APIRouter()

PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]
_ESCALATIONS, _RUNS, _RECENT = 20, 50, 8


@router.get("/")
async def inbox(request: Request, user: Viewer, client: Engine, page: PageNumber = 1) -> Response:
    asked = await client.inbox(limit=_ESCALATIONS, offset=(page - 1) * _ESCALATIONS, sealed=user.sees_sealed)
    recent = [] if asked else await client.runs(limit=_RECENT)
    if not (live := await frame(request, client, [each.id for each in asked], recent)):
        return unchanged()
    more = live["waiting"] > page * _ESCALATIONS
    return render(request, "inbox.html", **live, asked=asked, recent=recent, page=page, more=more)


@router.get("/runs")
async def runs(
    request: Request,
    user: Viewer,
    client: Engine,
    q: Annotated[str, Query(max_length=200)] = "",
    status: RunStatus | Literal[""] = "",
    page: PageNumber = 1,
) -> Response:
    found = await client.runs(status=status or None, search=q, limit=_RUNS + 1, offset=(page - 1) * _RUNS)
    if not (live := await frame(request, client, found)):
        return unchanged()
    asked = {"q": q, "status": status, "page": page, "statuses": get_args(RunStatus)}
    return render(request, "runs.html", **live, **asked, runs=found[:_RUNS], more=len(found) > _RUNS)
