"""Routes that start and steer runs. The trail records the caller's name with each."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from replan.client.types.base import TypedResult, field
from replan.plans.errors import Refused
from replan.plans.spec.fields import quoted
from replan.plans.state.records import Json
from replan.web.access import Engine, Operator, Submitter
from replan.web.api.answers import answer

router = APIRouter(tags=["Act"])

_PARAM = "param."
_TASK = {"required": True, "content": {"application/yaml": {}, "application/json": {}}}


class Why(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    why: str | None = Field(None, description="Your reason, for the trail.")


class Decision(Why):
    decision: str = Field(description="One of the escalation's `decisions`.")
    argument: Any = Field(None, description="An action, a hint's text, a grant's amounts, or the outputs for `done`.")


class Revocation(Why):
    action: Json | None = Field(None, description='Another action for the node, as in {"run": "make all"}.')


class Delivery(Why):
    event: str = Field(description="The name that a node waits for.")
    payload: Json | None = Field(None, description="The node's outputs.")


class Fork(Why):
    node: str | None = Field(None, description="A node to do again, even if its result still holds.")
    task: Json | None = Field(None, description="A task to use in place of the plan as it was mended.")
    params: Json | None = Field(None, description="Other values for some of the task's parameters.")
    id: str | None = Field(None, description="The new run's id.")


class Started(TypedResult):
    """A run that has been started."""

    id: str = field("The run's id.")


class Answered(TypedResult):
    """An escalation that has been answered."""

    run: str = field("The id of the escalation's run.")


_NO_REASON, _SAME_ACTION, _AS_IT_WAS = Why(), Revocation(), Fork()


def _params(request: Request) -> dict[str, str]:
    params: dict[str, str] = {}
    for key, value in request.query_params.multi_items():
        if key != "id":
            if not key.startswith(_PARAM) or key.removeprefix(_PARAM) in params:
                raise Refused(f"{quoted(key)} is unknown here, or given twice. The URL takes id and {_PARAM}NAME.")
            params[key.removeprefix(_PARAM)] = value
    return params


@router.post("/runs", status_code=201, response_model=Started, openapi_extra={"requestBody": _TASK})
async def submit(
    user: Submitter,
    client: Engine,
    request: Request,
    id: Annotated[str | None, Query(description="The run's id. The same id and task again give that run.")] = None,
) -> Response:
    """Start a run, and give its `id`. The body is the task file. Add `param.NAME=VALUE` to the URL for a parameter."""
    params, trace = _params(request), request.headers.get("traceparent")
    run = await client.submit_remote(await request.body(), params=params, text=True, id=id, by=user.name, trace=trace)
    return answer(Started(id=run), 201)


@router.post("/runs/{run}/send", status_code=204)
async def send(user: Submitter, client: Engine, run: str, body: Delivery) -> None:
    """Deliver an outside event. It is kept if its node is not waiting yet."""
    await client.send(run, body.event, body.payload, by=user.name, why=body.why)


@router.post("/escalations/{escalation}/resolve", response_model=Answered)
async def resolve(user: Operator, client: Engine, escalation: str, body: Decision) -> Response:
    """Answer an escalation, and give its `run`. Whoever answers second gets 409."""
    run = await client.resolve(escalation, body.decision, body.argument, by=user.name, why=body.why)
    return answer(Answered(run=run))


@router.post("/runs/{run}/pause", status_code=204)
async def pause(user: Operator, client: Engine, run: str, body: Why = _NO_REASON) -> None:
    """Let executing nodes finish, and start no other."""
    await client.pause(run, by=user.name, why=body.why)


@router.post("/runs/{run}/resume", status_code=204)
async def resume(user: Operator, client: Engine, run: str, body: Why = _NO_REASON) -> None:
    """Let a paused run go on."""
    await client.resume(run, by=user.name, why=body.why)


@router.post("/runs/{run}/cancel", status_code=204)
async def cancel(user: Operator, client: Engine, run: str, body: Why = _NO_REASON) -> None:
    """Stop a run for good."""
    await client.cancel(run, by=user.name, why=body.why)


@router.post("/runs/{run}/nodes/{node}/revoke", status_code=204)
async def revoke(user: Operator, client: Engine, run: str, node: str, body: Revocation = _SAME_ACTION) -> None:
    """Take back a verified node and all below it, to run again."""
    await client.revoke(run, node, action=body.action, by=user.name, why=body.why)


# For operators alone, as a fork has the old run's sealed files, and another task need not seal them.
@router.post("/runs/{run}/fork", status_code=201, response_model=Started)
async def fork(user: Operator, client: Engine, run: str, body: Fork = _AS_IT_WAS) -> Response:
    """Start a new run on the same workspace, reusing what still holds, and give its `id`."""
    return answer(Started(id=await client.fork(run, **dict(body), by=user.name)), 201)
