"""Every route of the application, against every role."""

import re

from fastapi.routing import iter_route_contexts

from replan.client.tokens import ROLES
from replan.web.app import create_app
from tests.harness import escalation, repair
from tests.searching.helpers import FILES, OVERFIT, RIGHT, in_turn, task

RIGHTS = {
    "anyone": "GET /login, POST /login, GET /login/{code}, MOUNT /static",
    "viewer": """
        POST /logout, GET /api/docs, GET /api/openapi.json, GET /api/inbox, GET /api/runs, GET /api/runs/{run},
        GET /api/runs/{run}/events, GET /api/runs/{run}/diff, GET /api/runs/{run}/nodes/{node}/logs,
        GET /api/runs/{run}/nodes/{node}/candidates, GET /api/runs/{run}/audit, GET /api/runs/{run}/audit/verify,
        GET /api/runs/{run}/why,
        GET /, GET /runs, GET /runs/{run}, GET /runs/{run}/nodes, GET /runs/{run}/timeline, GET /runs/{run}/revisions,
        GET /runs/{run}/result, GET /runs/{run}/patch, GET /runs/{run}/delta, GET /runs/{run}/log,
        GET /runs/{run}/audit, GET /runs/{run}/audit/verify, GET /runs/{run}/audit/why""",
    "submitter": "POST /api/runs, POST /api/runs/{run}/send, GET /new, POST /new",
    "operator": """
        POST /api/escalations/{escalation}/resolve, POST /api/runs/{run}/pause, POST /api/runs/{run}/resume,
        POST /api/runs/{run}/cancel, POST /api/runs/{run}/nodes/{node}/revoke, POST /api/runs/{run}/fork,
        GET /api/runs/{run}/audit/export, POST /api/runs/{run}/audit/recheck,
        POST /escalations/{escalation}, POST /escalations/{escalation}/preview, POST /runs/{run}/revoke,
        POST /runs/{run}/revoke/preview, POST /runs/{run}/fork, POST /runs/{run}/steer,
        POST /runs/{run}/audit/recheck""",
}
ROUTES = {tuple(route.split()): role for role, routes in RIGHTS.items() for route in routes.split(",")}
GUARDED = {route: role for route, role in ROUTES.items() if role != "anyone"}
BY_NODE = re.compile(r"{node}|^/runs/{run}(/delta|/log)?$")
NOTHING_TO_SHOW = [(400, "stuck"), (400, "accept")]  # they have no delta


async def test_each_role_has_its_rights_on_every_route_and_no_more(engines, console):
    routes = iter_route_contexts(create_app(engines.client).routes)
    found = {(method, route.path) for route in routes for method in getattr(route, "methods", None) or ["MOUNT"]}
    assert found == set(ROUTES), "a new route needs its place in RIGHTS"

    stranger, forger, browser = console.http(), console.http("replan_unknown"), await console.logged_in("operator")
    for (method, path), least in GUARDED.items():
        url = re.sub(r"{\w+}", "absent", path)
        for http in (stranger, forger):
            response = await http.request(method, url)
            turned_away = (401, None) if path.startswith("/api/") and path != "/api/docs" else (303, "/login")
            assert (response.status_code, response.headers.get("location")) == turned_away, (method, path)
        for role in ROLES:
            status = (await getattr(console, role).request(method, url)).status_code
            expected = (200, 303, 400, 404) if ROLES.index(role) >= ROLES.index(least) else (403,)
            assert status in expected, (method, path, role)
        if method != "GET":
            assert (await browser.request(method, url)).status_code == 403, f"{path} takes a cookie with no CSRF token"


async def test_no_route_shows_a_sealed_file_check_or_output_to_any_but_an_operator(engine, console):
    words = {"the-sealed-words", "hidden/sealed.sh", "an-answer-in-a-file", "an-answer-in-a-check"}
    check = {"run": "cat hidden/answer # an-answer-in-a-check", "sealed": True}
    failing = check | {"run": "cat hidden/answer; false # an-answer-in-a-check"}
    plan = task(in_turn(2), budget={"repairs": 1}, invariants=[check], accept=[check])
    plan["nodes"] += [
        {"id": "each", "needs": "work", "for_each": ["a"], "run": "touch {item}", "requires": check, "ensures": check},
        {"id": "stuck", "needs": "each", "run": "true", "ensures": failing},
    ]
    engine.model.script(OVERFIT, RIGHT, repair("echo again"))
    summary = await engine.run(plan, FILES | {"hidden/answer": "an-answer-in-a-file"})
    assert escalation(summary)["node"] == "stuck"
    fork = (await engine.client.wait(await engine.client.fork(summary["id"])))["id"]

    async def seen_by(role):
        urls = {
            (path.format(run=run, node=node), node if "{node}" in path or "/api/" not in path else "")
            for (method, path), least in GUARDED.items()
            if method == "GET" and ROLES.index(least) <= ROLES.index(role) and "export" not in path
            for run in (summary["id"], fork)
            for node in (["work", "each[0]", "stuck", "accept", "invariants"] if BY_NODE.search(path) else ["work"])
        }
        seen = set()
        for url, node in urls:
            query = {"partial": True, "path": "work.py"} | ({"node": node} if node else {})
            response = await getattr(console, role).get(url, params=query)
            assert response.status_code == 200 or (response.status_code, node) in NOTHING_TO_SHOW, (url, node)
            seen |= {(word, url) for word in words if word in response.text}
        return seen

    assert await seen_by("submitter") == set()
    assert {word for word, _ in await seen_by("operator")} == words
