"""Ways to make samples differ. Samples that fail alike cost as much as ones that do not, and find less."""

from collections.abc import Sequence
from typing import Literal

Schedule = Literal["greedy_first", "constant", "rising"]

FRAMINGS = (
    "",
    "Take the simplest way that is right.",
    "Take care over edge cases: empty, single, repeated and extreme inputs.",
    "Take a different way from the obvious one.",
    "Follow the goal's exact words, and any examples, point by point.",
)
_RISE = 4  # samples until a rising temperature is at its top


def temperature_at(index: int, schedule: Schedule, top: float) -> float:
    if schedule == "rising":
        return round(top * min(index / _RISE, 1.0), 3)
    return 0.0 if schedule == "greedy_first" and index == 0 else top


def in_turn(choices: Sequence[str], index: int) -> str:
    return choices[index % len(choices)] if choices else ""
