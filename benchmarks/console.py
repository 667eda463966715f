"""How quick the console is: with many runs stored, on a large run, and from a change to the page.

Postgres, Temporal, the worker, the console and Chromium are real, and each is a process of its own. The stored runs are
copies, made in SQL, of two real ones: one in twenty waits for an operator, and the rest are accepted.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import time

import httpx2
import sqlalchemy as sa

from benchmarks.copies import multiply
from benchmarks.rig import chain, servers
from replan import Client
from replan.web.server import serving
from tests.web.browsing import chromium, logged_in

LISTS = {
    "inbox": "/",
    "list": "/runs",
    "list_filtered": "/runs?status=waiting",
    "list_searched_in_vain": "/runs?q=nowhere",
    "list_page_100": "/runs?page=100",
}


def figures(seconds):
    return {"median_ms": round(statistics.median(seconds) * 1000, 1), "worst_ms": round(max(seconds) * 1000, 1)}


def serve(settings, listener):
    async def forever():
        async with await Client.connect(settings, worker=False) as client, serving(client, listener):
            await asyncio.Event().wait()

    asyncio.run(forever())


async def many_runs(client, url, token, runs):
    for command, times in (("true", runs - runs // 20), ("seq 200; false", runs // 20)):
        task = chain({"id": "fetch", "run": "echo a > a"}, {"id": "build", "run": command}, repair=False)
        await multiply(client, (await client.run(task))["id"], times - 1)
    await client.store.database.rows(sa.text("ANALYZE"))
    measured = {"runs": runs, "open_escalations": await client.inbox_size()}
    async with httpx2.AsyncClient(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
        for name, path in LISTS.items():
            seconds = []
            for _ in range(31):
                began = time.perf_counter()
                (await http.get(path)).raise_for_status()
                seconds.append(time.perf_counter() - began)
            measured[name] = figures(seconds[1:]) | {"first_ms": round(seconds[0] * 1000, 1)}
    return measured


async def painted(page, selector):
    await page.evaluate(
        """(selector) => new Promise(function look(done) {
            requestAnimationFrame(() => document.querySelector(selector) ? setTimeout(done) : look(done));
        })""",
        selector,
    )


async def change_to_page(client, page, run):
    """From before the call that makes a change, until the page has drawn it."""
    seconds, chance = [], random.Random(0)
    for steer, status in [(client.pause, "paused"), (client.resume, "waiting")] * 10:
        await asyncio.sleep(chance.random() / 2)
        began = time.perf_counter()
        await asyncio.gather(steer(run), painted(page, f"#status [data-state={status}]"))
        seconds.append(time.perf_counter() - began)
    return figures(seconds)


async def one_run(client, page, size):
    """It is usable once a node's panel can be opened, so the time includes opening one."""
    plan = [
        {"id": f"n{i}", "write": f"f{i}", "text": "x", "needs": [f"n{i - 50}"] * (i >= 50)} for i in range(size - 1)
    ]
    run = (await client.run({"goal": "A plan", "nodes": [*plan, {"id": "ask", "approve": "Go on?"}]}))["id"]
    loaded, usable = [], []
    for _ in range(5):
        began = time.perf_counter()
        await page.goto(f"/runs/{run}")
        await painted(page, ".node, .map a")
        loaded.append(time.perf_counter() - began)
        await page.evaluate("document.querySelector('.node, .map a').click()")
        await painted(page, ".panel")
        usable.append(time.perf_counter() - began)
    change = await change_to_page(client, page, run)
    return {"nodes": size, "loaded": figures(loaded), "with_a_panel_open": figures(usable), "change_to_page": change}


async def measure(rig, runs, nodes):
    settings = rig.settings()
    listener = rig.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    async with await Client.connect(settings, worker=False) as client, chromium() as browser:
        console = multiprocessing.get_context("spawn").Process(target=serve, args=(settings, listener))
        console.start()
        rig.stack.callback(console.kill)
        await rig.worker(settings, rig.folder / "worker").ready()
        token = await client.add_token("benchmark", "operator")
        page = await logged_in(browser, url, token)
        measured = {"small_run": await one_run(client, page, 10), "large_run": await one_run(client, page, nodes)}
        await page.close()
        return measured | {"many_runs": await many_runs(client, url, token, runs)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--nodes", type=int, default=2000)
    options = parser.parse_args()
    with servers() as rig:
        measured = asyncio.run(measure(rig, options.runs, options.nodes))
    print(json.dumps(measured))
