"""Routes that change nothing."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from replan.client.types.escalations import OpenEscalation
from replan.client.types.runs import Event, ListedRun, LogEntry, Summary
from replan.client.types.searches import Candidate
from replan.plans.state.lifecycle import RunStatus
from replan.web.access import Engine, Viewer
from replan.web.api.answers import answer, raw_body

router = APIRouter(tags=["Look"])

Limit = Annotated[int, Query(ge=1, le=1000, description="The most to give.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many to pass over.")]


@router.get("/runs", response_model=list[ListedRun])
async def list_runs(
    user: Viewer,
    client: Engine,
    status: Annotated[RunStatus | None, Query(description="Only runs with this status.")] = None,
    search: Annotated[str, Query(max_length=200, description="Words that are in the goal, or start the id.")] = "",
    limit: Limit = 50,
    offset: Offset = 0,
) -> Response:
    """Runs, newest first."""
    return answer(await client.runs(status=status, search=search, limit=limit, offset=offset))


@router.get("/runs/{run}", response_model=Summary)
async def show_run(user: Viewer, client: Engine, run: str) -> Response:
    """The summary that `replan show --json` prints."""
    return answer(await client.show(run, sealed=user.sees_sealed))


@router.get("/runs/{run}/events", response_model=list[Event])
async def list_events(
    user: Viewer,
    client: Engine,
    run: str,
    node: Annotated[str | None, Query(description="Only this node's.")] = None,
    after: Annotated[int, Query(ge=0, lt=2**63, description="The `seq` of the last event that you have.")] = 0,
    limit: Limit = 1000,
) -> Response:
    """The trail, in order. Ask again with `after` until none comes."""
    return answer(await client.events(run, node=node, after=after, limit=limit, sealed=user.sees_sealed))


@router.get("/runs/{run}/nodes/{node}/logs", response_model=list[LogEntry])
async def list_logs(user: Viewer, client: Engine, run: str, node: str) -> Response:
    """What a node's attempts, checks, probes and model calls printed."""
    return answer(await client.logs(run, node, sealed=user.sees_sealed))


@router.get("/runs/{run}/nodes/{node}/candidates", response_model=list[Candidate])
async def list_candidates(user: Viewer, client: Engine, run: str, node: str) -> Response:
    """Every candidate of a node's searches, with the gate that stopped it."""
    return answer(await client.candidates(run, node, sealed=user.sees_sealed))


@router.get("/runs/{run}/diff", response_class=Response, responses=raw_body("text/plain"))
async def show_diff(
    user: Viewer,
    client: Engine,
    run: str,
    partial: Annotated[bool, Query(description="Give the verified part of a run that is not accepted.")] = False,
) -> Response:
    """What a run changed, as a patch that `git apply` takes."""
    return Response(await client.diff(run, partial=partial), media_type="text/plain")


@router.get("/inbox", response_model=list[OpenEscalation])
async def list_inbox(user: Viewer, client: Engine, limit: Limit = 50, offset: Offset = 0) -> Response:
    """Open escalations with their proofs, oldest first."""
    return answer(await client.inbox(limit=limit, offset=offset, sealed=user.sees_sealed))
