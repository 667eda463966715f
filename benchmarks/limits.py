"""Measures the engine at its limits, on a temporary stack. Name a part as NAME or NAME=SIZE; the last line is JSON."""

import argparse
import asyncio
import json
import statistics
import sys
import time
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from benchmarks import rig
from benchmarks.outside import Counter, Sleeper
from benchmarks.rig import chain, until
from replan import Client
from replan.stack.worker import Worker
from replan.storage.runs import queries

_IDLE_SECONDS = 30  # two of the janitor's sweeps


class Bench:
    def __init__(self, servers, client, settings):
        self.servers, self.client, self.settings = servers, client, settings

    async def worker(self):
        """Started as `replan up` starts it, so its memory is that of a real one."""
        home = self.servers.folder / uuid.uuid4().hex[:8]
        home.mkdir()
        worker = Worker(home, print)
        self.servers.stack.callback(worker.stop)
        await asyncio.to_thread(worker.start, self.settings.model_copy(update={"home": home}))
        return psutil.Process(worker.process().pid)

    async def accepted(self, task):
        """The summary, and the seconds from submission."""
        began = time.monotonic()
        summary = rig.accepted(await self.client.run(task))
        return summary, round(time.monotonic() - began, 2)


@asynccontextmanager
async def _bench():
    with rig.servers() as servers:
        settings = servers.settings()
        async with await Client.connect(settings, worker=False) as client:
            yield Bench(servers, client, settings)


def _spread(seconds):
    return {"trials": len(seconds), "median_s": round(statistics.median(seconds), 2), "max_s": round(max(seconds), 2)}


def _megabytes(process):
    return round(process.memory_info().rss / 1e6)


async def resume(bench, trials):
    """From `kill -9` of the worker that runs a command until another has started it."""
    seconds, victim = [], await bench.worker()
    with Counter() as counter:
        for name in map(str, range(trials)):
            run = await bench.client.submit(chain(counter.node("long", name, "sleep 600")))
            await until(lambda name=name: counter[name])
            spare = await bench.worker()
            victim.kill()
            killed, victim = time.time(), spare
            await until(lambda name=name: counter[name] > 1)
            seconds.append(counter.times[name][1] - killed)
            await bench.client.cancel(run)
    return _spread(seconds)


async def cancel(bench, trials):
    """From the call until a detached grandchild has gone."""
    await bench.worker()
    seconds = []
    for _ in range(trials):
        sleeper = Sleeper()
        run = await bench.client.submit(chain({"id": "long", "run": sleeper.command}))
        await until(sleeper.alive)
        began = time.monotonic()
        await bench.client.cancel(run)
        await until(lambda sleeper=sleeper: not sleeper.alive())
        seconds.append(time.monotonic() - began)
    return _spread(seconds)


async def large(bench, size):
    """Ordinary nodes, each an activity of its own, in 100 chains side by side."""
    worker = await bench.worker()
    nodes = [{"id": f"n{n}", "tool": "nothing", "needs": [f"n{n - 100}"] * (n >= 100)} for n in range(size)]
    summary, seconds = await bench.accepted({"goal": "A large plan", "nodes": nodes})
    temporal, executions = await bench.client.temporal(), 0
    execution = (await temporal.get_workflow_handle(summary["id"]).describe()).run_id
    while execution:
        first = await anext(temporal.get_workflow_handle(summary["id"], run_id=execution).fetch_history_events())
        execution, executions = (
            first.workflow_execution_started_event_attributes.continued_execution_run_id,
            executions + 1,
        )
    reruns = sum(node["attempts"] > 1 for node in summary["nodes"])
    return {"nodes": size, "s": seconds, "executions": executions, "reruns": reruns, "worker_mb": _megabytes(worker)}


async def waiting(bench, size):
    """A worker's memory, and its share of one core, while runs wait for an approval."""
    worker, task = await bench.worker(), chain({"id": "ask", "approve": "Go on?"})
    for done in range(0, size, 50):
        await asyncio.gather(*(bench.client.run(task) for _ in range(min(50, size - done))))
    await asyncio.sleep(3)
    worker.cpu_percent()
    await asyncio.sleep(_IDLE_SECONDS)
    cpu, runs = worker.cpu_percent(), await queries.list_runs(bench.client.store.database, status="waiting", limit=size)
    return {"runs": len(runs), "worker_mb": _megabytes(worker), "worker_cpu_percent": cpu}


async def graphs(bench, size, path):
    """The first graphs of a file. Each node writes a file, once it has seen those of its parents."""
    worker, results = await bench.worker(), {}
    for line in path.read_text().splitlines()[:size]:
        graph = json.loads(line)
        names = {task["id"]: f"n{number}" for number, task in enumerate(graph["tasks"])}
        nodes = []
        for task in graph["tasks"]:
            name, needs = names[task["id"]], [names[parent] for parent in task["needs"]]
            look = f'for parent in {" ".join(needs)}; do read -r text < "$parent"; [ "$text" = "$parent" ]; done'
            nodes.append({"id": name, "needs": needs, "run": f"{look}; echo {name} > {name}"})
        _, seconds = await bench.accepted({"goal": graph["name"], "nodes": nodes, "repair": False})
        edges = sum(len(node["needs"]) for node in nodes)
        results[graph["name"]] = {"nodes": len(nodes), "edges": edges, "s": seconds, "worker_mb": _megabytes(worker)}
    return results


PARTS = {resume: 5, cancel: 10, large: 10_000, waiting: 1000, graphs: 100}


async def measure(chosen, path):
    results = {}
    for part, size in chosen.items():
        async with _bench() as bench:
            results[part.__name__] = await (graphs(bench, size, path) if part is graphs else part(bench, size))
        print(part.__name__, results[part.__name__], file=sys.stderr)
    return results


def main():
    known = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(f"{part.__name__}={size}" for part, size in PARTS.items()))
    parser.add_argument("--graphs", type=Path, help='JSON Lines of {"name": ..., "tasks": [{"id": ..., "needs": []}]}')
    arguments, chosen = parser.parse_args(), {}
    for word in arguments.parts or [name for name in known if name != "graphs" or arguments.graphs]:
        name, _, size = word.partition("=")
        if name not in known or (size and not (size.isdecimal() and int(size))):
            parser.error(f"{word!r} is not one of {', '.join(known)}, with or without =SIZE")
        if name == "graphs" and not arguments.graphs:
            parser.error("graphs needs --graphs FILE")
        chosen[known[name]] = int(size or PARTS[known[name]])
    print(json.dumps(asyncio.run(measure(chosen, arguments.graphs))))


if __name__ == "__main__":
    main()
