import pytest

from replan import Client
from tests.audit.superuser import OF_RUNS, keep_copy, put_back, rewrite
from tests.harness import attempts, escalation, eventually

SEND = """
nodes:
  - {id: ask, approve: 'Go on?'}
  - {id: send, needs: ask, run: 'true', effect: irreversible}
"""
LATER = "  - {id: later, needs: send, approve: 'And on?'}"


async def approve(engine, summary):
    """With a client that remembers nothing of the run."""
    async with await Client.connect(engine.settings, worker=False) as client:
        return await client.wait(await client.resolve(escalation(summary)["id"], "approve"))


async def held_at(engine, run):
    described = await (await engine.client.temporal()).get_workflow_handle(run).describe()
    return (await described.memo()).get("replan.head", {}).get("seq", 0)


async def at_rest(engine, run):
    async def heard():
        return await held_at(engine, run) == len(await engine.client.events(run))

    await eventually(heard)


@pytest.mark.parametrize("rest", ["", LATER], ids=["ended", "live"])
async def test_a_restored_run_asks_before_it_repeats_an_effect(engine, rest):
    waiting = await engine.run(SEND + rest)
    await at_rest(engine, waiting["id"])
    await keep_copy(engine.client, OF_RUNS)
    assert attempts(await approve(engine, waiting))["send"] == 1
    await at_rest(engine, waiting["id"])
    await engine.stop()
    await put_back(engine.client, OF_RUNS)
    await engine.start()

    held = await approve(engine, waiting)
    assert (attempts(held)["send"], escalation(held)["node"]) == (0, "send")
    assert "restored or rewritten" in escalation(held)["message"]
    assert attempts(await approve(engine, held))["send"] == 1


async def test_a_rewritten_run_does_not_go_on_to_its_effect_unasked(engine):
    waiting = await engine.run(SEND)
    await at_rest(engine, waiting["id"])
    await rewrite(engine.client, waiting["id"], lambda body: body.replace("Go on?", "Go?"))
    held = await approve(engine, waiting)
    assert (held["status"], attempts(held)["send"], escalation(held)["node"]) == ("waiting", 0, "send")
