"""Finding the folder that a task names as its workspace. `replan check` imports this, so it loads nothing slow."""

import os
from collections.abc import Sequence
from pathlib import Path

from replan.plans.errors import Refused


def local(workspace: str, base: Path | None) -> Path:
    """For a submitter on this machine. `base` is the folder of the task's file."""
    return ((base or Path.cwd()) / Path(workspace).expanduser()).resolve()


def inside(folder: Path, roots: Sequence[Path]) -> Path:
    """The real path of a folder that a remote submitter named, if the worker's settings allow it."""
    if not roots:
        raise Refused(
            f"This worker takes no workspace from its own disk, so {str(folder)!r} is refused. "
            "Submit with `replan run`, or set REPLAN_WORKSPACE_ROOTS for the worker."
        )
    if folder.is_absolute() and "\0" not in str(folder):
        real = Path(os.path.realpath(folder))
        if any(real.is_relative_to(os.path.realpath(root)) for root in roots):
            return real
    raise Refused(f"{str(folder)!r} is not inside REPLAN_WORKSPACE_ROOTS. Give the full path of a folder that is.")


def require(folder: Path) -> None:
    if not os.path.isdir(folder):
        raise Refused(f"The workspace {str(folder)!r} is not a folder. Name one that exists.")
