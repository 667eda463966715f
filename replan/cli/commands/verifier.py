"""Commands for learned verifiers: training one, and serving them. torch is imported only once all else is in order."""

import asyncio
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from cyclopts.validators import Number

from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import report, say
from replan.cli.options import AsJson
from replan.client.client import Client
from replan.plans.errors import Refused
from replan.plans.state.records import Json
from replan.runtime.settings import load_settings
from replan.stack.stack import Stack
from replan.verifiers.examples import Example, auc, auc_within_tasks, by_task, read_examples, split
from replan.verifiers.specs import Options, VerifierError, parse

verifier = App(name="verifier")

_FEWEST_TASKS = 5
_HELD_OUT = 0.2
_LABELS = {"certified": True, "visible": False, "sealed": False}
"""By a candidate's status. One that met only some of the checks, and failed none, has no label."""


def _require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise Refused("Learned verifiers need torch and transformers. In Replan's folder: pip install '.[verifiers]'")


@contextmanager
def _refusing(where: str = "") -> Iterator[None]:
    try:
        yield
    except VerifierError as error:
        raise Refused(f"{where}{error}") from None


def serve() -> None:
    _require_extra()
    settings = load_settings()
    if not settings.verifiers:
        raise Refused("REPLAN_VERIFIERS is not set. Set it to a model's name or folder: see docs/verifiers.md.")
    with _refusing("REPLAN_VERIFIERS: "):
        specs = parse(settings.verifiers)

        from replan.verifiers.loading import best_device
        from replan.verifiers.verifier import load_verifiers
        from replan.worker.process import run_until_stopped
        from replan.worker.verifiers import serve_verifiers

        say(f"Loading {words.count(len(specs), 'verifier')} on {best_device()}.")
        verifiers = load_verifiers(specs, best_device())
    settings = Stack(settings, say).servers()
    run_until_stopped(settings, partial(serve_verifiers, settings, verifiers))


async def ledger_examples(client: Client, runs: int) -> list[Example]:
    """The prompt is what a search gives a verifier. It also names the task, which may have been run many times."""
    examples = []
    for run in await client.runs(limit=runs):
        summary = await client.show(run["id"])
        for node in summary["nodes"]:
            goal = node.get("goal") or summary["goal"]
            candidates = await client.candidates(run["id"], node["id"]) if node.get("search") else []
            labelled = [each for each in candidates if each["status"] in _LABELS]
            examples += [Example(goal, goal, each["text"], _LABELS[each["status"]]) for each in labelled]
    return list(dict.fromkeys(examples))


async def _from_ledger(runs: int) -> list[Example]:
    async with connected() as client:
        return await ledger_examples(client, runs)


def _fit(examples: list[Example], out: Path, options: Options) -> Json:
    from replan.verifiers import training
    from replan.verifiers.loading import best_device

    rest, held_out = split(examples, _HELD_OUT, options.seed)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        folder = Path(scratch, "ranker")
        fit = training.train(rest, folder, options, best_device(), say)
        scored = training.judge(held_out, folder, best_device())
        folder.rename(out)
    return asdict(fit) | {
        "folder": str(out),
        "over_long": fit.over_long + len(held_out) - len(scored),
        "held_out_examples": len(scored),
        "held_out_tasks": len(by_task(example for example, _ in scored)),
        "auc": auc(scored),
        "auc_within_tasks": auc_within_tasks(scored),
    }


def _sentences(result: Json) -> Iterator[str]:
    def size(prefix: str) -> str:
        candidates, tasks = result[f"{prefix}examples"], result[f"{prefix}tasks"]
        return f"{words.count(candidates, 'candidate')} of {words.count(tasks, 'task')}"

    overall, within = (
        "unknown" if result[key] is None else f"{result[key]:.3f}" for key in ("auc", "auc_within_tasks")
    )
    yield f"Trained on {size('')}, and kept epoch {result['epoch']}."
    if result["over_long"]:
        yield f"Left out {words.count(result['over_long'], 'candidate')}, too long for the model."
    yield f"On {size('held_out_')} held out, the AUC is {overall}, and {within} within a task. Chance is 0.5."
    yield f"Saved in {result['folder']}. Name it in REPLAN_VERIFIERS, and run `replan worker --verifiers`."


@verifier.command
def train(
    file: Annotated[Path | None, Parameter(help="JSON Lines of prompt, candidate and label (the ledger).")] = None,
    /,
    *,
    out: Annotated[Path, Parameter(help="A new folder for the ranker.")],
    runs: Annotated[int, Parameter(help="The ledger's latest runs to read (1000).", validator=Number(gt=0))] = 1000,
    options: Annotated[Options | None, Parameter(name="*")] = None,
    json: AsJson = False,
) -> None:
    """Fit a ranker to labelled candidates, and judge it on tasks that it has not seen."""
    _require_extra()
    options = options or Options()
    if min(options.epochs, options.batch) < 1 or not 0 < options.learning_rate < 1 or not 0 <= options.seed < 2**63:
        raise Refused(
            "--epochs and --batch must be at least 1, --seed at least 0, and --learning-rate between 0 and 1."
        )
    if out.exists():
        raise Refused(f"{out} already exists. Name a new folder.")
    with _refusing():
        examples = read_examples(file) if file else asyncio.run(_from_ledger(runs))
        if (tasks := len(by_task(examples))) < _FEWEST_TASKS:
            raise Refused(
                f"{file or 'The ledger'} has labelled candidates of {words.count(tasks, 'task')}. "
                f"It takes at least {_FEWEST_TASKS} to hold some out, and hundreds to learn much."
            )
        try:
            result = _fit(examples, out.absolute(), options)
        except OSError as error:
            raise Refused(f"{out} cannot be written: {error}") from None
    report(json, result, *_sentences(result))
