"""Records what today's code stores, for tomorrow's to be tested against. `make record-fixtures` runs it."""

import asyncio
import base64
import json
import random
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from replan import Settings
from replan.stack.postgres import Postgres
from replan.stack.programs import Programs
from replan.stack.temporal import Temporal
from tests.harness import Engine, escalation
from tests.scripted import GIVE_UP, Held
from tests.upgrades import declared, varied

FOLDER = Path(__file__).parent / "format-2"
BROKEN = """
    nodes:
      - {id: make, run: echo $RANDOM$RANDOM > a.txt}
      - {id: copy, needs: make, run: cp a.txt out/a.txt, ensures: [{run: cmp a.txt out/a.txt}]}
"""
ASKING = """
    nodes:
      - {id: make, run: echo $RANDOM$RANDOM > a.txt}
      - {id: ask, needs: make, approve: Go on}
      - {id: copy, needs: ask, run: mkdir out && cp a.txt out/a.txt}
"""
REPAIR = {"reason": "The folder is missing.", "action": {"run": "mkdir -p out && cp a.txt out/a.txt"}}


async def parallel(engine, id):
    delays = random.Random(1881)
    nodes = [{"id": f"n{i}", "run": f"sleep {delays.uniform(0, 0.4):.2f}"} for i in range(20)]
    assert (await engine.run({"nodes": nodes}, id=id))["status"] == "accepted"


async def repair_and_escalation(engine, id):
    engine.model.script(REPAIR)
    summary = await engine.run(BROKEN + "      - {id: ask, needs: copy, approve: Go on}", id=id)
    assert summary["spent"]["repairs"] == 1
    await asyncio.sleep(1)  # so that the workflow is at rest, and only the signal can move it
    await engine.client.resolve(escalation(summary)["id"], "approve", by="operator")


async def timer(engine, id):
    await engine.submit("nodes: [{id: rest, wait: 1s}, {id: then, needs: rest, run: 'true'}]", id=id)


async def cancel(engine, id):
    await engine.until(await engine.submit("nodes: [{id: long, run: sleep 60}]", id=id), "long", "executing")
    await engine.client.cancel(id, by="operator")


async def temporal_door(engine, id):
    task = {"goal": "Come in through Temporal", "nodes": [{"id": "only", "run": "true"}]}
    await (await engine.client.temporal()).start_workflow("RunTask", task, id=id, task_queue=engine.settings.task_queue)


async def histories(engine):
    for scenario in (parallel, repair_and_escalation, timer, cancel, temporal_door):
        id = scenario.__name__.replace("_", "-")
        await scenario(engine, id)
        workflow = (await engine.client.temporal()).get_workflow_handle(id)
        assert (await workflow.result())["status"] == ("cancelled" if scenario is cancel else "accepted")
        events = json.loads((await workflow.fetch_history()).to_json())["events"]
        lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
        yield f"{id}.json", f'{{"events":[\n{lines}\n]}}\n'


async def database(engine, programs):
    """Taken while one run waits for an approval, and another for the model's answer."""
    assert (await engine.run(ASKING, id="waiting"))["status"] == "waiting"
    call = Held(GIVE_UP)
    engine.model.script(call)
    await engine.submit(BROKEN, id="mid-repair")
    assert await asyncio.to_thread(call.arrived.wait, 60)
    return dump(engine, programs)


def dump(engine, programs):
    command = [programs.postgres.with_name("pg_dump"), "--no-owner", "--exclude-table-data=workers"]
    done = subprocess.run([*command, engine.settings.database_url], check=True, capture_output=True, text=True, env={})
    return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|)\n", "", done.stdout)


def readable(text):
    """With Temporal's payloads and Postgres's blobs spelled out."""
    payloads = [base64.b64decode(data) for data in re.findall(r'"data":"([^"]*)"', text)]
    blobs = [bytes.fromhex(data) for data in re.findall(r"\t\\\\x([0-9a-f]+)", text)]
    return text + b"\n".join(payloads + blobs).decode(errors="replace")


async def record(folder, programs, postgres, temporal):
    def new_engine(name):
        subprocess.run([programs.postgres.with_name("psql"), "-Xq", postgres.url, "-c", f"CREATE DATABASE {name}"])
        (folder / name).mkdir()
        return Engine.open(postgres.url_of(name), temporal.address, programs.bwrap, folder / name)

    async with new_engine("histories") as engine:
        await engine.start()
        files = {name: text async for name, text in histories(engine)}
    async with new_engine("in_flight") as engine:
        await engine.start()
        files["database.sql"] = await database(engine, programs)
    async with new_engine("varied") as engine:
        await engine.start()
        answers = await varied.make_runs(engine)
        await engine.stop()
        files |= {"varied.sql": dump(engine, programs), "varied.answers": json.dumps(answers, sort_keys=True) + "\n"}
        await engine.client.audit_export("mended", folder / "trail", private=True)
        files["varied.jsonl"] = (folder / "trail").read_text()
        return files | {"varied.pem": await engine.client.audit_key()}


def main():
    programs, host = Programs(Settings().cache), socket.gethostname()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = Postgres(folder, programs), Temporal(folder, programs)
        for server in servers:
            stack.callback(server.stop)
            server.start()
        # Workers are named after their host, in events whose hashes forbid changing that afterwards.
        stack.enter_context(patch("socket.gethostname", lambda: "recorder"))
        files = asyncio.run(record(folder, programs, *servers))
    for name, text in files.items():
        for private in (f"@{host}", f'"{host}:', str(folder), sys.prefix, str(Path.cwd()), f"{Path.home()}/"):
            assert private not in readable(text), f"{name} would hold {private}"
    FOLDER.mkdir(exist_ok=True)
    files["declared.keys"] = declared.as_text()
    for name, text in files.items():
        (FOLDER / name).write_text(text)
        print(f"recorded {name}")


if __name__ == "__main__":
    main()
