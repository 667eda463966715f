"""Commands for tasks that run again and again."""

from typing import Annotated

from cyclopts import App, Parameter

from replan.cli import follower
from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import report
from replan.cli.options import AsJson, Detach, Params, TaskFile, params_of
from replan.client.submissions import check_submission
from replan.client.types.administration import Schedule

schedule = App(name="schedule")
Name = Annotated[str, Parameter(help="The schedule's name.")]


def _describe(found: Schedule) -> str:
    when = f"{found.cron} ({found.timezone})" if found.cron else f"every {found.every}s"
    due = "paused" if found.paused or not found.next_at else f"next at {words.moment(found.next_at)}"
    last = f", last run {found.last_run}" if found.last_run else ""
    skipped = f", {found.skipped} skipped while a run was live" if found.skipped else ""
    missed = ""
    if found.missed:
        missed = f", {found.missed} missed while Replan was down (a run may be {words.duration(found.window)} late)"
    return f"{found.name}: {when}, {due}{last}{skipped}{missed}: {words.flat(found.goal or '', 80)}"


@schedule.command
async def add(
    task: TaskFile,
    /,
    *,
    name: Name,
    cron: Annotated[str | None, Parameter(help='When, as in "0 3 * * *".')] = None,
    every: Annotated[str | None, Parameter(help="How often, as in 15m.")] = None,
    timezone: Annotated[str | None, Parameter(help="Of the cron line, as in Europe/Paris (UTC).")] = None,
    param: Params = None,
    json: AsJson = False,
) -> None:
    """Run a task by a cron line, or at an interval."""
    params = params_of(param)
    checked = check_submission(task, params=params, text=True)
    async with connected("start") as client:
        added = await client.schedule(
            checked, name=name, cron=cron, every=every, timezone=timezone, params=params, text=True
        )
    report(json, added, _describe(added))


@schedule.command
async def ls(*, json: AsJson = False) -> None:
    """List the schedules."""
    async with connected() as client:
        found = await client.schedules()
    report(json, found, *(map(_describe, found) if found else ["There are no schedules."]))


@schedule.command
async def run(name: Name, /, *, detach: Detach = False, json: AsJson = False) -> int:
    """Start a schedule's run now, and follow it."""
    async with connected("steer") as client:
        return await follower.attend(client, await client.run_schedule(name), detach=detach, as_json=json)


@schedule.command
async def rm(name: Name, /, *, json: AsJson = False) -> None:
    """Remove a schedule. Runs that it has started go on."""
    async with connected() as client:
        await client.unschedule(name)
    report(json, {"removed": name}, f'Removed the schedule "{name}".')
