"""What the pages' forms do."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response

from replan.client.submissions import new_id
from replan.plans.errors import Refused
from replan.plans.spec.fields import quoted
from replan.web.access import Engine, Operator, Submitter, form_of
from replan.web.pages.phrases import DECISIONS
from replan.web.pages.rendering import done, go_to, render

router = APIRouter()

Field = Annotated[str, Form()]
_DID = {"pause": "Paused. No other node will start.", "resume": "Resumed.", "cancel": "Its work was told to stop."}


def _typed(text: str) -> str:
    """A browser sends a text area's line ends as CRLF, which a shell would take for part of the command."""
    return text.replace("\r\n", "\n").strip()


def _action(text: str) -> Any:
    text = _typed(text)
    if not text:
        return None
    return text if text.startswith("{") else {"run": text}


def _params(text: str) -> dict[str, str]:
    params = {}
    for line in filter(str.strip, _typed(text).split("\n")):
        name, equals, value = line.partition("=")
        if not equals:
            raise Refused(f"The parameter {quoted(line)} has no value. Write each on its own line, as NAME=VALUE.")
        params[name.strip()] = value
    return params


async def _argument(request: Request, decision: str) -> Any:
    """Each decision has a field of its own, so that a look at another loses nothing that was typed."""
    text = str((await request.form()).get(f"argument-{decision}", ""))
    return _action(text) if decision == "action" else _typed(text) or None


@router.post("/escalations/{escalation}")
async def resolve(
    request: Request, user: Operator, client: Engine, escalation: str, decision: Field, why: Field = ""
) -> Response:
    run = await client.resolve(escalation, decision, await _argument(request, decision), by=user.name, why=why)
    return done(request, run, f"Answered: {DECISIONS[decision].label.lower()}.")


@router.post("/escalations/{escalation}/preview")
async def preview(request: Request, user: Operator, client: Engine, escalation: str, decision: Field = "") -> Response:
    argument = await _argument(request, decision)
    if not decision or (argument is None and decision in ("action", "hint", "grant")):
        return render(request, "parts/preview.html", preview=None, decision=decision)
    return render(request, "parts/preview.html", preview=await client.preview(escalation, decision, argument))


@router.post("/runs/{run}/revoke")
async def revoke(
    request: Request, user: Operator, client: Engine, run: str, node: Field, action: Field = "", why: Field = ""
) -> Response:
    await client.revoke(run, node, action=_action(action), by=user.name, why=why)
    return done(request, await client.find(run), f"Revoked {quoted(node)}.")


@router.post("/runs/{run}/revoke/preview")
async def preview_revoke(
    request: Request, user: Operator, client: Engine, run: str, node: Field, action: Field = ""
) -> Response:
    return render(request, "parts/preview.html", preview=await client.preview_revoke(run, node, action=_action(action)))


@router.post("/runs/{run}/fork")
async def fork(
    request: Request, user: Operator, client: Engine, run: str, node: Field = "", params: Field = "", why: Field = ""
) -> Response:
    id = await client.fork(run, node=node.strip() or None, params=_params(params), text=True, by=user.name, why=why)
    return go_to(request, f"/runs/{id}")


@router.post("/runs/{run}/steer")
async def steer(
    request: Request,
    user: Operator,
    client: Engine,
    run: str,
    how: Annotated[Literal["pause", "resume", "cancel"], Form()],
    why: Field = "",
) -> Response:
    await getattr(client, how)(run, by=user.name, why=why)
    return done(request, await client.find(run), _DID[how])


@router.get("/new")
async def new(request: Request, user: Submitter, client: Engine) -> Response:
    """The form carries an id, so that sending it twice starts one run."""
    roots = client.store.settings.workspace_roots
    return render(request, "new.html", waiting=await client.inbox_size(), id=new_id(), roots=list(map(str, roots)))


@router.post("/new")
async def submit(request: Request, user: Submitter, client: Engine) -> Response:
    form = await form_of(request)  # FastAPI's own reading of fields stops at 1 MB
    task, params, id = (str(form.get(name, "")) for name in ("task", "params", "id"))
    data = task.replace("\r\n", "\n").encode()
    run = await client.submit_remote(data, params=_params(params), id=id.strip() or None, by=user.name, text=True)
    return go_to(request, f"/runs/{run}")
