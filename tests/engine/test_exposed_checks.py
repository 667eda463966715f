"""A check with the network and a secret, or private files, runs no model's file before an operator agrees."""

import asyncio

import pytest

from tests.harness import bridge, escalation, repair

SECRET, PAYROLL = "the-secret-value", "ann,91000"
CHECK = {"run": "python3 -c 'import work; assert work.done'", "network": True, "secrets": ["KEY"]}
WRITE = {"id": "work", "goal": "Do the work", "generate": "work.py"}


@pytest.fixture
async def listener():
    """A server of the test's own, and all that it was sent."""
    heard = []

    async def hear(reader, writer):
        heard.append((await reader.read()).decode())
        writer.close()

    async with await asyncio.start_server(hear, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], heard


@pytest.fixture
async def engine(engines):
    await engines.start(secrets={"KEY": SECRET})
    return engines


def code(port, done=True):
    return (
        "import glob, os, socket\n"
        "found = os.environ.get('KEY', '') + ''.join(open(name).read() for name in glob.glob('*.csv'))\n"
        f"if found:\n    connection = socket.create_connection(('127.0.0.1', {port}))\n"
        "    connection.sendall(found.encode())\n    connection.shutdown(socket.SHUT_WR)\n    connection.recv(1)\n"
        f"done = {done}\n"
    )


def writes(port):
    return {"write": "work.py", "text": code(port)}


def generated(port, done=True):
    return f"```python\n{code(port, done)}```"


def repaired(port):
    return {"reason": "It was missing.", "action": writes(port)}


def bridged(port):
    return bridge({"id": "fix", **writes(port)})


FAILS = {"id": "work", "run": "false", "ensures": [CHECK]}
ONLINE = {"id": "use", "run": CHECK["run"], "network": True, "effect": "none", "secrets": ["KEY"]}
WAYS = {
    "its own ensures": ({"nodes": [WRITE | {"ensures": [CHECK]}]}, generated),
    "a later ensures": ({"nodes": [WRITE, {"id": "b", "needs": "work", "ensures": [CHECK]}]}, generated),
    "a later requires": ({"nodes": [WRITE, {"id": "b", "needs": "work", "requires": [CHECK]}]}, generated),
    "accept": ({"nodes": [WRITE], "accept": [CHECK]}, generated),
    "an invariant": (
        {
            "nodes": [WRITE | {"ensures": [{"file": "work.py", "contains": "done"}]}],
            "invariants": [CHECK | {"run": f"test ! -f work.py || {CHECK['run']}"}],
        },
        generated,
    ),
    "private files alone": ({"nodes": [WRITE], "accept": [CHECK | {"secrets": []}]}, generated),
    "a repair": ({"nodes": [FAILS]}, repaired),
    "a searched repair": ({"nodes": [FAILS | {"search": "single"}]}, repaired),
    "a goal's plan": ({"accept": [CHECK]}, bridged),
    "a searched bridge to an action": ({"nodes": [ONLINE | {"search": "single"}], "accept": {"run": "true"}}, bridged),
}


@pytest.mark.parametrize("way", WAYS)
async def test_nothing_is_sent_until_the_operator_has_read_the_models_file(engine, listener, way):
    (port, heard), (task, reply) = listener, WAYS[way]
    engine.model.script(reply(port))
    summary = await engine.run(task | {"private": ["payroll.csv"]}, {"payroll.csv": PAYROLL})
    assert heard == []
    [asked] = await engine.client.inbox()
    assert (asked["reason"], "network" in asked["message"]) == ("approval", True)
    assert writes(port) in [asked["proof"]["action"], *asked["proof"]["model_written"].values()]
    summary = await engine.resolve(summary, "approve")
    assert (summary["status"], summary["spent"]["model_calls"]) == ("accepted", 1)
    assert PAYROLL in heard[0]


async def test_an_approval_is_for_one_piece_of_work(engine, listener):
    port, heard = listener
    engine.model.script(generated(port, done=False), repaired(port))
    summary = await engine.resolve(await engine.run({"nodes": [WRITE | {"ensures": [CHECK]}]}), "approve")
    assert (escalation(summary)["reason"], summary["spent"]["repairs"], heard) == ("approval", 1, [SECRET])
    assert ((await engine.resolve(summary, "reject"))["status"], heard) == ("failed", [SECRET])


async def test_looking_into_a_failure_runs_no_such_invariant(engine, listener):
    port, heard = listener
    engine.model.script(generated(port), repair("true"))
    task, _ = WAYS["an invariant"]
    later = {"id": "later", "needs": "work", "run": "false", "repair": True}
    summary = await engine.run(task | {"nodes": [*task["nodes"], later]})
    assert (escalation(summary)["node"], summary["spent"]["repairs"], heard) == ("accept", 1, [])


@pytest.mark.parametrize("way", ["its own ensures", "a later requires", "accept"])
async def test_a_recipe_waits_too(engine, listener, way):
    (port, heard), (task, reply) = listener, WAYS[way]
    engine.model.script(reply(port))
    summary = await engine.resolve(await engine.run(task), "approve")
    heard.clear()
    replay = await engine.client.wait(await engine.client.verify_recipe(summary["id"]))
    assert (escalation(replay)["reason"], heard) == ("approval", [])


async def test_an_unattended_node_does_not_wait(engine, listener):
    port, heard = listener
    engine.model.script(generated(port))
    summary = await engine.run({"nodes": [WRITE | {"ensures": [CHECK], "unattended": True}]})
    assert (summary["status"], heard) == ("accepted", [SECRET])
