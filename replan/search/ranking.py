"""Which candidates look best. A rank decides who is checked first or built on, and never who is accepted."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Protocol

from msgspec import Struct

from replan.search.candidates import Candidate

NEUTRAL = 0.5
"""Stands for a score that nobody gave."""


class Score(Struct, frozen=True):
    value: float  # from 0 to 1
    steps: tuple[float, ...] = ()  # from a process verifier
    tokens: int = 0  # what the ranker read and wrote


class Ranker(Protocol):
    async def rank(self, goal: str, texts: Sequence[str]) -> Sequence[Score | None]:
        """A score for each text, or None where it has no opinion."""


def combined(scores: Iterable[Score | None]) -> Score | None:
    """Several rankers' scores for one text, as one."""
    given = [score for score in scores if score is not None]
    if not given:
        return None
    steps = next((score.steps for score in given if score.steps), ())
    return Score(fmean(score.value for score in given), steps, sum(score.tokens for score in given))


def progress(candidate: Candidate) -> float:
    """What the checks have shown, with no opinion mixed in."""
    return 1.0 if candidate.status in ("passed", "sealed", "certified") else candidate.visible or 0.0


def rating(candidate: Candidate) -> float | None:
    """What the rankers say, if they spoke. With no score for the whole, its worst step stands for it."""
    return candidate.score if candidate.score is not None else min(candidate.steps, default=None)


def confidence(candidate: Candidate) -> float:
    """The model's mean probability for its own tokens. It is never 0, so that it can serve as a prior."""
    return NEUTRAL if candidate.logprob is None else math.exp(min(max(candidate.logprob, -20.0), 0.0))


def opinion(candidate: Candidate) -> float:
    """The model's own confidence is the weaker sign, so it counts only where no ranker spoke."""
    rated = rating(candidate)
    return confidence(candidate) if rated is None else rated


def best_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Evidence outranks opinion, and the earlier candidate wins a tie."""
    return sorted(candidates, key=lambda each: (-progress(each), -opinion(each), each.number))
