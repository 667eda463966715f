"""Labelled candidates, their split by task, and how well scores tell the right ones from the wrong."""

import hashlib
import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from replan.verifiers.specs import VerifierError


@dataclass(frozen=True)
class Example:
    task: str
    prompt: str
    candidate: str
    label: bool


def _example(line: bytes) -> Example:
    match row := json.loads(line):
        case {"prompt": str(prompt), "candidate": str(candidate), "label": int(label)} if label in (0, 1):
            (prompt + candidate).encode()  # JSON can hold half a surrogate pair, which is not text
            return Example(str(row.get("task", prompt)), prompt, candidate, bool(label))
    raise ValueError('write it as {"prompt": TEXT, "candidate": TEXT, "label": true or false}')


def read_examples(path: Path) -> list[Example]:
    examples = []
    try:
        with path.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                try:
                    examples += [_example(line)] if line.strip() else []
                except (ValueError, RecursionError) as error:
                    raise VerifierError(f"{path}:{number}: {error}") from None
    except OSError as error:
        raise VerifierError(f"{path} cannot be read: {error.strerror}.") from None
    return examples


def by_task(examples: Iterable[Example]) -> dict[str, list[Example]]:
    tasks = defaultdict(list)
    for example in examples:
        tasks[example.task].append(example)
    return tasks


def split(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """The rest, and about this share of the tasks. A task is never in both, or a ranker could learn it by heart."""
    tasks = sorted(by_task(examples), key=lambda task: hashlib.sha256(ascii((seed, task)).encode()).digest())
    apart = set(tasks[: max(1, round(share * len(tasks)))])
    return [each for each in examples if each.task not in apart], [each for each in examples if each.task in apart]


def auc(scored: Sequence[tuple[Example, float]]) -> float | None:
    """The chance that a right candidate outscores a wrong one, a tie counting half. It needs one of each."""
    wrong = sorted(score for example, score in scored if not example.label)
    right = [score for example, score in scored if example.label]
    if not wrong or not right:
        return None
    return sum(bisect_left(wrong, score) + bisect_right(wrong, score) for score in right) / (
        2 * len(wrong) * len(right)
    )


def auc_within_tasks(scored: Sequence[tuple[Example, float]]) -> float | None:
    """What a search feels. The plain AUC also rewards telling easy tasks from hard ones, which orders nothing."""
    tasks = defaultdict(list)
    for pair in scored:
        tasks[pair[0].task].append(pair)
    values = [value for pairs in tasks.values() if (value := auc(pairs)) is not None]
    return fmean(values) if values else None
