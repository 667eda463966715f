"""A client for a command, with as much of the stack as that command needs."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from replan.cli.output import say
from replan.client.client import Client
from replan.plans.errors import Refused
from replan.runtime import logs
from replan.runtime.settings import Settings, load_settings
from replan.stack.stack import Stack

Purpose = Literal["look", "start", "steer", "stop"]
"""`look` leaves the worker alone, and `start` gives it this shell's settings. `steer` does so only where that takes
nothing away from a run that another shell began. `stop` makes do with any worker."""


def _is_left_unset(name: str, settings: Settings) -> bool:
    """Whether `name` is a variable of which this shell says nothing."""
    if name.startswith("REPLAN_SECRET_"):
        return name not in settings.environment()
    if name.startswith("REPLAN_"):
        return name.removeprefix("REPLAN_").lower() not in settings.model_fields_set
    return name.isidentifier() and name not in os.environ


def _may_start_worker(settings: Settings, purpose: Purpose) -> bool:
    if purpose in ("look", "start"):
        return purpose == "start"
    stack = Stack(settings)
    differing = stack.worker_differences()
    if stack.status()["worker"] is None:
        if changed := [name for name in differing if name.isidentifier()]:
            say(f"Starting a worker with this shell's settings. The last one's differed in {', '.join(changed)}.")
        return True
    if purpose == "stop":
        return False
    lacking = [name for name in differing if _is_left_unset(name, settings)]
    if not lacking:
        return True
    if asked := [name for name in differing if name.isidentifier() and name not in lacking]:
        raise Refused(
            f"This shell changes {', '.join(asked)}, but lacks {', '.join(lacking)}, which the running worker has. "
            "Nothing was done. Set what it lacks, or run `replan up` first to give the worker this shell's settings."
        )
    say(f"The running worker keeps its {', '.join(lacking)}, which this shell lacks. `replan up` would restart it.")
    return False


@asynccontextmanager
async def connected(purpose: Purpose = "look") -> AsyncIterator[Client]:
    settings = load_settings()
    chosen = "log_level" in settings.model_fields_set
    logs.configure(settings if chosen else settings.model_copy(update={"log_level": "warning"}))

    async with await Client.connect(settings, worker=_may_start_worker(settings, purpose)) as client:
        yield client
