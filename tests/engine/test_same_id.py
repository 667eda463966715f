"""The same id again: a retry gives the same run, and another workspace is refused."""

import asyncio
import json
import subprocess
import time

import pytest
from temporalio.client import WorkflowFailureError

from replan import Client
from replan.plans.errors import Refused
from tests.web.conftest import Console

COPY = "nodes: [{id: copy, run: cat in.txt >> out/all.txt && rm gone.txt && mkdir new && touch new/file}]"
FILES = {"in.txt": "good", "out/all.txt": "", "gone.txt": ""}
DIFFERS = r"the workspace differs .*'in\.txt'"


def elsewhere(workspace):
    return {"goal": "Read it", "workspace": workspace, "nodes": [{"id": "read", "run": "grep good in.txt"}]}


async def test_a_folder_may_differ_only_by_the_result_of_the_run(engine):
    client, task = engine.client, engine.task(COPY, FILES)
    assert (await client.run(task, id="same"))["status"] == "accepted"
    (engine.workspace / "in.txt").touch()
    assert await client.submit(task, id="same") == "same"
    await client.apply("same")
    assert await client.submit(task, id="same") == "same"

    for name, text in {"in.txt": "bad", "out/all.txt": "edited", "new/other": ""}.items():
        path = engine.workspace / name
        before = path.read_text() if path.exists() else None
        path.write_text(text)
        with pytest.raises(Refused, match=f"the workspace differs from the one that it was given: '{name}'. Choose"):
            await client.submit(task, id="same")
        if before is not None:
            path.write_text(before)


async def test_of_two_submitters_at_once_the_one_with_other_files_is_refused(engines, tmp_path):
    tasks = []
    for name in ("good", "bad"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "in.txt").write_text(name)
        tasks.append(tmp_path / name / "task.json")
        tasks[-1].write_text(json.dumps(elsewhere(".")))
    async with await Client.connect(engines.settings, worker=False) as other:
        both = [client.submit(task, id="race") for client, task in zip((engines.client, other), tasks, strict=True)]
        answers = await asyncio.gather(*both, return_exceptions=True)
        assert sorted(type(answer).__name__ for answer in answers) == ["Refused", "str"]
        retries = [client.submit(tasks[0], id="retried") for client in (engines.client, other)]
        assert await asyncio.gather(*retries) == ["retried"] * 2


async def test_http_and_temporal_refuse_other_files(engines):
    engines.task(COPY, FILES)
    task, roots = elsewhere(str(engines.workspace)), {"workspace_roots": [engines.workspace]}
    await engines.start(**roots)
    temporal = await engines.client.temporal()

    async def through_temporal():
        return await temporal.execute_workflow("RunTask", task, id="doors", task_queue=engines.settings.task_queue)

    async with (
        await Client.connect(engines.settings.model_copy(update=roots), worker=False) as client,
        Console.open(client) as console,
    ):
        assert [(await through_temporal())["status"] for _ in range(2)] == ["accepted"] * 2
        assert (await console.submitter.post("/api/runs?id=doors", json=task)).json() == {"id": "doors"}
        (engines.workspace / "in.txt").write_text("bad")
        assert "the workspace differs" in (await console.submitter.post("/api/runs?id=doors", json=task)).text
    with pytest.raises(WorkflowFailureError) as failure:
        await through_temporal()
    assert "the workspace differs" in failure.value.cause.message


async def test_a_git_ref_that_has_moved_is_refused(engines):
    engines.task(COPY, FILES)

    def commit():
        git = ["git", "-C", engines.workspace, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
        for command in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "A commit"]):
            subprocess.run([*git, *command], check=True, capture_output=True)

    commit()
    task = elsewhere({"git": str(engines.workspace), "ref": "main"})
    assert [await engines.client.submit(task, id="ref") for _ in range(2)] == ["ref"] * 2
    (engines.workspace / "in.txt").write_text("bad")
    commit()
    with pytest.raises(Refused, match=DIFFERS):
        await engines.client.submit(task, id="ref")


@pytest.fixture
def set_zone(monkeypatch):
    def set_zone(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


async def test_a_retry_after_midnight_keeps_its_date_and_a_given_date_must_match(engines, set_zone):
    client = engines.client
    task = engines.task("{params: {day: {type: string, format: date, default: today}}, nodes: [{id: a}]}")
    set_zone("WEST+12")
    await client.submit(task, id="default")
    await client.submit(task, id="given", params={"day": time.strftime("%Y-%m-%d")})
    set_zone("EAST-12")  # where it is the next day
    assert await client.submit(task, id="default") == "default"
    for id, params in {"default": {"day": time.strftime("%Y-%m-%d")}, "given": {}}.items():
        with pytest.raises(Refused, match="other parameters"):
            await client.submit(task, id=id, params=params)
