"""The queries of docs/storage.md, over many stored runs of 20 nodes. The last line is JSON.

The runs are copies of 20 real ones, of ten tasks. A scripted model mends one node in each, but for one run in five.
"""

import argparse
import asyncio
import json
import statistics
import time

import sqlalchemy as sa

from benchmarks import rig
from benchmarks.copies import multiply
from replan import Client
from tests.harness import repair
from tests.manual import blocks
from tests.scripted import GIVE_UP, ScriptedModel

NAMES = ("failed_nodes", "failures", "spend")
TASKS = 10


def task(goal):
    nodes = [{"id": f"n{number}", "write": f"f{number}", "text": goal} for number in range(19)]
    nodes.insert(15, {"id": "build", "run": "false", "ensures": [{"file": "out", "contains": "ok"}]})
    return rig.chain(*nodes, goal=goal, on_escalation="fail")


async def fill(client, model, runs):
    for number in range(TASKS):
        for reply, share in ((repair("echo ok > out"), 0.8), (GIVE_UP, 0.2)):
            model.answer = lambda prompt, reply=reply: reply
            summary = await client.run(task(f"Task {number}"))
            await multiply(client, summary["id"], round(runs * share / TASKS) - 1)
    await client.store.database.rows(sa.text("ANALYZE"))


async def measure(servers, model, runs):
    async with await Client.connect(servers.settings(model="scripted", model_url=model.url), worker="here") as client:
        await fill(client, model, runs)
        database = client.store.database
        figures = {name: await database.value(sa.text(f"SELECT count(*) FROM {name}")) for name in ("runs", "nodes")}
        for name, query in zip(NAMES, blocks("docs/storage.md", "sql"), strict=True):
            seconds = []
            for _ in range(11):
                began = time.perf_counter()
                assert len(await database.rows(sa.text(query))) == TASKS
                seconds.append(time.perf_counter() - began)
            figures[name] = {
                "median_ms": round(statistics.median(seconds) * 1e3, 1),
                "worst_ms": round(max(seconds) * 1e3, 1),
            }
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    runs = parser.parse_args().runs
    rig.log_only("warning")
    with rig.servers() as servers, ScriptedModel() as model:
        print(json.dumps(asyncio.run(measure(servers, model, runs))))


if __name__ == "__main__":
    main()
