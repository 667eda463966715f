"""Reading a task, which needs no server."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from replan.plans.errors import Refused
from replan.plans.spec.task import MAX_TASK_BYTES, Task


class ValidTask(NamedTuple):
    """A task that has been read, so that a large one need not be read twice."""

    task: Task
    base: Path | None  # the folder that its workspace is relative to, if it came from a file


TaskSource = ValidTask | Task | Mapping[str, Any] | str | os.PathLike[str]
"""A task, its decoded JSON, or the path of its file."""


def read_task(source: TaskSource) -> ValidTask:
    from replan.plans.loading import load, parse, validate

    if isinstance(source, ValidTask):
        return source
    if isinstance(source, Task):
        validate(source)
        return ValidTask(source, None)
    if isinstance(source, Mapping):
        return ValidTask(parse(dict(source)), None)
    path = Path(source)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TASK_BYTES + 1)  # one byte more is enough to refuse it
    except OSError as error:
        raise Refused(f"{path}: the task file cannot be read ({error.strerror}).") from None
    return ValidTask(load(data, str(path)), path.absolute().parent)
