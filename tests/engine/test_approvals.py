"""Nothing outside happens past an approval that was not given."""

import pytest

from replan import Refused
from tests.harness import attempts, bridge, escalation, states

SHIP = {"id": "ship", "needs": ["between"], "run": "true", "effect": "irreversible"}
BETWEEN = {"id": "between", "needs": ["ask"], "run": "touch made"}
ASKERS = {
    "an approve node": {"approve": "Ship it?"},
    "a check before": {"run": "true", "requires": [{"operator": "Ship it?"}]},
    "a check after": {"run": "true", "ensures": [{"operator": "Ship it?"}]},
    "one item": {"approve": "Ship it?", "for_each": ["eu"]},
}


def plan(asker, **keys):
    return {"nodes": [{"id": "ask", **asker, **keys}, BETWEEN, SHIP]}


def assert_only_the_effect_is_stopped(summary):
    assert (attempts(summary)["ship"], summary["effects"]) == (0, [])
    assert (states(summary)["between"], states(summary)["ship"]) == ("verified", "skipped")


@pytest.mark.parametrize("asker", ASKERS)
async def test_a_rejected_optional_approval_stops_the_effects_below_it(engine, asker):
    summary = await engine.run(plan(ASKERS[asker], optional=True))
    assert "ship" in (await engine.client.preview(escalation(summary)["id"], "approve"))["effects"]
    assert (await engine.client.preview(escalation(summary)["id"], "reject"))["effects"] == []
    assert_only_the_effect_is_stopped(await engine.resolve(summary, "reject"))


async def test_so_does_one_that_expires(engine):
    run = await engine.submit(plan({"approve": "Ship it?"}, optional=True, expires=0.2))
    await engine.until(run, "accept", "verified")
    assert_only_the_effect_is_stopped(await engine.client.show(run))


async def test_so_does_one_that_is_skipped_before_it_could_ask(engine):
    summary = await engine.run(plan({"approve": "Ship it?"}, requires=[{"file": "missing"}]) | {"repair": False})
    assert_only_the_effect_is_stopped(await engine.resolve(summary, "skip"))


async def test_skip_is_no_answer_to_an_approval(engine):
    summary = await engine.run(plan({"approve": "Ship it?"}))
    assert escalation(summary)["decisions"] == ["approve", "reject", "cancel"]
    with pytest.raises(Refused, match="does not apply"):
        await engine.resolve(summary, "skip")


async def test_a_bridge_cannot_remove_an_approval(engine):
    engine.model.script(bridge(replaces=["ask"], other="true"))
    task = plan({"run": "false", "ensures": [{"operator": "Ship it?"}]}, replaceable=True)
    task["nodes"][2] = SHIP | {"unattended": True}
    summary = await engine.run(task | {"accept": [{"run": "true"}]})
    assert (summary["status"], attempts(summary)["ship"]) == ("waiting", 0)


async def test_an_effect_that_may_be_a_repeat_can_be_called_done(engine):
    ship = SHIP | {"needs": [], "run": "echo '{\"n\": 1}' > $REPLAN_OUTPUT", "outputs": {"n": "integer"}}
    then = {"id": "then", "needs": ["ship"], "inputs": {"n": "ship.n"}, "run": "echo $INPUT_N > n"}
    old = await engine.run({"nodes": [ship, then]})
    summary = await engine.client.wait(await engine.client.fork(old["id"]))
    summary = await engine.resolve(summary, "done", {"n": 7})
    assert (summary["status"], attempts(summary)["ship"], await engine.files(summary)) == ("accepted", 0, {"n": "7\n"})
    assert summary["effects"] == [{"node": "ship", "effect": "irreversible", "status": "done"}]
    assert (await engine.client.audit_verify(summary["id"]))["ok"]


async def test_undo_is_offered_only_while_an_effect_can_be_undone(engine):
    make = {"id": "make", "run": "true", "effect": "undoable", "undo": {"run": "true"}}
    make["requires"] = [{"operator": "Make it?"}]
    summary = await engine.run({"nodes": [make, {"id": "ask", "needs": ["make"], "approve": "Keep it?"}]})
    summary = await engine.resolve(summary, "approve")
    assert "undo" in escalation(summary)["decisions"]
    await engine.client.revoke(summary["id"], "make")
    summary = await engine.client.wait(summary["id"])
    assert (escalation(summary)["node"], summary["effects"]) == ("make", [])
    assert "undo" not in escalation(summary)["decisions"]


async def test_an_effect_that_was_called_done_can_be_undone(engine):
    make = {"id": "make", "run": "true", "effect": "undoable", "undo": {"run": "true"}}
    old = await engine.run({"nodes": [make, {"id": "ask", "needs": ["make"], "approve": "Keep it?"}]})
    summary = await engine.resolve(await engine.client.wait(await engine.client.fork(old["id"])), "done")
    summary = await engine.resolve(await engine.resolve(summary, "undo"), "retry")
    assert (summary["status"], summary["effects"]) == ("failed", [])
