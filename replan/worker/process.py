"""A worker as a process of its own."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import uvloop

from replan.runtime import faults, logs
from replan.runtime.settings import Settings
from replan.worker.worker import serve

Serve = Callable[[asyncio.Event, Callable[[], object]], Awaitable[None]]
"""Works until the event is set, and calls the function once it is ready."""


async def _main(work: Serve, hurry: asyncio.Event | None) -> None:
    stop, ready_file = asyncio.Event(), os.environ.get("REPLAN_READY_FILE")
    received: list[signal.Signals] = []

    def ready() -> None:
        gc.freeze()  # what was imported stays, so the collector need not walk it again and again
        if ready_file:
            Path(ready_file).touch()

    def drain(number: signal.Signals) -> None:
        received.append(number)
        stop.set()
        # A supervisor may repeat SIGTERM, so only SIGINT insists. Two signals may arrive in either order.
        if hurry and len(received) > 1 and signal.SIGINT in received:
            hurry.set()
        if ready_file:
            Path(ready_file).unlink(missing_ok=True)

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, drain, number)
    await work(stop, ready)


def run_until_stopped(settings: Settings, work: Serve, hurry: asyncio.Event | None = None) -> None:
    """Do the work until SIGTERM or SIGINT. `hurry` is set if SIGINT then insists."""
    logs.configure(settings)
    faults.arm(os.environ.get("REPLAN_FAULT", ""))
    sys.path.append(os.getcwd())  # last, so that REPLAN_TOOLS is found there and nothing is shadowed
    gc.set_threshold(50_000)
    uvloop.run(_main(work, hurry))


def run_worker(settings: Settings, bwrap: Path) -> None:
    hurry = asyncio.Event()
    run_until_stopped(settings, partial(serve, settings, bwrap, hurry=hurry), hurry)
