"""Routes for a run's trail."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from replan.client.types.audits import Audit, FileHistory, Recheck, Verification
from replan.web.access import Engine, Operator, Viewer
from replan.web.api.answers import answer, raw_body

router = APIRouter(tags=["Audit"])

_BYTES = "application/octet-stream"


@router.get("/runs/{run}/audit", response_model=Audit)
async def show_audit(user: Viewer, client: Engine, run: str) -> Response:
    """Each verified delta with its author, checks and digests, and each decision."""
    return answer(await client.audit_show(run, sealed=user.sees_sealed))


@router.get("/runs/{run}/audit/verify", response_model=Verification)
async def verify(user: Viewer, client: Engine, run: str) -> Response:
    """Check the chain, the signature and the head that Temporal holds. A bad trail gives 200 too, with `ok` false."""
    return answer(await client.audit_verify(run))


@router.get("/runs/{run}/why", response_model=FileHistory)
async def why(
    user: Viewer, client: Engine, run: str, path: Annotated[str, Query(description="A file of the workspace.")]
) -> Response:
    """Which nodes wrote a file, and on what evidence."""
    return answer(await client.why(run, path, sealed=user.sees_sealed))


@router.get("/runs/{run}/audit/export", response_class=Response, responses=raw_body(_BYTES))
async def export(
    user: Operator,
    client: Engine,
    run: str,
    private: Annotated[bool, Query(description="Allow a trail that may quote private files.")] = False,
) -> Response:
    """One file that `replan audit verify` checks offline."""
    pieces = client.audit_stream(run, private=private)
    first = await anext(pieces)  # a refusal comes before it, while the status can still say so

    async def whole() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return StreamingResponse(whole(), media_type=_BYTES)


@router.post("/runs/{run}/audit/recheck", response_model=Recheck)
async def recheck(user: Operator, client: Engine, run: str) -> Response:
    """Run the effect-free checks again, in a sandbox beside the console. It answers when they have ended."""
    return answer(await client.audit_recheck(run))
