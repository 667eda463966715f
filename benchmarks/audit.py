"""How long a long trail takes to verify, and in how much memory.

A real run of quick nodes makes the trail. Each verification is timed in a fresh process, so that its memory is its own.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path

from benchmarks import rig
from replan import Client
from replan.plans.spec.task import MAX_NODES


def _peak_mebibytes():
    return rig.peak_bytes() >> 20


async def _timed(settings, small, target):
    async with await Client.connect(settings, worker=False) as client:
        await client.audit_verify(small)  # imports and connections
        before, began = _peak_mebibytes(), time.perf_counter()
        report = await client.audit_verify(target)
        seconds = round(time.perf_counter() - began, 2)
    parts = {part["name"]: part["result"] for part in report["parts"]}
    memory = {"peak_mb": _peak_mebibytes(), "more_than_a_small_run_mb": _peak_mebibytes() - before}
    return {"ok": report["ok"], "events": report["events"], "seconds": seconds, **memory, "parts": parts}


def _task(events, files):
    """A node makes two events. Some, spread over the plan, write a file each."""
    count = min(max(events // 2, 1), MAX_NODES)
    nodes = [{"id": f"n{index}"} for index in range(count)]
    for node in nodes[:: max(count // max(files, 1), 1)][:files]:
        node.update(write=f"{node['id']}.txt", text=node["id"])
    return rig.chain(*nodes)


async def measure(servers, events, files):
    settings = servers.settings()
    worker = await servers.worker(settings, settings.home).ready()
    async with await Client.connect(settings, worker=False) as client:
        small, run = [(await client.run(_task(size, files)))["id"] for size in (2, events)]
        exported = Path((await client.audit_export(run, servers.folder / "trail.jsonl"))["file"])
    worker.kill()
    figures = {"file_mb": round(exported.stat().st_size / 1e6, 1)}
    for name, target in {"stored": run, "exported": exported}.items():
        figures[name] = await rig.apart(_timed, settings, small, target)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--files", type=int, default=1000, help="how many of the nodes write a file")
    options = parser.parse_args()
    with rig.servers() as servers:
        figures = asyncio.run(measure(servers, options.events, options.files))
    print(json.dumps(figures, indent=2))
    raise SystemExit(not (figures["stored"]["ok"] and figures["exported"]["ok"]))


if __name__ == "__main__":
    main()
