"""A client for a command, with as much of the stack as that command needs."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from replan.cli.display.output import say
from replan.client.client import Client
from replan.plans.errors import Refused
from replan.runtime import logs
from replan.runtime.settings import Settings, load_settings
from replan.stack.stack import Stack

Purpose = Literal["look", "start", "steer", "stop"]
"""`look` leaves the worker alone, and `start` gives it this shell's settings. `steer` does so only where that takes
nothing away from a run that another shell began. `stop` makes do with any worker."""

_SERVERS = ("REPLAN_DATABASE_URL", "REPLAN_TEMPORAL_ADDRESS")  # the stack fills these in


def _is_left_unset(name: str, settings: Settings) -> bool:
    """Whether this shell, and the settings file, say nothing of a variable."""
    if name.startswith("REPLAN_SECRET_"):
        return name not in settings.environment()
    if name.startswith("REPLAN_"):
        return name.removeprefix("REPLAN_").lower() not in settings.model_fields_set
    return name not in os.environ


def _may_restart(variables: list[str], settings: Settings, purpose: Purpose) -> bool:
    """`variables` are those in which this shell differs from the running worker."""
    lacking = [name for name in variables if _is_left_unset(name, settings)]
    if purpose == "steer" and not lacking:
        return True
    if purpose == "steer" and (asked := [name for name in variables if name not in lacking]):
        raise Refused(
            f"This shell changes {', '.join(asked)}, but lacks {', '.join(lacking)}, which the running worker has. "
            "Nothing was done. Set what it lacks, or run `replan up` first to give the worker this shell's settings."
        )
    if variables:
        say(f"The running worker keeps its own {', '.join(variables)}. `replan up` gives it this shell's settings.")
    return False


def _wants_worker(settings: Settings, purpose: Purpose) -> bool:
    """Whether to see that a worker runs with this shell's settings."""
    if purpose in ("look", "start"):
        return purpose == "start"
    stack = Stack(settings)
    is_running = stack.status()["worker"] is not None
    if stack.is_cluster and not is_running:
        return False
    variables = [name for name in stack.worker_differences() if name.isidentifier() and name not in _SERVERS]
    if is_running:
        return _may_restart(variables, settings, purpose)
    if variables:
        say(f"Starting a worker with this shell's settings. The last one's differed in {', '.join(variables)}.")
    return True


@asynccontextmanager
async def connected(purpose: Purpose = "look") -> AsyncIterator[Client]:
    settings = load_settings()
    chosen = "log_level" in settings.model_fields_set
    logs.configure(settings if chosen else settings.model_copy(update={"log_level": "warning"}))

    async with await Client.connect(settings, worker=_wants_worker(settings, purpose)) as client:
        yield client
