"""One task under one strategy: its run, and what the held-out checks make of the result and of every candidate."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from replan.client.tasks import ValidTask
from replan.client.types.searches import Candidate
from replan.evaluation.exams import HELD_OUT, Exam
from replan.evaluation.runs import Ended, Runs
from replan.evaluation.terms import Terms, under, unmended
from replan.plans.loading import parse
from replan.plans.state.records import Json
from replan.services.submissions import take_in

_DISTURBANCES = ("node.fault", "node.stopped", "worker.lost", "run.paused")
_EVERY_FILE = ["*", "!.git/", "!.git/**"]  # a result is judged with what its .gitignore lists
_NO_FILE = ("cut_off", "empty", "partial", "syntax")
_PAST_THE_GATE = ("passed", "certified", "sealed")


class Sample(Struct, frozen=True):
    """A distinct candidate."""

    number: int
    passed: bool | None  # the gates up to the visible checks, or None if it was never put to them
    right: bool


class Trial(Struct, frozen=True, kw_only=True):
    task: str
    strategy: str
    run: str
    accepted: bool
    right: bool | None  # by the held-out checks, or None if the task has none
    samples: list[Sample] | None  # None where candidates cannot be judged by themselves
    candidates: int
    effective: float
    tokens: int
    usd: float | None
    abandoned_calls: int = 0  # what these used is unknown, and is not in `tokens` or `usd`
    abandoned_tokens: int = 0  # at most
    seconds: float | None  # None if a fault, a restart or a pause held it up
    out_of_budget: bool = False
    models: list[str] = []


def latency(events: Iterable[Json]) -> float | None:
    """From submission to the end, less the wait before the first call, in which the model is loaded."""
    first: dict[str, float] = {}
    for event in events:
        first.setdefault(event["kind"], event["at"])
    if any(kind in first for kind in _DISTURBANCES):
        return None
    loading = first["model.asked"] - first["search.candidate"] if "model.asked" in first else 0
    return round((first.get("run.accepted") or first["run.failed"]) - first["run.submitted"] - loading, 3)


def _passed(candidate: Candidate) -> bool | None:
    if candidate.status in ("cancelled", "ranking", "ready", "partial"):
        return True if candidate.visible == 1 else None
    return candidate.status in _PAST_THE_GATE


def _figures(ended: Ended) -> Json:
    """What the run itself tells."""
    summary, events = ended
    spent, searches = summary.spent, [node.search for node in summary.nodes if node.search]
    used = [event["used"] for event in events if event.kind == "model.answered"]
    lost = [event["reserved"] for event in events if event.kind == "model.lost"]
    judges_lost = sum(each.get("verifier_tokens", 0) for each in lost)
    return {
        "run": summary.id,
        "accepted": summary.status == "accepted",
        "candidates": spent.model_calls,
        "effective": sum(search.effective_candidates for search in searches),
        "tokens": int(spent.input_tokens + spent.output_tokens + spent.verifier_tokens - judges_lost),
        "usd": None if spent.usd is None else sum(each.get("usd", 0) for each in used),
        "abandoned_calls": len(lost),
        "abandoned_tokens": int(spent.lost_tokens + judges_lost),
        "seconds": latency(events),
        "out_of_budget": any(each.reason == "budget" for each in summary.escalations),
        "models": sorted({event["model"] for event in events if event.kind == "model.asked"}),
    }


class Sitting:
    """The runs of one task."""

    def __init__(self, runs: Runs, terms: Terms, exam: Exam) -> None:
        self._runs, self._client, self._terms, self._exam = runs, runs.client, terms, exam
        self._identity: list[object] = []
        self._held_out: list[object] = []

    async def open(self) -> None:
        """A change to the task, its files or the model makes new runs. One to its held-out checks only judges anew."""
        exam, store = self._exam, self._client.store
        workspace = await take_in(store, exam.task, base=exam.base, roots=None)
        model = [store.settings.model, store.settings.model_url, store.settings.model_max_tokens]
        self._identity = [self._terms.name, self._terms.suite, exam.name, workspace.tree.digest, model]
        if exam.held_out:
            files = await take_in(store, self._judging({"run": "true"}).task, base=exam.held_out, roots=None)
            self._held_out = [exam.task.plain(), exam.checks, files.tree.digest]

    async def trial(self, strategy: str) -> Trial:
        task = ValidTask(under(self._exam.task, self._terms, strategy), self._exam.base)
        ended = await self._runs.ended("eval", [self._identity, task.task.plain()], lambda: nullcontext(task))
        figures = _figures(ended)
        right, samples = await self._judge(figures["run"], figures["accepted"])
        return Trial(task=self._exam.name, strategy=strategy, right=right, samples=samples, **figures)

    async def _judge(self, run: str, accepted: bool) -> tuple[bool | None, list[Sample] | None]:
        node = self._exam.last_word
        if not self._exam.held_out:
            return None, None
        if node is None:
            return accepted and await self._holds(run, run, {"run": "true"}), None
        right, samples = False, []
        for each in await self._client.candidates(run, node.id):
            if each.text is None or each.duplicate_of is not None:
                continue
            write = {"write": node.generate, "text": each.text}
            # With no other node, a file's verdict is the same whichever run wrote it.
            which = write if len(self._exam.task.nodes) == 1 else [run, write]
            holds = each.status not in _NO_FILE and await self._holds(run, which, write)
            samples.append(Sample(each.number, _passed(each), holds))
            right |= accepted and holds and each.status == "certified"
        return right if self._exam.is_blind else None, samples

    def _judging(self, action: Json, base: Path | None = None) -> ValidTask:
        node = {"id": "held-out", **action, "ensures": self._exam.checks}
        task = {"goal": f"Judge a result of {self._exam.name}", "workspace": ".", "nodes": [node]}
        return ValidTask(parse(unmended(task | {"include": _EVERY_FILE, "sealed": self._exam.task.sealed})), base)

    async def _holds(self, run: str, which: object, action: Json) -> bool:
        """Whether the held-out checks hold after an action on what the run has verified."""

        @asynccontextmanager
        async def prepare() -> AsyncIterator[ValidTask]:
            assert self._exam.held_out
            with TemporaryDirectory(prefix="replan-eval-") as scratch:
                folder = Path(scratch, "workspace")
                await self._client.export(run, folder, partial=True)
                if (folder / HELD_OUT).is_symlink() or (folder / HELD_OUT).exists():
                    (folder / HELD_OUT).rename(Path(scratch, "displaced"))
                await asyncio.to_thread(shutil.copytree, self._exam.held_out, folder / HELD_OUT, symlinks=True)
                yield self._judging(action, folder)

        ended = await self._runs.ended("held-out", [self._identity, self._held_out, which], prepare)
        return ended.summary.status == "accepted"
