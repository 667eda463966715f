"""The engine's overhead beside LangGraph's and DBOS's, in turn on one Postgres with fsync on. The last line is JSON.

Replan is timed through its public client, from a `Task` to its summary, with validation and the trail included.
The peers run their steps in the caller's process, and so does Replan for the ratios at the top of the JSON. Those under
`apart` are with the worker in a process of its own.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from graphlib import TopologicalSorter
from itertools import product
from pathlib import Path
from statistics import median

import psutil
import sqlalchemy as sa
import uvloop

from benchmarks import rig
from benchmarks.peers.on_temporal import empty_workflows
from benchmarks.workloads import WORKLOADS, Step, Workload, critical_path, median_seconds
from replan import Client, Node, Task

PEERS = ("langgraph", "dbos")
_QUIET = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "DO_NOT_TRACK": "1"}
_TALLY = Task(goal="Count", nodes=[Node(id="tally", tool="tally", outputs={"counts": {"type": "object"}})])
_BYTES = sa.text("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")


def task_of(steps, kind):
    def action(step):
        if kind == "sandboxed":
            return {"run": f"sleep {step.seconds}" if step.seconds else "true"}
        return {"tool": kind, "with": {"seconds": step.seconds} if step.seconds else {}}

    nodes = [Node(id=f"n{at}", needs=[f"n{n}" for n in step.needs], **action(step)) for at, step in enumerate(steps)]
    return Task(goal="A benchmark", nodes=nodes)


async def time_replan(client, workload, kind):
    task, verified = task_of(workload.steps, kind), []

    async def run():
        verified.append(rig.accepted(await client.run(task)))

    async def tally():
        if kind != "sandboxed":
            return (await client.run(_TALLY))["nodes"][0]["outputs"]["counts"]
        # A sandbox cannot reach a counter, so here the engine's own count of attempts has to do.
        once = [sum(node["attempts"] == 1 for node in summary["nodes"]) for summary in verified]
        verified.clear()
        return {str(len(once)): min(once)}

    return await median_seconds(workload, run, tally)


async def time_peer(servers, python, peer, name):
    command = [python, "-m", f"benchmarks.peers.on_{peer}", servers.postgres.url_of(peer), name]
    done = await asyncio.to_thread(subprocess.run, command, env=os.environ | _QUIET, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])[name]


async def quiet():
    """Temporal closes and lists workflows after their runs have ended, and that must not slow whoever comes next."""
    calm = 0
    for _ in range(100):
        calm = calm + 1 if await asyncio.to_thread(psutil.cpu_percent, 0.3) < 15 else 0
        if calm == 4:
            return


def real_graphs(path, scale):
    """JSON Lines of {"name": ..., "tasks": [{"id": ..., "needs": [...], "seconds": ...}]}, parents first or not."""
    for graph in map(json.loads, path.read_text().splitlines()):
        tasks = {task["id"]: task for task in graph["tasks"]}
        order = TopologicalSorter({id: task["needs"] for id, task in tasks.items()}).static_order()
        at = {id: position for position, id in enumerate(order)}
        steps = [Step(tuple(at[need] for need in tasks[id]["needs"]), tasks[id]["seconds"] * scale) for id in at]
        yield graph["name"], Workload(steps, repeats=1)


async def one_round(servers, clients, peers, name):
    """One workload on every system, close together in time, as a machine's speed drifts."""
    seconds = {}
    for peer in PEERS if peers else ():
        seconds |= {f"{peer}, {form}": each for form, each in (await time_peer(servers, peers, peer, name)).items()}
    for form, client in clients.items():
        seconds[f"replan, worker {form}"] = await time_replan(client, WORKLOADS[name], "quick")
        await quiet()
    if "small" in name:
        seconds["temporal, empty workflows"] = await empty_workflows(servers.temporal.address, WORKLOADS[name])
        await quiet()
    return seconds


def ratios(rounds, form):
    """The median, over the rounds, of each round's own ratio to its better peer."""
    found, ours = {}, f"replan, worker {form}"
    for name, measured in rounds.items():
        if peers := [system for system in measured[0] if system.startswith(PEERS)]:
            found[name] = round(median(min(each[peer] for peer in peers) / each[ours] for each in measured), 2)
    if "uneven" in rounds:
        makespan = median(each[ours] for each in rounds["uneven"])
        found["makespan_over_critical_path"] = round(makespan / critical_path(WORKLOADS["uneven"].steps), 3)
    return found


async def compare(servers, clients, arguments):
    rounds, database = {}, clients["here"].store.database
    before = await database.value(_BYTES)
    for name in arguments.workloads:
        rounds[name] = [await one_round(servers, clients, arguments.peers, name) for _ in range(arguments.rounds)]
        for system in rounds[name][0]:
            say(system, name, median(each[system] for each in rounds[name]))
    stored = (await database.value(_BYTES) - before) / await database.value(sa.text("SELECT count(*) FROM nodes"))
    return ratios(rounds, "here") | {"apart": ratios(rounds, "apart"), "bytes_a_node": int(stored)}


async def measure(servers, arguments):
    settings = servers.settings(tools=["benchmarks.engine_tools"])
    worker = servers.worker(settings, servers.folder / "worker")
    async with (
        await Client.connect(settings, worker=False) as apart,
        await Client.connect(settings.model_copy(update={"task_queue": "here"}), worker="here") as here,
    ):
        await worker.ready()
        for peer in PEERS:
            await apart.store.database.rows(sa.text(f"CREATE DATABASE {peer}"))
        results = await compare(servers, {"here": here, "apart": apart}, arguments)
        for kind, name in product(arguments.kinds, arguments.workloads):
            say(f"replan, {kind} nodes", name, await time_replan(apart, WORKLOADS[name]._replace(repeats=3), kind))
            await quiet()
        for name, workload in real_graphs(arguments.graphs, arguments.scale) if arguments.graphs else ():
            seconds = await time_replan(apart, workload, "quick")
            say(f"replan, {len(workload.steps)} nodes", name, seconds)
            results.setdefault("graphs", {})[name] = round(seconds / critical_path(workload.steps), 2)
    return results


def say(system, workload, seconds):
    print(f"{workload:15} {system:45} {seconds * 1000:9.1f} ms", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python that has benchmarks/peers/requirements.txt installed")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kinds", nargs="+", choices=["ordinary", "sandboxed"], default=[], help="of more nodes")
    parser.add_argument("--graphs", type=Path, help=real_graphs.__doc__)
    parser.add_argument("--scale", type=float, default=0.0005, help="of the graphs' times")
    arguments = parser.parse_args()
    rig.log_only("warning")
    with rig.servers() as servers:
        print(json.dumps(uvloop.run(measure(servers, arguments))))


if __name__ == "__main__":
    main()
