"""The command line, Temporal, the API and the console's form give one answer to one task."""

import html
import json
import uuid

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import WorkflowFailureError
from temporalio.common import RawValue

from replan.cli.commands.tasks import check
from replan.plans.errors import Refused
from replan.runtime.messages import RUN_TASK
from tests.harness import escalation
from tests.plans.spec.test_loading import BOMB, PLAN

AS_PEOPLE_WRITE = """\ufeff# A comment
goal: Отчёт 收入
nodes:
  - &first {id: no, run: true, timeout: 90s}
  - {<<: *first, id: 2, needs: no, timeout: 1h30m}
  - id: last
    write: my notes/é.txt
    text: |
      one
      two
""".replace("\n", "\r\n")

REFUSED = {
    "indented with a tab": PLAN + "\trun: x",
    '"goal" is repeated': '{"goal": "a", "goal": "b"}',
    'Did you mean "ensures"?': PLAN + "    ensure: []",
    "total -> b -> total": PLAN + "    needs: b\n  - {id: b, needs: total}",
    "is empty": "# nothing\n",
    "aliases expand": BOMB,
    "nested more than 64": "goal: " + "[" * 100_000,
    "50,000 nodes": PLAN + f"    for_each: {[0] * 50_001}",
    "not valid YAML or JSON": '{"goal": "g", "nodes": [',
    "is one string": json.dumps(json.dumps({"goal": "g"})),
    "must be a mapping": "[1]",
    'Did you mean "write"?': PLAN + "    wrte: f\n    text: " + "я" * 600_000,  # more than a form's usual limit
}


async def by_temporal(engine, *arguments):
    temporal, queue = await engine.client.temporal(), engine.settings.task_queue
    return await temporal.execute_workflow(RUN_TASK, args=arguments, id=uuid.uuid4().hex, task_queue=queue)


async def failure(engine, *arguments):
    with pytest.raises(WorkflowFailureError) as caught:
        await by_temporal(engine, *arguments)
    return caught.value.cause.message


def as_typed(text):
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=text.encode()))


def by_form(console, text):
    return console.submitter.post("/new", files={"task": (None, text.encode())}, headers={"HX-Request": "true"})


async def test_every_door_refuses_in_the_same_words(engine, console, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for cause, text in REFUSED.items():
        (tmp_path / "task").write_text(text)
        with pytest.raises(Refused) as caught:
            check("task")
        message = str(caught.value)
        assert cause in message
        assert await failure(engine, as_typed(text)) == message
        api, form = await console.submitter.post("/api/runs", content=text), await by_form(console, text)
        assert (api.status_code, api.json()["error"]) == (400, message)
        assert form.status_code == 400 and message in html.unescape(form.text)
    assert await engine.client.runs() == []


async def test_every_door_runs_a_task_as_people_write_it(engine, console, tmp_path):
    (tmp_path / "task").write_bytes(AS_PEOPLE_WRITE.encode("utf-16-le"))
    await engine.client.submit(tmp_path / "task")
    await by_temporal(engine, as_typed(AS_PEOPLE_WRITE))
    await console.submitter.post("/api/runs", content=AS_PEOPLE_WRITE)
    await by_form(console, AS_PEOPLE_WRITE)
    summaries = [await engine.client.wait(run["id"]) for run in await engine.client.runs()]
    assert len(summaries) == 4
    for summary in summaries:
        assert (summary["goal"], summary["status"]) == ("Отчёт 收入", "accepted")
        assert {node["id"] for node in summary["nodes"]} >= {"no", "2", "last"}
        assert await engine.files(summary) == {"my notes/é.txt": "one\ntwo\n"}


async def test_the_workflow_fails_at_once_unless_it_is_given_one_argument(engine):
    task = {"goal": "g", "nodes": [{"id": "a"}]}
    for arguments in [(), (None,), (task, {"day": 1}), (task, task, task)]:
        assert "takes one argument" in await failure(engine, *arguments)


async def test_outputs_past_their_limit_fail_the_node_by_that_name(engine):
    node = {"id": "a", "run": 'seq 200000 > "$REPLAN_OUTPUT"', "outputs": {"text": "string"}}
    assert "larger than 1 MB" in escalation(await engine.run({"nodes": [node]}))["message"]
