"""Commands that answer escalations and steer live runs."""

from typing import Annotated

from cyclopts import Parameter

from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import report
from replan.cli.options import AsJson, NodeId, RunId, Why
from replan.client.client import Client
from replan.plans.state.lifecycle import ENDED

_DECISIONS = "retry, approve, reject, action JSON, hint TEXT, grant NAME=AMOUNT, skip, done, not-done, undo or cancel."


async def _confirm(client: Client, run: str, did: str, json: bool) -> None:
    shown = await client.show(run)
    id, status = shown.id, shown.status
    advice = "" if status in (*ENDED, "paused") else f" `{words.command('watch', id)}` follows it."
    state = f"now {status}" if status in ENDED else status
    report(json, shown, f"{did} Run {id} is {state}.{advice}")


async def resolve(
    escalation: Annotated[str, Parameter(help="The escalation's id, or a unique start of it.")],
    decision: Annotated[str, Parameter(help=_DECISIONS)],
    /,
    *argument: Annotated[str, Parameter(help="What the decision takes.")],
    why: Why = None,
    json: AsJson = False,
) -> None:
    async with connected("stop" if decision == "cancel" else "steer") as client:
        id = await client.resolve(escalation, decision, " ".join(argument) or None, why=why)
        await _confirm(client, id, f"Answered with {decision}.", json)


async def pause(run: RunId, /, *, why: Why = None, json: AsJson = False) -> None:
    async with connected() as client:
        await client.pause(run, why=why)
        await _confirm(client, run, "No other node will start until `replan resume`.", json)


async def resume(run: RunId, /, *, why: Why = None, json: AsJson = False) -> None:
    async with connected("steer") as client:
        await client.resume(run, why=why)
        await _confirm(client, run, "Resumed.", json)


async def cancel(run: RunId, /, *, why: Why = None, json: AsJson = False) -> None:
    async with connected("stop") as client:
        await client.cancel(run, why=why)
        await _confirm(client, run, "Its work was told to stop.", json)


async def revoke(
    run: RunId,
    node: NodeId,
    /,
    *,
    action: Annotated[str | None, Parameter(help='Run this in its place, as in \'{"run": "make"}\'.')] = None,
    why: Why = None,
    json: AsJson = False,
) -> None:
    async with connected("steer") as client:
        await client.revoke(run, node, action=action, why=why)
        await _confirm(client, run, f'Revoked "{node}".', json)


async def send(
    run: RunId,
    event: Annotated[str, Parameter(help="The name that a node waits for.")],
    payload: Annotated[str | None, Parameter(help="A JSON object, which becomes that node's outputs.")] = None,
    /,
    *,
    why: Why = None,
    json: AsJson = False,
) -> None:
    async with connected("steer") as client:
        await client.send(run, event, payload, why=why)
        await _confirm(client, run, f'Sent "{event}".', json)
