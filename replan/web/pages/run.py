"""A run's pages."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from replan.client.client import Client
from replan.plans.state.records import Json
from replan.reports.wording import moment
from replan.web.access import Engine, User, Viewer
from replan.web.pages import shapes
from replan.web.pages.lists import PageNumber
from replan.web.pages.rendering import frame, render, unchanged

router = APIRouter(prefix="/runs/{run}")

_NODES, _EVENTS, _LOGS = 100, 500, 30


async def run_frame(request: Request, user: User, client: Client, run: str, *state: object) -> dict[str, Any] | None:
    """The position is read first, so a page is never older than the version that it names."""
    live = await frame(request, client, await client.position(run), *state)
    return live and live | {"run": await client.overview(run, sealed=user.sees_sealed)}


async def _panel(user: User, client: Client, run: str, node: str) -> Json:
    logs = await client.logs(run, node, sealed=user.sees_sealed)
    logs = [entry for entry in logs if not entry.live]
    panel: Json = {
        "node": await client.node(run, node, sealed=user.sees_sealed),
        "logs": logs[-_LOGS:],
        "earlier_logs": max(len(logs) - _LOGS, 0),
        "exchanges": await client.exchanges(run, node),
    }
    if "search" in panel["node"]:
        panel["candidates"] = await client.candidates(run, node, sealed=user.sees_sealed)
    return panel


@router.get("")
async def plan(request: Request, user: Viewer, client: Engine, run: str, node: str = "") -> Response:
    log = await client.live_log(run, node) if node else None
    if not (live := await run_frame(request, user, client, run, log)):
        return unchanged()
    in_plan = any(each.id == node for each in live["run"].nodes)
    panel = await _panel(user, client, run, node) if in_plan else None
    return render(request, "run/plan.html", **live, selected=node, panel=panel, live_log=log)


@router.get("/nodes")
async def nodes(
    request: Request, user: Viewer, client: Engine, run: str, q: str = "", state: str = "", page: PageNumber = 1
) -> Response:
    if not (live := await run_frame(request, user, client, run)):
        return unchanged()
    found = [node for node in live["run"].nodes if q.lower() in node.id.lower() and state in ("", node.state)]
    shown, more = found[(page - 1) * _NODES : page * _NODES], len(found) > page * _NODES
    return render(request, "run/nodes.html", **live, nodes=shown, q=q, state=state, page=page, more=more)


@router.get("/timeline")
async def timeline(request: Request, user: Viewer, client: Engine, run: str, page: PageNumber = 1) -> Response:
    if not (live := await run_frame(request, user, client, run)):
        return unchanged()
    last = live["run"].seq - (page - 1) * _EVENTS
    after = max(last - _EVENTS, 0)
    events = await client.events(run, after=after, limit=last - after, sealed=user.sees_sealed) if last > 0 else []
    # A night's wait for an operator would squeeze every attempt to nothing, so only a running run is drawn up to now.
    goes_on = page == 1 and live["run"].status == "running"
    until = time.time() if goes_on or not events else events[-1].at
    drawn = {"events": events, "until": until, "bars": shapes.bars(events, until)}
    return render(request, "run/timeline.html", **live, **drawn, page=page, more=last > _EVENTS)


@router.get("/revisions")
async def revisions(request: Request, user: Viewer, client: Engine, run: str, number: int = 0) -> Response:
    if not (live := await run_frame(request, user, client, run)):
        return unchanged()
    number = number or live["run"].revision
    return render(request, "run/revisions.html", **live, number=number, nodes=await client.revision(run, number))


@router.get("/result")
async def result(request: Request, user: Viewer, client: Engine, run: str) -> Response:
    if not (live := await run_frame(request, user, client, run)):
        return unchanged()
    return render(request, "run/result.html", **live, changes=await client.changes(run))


@router.get("/patch")
async def patch(user: Viewer, client: Engine, run: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{await client.find(run)}.patch"'}
    return PlainTextResponse(await client.diff(run, partial=True), headers=headers)


@router.get("/delta")
async def delta(request: Request, user: Viewer, client: Engine, run: str, node: str) -> Response:
    return render(request, "parts/delta.html", changes=await client.changes(run, node))


@router.get("/log")
async def whole_log(user: Viewer, client: Engine, run: str, node: str) -> Response:
    logs = await client.logs(run, node, sealed=user.sees_sealed)
    return PlainTextResponse("\n".join(f"== {moment(each.at)} {each.title}\n{each.text}" for each in logs))
