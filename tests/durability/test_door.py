"""What somebody can do who reaches Temporal, and nothing else."""

import uuid

import pytest
from temporalio.client import WorkflowFailureError

from benchmarks.rig import chain
from replan.runtime.messages import RUN_TASK
from tests.durability.helpers import TOOLS, call

SECRETS = {"TOKEN": "a-secret-of-the-worker", "OTHER": "another-secret"}
USES_TOKEN = {"nodes": [{"id": "a", "run": 'test -n "$TOKEN"', "secrets": ["TOKEN"]}]}


async def send(engine, *task, id=None):
    temporal = await engine.client.temporal()
    id = id or uuid.uuid4().hex
    return await temporal.execute_workflow(RUN_TASK, args=task, id=id, task_queue=engine.settings.task_queue)


async def refusal(engine, task):
    with pytest.raises(WorkflowFailureError) as failure:
        await send(engine, task)
    return failure.value.cause.message


async def test_an_inline_task_gets_no_secret_tool_or_network_wherever_it_asks(engines, counter):
    await engines.start(tools=TOOLS, secrets=SECRETS, inline_allow=["none"])
    plain, check = {"id": "a", "run": "true"}, {"run": "true", "secrets": ["TOKEN"]}
    asks = [
        ("secret:TOKEN", USES_TOKEN),
        ("secret:TOKEN", {"accept": [check]}),
        ("secret:TOKEN", {"invariants": [check]}),
        ("secret:TOKEN", {"allow": {"secrets": ["TOKEN"]}}),
        ("network", {"allow": {"network": True}}),
        ("network", chain(counter.node("a", "a"))),
        ("network", chain(plain | {"requires": [counter.has("a")]})),
        ("tool:count", chain({"id": "a", **call("count", counter, name="a")})),
        ("tool:count", chain(plain | {"effect": "undoable", "undo": call("count", counter, name="a")})),
        ("tool:counted", chain(plain | {"ensures": [call("counted", counter, name="a")]})),
        ("tool:nothing", {"allow": {"tools": ["nothing"]}}),
        ("git", {"workspace": {"git": f"git://127.0.0.1:{counter.port}/repository"}}),
    ]
    for wanted, keys in asks:
        message = await refusal(engines, chain(plain) | keys)
        assert f"may not use {wanted} " in message and "REPLAN_INLINE_ALLOW" in message
    assert (await engines.client.runs(), counter.times) == ([], {})
    assert (await send(engines, chain(plain)))["status"] == "accepted"


async def test_the_setting_allows_what_it_names(engines):
    await engines.start(tools=TOOLS, secrets=SECRETS, inline_allow=["secret:TOKEN", "tool:*"])
    task = chain(dict(USES_TOKEN["nodes"][0]), {"id": "b", "tool": "nothing"})
    assert (await send(engines, task))["status"] == "accepted"
    assert "secret:OTHER" in await refusal(engines, task | {"allow": {"secrets": ["OTHER"]}})


async def test_a_stored_task_has_the_workers_rights_and_its_reference_does_not_follow_from_it(engines):
    await engines.start(secrets=SECRETS, inline_allow=["none"])
    first, second = [await engines.client.store_task(engines.task(USES_TOKEN)) for _ in range(2)]
    assert first != second
    assert (await send(engines, first))["status"] == "accepted"
    assert "No task is stored" in await refusal(engines, {"stored": await engines.client.store.blobs.store(b"{}")})


async def test_the_id_of_a_finished_run_gives_only_its_status(engine):
    task = chain({"id": "a", "run": """echo '{"pay": 7}' > "$REPLAN_OUTPUT" """, "outputs": {"pay": "integer"}})
    id = (await send(engine, task))["id"]
    assert await send(engine, id=id) == {"id": id, "status": "accepted"}
    assert (await send(engine, task, id=id))["nodes"][0]["outputs"] == {"pay": 7}
