"""A search's log, as the step that holds its claim has it. Each change is committed before it is acted on."""

import time
from functools import partial
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import replace

from replan.activities.step import Step
from replan.models.candidate_requests import Shown
from replan.plans.execution import searches
from replan.plans.execution.searches import Stop
from replan.plans.state.records import CandidateRecord, SearchRecord
from replan.plans.state.run import Run
from replan.search.candidates import Ask, Candidate, started
from replan.search.statistics import effective_candidates
from replan.search.stopping import remaining
from replan.search.strategy import Strategy

Want = Literal["file", "repair", "bridge"]


class Halted(Exception):
    """The search cannot pay for what it was about to do."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


def at_ceiling(option: str) -> Stop:
    return Stop(option, f"It reached its {option}.")


class Log:
    def __init__(self, step: Step, strategy: Strategy, search: SearchRecord, records: list[CandidateRecord]) -> None:
        self.step, self.strategy, self.search, self.records = step, strategy, search, records
        self.history = [msgspec.convert(record.entry, Candidate) for record in records]

    @classmethod
    async def open(cls, step: Step, want: Want, name: str, strategy: Strategy) -> Self:
        limits = {
            "output_tokens": strategy.max_tokens,
            "verifier_tokens": strategy.max_verifier_tokens,
            "usd": strategy.max_usd,
        }
        ceilings = {name: float(most) for name, most in limits.items() if most is not None}
        begun = await step.commit(lambda run: searches.begin(run, step.work.claim, want, name, ceilings))
        return cls(step, strategy, *begun)

    @property
    def elapsed(self) -> float:
        return time.time() - self.search.started_at

    async def text(self, number: int) -> str:
        blob = self.records[number].text
        return (await self.step.resources.store.blobs.load(blob)).decode() if blob else ""

    async def parents(self, ask: Ask) -> list[Shown]:
        """What a prompt may say of them."""
        records = [(number, self.records[number]) for number in ask.parents]
        return [Shown(await self.text(number), f"{each.why}\n{each.output}".strip()) for number, each in records]

    async def add(self, asks: list[Ask]) -> None:
        first = len(self.history)
        for ask in asks:
            self.history.append(started(ask, self.history))
            self.records.append(CandidateRecord(self.step.work.node.id, self.search.id, {}))
        await self.commit(*range(first, len(self.history)))

    def change(self, number: int, **fields: Any) -> None:
        """Of the entry or of its record. Nothing may rest on it until it is committed."""
        entry = {name: fields.pop(name) for name in Candidate.__struct_fields__ if name in fields}
        self.history[number] = replace(self.history[number], **entry)
        self.records[number] = replace(self.records[number], **fields)

    async def commit(self, *numbers: int) -> None:
        for number in numbers:
            entry = msgspec.json.decode(msgspec.json.encode(self.history[number]))
            self.records[number] = replace(self.records[number], entry=entry)
        changed, effective = [self.records[number] for number in numbers], effective_candidates(self.history)

        def store(run: Run) -> None:
            for record in changed:
                searches.record(run, self.step.work.claim, record, effective)

        await self.step.commit(store)

    async def update(self, number: int, **fields: Any) -> None:
        self.change(number, **fields)
        await self.commit(number)

    async def spend(self, number: int, *, sandbox_runs: int, sealed_runs: int = 0) -> None:
        """Pay for checks of a candidate before they run."""
        if not sandbox_runs + sealed_runs:
            return
        if sandbox_runs > remaining(self.history, self.strategy).get("max_sandbox_runs", sandbox_runs):
            raise Halted(at_ceiling("max_sandbox_runs"))
        amounts = {"sandbox_runs": float(sandbox_runs), "sealed_runs": sealed_runs}
        spend = partial(searches.spend, claim=self.step.work.claim, number=number, amounts=amounts)
        if stop := await self.step.commit(spend):
            raise Halted(stop)
        self.change(number, sandbox_runs=self.history[number].sandbox_runs + sandbox_runs)

    async def note(self, text: str) -> None:
        await self.step.commit(lambda run: searches.note(run, self.step.work.claim, text))
