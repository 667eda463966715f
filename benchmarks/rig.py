"""Real servers, worker processes to kill, and what else the benchmarks share."""

import asyncio
import hashlib
import multiprocessing
import os
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import structlog

from replan.runtime.settings import Settings
from replan.stack.postgres import Postgres
from replan.stack.programs import Programs
from replan.stack.temporal import Temporal
from replan.storage.runs import queries

# Workers are forked from a process that has done their imports, which would otherwise take most of a test's time.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["replan.worker.process", "replan.models.hosted", "pydantic_ai.models.openai"])


def _work(settings, bwrap, fault):
    from replan.worker.process import run_worker

    with (settings.home / "worker.log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.update(REPLAN_READY_FILE=str(settings.home / "ready"), REPLAN_FAULT=fault)
    run_worker(settings, bwrap)


class WorkerProcess:
    """A worker with a disk of its own, in `home`."""

    def __init__(self, settings, bwrap, home, fault=""):
        self.home = home
        self._arguments = settings.model_copy(update={"home": home}), bwrap, fault
        home.mkdir(parents=True, exist_ok=True)
        self.start()

    def start(self):
        (self.home / "ready").unlink(missing_ok=True)
        self.process = _FORKS.Process(target=_work, args=self._arguments)
        self.process.start()

    async def ready(self):
        await until(lambda: (self.home / "ready").exists() or not self.process.is_alive())
        if not self.process.is_alive():
            raise RuntimeError(f"The worker did not start:\n{self.log[-3000:]}")
        return self

    async def ended(self):
        """Its exit code."""
        await until(lambda: not self.process.is_alive())
        return self.process.exitcode

    def signal(self, number):
        os.kill(self.process.pid, number)

    def kill(self):
        self.process.kill()
        self.process.join()

    @property
    def log(self):
        return (self.home / "worker.log").read_text(errors="replace")


def crash(server):
    """`kill -9` of a server's process. `start` brings it back."""
    server.end(signal.SIGKILL, 30)


class Servers:
    def __init__(self, folder, stack):
        self.folder, programs = folder, Programs(Settings().cache)
        self.postgres, self.temporal = Postgres(folder, programs), Temporal(folder, programs)
        self.programs, self.bwrap, self.stack = programs, programs.bwrap, stack
        for server in (self.postgres, self.temporal):
            stack.callback(server.stop)
            server.start()

    def settings(self, **more):
        """None of the user's own settings plays a part."""
        return Settings.model_construct(
            home=self.folder / "client",
            cache=Settings().cache,
            database_url=self.postgres.url,
            temporal_address=self.temporal.address,
            tools=["benchmarks.outside"],
            drain_seconds=0,
        ).model_copy(update={"model": "none"} | more)

    def worker(self, settings, home):
        """It is killed with the servers, if not before."""
        worker = WorkerProcess(settings, self.bwrap, home)
        self.stack.callback(worker.kill)
        return worker


@contextmanager
def servers():
    with ExitStack() as stack:
        yield Servers(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="replan-rig-"))), stack)


def chain(*nodes, **keys):
    """A task in which each node needs the one before."""
    for parent, node in pairwise(nodes):
        node["needs"] = [parent["id"]]
    return {"goal": "A chain", "nodes": list(nodes)} | keys


def accepted(summary):
    if summary["status"] != "accepted":
        raise RuntimeError(f"The run is {summary['status']}: {summary['reason'] or summary['escalations'][:3]}")
    return summary


def log_only(level):
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(level))


def peak_bytes(pid="self"):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def peak_megabytes(pid="self"):
    return round(peak_bytes(pid) / 1e6)


def _run(work, *arguments):
    return asyncio.run(work(*arguments))


async def apart(work, *arguments):
    """Await a function in a new process, so that the peak of memory there is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return await asyncio.wrap_future(pool.submit(_run, work, *arguments))


async def until(condition, seconds=300):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


async def trail_verifies(client, run):
    """Recompute a run's hash chain, with none of the engine's own code for it."""
    head, count = run, 0
    async for event in queries.trail(client.store.database, run):
        head, count = hashlib.sha256(f"{head}\n{event.body}".encode()).hexdigest(), count + 1
        if (event.seq, event.hash) != (count, head):
            return False
    return await client.store.journal.read(run, lambda state: state.head) == head
