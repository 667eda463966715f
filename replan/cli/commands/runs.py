"""Commands that start a run, or follow one."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from replan.cli import follower
from replan.cli.commands.results import applied
from replan.cli.connection import connected
from replan.cli.display.output import say, write_json
from replan.cli.options import AsJson, Detach, NewId, Params, RunId, TaskFile, params_of
from replan.client.client import Client
from replan.client.submissions import check_submission
from replan.client.tasks import ValidTask
from replan.client.types.runs import Summary
from replan.plans.errors import Refused
from replan.workspace import folders


async def _follow_and_apply(client: Client, id: str, folder: Path, json: bool) -> int:
    last = await follower.follow(client, id, quietly=json)
    if last.status != "accepted":
        status = follower.conclude(last, json)
        say(f"Nothing was applied, as the run is {last.status}.")
        return status
    try:
        paths = await client.apply(id, folder=folder)
    except Refused:
        follower.conclude(last, json)
        raise
    return follower.conclude(Summary(last, applied=paths), json, [[], *([line] for line in applied(paths))])


def _folder_to_apply_to(checked: ValidTask, file: Path, detach: bool) -> Path:
    """This task's own folder. A run that is found by its id may have come from a copy of it."""
    task = checked.task
    if detach:
        raise Refused("--apply waits for the result, and --detach does not. Choose one; `replan apply` works later.")
    if not isinstance(task.workspace, str):
        raise Refused(f"{file}: --apply needs a task whose `workspace` is a folder. Use `replan export` afterwards.")
    return folders.local(task.workspace, checked.base)


async def run(
    task: TaskFile,
    /,
    *,
    apply: Annotated[bool, Parameter(help="If the run is accepted, put its changes into the workspace.")] = False,
    detach: Detach = False,
    id: NewId = None,
    param: Params = None,
    json: AsJson = False,
) -> int:
    params = params_of(param)
    checked = check_submission(task, id=id, params=params, text=True)
    folder = _folder_to_apply_to(checked, task, detach) if apply else None
    async with connected("start") as client:
        id = await client.submit(checked, id=id, params=params, text=True)
        if folder:
            return await _follow_and_apply(client, id, folder, json)
        return await follower.attend(client, id, detach=detach, as_json=json)


async def watch(run: RunId, /, *, json: AsJson = False) -> int:
    async with connected() as client:
        return await follower.attend(client, await client.find(run), detach=False, as_json=json)


async def store(task: TaskFile, /, *, param: Params = None, json: AsJson = False) -> None:
    params = params_of(param)
    checked = check_submission(task, params=params, text=True)
    async with connected() as client:
        write_json(await client.store_task(checked, params=params, text=True))
