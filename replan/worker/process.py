"""A worker as a process of its own."""

import asyncio
import gc
import os
import signal
import sys
from pathlib import Path

import uvloop

from replan.runtime import faults, logs
from replan.runtime.settings import Settings
from replan.worker.worker import serve


async def _main(settings: Settings, bwrap: Path) -> None:
    stop, ready_file = asyncio.Event(), os.environ.get("REPLAN_READY_FILE")

    def ready() -> None:
        gc.freeze()  # what was imported stays, so the collector need not walk it again and again
        if ready_file:
            Path(ready_file).touch()

    def drain() -> None:
        stop.set()
        if ready_file:
            Path(ready_file).unlink(missing_ok=True)

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, drain)
    await serve(settings, bwrap, stop, ready)


def run_worker(settings: Settings, bwrap: Path) -> None:
    logs.configure(settings)
    faults.arm(os.environ.get("REPLAN_FAULT", ""))
    sys.path.append(os.getcwd())  # last, so that REPLAN_TOOLS is found there and nothing is shadowed
    gc.set_threshold(50_000)
    uvloop.run(_main(settings, bwrap))
