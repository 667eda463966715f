"""Real results are held to their declared types, and real answers of the API to the OpenAPI document."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Sequence
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import networkx
import pytest
from jsonschema import Draft202012Validator

from replan import Event, ListedRun, SyncClient
from replan.client.types.base import TypedResult
from replan.web.api.reference import document
from scripts import reference, sync_client
from tests.harness import bridge, escalation, eventually, repair
from tests.scripted import Held
from tests.searching.helpers import FILES, OVERFIT, RIGHT, WRONG, task

MENDED = """
nodes:
  - {id: each, goal: Loop, for_each: [1, 2], run: 'true'}
  - {id: repaired, needs: each, run: 'false', repair: true, ensures: {run: ls a}}
  - {id: bridged, needs: repaired, run: cp b c, requires: {file: b}, ensures: {run: test -f c}}
"""
GUARDED = """
sealed: [answers]
private: [diary]
budget: {time: 1h}
nodes:
  - {id: count, run: 'echo careful >&2; echo "{\\"n\\": 1}" > $REPLAN_OUTPUT', outputs: {n: integer}}
  - {id: ask, needs: count, inputs: {n: count.n}, approve: 'Ship it?'}
  - {id: ship, needs: ask, run: 'true', effect: undoable, undo: {run: 'true'}}
  - {id: signed, needs: ship, write: a, text: a, ensures: {operator: 'Is it right?'}}
  - {id: stuck, needs: signed, run: echo acted, repair: false, ensures: {run: cat answers absent, sealed: true}}
"""


def problems(value, hint, where, seen):
    """How a value differs from a type. Each field that it has is added to `seen`."""
    origin, parts = get_origin(hint), get_args(hint)
    if hint is Any:
        return []
    if origin in (Union, UnionType):
        each = [problems(value, part, where, seen) for part in parts]
        return each[0] if all(each) else []
    if origin is Literal:
        return [] if value in parts else [f"{where} is {value!r}, not one of {parts}"]
    accepted = {float: (int, float), Sequence: (list, tuple)}.get(origin or hint, (origin or hint,))
    if type(value) not in accepted:
        return [f"{where} is {value!r}, not {hint}"]
    found = []
    if origin is dict:
        inner = [(key, item, parts[1]) for key, item in value.items()]
    elif origin:
        inner = [(place, item, parts[0]) for place, item in enumerate(value)]
    elif is_dataclass(hint):
        inner = [(name, getattr(value, name), part) for name, part in get_type_hints(hint).items()]
    elif isinstance(value, TypedResult):
        fields = hint.declared_fields
        found += [f"{where} lacks {name}" for name, field in fields.items() if field.required and name not in value]
        found += [f"{where} has the undeclared {key}" for key in value if key not in fields and hint is not Event]
        inner = [(name, getattr(value, name), field.annotation) for name, field in fields.items() if name in value]
        seen.update(field for name, field in fields.items() if name in value)
    else:
        inner = []
    return found + [each for key, item, part in inner for each in problems(item, part, f"{where}.{key}", seen)]


def test_the_comparison_finds_each_kind_of_drift():
    run = ListedRun(id=1, status="lost", goal="g", created_at=0, colour="red")
    found = " ".join(problems([run], list[ListedRun], "runs", set()))
    assert all(part in found for part in ("id is 1", "status is 'lost'", "lacks updated_at", "undeclared colour"))


class Checking:
    """Calls the client and the API, and holds each result to its type and each answer to its schema."""

    def __init__(self, client, console):
        self.client, self.console = client, console
        self.methods, self.fields, self.routes = set(), set(), set()

    def result(self, name, value):
        hint = reference.returned_by(name)
        hint = get_args(hint)[0] if get_origin(hint) is AsyncIterator else hint
        assert problems(value, hint, name, self.fields) == []
        self.methods.add(name)
        return value

    async def call(self, name, /, *arguments, **options):
        return self.result(name, await getattr(self.client, name)(*arguments, **options))

    async def api(self, method, route, status=200, role="operator", path=None, **options):
        response = await getattr(self.console, role).request(method, route.format(**path or {}), **options)
        assert response.status_code == status, response.text
        answers = document()["paths"][route][method]["responses"]
        schema = answers.get(str(status), answers["4XX"])["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": document()["components"]}).validate(response.json())
        self.routes.add((method, route))
        return response.json()

    async def look_at(self, run):
        """Everything that can be read of a run as it is now, with and without its sealed checks."""
        for sealed, role in ((True, "operator"), (False, "viewer")):
            for name in ("show", "overview", "events", "audit_show"):
                await self.call(name, run, sealed=sealed)
            await self.call("inbox", sealed=sealed)
            for route in ("runs", "inbox", "runs/{run}", "runs/{run}/events", "runs/{run}/audit"):
                await self.api("get", f"/api/{route}", role=role, path={"run": run})
            for node in (await self.client.show(run)).nodes:
                for name in ("node", "logs", "candidates"):
                    await self.call(name, run, node.id, sealed=sealed)
                await self.call("exchanges", run, node.id)
                for route in ("/api/runs/{run}/nodes/{node}/logs", "/api/runs/{run}/nodes/{node}/candidates"):
                    await self.api("get", route, role=role, path={"run": run, "node": node.id})
        await self.call("changes", run)
        await self.call("revision", run, (await self.client.show(run)).revision)
        await self.call("runs")

    async def answer(self, summary, decision):
        await self.look_at(summary.id)
        asked = escalation(summary)["id"]
        await self.call("preview", asked, decision)
        route, body = "/api/escalations/{escalation}/resolve", {"decision": decision, "why": "To go on."}
        await self.api("post", route, path={"escalation": asked}, json=body)
        await self.api("post", route, 409, path={"escalation": asked}, json=body)
        return await self.call("wait", summary.id)


async def mend(engine, checking):
    engine.model.script(repair("touch a"), bridge(make="touch b"))
    summary = await checking.call("run", engine.task(MENDED))
    assert (summary.status, summary.spent.repairs, summary.revision) == ("accepted", 1, 2)
    run = summary.id
    await checking.look_at(run)
    await checking.call("why", run, "c")
    await checking.call("audit_recheck", run)
    assert (await checking.call("audit_verify", run)).ok
    exported = await checking.call("audit_export", run, engine.folder / "trail")
    await checking.call("audit_verify", engine.folder / exported.file)
    await checking.call("audit_show", run)
    await checking.api("get", "/api/runs/{run}/why", path={"run": run}, params={"path": "c"})
    await checking.api("get", "/api/runs/{run}/audit/verify", path={"run": run})
    await checking.api("post", "/api/runs/{run}/audit/recheck", path={"run": run})
    fork = await checking.api("post", "/api/runs/{run}/fork", 201, path={"run": run})
    await checking.look_at((await checking.call("wait", fork["id"])).id)


async def propose(engine, checking):
    engine.model.script(bridge(other="echo x > out", replaces=["first"]))
    summary = await engine.run("nodes: [{id: first, run: 'false', replaceable: true}]")
    assert (await checking.answer(summary, "approve")).revisions[0].approved


async def search(engine, checking):
    held = Held(WRONG)
    engine.model.script(held, OVERFIT, RIGHT)
    run = await engine.submit(task({"max_open": 1}), FILES)
    async for update in engine.client.follow(run):
        if checking.result("follow", update).reports:
            held.release.set()
    assert [each.gate for each in update.summary.nodes[0].search.candidates] == ["visible", "sealed", None]
    await checking.look_at(run)


async def guard(engine, checking):
    summary = await engine.run(GUARDED, {"answers": "42", "diary": "dear"})
    for decision in ("approve", "approve", "skip"):
        await checking.call("preview_revoke", summary.id, "count")
        summary = await checking.answer(summary, decision)
    assert (summary.status, summary.effects[0].status, summary.skipped) == ("accepted", "done", ["stuck"])
    await checking.look_at(summary.id)


async def watch(engine, checking):
    slow = {"goal": "Slow", "nodes": [{"id": "slow", "run": "echo begun; sleep 100"}]}
    run = (await checking.api("post", "/api/runs", 201, json=slow))["id"]
    await eventually(lambda: engine.client.live_log(run, "slow"))
    await checking.look_at(run)
    await engine.client.cancel(run)


async def administer(engine, checking):
    small = {"goal": "Small", "nodes": [{"id": "one", "run": "true"}]}
    await checking.call("store_task", small)
    for suffix, when in {"cron": {"cron": "0 3 1 1 *"}, "every": {"every": "300d"}}.items():
        name = f"{engine.settings.task_queue}-{suffix}"
        await checking.call("schedule", small, name=name, **when)
        await engine.client.wait(await engine.client.run_schedule(name))
        await checking.call("schedules")
        await engine.client.unschedule(name)
    await checking.call("tokens")
    await checking.call("prune", older_than=0, dry_run=True)
    await checking.api("get", "/api/runs/{run}", 404, path={"run": "absent"})
    await checking.api("get", "/api/runs", 400, params={"limit": "many"})
    await checking.api("post", "/api/runs", 403, role="viewer", json=small)
    await checking.api("post", "/api/runs", 403, headers={"Origin": "null"}, json=small)


def answers():
    """Every route, with each status and media type that it declares, and the schema for that."""
    for route, methods in document()["paths"].items():
        for method, operation in methods.items():
            for status, response in operation["responses"].items():
                assert ("content" in response) == (status != "204"), (route, status)
                for media_type, content in response.get("content", {}).items():
                    yield method, route, status, media_type, content["schema"]


async def test_real_results_have_their_declared_types_and_real_answers_their_schemas(engine, console):
    checking = Checking(engine.client, console)
    for story in (mend, propose, search, guard, watch, administer):
        await story(engine, checking)

    typed = {name for name in sync_client.methods() if reference.results_in(reference.returned_by(name))}
    assert checking.methods == typed
    routes = {each[:2] for each in answers() if each[2].startswith("2") and each[3] == "application/json"}
    assert checking.routes == routes
    unseen = {
        f"{result.__name__}.{name}"
        for result in reference.result_types()
        for name, field in result.declared_fields.items()
        if name in vars(result) and field not in checking.fields
    }
    assert unseen <= {"WorkerReport.logs"}  # it takes one step that both prints and reports progress


@pytest.mark.parametrize("name", sync_client.methods())
def test_no_method_returns_a_plain_dict(name):
    assert "dict[" not in inspect.formatannotation(reference.returned_by(name))


def test_every_json_answer_has_a_schema_whose_fields_are_described():
    schemas = document()["components"]["schemas"]
    for _, route, status, media_type, schema in answers():
        if media_type == "application/json":
            name = schema.get("items", schema)["$ref"].rpartition("/")[2]
            assert (name == "Error") == (not status.startswith("2")), (route, status)
            assert schemas[name]["required"]
    for name, schema in schemas.items():
        assert all(field.get("description") for field in schema["properties"].values()), name
    Draft202012Validator.check_schema({"$defs": schemas})


async def test_the_graph_is_the_plan_as_it_was_mended(engine):
    engine.model.script(repair("touch a"), bridge(make="touch b"))
    summary = await engine.run(MENDED + "invariants: {run: 'true'}")

    def by_sync_client():
        with SyncClient(engine.settings, worker=False) as client:
            return client.graph(summary.id), b"".join(client.audit_stream(summary.id))

    assert (await engine.client.audit_verify(summary.id)).ok  # which waits for the signature that an export needs
    graph, exported = await asyncio.to_thread(by_sync_client)
    assert graph.graph == {"id": summary.id, "goal": "A test", "status": "accepted", "revision": 2}
    assert list(graph) == [node.id for node in summary.nodes]
    assert networkx.is_directed_acyclic_graph(graph)
    assert networkx.descendants(graph, "make") == {"bridged", "accept"}
    assert networkx.ancestors(graph, "repaired") == {"each", "each[0]", "each[1]"}
    repaired = graph.nodes["repaired"]
    assert [repaired[name] for name in ("state", "author", "attempts", "goal")] == ["verified", "model", 2, None]
    assert b"run.accepted" in exported
