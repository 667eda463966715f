"""How long every door takes, on a small run and a large one: commands, client calls, Temporal, the API and the pages.

The stack is the embedded one, in a new home, with no model. A command is timed as a whole process. Each figure is a
median, after one call that is not counted; a slow door is repeated fewer times.
"""

import argparse
import asyncio
import compileall
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from fastapi.routing import iter_route_contexts

import replan
from benchmarks.rig import accepted, chain
from replan import Client
from replan.runtime.messages import RUN_TASK
from replan.runtime.settings import is_setting, load_settings
from replan.stack.stack import Stack
from replan.web.app import create_app

REPLAN = Path(sys.executable).with_name("replan")
TARGETS = {  # a key of the last line: its door, its case, and the most milliseconds
    "help": ("replan --help", "-", 150),
    "check": ("replan check TASK", "small", 400),
    "show": ("replan show RUN", "small", 700),
    "run": ("replan run TASK", "small", 1500),
}
GENERAL = [
    *("--help", "schema", "status", "up", "ls", "inbox", "doctor", "demo --list", "completion bash", "init NEW"),
    *("console --json", "schedule ls", "token ls", "token add NEW", "audit key", "prune --older-than 30d --dry-run"),
]
OF_A_RUN = [
    *("check TASK", "check TASK --explain", "store TASK", "show RUN", "show RUN --json", "show RUN --mermaid"),
    *("watch RUN", "logs RUN NODE", "diff RUN", "export RUN NEW", "recipe RUN", "why RUN FILE", "audit show RUN"),
    *("audit verify RUN", "audit export RUN NEW", "audit recheck RUN"),
]
# Each changes the run, so they take turns, on a run that waits for an approval. The last answers it.
STEERING = ["pause RUN", "resume RUN", "send RUN ping", "revoke RUN NODE", "resolve ESCALATION approve"]
NOT_TIMED = {"/login/{code}"}  # a link works once
QUERIES = {"why": "?path={file}", "delta": "?node={node}", "log": "?node={node}"}


def tasks(large):
    """The large one has chains of fifty nodes. In both, the last node writes `last.txt`."""
    small = [{"id": name, "run": f"echo {name} > {name}.txt"} for name in ("first", "second", "last")]
    nodes = [{"id": f"n{n}", "write": f"out/{n // 50}/{n}.txt", "text": f"{n}\n"} for n in range(large - 1)]
    nodes.append({"id": "last", "write": "last.txt", "text": "last\n"})
    chains = [chain(*nodes[start : start + 50])["nodes"] for start in range(0, large, 50)]
    return {"small": chain(*small), "large": {"goal": "Many files", "nodes": list(itertools.chain(*chains))}}


class Bench:
    def __init__(self, client, folder, options):
        self.client, self.folder, self.options = client, folder, options
        self.seconds = {}
        self._numbers = itertools.count()

    def new(self):
        """A name that no file, run or token has."""
        return f"new-{next(self._numbers)}"

    async def once(self, door, case, call):
        began = time.perf_counter()
        await call()
        seconds = time.perf_counter() - began
        self.seconds.setdefault((door, case), []).append(seconds)
        return seconds

    async def repeat(self, door, case, call, *, fully=False):
        """A first call that is slow in itself is kept, as warming up is little of it."""
        spent = await self.once(door, case, call)
        taken = self.seconds[door, case]
        if spent < 2 * self.options.seconds or fully:
            taken.clear()
        while len(taken) < self.options.repeats and (fully or sum(taken) < self.options.seconds):
            await self.once(door, case, call)

    def command(self, typed, **names):
        """Its door, and the call. A word in capitals stands for one of `names`."""

        async def call():
            words = [self.new() if word == "NEW" else names.get(word, word) for word in typed.split()]
            done = await asyncio.to_thread(subprocess.run, [REPLAN, *words], cwd=self.folder, capture_output=True)
            if done.returncode:
                raise RuntimeError(f"`replan {typed}` exited {done.returncode}:\n{done.stderr.decode()[-2000:]}")

        return f"replan {typed}", call

    async def commands(self, case, typed_commands, **names):
        for typed in typed_commands:
            door, call = self.command(typed, **names)
            await self.repeat(door, case, call, fully=any(target[:2] == (door, case) for target in TARGETS.values()))

    async def in_turn(self, case, doors):
        """One round, in which each door sees what the one before it did."""
        for door, call in doors:
            await self.once(door, case, call)


async def starting(bench, case, task, file):
    """The three doors by which a run is started, each to its end."""
    client, temporal = bench.client, await bench.client.temporal()

    async def by_python():
        accepted(await client.run(task))

    async def by_temporal():
        queue = client.store.settings.task_queue
        accepted(await temporal.execute_workflow(RUN_TASK, task, id=bench.new(), task_queue=queue))

    await bench.commands(case, ["run TASK"], TASK=file)
    await bench.repeat("client.run", case, by_python)
    await bench.repeat("temporal RunTask", case, by_temporal)
    return (await client.runs(limit=1))[0]["id"]


async def client_calls(bench, case, run):
    client = bench.client

    async def follow():
        return [update async for update in client.follow(run)]

    of_the_run = ("show", "overview", "wait", "events", "diff", "changes", "recipe", "audit_show", "audit_verify")
    calls = {name: lambda name=name: getattr(client, name)(run) for name in of_the_run}
    calls |= {name: lambda name=name: getattr(client, name)(run, "last") for name in ("node", "logs")}
    calls |= {"follow": follow, "why": lambda: client.why(run, "last.txt"), "runs": client.runs, "inbox": client.inbox}
    for name, call in calls.items():
        await bench.repeat(f"client.{name}", case, call)


async def over_http(bench, http, case, run):
    """Every GET route that the application has. Those that name no run are timed with the large case stored."""
    routes = iter_route_contexts(create_app(bench.client).routes)
    for path in sorted({route.path for route in routes if "GET" in (route.methods or ())} - NOT_TIMED):
        url = (path + QUERIES.get(path.rpartition("/")[2], "")).format(run=run, node="last", file="last.txt")

        async def get(url=url):
            (await http.get(url)).raise_for_status()

        if "{run}" in path or case == "large":
            await bench.repeat(f"GET {path}", case if "{run}" in path else "-", get)


async def waiting(client, run):
    """The id of the escalation that it comes to rest on."""
    summary = await client.wait(run)
    return next(each["id"] for each in summary["escalations"] if each["open"])


async def steering(bench, case, task, done):
    client = bench.client
    gates = [
        {"id": "gate", "needs": ["last"], "approve": "Go on?"},
        {"id": "hear", "needs": ["gate"], "wait": {"event": "ping"}},
        {"id": "hold", "needs": ["hear"], "wait": "1h"},
    ]
    for _ in range(min(bench.options.repeats, 3) if case == "small" else 1):
        run = await client.submit(task | {"nodes": task["nodes"] + gates})
        for typed in STEERING:
            escalation = await waiting(client, run) if typed != "resume RUN" else None
            await bench.in_turn(case, [bench.command(typed, RUN=run, NODE="last", ESCALATION=escalation)])
        calls = [
            (f"client.{name}", lambda name=name, run=run: getattr(client, name)(run)) for name in ("pause", "resume")
        ]
        (bench.folder / (empty := bench.new())).mkdir()
        rest = [bench.command("cancel RUN", RUN=run), bench.command("apply RUN --into EMPTY", RUN=done, EMPTY=empty)]
        await bench.in_turn(case, [*calls, *rest, bench.command("fork RUN --node NODE", RUN=done, NODE="last")])


async def measure(folder, options):
    async with await Client.connect() as client:
        bench = Bench(client, folder, options)
        url = await asyncio.to_thread(Stack(load_settings()).console)
        headers = {"Authorization": f"Bearer {await client.add_token('bench', 'operator')}"}
        async with httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=300) as http:
            for case, task in tasks(options.large).items():
                print(f"Timing the {case} case", file=sys.stderr, flush=True)
                file = f"{case}.json"
                (folder / file).write_text(json.dumps(task, indent=1))
                run = await starting(bench, case, task, file)
                await bench.commands(case, OF_A_RUN, TASK=file, RUN=run, NODE="last", FILE="last.txt")
                await client_calls(bench, case, run)
                await over_http(bench, http, case, run)
                await steering(bench, case, task, run)
        await bench.commands("-", GENERAL)
    return bench.seconds


def report(seconds, large):
    medians = {key: round(statistics.median(taken) * 1000, 1) for key, taken in seconds.items()}
    print(f"{'ms':>9}  {'times':>5}  {'case':<5}  door")
    for door, case in sorted(medians, key=medians.get, reverse=True):
        print(f"{medians[door, case]:>9.1f}  {len(seconds[door, case]):>5}  {case:<5}  {door}")
    targets = {
        key: {"ms": medians[door, case], "target_ms": most, "met": medians[door, case] < most}
        for key, (door, case, most) in TARGETS.items()
    }
    print(json.dumps({**targets, "large_nodes": large, "cores": os.cpu_count()}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", type=int, default=5000, help="nodes in the large run")
    parser.add_argument("--repeats", type=int, default=7, help="the most times that a door is timed")
    parser.add_argument("--seconds", type=float, default=0.7, help="a door with no target is repeated for this long")
    options = parser.parse_args()
    compileall.compile_dir(Path(replan.__file__).parent, quiet=1)  # as an install does
    with tempfile.TemporaryDirectory(prefix="replan-doors-") as name:
        cache = load_settings().cache
        for variable in [*filter(is_setting, os.environ)]:
            del os.environ[variable]
        os.environ.update(REPLAN_HOME=f"{name}/home", REPLAN_CACHE=str(cache), REPLAN_MODEL="none")
        os.environ.update(REPLAN_SETTINGS=os.devnull)
        try:
            seconds = asyncio.run(measure(Path(name), options))
        finally:
            Stack(load_settings()).down()
    report(seconds, options.large)


if __name__ == "__main__":
    main()
