"""A sealed check is for operators alone, on every page and route and in everything that leaves Replan."""

import json
import re

from fastapi.routing import iter_route_contexts

from replan.plans.core import approvals
from replan.reports.mermaid import flowchart
from replan.web.app import create_app
from tests.harness import escalation, repair
from tests.searching.helpers import OVERFIT, RIGHT, in_turn
from tests.web.test_webhook import receiver  # noqa: F401

CANARY = re.compile(r"CANARY_\w+")
FILES = {
    "hidden/answer": "CANARY_output\n",
    "hidden/double.py": "from work import double; assert double(7) == 14, 'CANARY_candidate'\n",
}


def command(name, then="true"):
    return {"run": f"cat hidden/answer; {then} # CANARY_{name}", "sealed": True}


def question(name):
    return {"operator": f'Is it "CANARY_{name}" <b>?\nSay so.', "sealed": True}


def checked(name, **keys):
    return {"id": name, "run": "true", "requires": command(f"before_{name}"), "ensures": command(name)} | keys


GENERATED = {"run": "PYTHONPATH=. python3 hidden/double.py # CANARY_generated", "sealed": True}
IN_A_FILE = {"file": "work.py", "contains": "CANARY_contains", "sealed": True}
TASK = {
    "sealed": ["hidden/"],
    "budget": {"repairs": 1, "replans": 0},
    "invariants": [command("invariant")],
    "accept": [command("accept"), question("accept_question")],
    "nodes": [
        {"id": "work", "goal": "Double a number", "generate": "work.py", "search": in_turn(2), "ensures": GENERATED},
        *(checked(name) for name in ("args", "params", "outputs", "payload")),
        checked("each", for_each=["a"], ensures=[command("each"), question("copy_question")]),
        checked("gate", requires=[{"operator": "Is the shop closed?"}, question("gate_question")]),
        checked("open", ensures=question("open_question")),
        checked("failing", needs="work", repair=True, ensures=command("failing", "false")),
        checked("unmet", needs="work", repair=False, requires=IN_A_FILE),
    ],
}
CANARIES = set(CANARY.findall(json.dumps([TASK, FILES])))


async def approve(engine, summary, *nodes):
    for asked in summary["escalations"]:
        if asked["open"] and asked["node"] in nodes:
            await engine.client.resolve(asked["id"], "approve")
    return await engine.client.wait(summary["id"])


async def crawl(client, http, runs):
    """Each canary that some GET route gives, with that route. `runs` has the nodes to ask about in each run."""
    routes = iter_route_contexts(create_app(client).routes)
    paths = [route.path for route in routes if "GET" in (getattr(route, "methods", None) or ())]
    found, answered = set(), set()
    for path in (path for path in paths if not path.startswith("/login")):
        takes_node = "{node}" in path or path in ("/runs/{run}", "/runs/{run}/log")
        for run, nodes in runs.items():
            for node in nodes if takes_node else ["work"]:
                query = {"partial": True, "path": "work.py"} | ({} if path.endswith("/events") else {"node": node})
                response = await http.get(path.format(run=run, node=node), params=query)
                found |= {(canary, path) for canary in CANARY.findall(response.text)}
                if response.status_code in (200, 403):
                    answered.add(path)
                assert response.status_code < 500, (path, node)
        assert path in answered, f"the crawl does not know how to call {path}"
    return found


async def test_no_page_route_or_prompt_shows_a_sealed_check_but_an_operator_reads_them_all(engine, console):
    client = engine.client
    engine.model.script(OVERFIT, RIGHT, repair("echo again"))
    summary = await approve(engine, await engine.run(TASK, FILES), "each[0]", "gate")
    run, asked = summary["id"], {each["node"]: each["id"] for each in summary["escalations"] if each["open"]}
    assert set(asked) == {"open", "failing", "unmet"}
    fork = (await client.wait(await client.fork(run)))["id"]
    runs = {run: [node["id"] for node in summary["nodes"]] + ["invariants"], fork: ["work", "args", "open"]}

    assert await crawl(client, console.submitter, runs) == set()
    assert {canary for canary, _ in await crawl(client, console.operator, runs)} == CANARIES
    for path in (f"/escalations/{asked['open']}/preview", f"/runs/{run}/revoke/preview"):
        assert (await console.submitter.post(path, data={"decision": "approve", "node": "gate"})).status_code == 403
    assert "CANARY" not in flowchart(summary)
    assert len(engine.model.prompts) >= 3 and "CANARY" not in "".join(engine.model.prompts)

    shown = (await console.viewer.get(f"/api/runs/{run}")).json()
    (gate,) = [each for each in shown["escalations"] if each["node"] == "gate"]
    assert gate["message"] == "Is the shop closed? (A sealed question.)"
    for path in ("/", "/api/inbox", f"/runs/{run}", f"/api/runs/{run}", f"/api/runs/{run}/events"):
        assert "CANARY_open_question" in (await console.operator.get(path)).text, path


async def test_the_webhook_and_a_temporal_client_are_not_told_a_sealed_question(engines, receiver):  # noqa: F811
    await engines.start(**receiver.settings)
    summary = await engines.run({"nodes": [{"id": "a", "run": "true", "ensures": question("asked")}]})
    assert "CANARY_asked" in escalation(summary)["message"]
    run = (await engines.resolve(summary, "approve"))["id"]

    result = await (await engines.client.temporal()).get_workflow_handle(run).result()
    assert len(result["escalations"]) == 1
    assert CANARY.findall(json.dumps([result, await receiver.bodies(2)])) == []
    assert "CANARY_asked" in await engines.client.recipe(run)


async def test_the_question_of_a_node_that_a_bridge_has_replaced_stays_hidden(engine, console, monkeypatch):
    monkeypatch.setattr(approvals, "asks_a_person", lambda node: False)  # a stored run of version 0.1.0 may have one
    node = {"id": "a", "run": "false", "replaceable": True, "requires": question("replaced")}
    task = {"nodes": [node], "accept": [{"file": "made", "contains": "yes"}], "budget": {"repairs": 0}}
    engine.model.script({"reason": "Another way.", "nodes": [{"id": "a", "run": "echo yes > made"}], "replaces": ["a"]})
    summary = await engine.resolve(await engine.run(task), "approve")
    assert (summary["status"], list(summary["revisions"][0]["removed"])) == ("accepted", ["a"])
    for path in (f"/api/runs/{summary['id']}", f"/api/runs/{summary['id']}/events"):
        assert "CANARY" in (await console.operator.get(path)).text
        assert "CANARY" not in (await console.viewer.get(path)).text


async def test_users_own_data_that_says_sealed_reaches_a_viewer_untouched(engine, console):
    parcel = {"sealed": True, "status": "sealed", "log": "kept", "check": "kept"}
    nodes = [
        {"id": "list", "run": f"echo '{json.dumps({'box': parcel})}' > $REPLAN_OUTPUT", "outputs": {"box": "object"}},
        {"id": "each", "for_each": [parcel], "run": "true"},
        {"id": "ask", "needs": ["list", "each"], "approve": "Ship it?", "inputs": {"box": "list.box"}},
    ]
    run = (await engine.run({"nodes": nodes}))["id"]
    fork = (await engine.client.wait(await engine.client.fork(run)))["id"]
    for path in ("/api/inbox", f"/api/runs/{run}", f"/api/runs/{fork}/events"):
        seen = (await console.viewer.get(path)).json()
        assert '"log": "kept"' in json.dumps(seen)
        assert seen == (await console.operator.get(path)).json(), path


def in_file(path):
    return {"file": path, "contains": "CANARY_text", "sealed": True}


async def test_no_prompt_has_the_path_of_a_sealed_file_check(engine):
    first = {"id": "a", "run": "false", "ensures": in_file("own.txt")}
    below = {"id": "b", "needs": "a", "run": "true", "ensures": in_file("CANARY_below.txt")}
    await engine.run({"nodes": [first, below]}, {"own.txt": "CANARY_excerpt"})
    sent = "".join(engine.model.prompts)
    assert "Later: b" in sent and "CANARY" not in sent and "only own.txt" not in sent


async def test_an_item_that_spoils_the_path_of_a_sealed_check_does_not_show_it(engine):
    listing = {"id": "a", "run": """echo '{"all": ["../x"]}' > $REPLAN_OUTPUT""", "outputs": {"all": "array"}}
    each = {"id": "b", "needs": "a", "for_each": "a.all", "run": "true", "ensures": in_file("{item}/CANARY_path")}
    message = escalation(await engine.run({"nodes": [listing | {"repair": False}, each]}))["message"]
    assert "../x" in message and "CANARY" not in message
