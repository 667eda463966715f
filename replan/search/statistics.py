"""The figures by which searches and strategies are compared. Where a figure is undefined, it is None and not 0."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from replan.search.candidates import History, original


def wilson(successes: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """An interval for a rate, which stays sound with few trials and near 0 or 1."""
    if not 0 <= successes <= trials:
        raise ValueError(f"There cannot be {successes} successes in {trials} trials.")
    if not trials:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return centre - half if successes else 0.0, centre + half if successes < trials else 1.0


def effective_count(samples: int, correlation: float) -> float:
    """How many independent samples these are worth, given their mean pairwise correlation."""
    return samples / (1 + (samples - 1) * correlation) if samples else 0.0


def effective_candidates(history: History) -> float:
    """`effective_count` for a search, with the share of pairs that agree as the correlation.

    Two agree if they have one text, or fail the visible checks alike. Passing them alike shows no shared error.
    """
    unfinished = ("pending", "partial", "cancelled", "cut_off", "empty")
    firsts = [original(each, history) for each in history if each.status not in unfinished]
    groups = Counter((each.status == "visible" and each.behaviour) or each.number for each in firsts)
    pairs = math.comb(len(firsts), 2)
    agreeing = sum(math.comb(size, 2) for size in groups.values())
    return effective_count(len(firsts), agreeing / pairs if pairs else 0.0)


def cost_per_success(cost: float, successes: float) -> float | None:
    """From a total and a count, or from a mean and a rate. What failures cost is part of it."""
    return cost / successes if successes else None


def percentile(values: Sequence[float], percent: float) -> float | None:
    """By nearest rank, so it is always a value that was seen."""
    if not 0 <= percent <= 100:
        raise ValueError(f"A percentile is from 0 to 100, not {percent}.")
    return sorted(values)[max(math.ceil(percent * len(values) / 100), 1) - 1] if values else None


def pareto_front(points: Sequence[tuple[float, float]]) -> list[int]:
    """The indexes, cheapest first, of the (cost, accuracy) points that no other beats without being worse at one."""
    front: list[int] = []
    for index in sorted(range(len(points)), key=lambda index: (points[index][0], -points[index][1])):
        if not front or points[index][1] > points[front[-1]][1] or points[index] == points[front[-1]]:
            front.append(index)
    return front
