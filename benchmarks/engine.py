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
from pathlib import Path

import sqlalchemy as sa
import uvloop

from benchmarks import rig
from benchmarks.peers.on_temporal import empty_workflows
from benchmarks.workloads import WORKLOADS, Step, Workload, critical_path, median_seconds
from replan import Client, Node, Task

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


def time_peer(servers, python, peer, names):
    psql = [servers.programs.postgres.with_name("psql"), "-Xq", servers.postgres.url]
    subprocess.run([*psql, "-c", f"CREATE DATABASE {peer}"], check=True)
    command = [python, "-m", f"benchmarks.peers.on_{peer}", servers.postgres.url_of(peer), *names]
    printed = subprocess.run(command, env=os.environ | _QUIET, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(printed.splitlines()[-1])


def real_graphs(path, scale):
    """JSON Lines of {"name": ..., "tasks": [{"id": ..., "needs": [...], "seconds": ...}]}, parents first or not."""
    for graph in map(json.loads, path.read_text().splitlines()):
        tasks = {task["id"]: task for task in graph["tasks"]}
        order = TopologicalSorter({id: task["needs"] for id, task in tasks.items()}).static_order()
        at = {id: position for position, id in enumerate(order)}
        steps = [Step(tuple(at[need] for need in tasks[id]["needs"]), tasks[id]["seconds"] * scale) for id in at]
        yield graph["name"], Workload(steps, repeats=1)


async def time_workloads(client, form, kind, names):
    seconds = {}
    for name in names:
        workload = WORKLOADS[name] if kind == "quick" else WORKLOADS[name]._replace(repeats=3)
        seconds[name] = await time_replan(client, workload, kind)
        say(f"replan, {kind} nodes, worker {form}", name, seconds[name])
        await asyncio.sleep(2)  # workflows close after their runs have ended, and must not slow what follows
    return seconds


async def measure_replan(servers, arguments):
    settings, names, more = servers.settings(tools=["benchmarks.engine_tools"]), arguments.workloads, {}
    async with await Client.connect(settings, worker="here") as client:
        before = await client.store.database.value(_BYTES)
        here = await time_workloads(client, "here", "quick", names)
        nodes = await client.store.database.value(sa.text("SELECT count(*) FROM nodes"))
        more["bytes_a_node"] = int((await client.store.database.value(_BYTES) - before) / nodes)
    worker = servers.worker(settings, servers.folder / "worker")
    async with await Client.connect(settings, worker=False) as client:
        await worker.ready()
        apart = await time_workloads(client, "apart", "quick", names)
        for kind in arguments.kinds:
            await time_workloads(client, "apart", kind, names)
        for name, workload in real_graphs(arguments.graphs, arguments.scale) if arguments.graphs else ():
            seconds = await time_replan(client, workload, "quick")
            say(f"replan, {len(workload.steps)} quick nodes, worker apart", name, seconds)
            more.setdefault("graphs", {})[name] = round(seconds / critical_path(workload.steps), 2)
    for name in {"small_plans", "one_small_plan"}.intersection(names):
        say("temporal, empty workflows", name, await empty_workflows(servers.temporal.address, WORKLOADS[name]))
    return here, apart, more


def ratios(best, ours):
    found = {name: round(best[name] / seconds, 2) for name, seconds in ours.items() if name in best}
    if "uneven" in ours:
        found["makespan_over_critical_path"] = round(ours["uneven"] / critical_path(WORKLOADS["uneven"].steps), 3)
    return found


def say(system, workload, seconds):
    print(f"{workload:15} {system:45} {seconds * 1000:9.1f} ms", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="a Python that has benchmarks/peers/requirements.txt installed")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--kinds", nargs="+", choices=["ordinary", "sandboxed"], default=[], help="of more nodes")
    parser.add_argument("--graphs", type=Path, help=real_graphs.__doc__)
    parser.add_argument("--scale", type=float, default=0.002, help="of the graphs' times")
    arguments, best = parser.parse_args(), {}
    rig.log_only("warning")
    with rig.servers() as servers:
        for peer in ("langgraph", "dbos") if arguments.peers else ():
            for name, forms in time_peer(servers, arguments.peers, peer, arguments.workloads).items():
                for form, seconds in forms.items():
                    say(f"{peer}, {form}", name, seconds)
                    best[name] = min(seconds, best.get(name, seconds))
        here, apart, more = uvloop.run(measure_replan(servers, arguments))
    print(json.dumps(ratios(best, here) | {"apart": ratios(best, apart)} | more))


if __name__ == "__main__":
    main()
