"""Commands that only look."""

from typing import Annotated

from cyclopts import Parameter, validators

from replan.cli.connection import connected
from replan.cli.display import escalations, search_tree, summary, words
from replan.cli.display.output import Line, report, say, write, write_bytes, write_json
from replan.cli.options import AsJson, NodeId, RunId
from replan.plans.errors import Refused
from replan.plans.state.lifecycle import RunStatus
from replan.reports.mermaid import flowchart


async def ls(
    *,
    status: Annotated[RunStatus | None, Parameter(help="Only the runs with this status.")] = None,
    limit: Annotated[int, Parameter(help="The most to list (50).", validator=validators.Number(gt=0, lt=2**31))] = 50,
    json: AsJson = False,
) -> None:
    async with connected() as client:
        runs = await client.runs(status=status, limit=limit)
    if json or not runs:
        return report(json, runs, f"There are no {status} runs." if status else "There are no runs yet.")
    width = max(3, *(len(run.id) for run in runs))
    lines: list[Line] = [[(f"{'RUN':<{width}}  {'STATUS':<9}  {'SUBMITTED':<19}  GOAL", "bold")]]
    for run in runs:
        state = words.state(run.status, f"{run.status:<9}")
        goal = words.flat(run.goal, words.room(width + 34))
        lines.append([f"{run.id:<{width}}  ", state, f"  {words.moment(run.created_at)}  {goal}"])
    return write(lines)


async def show(
    run: RunId,
    /,
    *,
    all: Annotated[bool, Parameter(help="List every node of a large plan.")] = False,
    mermaid: Annotated[bool, Parameter(help="Print the plan as a Mermaid flowchart.")] = False,
    json: AsJson = False,
) -> None:
    if mermaid and json:
        raise Refused("--mermaid and --json are two forms of the answer. Choose one.")
    async with connected() as client:
        shown = await client.show(run)
    if json:
        write_json(shown)
    elif mermaid:
        print(flowchart(shown))
    else:
        write(summary.describe(shown, every_node=all))


async def logs(run: RunId, node: NodeId, /, *, json: AsJson = False) -> None:
    async with connected() as client:
        entries = await client.logs(run, node, errors="backslashreplace" if json else "surrogateescape")
        nodes = [] if json else [each for each in (await client.show(run)).nodes if each.id == node]
    if json:
        return write_json(entries)
    for entry in entries:
        write([[(f"== {words.moment(entry.at)} {words.flat(entry.title, 1000)}", "bold")]])
        ending = "\n" if entry.text and not entry.text.endswith("\n") else ""
        write_bytes((entry.text + ending).encode(errors="surrogateescape"))
    write(words.section("Search", search_tree.trees(nodes)))
    if not entries:
        say(f'No attempt of "{node}" has ended yet.')
    return None


async def inbox(*, json: AsJson = False) -> None:
    async with connected() as client:
        waiting = await client.inbox()
    if json or not waiting:
        report(json, waiting, "Nothing waits for an operator.")
    else:
        write([line for escalation in waiting for line in escalations.describe(escalation)][1:])
