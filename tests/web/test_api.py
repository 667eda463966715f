import asyncio
import json

import pytest
import yaml

from replan.client.submissions import check_submission
from replan.plans.errors import Refused
from replan.plans.spec.task import MAX_TASK_BYTES
from tests.harness import attempts, escalation, eventually

TASK = """
goal: Greet <someone>
params: {times: {type: integer}}
nodes:
  - {id: greet, run: "echo said hello; echo hello > greeting.txt"}
  - {id: hear, needs: [greet], wait: {event: heard}}
  - {id: stuck, needs: [hear], run: "false", repair: false}
"""
SMALL = {"goal": "Small", "nodes": [{"id": "one", "run": "true"}]}


async def ok(request, status=200):
    response = await request
    assert response.status_code == status, response.text
    return response.json() if "json" in response.headers.get("content-type", "") and response.content else response.text


async def refused(request, status=400):
    return (await ok(request, status))["error"]


async def export_is_whole(http, client, path):
    """The last head is signed a moment after the run ends."""
    response = await http.get("/api/runs/r1/audit/export")
    path.write_bytes(response.content)
    return response.is_success and (await client.audit_verify(path))["ok"]


async def test_a_run_is_submitted_steered_and_read_with_who_and_why_in_its_trail(engine, console):
    viewer, submitter, operator, client = console.viewer, console.submitter, console.operator, engine.client
    for _ in range(2):
        assert await ok(submitter.post("/api/runs?id=r1&param.times=2", content=TASK), 201) == {"id": "r1"}
    await engine.until("r1", "greet", "verified")
    await ok(operator.post("/api/runs/r1/pause", json={"why": "to look"}), 204)
    await ok(operator.post("/api/runs/r1/nodes/greet/revoke", json={"why": "in doubt"}), 204)
    await ok(operator.post("/api/runs/r1/resume"), 204)
    await ok(submitter.post("/api/runs/r1/send", json={"event": "heard", "why": "it came"}), 204)
    name = escalation(await client.wait("r1"))["id"]
    assert [each["id"] for each in await ok(viewer.get("/api/inbox"))] == [name]
    assert "not accepted" in await refused(viewer.get("/api/runs/r1/diff"))

    skip = {"decision": "skip", "why": "not needed"}
    both = await asyncio.gather(*(operator.post(f"/api/escalations/{name}/resolve", json=skip) for _ in range(2)))
    assert sorted(response.status_code for response in both) == [200, 409]
    summary = await client.wait("r1")
    assert (summary["status"], attempts(summary)["greet"]) == ("accepted", 2)
    assert await ok(viewer.get("/api/runs/r")) == json.loads(json.dumps(summary))
    assert "+hello" in await ok(viewer.get("/api/runs/r1/diff"))
    assert "said hello" in (await ok(viewer.get("/api/runs/r1/nodes/greet/logs")))[0]["text"]

    events = await ok(viewer.get("/api/runs/r1/events"))
    assert (events[0]["setup"]["submitted_by"], events[0]["setup"]["params"]) == ("submitter", {"times": 2})
    assert [(event["kind"], event["by"], event.get("why")) for event in events if "by" in event] == [
        ("operator.paused", "operator", "to look"),
        ("operator.revoked", "operator", "in doubt"),
        ("operator.resumed", "operator", None),
        ("event.received", "submitter", "it came"),
        ("escalation.closed", "operator", "not needed"),
    ]
    assert await ok(viewer.get("/api/runs/r1/events?after=2&limit=3")) == events[2:5]

    assert (await ok(viewer.get("/api/runs/r1/audit")))["submitted_by"] == "submitter"
    assert (await ok(viewer.get("/api/runs/r1/audit/verify")))["ok"]
    assert (await ok(viewer.get("/api/runs/r1/why?path=greeting.txt")))["writers"][-1]["node"] == "greet"

    assert (await ok(operator.post("/api/runs/r1/audit/recheck")))["ok"]
    exported = engine.folder / "exported"
    await eventually(lambda: export_is_whole(operator, client, exported))

    fork = await ok(operator.post("/api/runs/r1/fork", json={"node": "greet", "why": "again"}), 201)
    await ok(operator.post(f"/api/runs/{fork['id']}/cancel", json={"why": "enough"}), 204)
    setup = (await client.events(fork["id"]))[0]["setup"]
    assert (setup["forked_from"], setup["submitted_by"], setup["why"]) == ("r1", "operator", "again")
    assert (await client.wait(fork["id"]))["status"] == "cancelled"


async def test_runs_are_searched_filtered_and_paged(console):
    for id, goal in [("a", "Paint the fence"), ("b", "Mend the fence"), ("c", "Feed the cat")]:
        await ok(console.submitter.post(f"/api/runs?id={id}", json=SMALL | {"goal": goal}), 201)
    await ok(console.operator.post("/api/runs/a/pause"), 204)
    for query, ids in {"": "cba", "search=fence": "ba", "status=paused": "a", "limit=1&offset=1": "b"}.items():
        assert "".join(run["id"] for run in await ok(console.viewer.get(f"/api/runs?{query}"))) == ids


async def test_bad_input_is_refused_with_its_cause_and_stores_nothing(engines, console):
    http, path = console.operator, engines.task({"nodes": [{"id": "a", "run": "true", "needs": ["b"]}]})
    with pytest.raises(Refused) as checked:
        check_submission(path)
    said = await refused(http.post("/api/runs", content=path.read_bytes()))
    assert said == str(checked.value).replace(str(path), "task")

    async def endless():
        for _ in range(18):
            yield b" " * 2**20

    assert "16 MB" in await refused(http.post("/api/runs", content=b" " * (MAX_TASK_BYTES + 1)))
    assert "16 MB" in await refused(http.post("/api/runs", content=b" " * (18 * 2**20)), 413)
    assert "16 MB" in await refused(http.post("/api/runs", content=endless()), 413)
    assert "param.NAME" in await refused(http.post("/api/runs?times=2", content=TASK))
    assert "times" in await refused(http.post("/api/runs?param.times=many", content=TASK))
    assert "run's id" in await refused(http.post("/api/runs?id=a/b", json=SMALL))
    assert "query.status" in await refused(http.get("/api/runs?status=lost"))
    assert "NUL" in await refused(http.get("/api/runs/a%00"))
    assert "body.wy" in await refused(http.post("/api/runs/a/pause", json={"wy": "a slip"}))
    assert "body.task" in await refused(http.post("/api/runs/a/fork", json={"task": str(path)}))
    assert "absent" in await refused(http.get("/api/runs/absent"), 404)
    assert await ok(http.get("/api/runs")) == []


async def test_a_remote_submitter_takes_a_workspace_only_from_the_roots(engines, console):
    task = yaml.safe_load(engines.task(SMALL, {"a.txt": "a"}).read_text())
    whole = task | {"workspace": str(engines.workspace)}
    assert "absolute" in await refused(console.submitter.post("/api/runs", json=task))
    assert "REPLAN_WORKSPACE_ROOTS" in await refused(console.submitter.post("/api/runs", json=whole))
    engines.client.store.settings.workspace_roots.append(engines.workspace)
    run = await ok(console.submitter.post("/api/runs", json=whole), 201)
    assert await engines.files(run, partial=True) == {"a.txt": "a"}
    above = task | {"workspace": f"{engines.workspace}/.."}
    assert "REPLAN_WORKSPACE_ROOTS" in await refused(console.submitter.post("/api/runs", json=above))


async def test_the_page_of_the_openapi_document_has_every_route_and_loads_nothing_from_outside(console):
    document, page = await ok(console.viewer.get("/api/openapi.json")), await ok(console.viewer.get("/api/docs"))
    assert document["paths"]["/api/runs"]["post"]["x-role"] == "submitter"
    assert [path for path in document["paths"] if path not in page] == []
    assert "argument" in page and "://" not in page and '"//' not in page
