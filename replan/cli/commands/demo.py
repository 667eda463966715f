"""The packaged examples."""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import replan
from replan.cli import follower
from replan.cli.connection import connected
from replan.cli.display import escalations, summary, words
from replan.cli.display.output import Line, report, say
from replan.cli.options import AsJson
from replan.client.tasks import read_task
from replan.client.types.escalations import Failure
from replan.client.types.runs import Event, Summary
from replan.models import weights
from replan.plans.errors import Refused
from replan.runtime.settings import Settings, load_settings
from replan.stack.stack import Stack

DEMOS = Path(replan.__file__).parent / "demos"
TASK = "task.yaml"


def _names() -> list[str]:
    return sorted(file.parent.name for file in DEMOS.glob(f"*/{TASK}"))


def _catalogue() -> tuple[dict[str, str], list[str]]:
    goals = {name: read_task(DEMOS / name / TASK)[0].goal for name in _names()}
    return goals, [f"  {name:<10} {words.flat(goal)}" for name, goal in goals.items()]


def downloads(settings: Settings) -> list[str]:
    """What a run with these settings has yet to fetch."""
    if Stack(settings).is_cluster:
        return []
    due = []
    if Stack(settings).missing_programs():
        due.append("the stack's programs (PostgreSQL, Temporal and bubblewrap): about 90 MB from conda-forge")
    if settings.has_local_model and not weights.prepared(settings.cache).exists():
        due.append(
            f"the local model, {weights.REPOSITORY}: {weights.DOWNLOAD_BYTES / 1e9:.0f} GB from huggingface.co, "
            "then a one-time preparation of a few minutes. REPLAN_MODEL names another model"
        )
    return due


def _story(trail: list[Event]) -> list[Line]:
    lines: list[Line] = []
    for event in trail:
        if event.kind == "node.failed":
            lines += words.prose(f'"{event.node}" failed: {event["failure"]["summary"]}', "  ", "red")
            lines += escalations.failure(Failure(event["failure"]), "    ")
        elif event.kind == "node.repaired":
            lines += words.prose(f'The model repaired "{event.node}": {event["reason"]}', "  ", "green")
            lines += words.block(words.action(event["action"]), "    ", "magenta")
        elif event.kind == "plan.revised":
            revision = event["revision"]
            lines += words.prose(
                f"The model added {words.some(revision['added'])}: {revision['reason']}", "  ", "green"
            )
    return lines


def _closing(last: Summary, trail: list[Event], name: str, task: Path) -> list[Line]:
    failed = [event.node for event in trail if event.node and event.kind == "node.failed"]
    steps = [(words.command("logs", last.id, node), "see what it wrote") for node in failed[:1]]
    steps += summary.next_steps(last)
    steps.append((words.command("run", str(task)), "edit it, and run it again"))
    steps += [(words.command("demo", other), "another example") for other in _names() if other != name]
    steps.append(("replan down", "stop the servers and the worker"))
    return [
        *words.section("What failed, and what the model changed", _story(trail)),
        *words.section("Next", words.commands(list(dict.fromkeys(steps)))),
    ]


async def demo(
    name: Annotated[str, Parameter(help="Which example (report).")] = "report",
    /,
    *,
    list: Annotated[bool, Parameter(help="List the examples, and run none.")] = False,
    json: AsJson = False,
) -> int:
    if list:
        goals, lines = _catalogue()
        report(json, goals, *lines)
        return 0
    if name not in _names():
        raise Refused("\n".join([f'There is no demo "{name}". Choose from:', *_catalogue()[1]]))
    settings = load_settings()
    folder = Path(tempfile.mkdtemp(prefix=f"replan-{name}-"))
    shutil.copytree(DEMOS / name, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    say(f'The demo "{name}" is copied to {folder}')
    if due := downloads(settings):
        say("\n  - ".join([f"A first run downloads, once, into {settings.cache}:", *due]))
    async with connected("start") as client:
        id = await client.submit(folder / TASK)
        last = await follower.follow(client, id, quietly=json)
        return follower.conclude(last, json, _closing(last, await client.events(id), name, folder / TASK))
