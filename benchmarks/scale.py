"""How the cost of each node grows with the plan, on a temporary stack. The last line is JSON.

Each plan is of quick nodes, between a first node that writes a file and an approval. The steps are:

  yaml, json  reading and validating the task file, as `replan check` does
  submit      from the validated task until it is stored
  run         until every node is verified and the approval is asked for
  show        the summary, for a client that has not seen the run
  verify      `audit verify`
  cascade     the first node is revoked with an action that fails, until the model is asked: all is invalidated twice
  splice      from the reply of the model, which is scripted, until its bridge is stored and all below is restored

A step's ratio is the most that its cost for each node grows from one size to a larger one, in any shape.
"""

import argparse
import asyncio
import gc
import json
import random
import sys
import time
from contextlib import contextmanager
from itertools import combinations

import psutil
import uvloop
import yaml

from benchmarks import rig
from replan import Client
from replan.client.tasks import read_task
from tests.scripted import Held, ScriptedModel

STEPS = ("yaml", "json", "submit", "run", "show", "verify", "cascade", "splice")
_WARM_UP = 20
_FIRST = {"id": "n0", "write": "first.txt", "text": "good", "ensures": [{"file": "first.txt", "contains": "good"}]}
_BRIDGE = {"reason": "Scripted.", "nodes": [{"id": "bridge", "write": "first.txt", "text": "good"}], "replaces": ["n0"]}


def _node(at, *needs, **keys):
    return {"id": f"n{at}", "needs": [f"n{need}" for need in sorted(set(needs))]} | (keys or {"tool": "quick"})


def _writer(at, *needs):
    return _node(at, *needs, write=f"out/{at}.txt", text=str(at))


def _random(size):
    pick = random.Random(size).randrange
    return [_node(at, *(pick(at) for _ in range(1 + pick(3)))) for at in range(1, size)]


SHAPES = {
    "chain": lambda size: [_node(at, at - 1) for at in range(1, size)],
    "fan": lambda size: [_node(at, 0) for at in range(1, size)],
    "random": _random,
    "goals": lambda size: [_node(at, at - 1, ensures=[{"file": "first.txt"}]) for at in range(1, size)],
    "for_each": lambda size: [_node(1, 0, tool="quick", for_each=list(range(size - 2)))],
    "writing_chain": lambda size: [_writer(at, at - 1) for at in range(1, size)],
    "writing_fan": lambda size: [_writer(at, 0) for at in range(1, size)],
}


def plan(shape, size):
    nodes = [_FIRST, *SHAPES[shape](size - 2)]
    needed = {need for node in nodes for need in node.get("needs", ())}
    last = {"id": "last", "approve": "Go on?", "needs": [node["id"] for node in nodes if node["id"] not in needed]}
    return {"goal": f"A {shape} of {size} nodes", "nodes": [*nodes, last], "budget": {"repairs": 0}}


def _expect(what, found, wanted):
    if found != wanted:
        raise RuntimeError(f"{what}: {found}, and not {wanted}")


def _count(summary, state):
    return sum(node["state"] == state for node in summary["nodes"])


class Case:
    def __init__(self, settings, model, worker, clock):
        self.settings, self.model, self.clock = settings, model, clock
        self.worker = psutil.Process(worker.process.pid)
        self.seconds = {}

    def _now(self):
        return time.perf_counter() if self.clock == "wall" else time.process_time() + sum(self.worker.cpu_times()[:2])

    @contextmanager
    def timed(self, step):
        began = self._now()
        yield
        self.seconds[step] = self._now() - began

    def validate(self, task, folder):
        texts = {"yaml": yaml.dump(task, Dumper=yaml.CSafeDumper, sort_keys=False), "json": json.dumps(task)}
        for form, text in texts.items():
            (path := folder / f"task.{form}").write_text(text)
            valid = None  # or two would be in memory at once
            with self.timed(form):
                valid = read_task(path)
        return valid

    async def run(self, valid):
        async with await Client.connect(self.settings, worker=False) as client:
            with self.timed("submit"):
                run = await client.submit(valid)
            with self.timed("run"):
                summary = await client.wait(run)
        _expect("Nodes that are not verified", len(summary["nodes"]) - _count(summary, "verified"), 2)
        return run

    async def look_and_mend(self, run):
        async with await Client.connect(self.settings, worker=False) as client:
            with self.timed("show"):
                below = len((await client.show(run))["nodes"]) - 1
            with self.timed("verify"):
                _expect("The trail verifies", (await client.audit_verify(run))["ok"], True)
            self.model.script(reply := Held(_BRIDGE))
            with self.timed("cascade"):
                await client.revoke(run, "n0", action={"write": "first.txt", "text": "bad"})
                await rig.until(reply.arrived.is_set)
            await client.pause(run)  # or the plan would run again behind the bridge
            _expect("Invalidated nodes", _count(await client.show(run), "invalidated"), below)
            paused_at = await client.position(run)
            with self.timed("splice"):
                reply.release.set()
                while await client.position(run) == paused_at:
                    await asyncio.sleep(0.01)
            summary = await client.show(run)
            _expect("Revision and pending nodes", (summary["revision"], _count(summary, "pending")), (2, below + 1))


async def measure(servers, model, shape, size, clock):
    """With a worker of its own, so that the peak of memory is this plan's."""
    settings = servers.settings(tools=["benchmarks.engine_tools"], model="scripted", model_url=model.url)
    worker = await servers.worker(settings, settings.home).ready()  # one home, so that the client trusts its key
    case = Case(settings, model, worker, clock)
    for nodes in (_WARM_UP, size):
        gc.collect()
        run = await case.run(case.validate(plan(shape, nodes), servers.folder))
        gc.collect()
        await case.look_and_mend(run)
    memory = {"worker_mb": rig.peak_megabytes(worker.process.pid), "client_mb": rig.peak_megabytes()}
    worker.kill()
    costs = {step: round(case.seconds[step] / size * 1e6, 1) for step in STEPS}
    return {"shape": shape, "nodes": size} | costs | memory


def worst_ratios(rows):
    pairs = [(small, large) for small, large in combinations(rows, 2) if small["shape"] == large["shape"]]

    def worst(cost):
        return max((round(cost(large) / cost(small), 2) for small, large in pairs if cost(small)), default=None)

    times = {step: worst(lambda row, step=step: row[step]) for step in STEPS}
    return times | {key: worst(lambda row, key=key: row[key] / row["nodes"]) for key in ("worker_mb", "client_mb")}


def say(first, *cells):
    print(f"{first:14}", *(f"{cell:>9}" for cell in cells), file=sys.stderr)


async def measure_all(servers, model, arguments):
    rows = []
    print(f"Microseconds a node ({arguments.clock} time), and peak memory. The model is scripted.", file=sys.stderr)
    say("shape", "nodes", *STEPS, "worker_mb", "client_mb")
    for size in sorted(arguments.sizes):  # the smallest first, as this process's peak of memory never falls
        for shape in arguments.shapes:
            rows.append(await measure(servers, model, shape, size, arguments.clock))
            say(*rows[-1].values())
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1000, 10_000, 50_000])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=["chain", "fan", "random"])
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu is the client's and the worker's")
    arguments = parser.parse_args()
    rig.log_only("warning")
    with rig.servers() as servers, ScriptedModel() as model:
        rows = uvloop.run(measure_all(servers, model, arguments))
    most = max(row["worker_mb"] for row in rows)
    print(json.dumps({"worst_ratio": worst_ratios(rows), "worker_mb": most, "model": "scripted", "rows": rows}))


if __name__ == "__main__":
    main()
