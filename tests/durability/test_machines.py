"""Workers that share only Temporal and Postgres, and the secrets that each keeps to itself."""

import base64
import subprocess

import sqlalchemy as sa
from pydantic import SecretStr

from benchmarks.rig import chain
from replan.storage import schema
from tests.harness import states
from tests.scripted import HttpError

TOKEN, KEY = "tok-8f31c07d5e2a", "sk-5d20b7a9c4e1"


async def test_a_named_queue_has_its_own_worker_slots_and_rate_and_files_cross_disks(engines, spawn, counter):
    await engines.start()
    await spawn(engines, queues=["one", "slow"], slots={"one": 1}, rates={"slow": 2}).ready()
    busy = f"grep x made; sleep 0.2; {counter.add('end')}"
    alone = [counter.node(f"one{n}", "start", busy, queue="one", needs=["make"]) for n in range(3)]
    spaced = [counter.node(f"slow{n}", "slow", queue="slow") for n in range(6)]
    summary = await engines.run({"nodes": [{"id": "make", "run": "echo x > made"}, *alone, *spaced]})
    assert summary["status"] == "accepted"
    assert all(map(float.__lt__, counter.times["end"], counter.times["start"][1:]))
    assert counter.times["slow"][-1] - counter.times["slow"][0] > 1
    events = await engines.client.events(summary["id"])
    workers = {event["node"]: event["worker"] for event in events if event["kind"] == "node.started"}
    assert workers["make"] != workers["one0"] == workers["slow0"]


async def test_a_git_workspace_comes_back_as_a_branch(engine, tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", tmp_path / "repository", *arguments], text=True).strip()

    (tmp_path / "repository").mkdir()
    (tmp_path / "repository" / "a.txt").write_text("committed")
    git("init", "-q")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    git("add", ".")
    git("commit", "-qm", "First")
    (tmp_path / "repository" / "a.txt").write_text("edited")
    summary = await engine.run(chain({"id": "copy", "run": "cp a.txt b.txt"}, workspace={"git": "repository"}))
    commit = await engine.client.commit(summary["id"], "result", folder=tmp_path / "repository")
    assert (git("rev-parse", "result"), git("rev-parse", "result^")) == (commit, git("rev-parse", "HEAD"))
    assert (git("show", "result:b.txt"), git("status", "--short")) == ("committed", "M a.txt")


async def test_a_secret_is_in_no_table_history_log_prompt_or_export(engines, spawn):
    worker = spawn(engines, secrets={"TOKEN": TOKEN}, model_key=SecretStr(KEY), log_level="debug")
    await worker.ready()
    engines.model.answer = lambda prompt: HttpError(401, f"Incorrect API key provided: {KEY}")
    commands = {
        "prints": 'echo "$TOKEN"; echo "$TOKEN" | base64 >&2; echo fine > fine.txt',
        "writes": 'echo "$TOKEN" > token.txt',
        "returns": 'echo "{\\"value\\": \\"$TOKEN\\"}" > "$REPLAN_OUTPUT"',
    }
    plan = {id: {"id": id, "run": run, "repair": False} for id, run in commands.items()}
    plan["returns"]["outputs"] = {"value": "string"}
    plan["raises"] = {"id": "raises", "tool": "blurt", "repair": False}
    plan["asks"] = {"id": "asks", "run": 'echo "got $TOKEN"; false', "ensures": {"file": "x", "contains": "x"}}
    summary = await engines.run({"nodes": [node | {"secrets": ["TOKEN"]} for node in plan.values()]})
    assert [id for id, state in states(summary).items() if state == "verified"] == ["prints"]
    assert "got ***" in engines.model.prompts[0] and KEY in engines.model.headers[0]["authorization"]
    await engines.client.cancel(summary["id"])
    workflow = (await engines.client.temporal()).get_workflow_handle(summary["id"])
    assert "provided: ***" in str(await workflow.result())
    places = {
        "history": [event.SerializeToString() for event in (await workflow.fetch_history()).events],
        "log": worker.log,
        "prompts": engines.model.prompts,
        "export": await engines.files(summary, partial=True),
    }
    for name, table in schema.metadata.tables.items():
        places[name] = [tuple(row) for row in await engines.client.store.database.rows(sa.select(table))]
    forms = (TOKEN, KEY, base64.b64encode(TOKEN.encode()).decode()[:16])
    assert [name for name, content in places.items() if any(form in str(content) for form in forms)] == []
