"""Commands that do a run again."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from replan.cli import follower
from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import say, write_bytes, write_json
from replan.cli.options import AsJson, Detach, NewId, Params, RunId, Why, params_of
from replan.client.tasks import read_task


async def fork(
    run: RunId,
    /,
    *,
    node: Annotated[str | None, Parameter(help="Do this node again, although it was verified.")] = None,
    task: Annotated[Path | None, Parameter(help="An edited task file, in place of the plan as it was mended.")] = None,
    detach: Detach = False,
    id: NewId = None,
    param: Params = None,
    why: Why = None,
    json: AsJson = False,
) -> int:
    params, edited = params_of(param), read_task(task) if task else None
    async with connected("steer") as client:
        id = await client.fork(run, node=node, task=edited, params=params, id=id, why=why, text=True)
        return await follower.attend(client, id, detach=detach, as_json=json)


async def recipe(
    run: RunId,
    /,
    *,
    verify: Annotated[bool, Parameter(help="First replay it from clean, and print it only if that passes.")] = False,
    json: AsJson = False,
) -> int:
    async with connected("steer" if verify else "look") as client:
        id = await client.find(run)
        text, replay = await client.recipe(id), None
        if verify:
            started = await client.verify_recipe(id)
            say(f"Replaying the recipe as run {started}.")
            replay = await follower.follow(client, started, quietly=True)
            say(f"The replay is {replay.status}: `{words.command('show', started)}`.")
    status = follower.EXIT_STATUS[replay.status] if replay else 0
    if json:
        write_json({"id": id, "recipe": text, "replay": replay})
    elif status == 0:
        write_bytes(text.encode())
    return status
