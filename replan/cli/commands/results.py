"""Commands that hand a run's result over."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import report, say, write_bytes, write_json
from replan.cli.options import AsJson, Partial, RunId

_LISTED = 30


def applied(paths: list[str]) -> list[str]:
    if not paths:
        return ["There was nothing to apply."]
    return [f"Applied {words.count(len(paths), 'change')}: {words.some(paths, _LISTED)}"]


async def diff(run: RunId, /, *, partial: Partial = False, json: AsJson = False) -> None:
    async with connected() as client:
        id = await client.find(run)
        patch = await client.diff(id, partial=partial)
    if json:
        write_json({"id": id, "patch": patch.decode(errors="surrogateescape")})
    elif patch:
        write_bytes(patch)
    else:
        say("No file changed.")


async def apply(
    run: RunId,
    /,
    *,
    branch: Annotated[str | None, Parameter(help="Commit to this new git branch, and touch no file.")] = None,
    into: Annotated[Path | None, Parameter(help="This folder, in place of the one that the run came from.")] = None,
    json: AsJson = False,
) -> None:
    async with connected() as client:
        id = await client.find(run)
        if branch is None:
            paths = await client.apply(id, folder=into)
            report(json, {"id": id, "applied": paths}, *applied(paths))
        else:
            commit = await client.commit(id, branch, folder=into)
            report(json, {"id": id, "branch": branch, "commit": commit}, f"Committed {commit[:12]} on {branch}.")


async def export(
    run: RunId,
    folder: Annotated[Path, Parameter(help="A folder that does not exist yet.")],
    /,
    *,
    partial: Partial = False,
    json: AsJson = False,
) -> None:
    async with connected() as client:
        id = await client.find(run)
        await client.export(id, folder, partial=partial)
    report(json, {"id": id, "folder": str(folder.absolute())}, f"Wrote the workspace of run {id} to {folder}.")
