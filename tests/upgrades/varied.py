"""Runs that between them store every kind of record, and what the client says of them."""

import asyncio

from tests.harness import bridge, escalation, repair
from tests.scripted import GIVE_UP, Held

GOOD = {"file": "out.txt", "contains": "good"}
MENDED = {
    "nodes": [
        {
            "id": "list",
            "run": """echo '{"all": [{"z": 1e20, "a": "é"}, 2]}' > $REPLAN_OUTPUT""",
            "outputs": {"all": "array"},
        },
        {"id": "each", "needs": "list", "for_each": "list.all", "run": "true"},
        {"id": "old", "needs": "each", "run": "echo said; false", "replaceable": True, "ensures": GOOD},
    ],
    "accept": GOOD,
    "budget": {"repairs": 1},
}
SEARCHED = {"nodes": [{"id": "write", "goal": "Say good", "generate": "out.txt", "ensures": GOOD}]}
EFFECTS = {
    "nodes": [
        {"id": "make", "run": "true", "effect": "undoable", "undo": {"run": "true"}},
        {"id": "ask", "needs": "make", "approve": "Go on?"},
        {"id": "hear", "needs": "ask", "wait": {"event": "go"}},
    ]
}
LOST = {"nodes": [{"id": "broken", "run": "echo said; false", "ensures": GOOD}]}


async def make_runs(engine):
    client, model = engine.client, engine.model
    model.script(repair("echo bad > out.txt"), bridge(new="echo good > out.txt") | {"replaces": ["old"]})
    assert (await engine.run(MENDED, id="mended"))["status"] == "accepted"
    assert (await client.wait(await client.fork("mended", id="fork")))["status"] == "accepted"

    model.answer = lambda prompt: "```\ngood\n```"
    model.script("```\nbad\n```")
    assert (await engine.run(SEARCHED, id="searched"))["status"] == "accepted"

    await client.resolve(escalation(await engine.run(EFFECTS, id="undone"))["id"], "undo", by="operator")
    assert (await client.wait("undone"))["status"] == "failed"
    await engine.run(EFFECTS, id="listening")
    await client.send("listening", "go", {"b": 1, "a": 2}, by="operator")

    model.script(call := Held(GIVE_UP))
    await engine.submit(LOST, id="lost-call")
    assert await asyncio.to_thread(call.arrived.wait, 60)
    await client.cancel("lost-call", by="operator")

    answers = {}
    for id in ("mended", "fork", "searched", "undone", "listening", "lost-call"):
        assert (await client.audit_verify(id))["ok"]  # which waits for its signature
        answers[id] = await answers_about(client, id)
    return answers


async def answers_about(client, id):
    summary = await client.show(id)
    return {"show": summary, "logs": {node["id"]: await client.logs(id, node["id"]) for node in summary["nodes"]}}
