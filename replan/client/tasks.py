"""Reading a task, which needs no server."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from replan.plans.errors import Refused
from replan.plans.loading import load, parse
from replan.plans.task import MAX_TASK_BYTES, Task
from replan.plans.validation import validate

TaskSource = Task | Mapping[str, Any] | str | os.PathLike[str]
"""A task, its decoded JSON, or the path of its file."""


def read_task(source: TaskSource) -> tuple[Task, Path | None]:
    """The valid task, and the folder that its workspace is relative to, if it came from a file."""
    if isinstance(source, Task):
        validate(source)
        return source, None
    if isinstance(source, Mapping):
        return parse(dict(source)), None
    path = Path(source)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TASK_BYTES + 1)  # one byte more is enough to refuse it
    except OSError as error:
        raise Refused(f"{path}: the task file cannot be read ({error.strerror}).") from None
    return load(data, str(path)), path.absolute().parent
