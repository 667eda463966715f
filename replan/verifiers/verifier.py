"""A verifier is one model or an ensemble. It answers many requests at once, each within its own budget."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

import torch

from replan.verifiers.model import Model, Opinion, Read
from replan.verifiers.passes import Parcel
from replan.verifiers.specs import EnsembleSpec, ModelSpec, Spec


@dataclass(frozen=True)
class Request:
    prompt: str
    candidates: Sequence[str]
    max_tokens: int | None = None


@dataclass(frozen=True)
class Answer:
    scores: list[float | None]
    steps: list[list[float]] | None
    tokens: int
    unscored: dict[int, str]  # why, for each candidate that has no score


class _Job:
    """A request, tokenized for each model, with as many of its candidates as its budget pays for."""

    def __init__(self, request: Request, models: Sequence[Model]) -> None:
        self._models, self.count = models, len(request.candidates)
        self.readings = [model.encoder.encode(request.prompt, request.candidates) for model in models]
        readable = [index for index in range(self.count) if all(each[index] for each in self.readings)]
        self.unscored = dict.fromkeys(sorted(set(range(self.count)) - set(readable)), "over-long or empty")
        self.parcels = self._parcels(readable)
        if request.max_tokens is not None and _tokens(self.parcels) > request.max_tokens:
            counts = range(1, len(readable))
            paid = bisect_right(counts, request.max_tokens, key=lambda count: _tokens(self._parcels(readable[:count])))
            self.unscored |= dict.fromkeys(readable[paid:], "past max_tokens")
            self.parcels = self._parcels(readable[:paid])

    def _parcels(self, indexes: list[int]) -> list[list[Parcel]]:
        return [
            model.passes.parcels(dict.fromkeys(reading for index in indexes for reading in readings[index]))
            for model, readings in zip(self._models, self.readings, strict=True)
        ]


def _tokens(parcels: list[list[Parcel]]) -> int:
    return sum(parcel.tokens for each in parcels for parcel in each)


class Verifier:
    def __init__(self, models: Sequence[Model], combine: str = "minimum", penalty: float = 0) -> None:
        self._models, self._combine, self._penalty = models, combine, penalty

    def _together(self, values: Sequence[float]) -> float:
        if self._combine == "minimum":
            return min(values)
        return max(0.0, fmean(values) - self._penalty * pstdev(values))

    def _opinion(self, job: _Job, index: int, reads: list[Read]) -> Opinion | None:
        asked = zip(self._models, job.readings, reads, strict=True)
        opinions = [opinion for model, readings, read in asked if (opinion := model.opinion(readings[index], read))]
        if index in job.unscored or len(opinions) < len(self._models):
            return None
        steps = [opinion.steps for opinion in opinions if opinion.steps]
        are_alike = len(set(map(len, steps))) == 1
        together = [self._together(values) for values in zip(*steps, strict=True)] if are_alike else []
        return Opinion(self._together([opinion.score for opinion in opinions]), together)

    def _answer(self, job: _Job, reads: list[Read]) -> Answer:
        opinions = [self._opinion(job, index, reads) for index in range(job.count)]
        failed = {index: "out of memory, or not a number" for index, each in enumerate(opinions) if each is None}
        has_steps = any(model.kind != "outcome" for model in self._models)
        return Answer(
            scores=[each.score if each else None for each in opinions],
            steps=[each.steps if each else [] for each in opinions] if has_steps else None,
            tokens=_tokens(job.parcels),
            unscored=failed | job.unscored,
        )

    def score(self, requests: Sequence[Request]) -> list[Answer]:
        jobs = [_Job(request, self._models) for request in requests]
        reads = [
            model.read([parcel for job in jobs for parcel in job.parcels[index]])
            for index, model in enumerate(self._models)
        ]
        return [self._answer(job, reads) for job in jobs]


def load_verifiers(specs: dict[str, Spec], device: torch.device) -> dict[str, Verifier]:
    """An ensemble shares its members' weights."""
    models = {name: Model.load(spec, device) for name, spec in specs.items() if isinstance(spec, ModelSpec)}
    return {
        name: Verifier([models[member] for member in spec.members], spec.combine, spec.penalty)
        if isinstance(spec, EnsembleSpec)
        else Verifier([models[name]])
        for name, spec in specs.items()
    }
