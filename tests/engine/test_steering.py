"""An operator's decisions and commands."""

import pytest

from replan import Refused
from tests.harness import attempts, bridge, escalation, nodes, repair, states

STUCK = "{repair: false, nodes: [{id: a, run: 'false', ensures: {file: a}}, {id: b, needs: a, run: touch b}]}"


async def test_a_retry_runs_a_quarantined_action_and_a_new_action_still_faces_the_checks(engine):
    summary = await engine.resolve(await engine.run(STUCK), "retry")
    assert (summary["status"], attempts(summary)["a"]) == ("waiting", 2)
    with pytest.raises(Refused, match="does not apply"):
        await engine.resolve(summary, "approve")
    summary = await engine.resolve(summary, "action", '{"run": "true"}')
    assert summary["status"] == "waiting"
    summary = await engine.resolve(summary, "action", {"write": "a", "text": ""})
    assert (summary["status"], nodes(summary)["a"]["author"]) == ("accepted", "operator")


async def test_a_hint_reaches_the_model(engine):
    summary = await engine.run("nodes: [{id: a, run: 'false', ensures: {run: cat a}}]")
    engine.model.answer = lambda prompt: repair("touch a" if "Just touch it" in prompt else "false")
    assert (await engine.resolve(summary, "hint", "Just touch it"))["status"] == "accepted"


async def test_a_bridge_that_no_check_would_judge_is_only_a_proposal(engine):
    engine.model.script(bridge(fix="touch made"), bridge(fix="touch made"))
    summary = await engine.run("nodes: [{id: use, run: cat made}]")
    assert (escalation(summary)["proposal"]["nodes"][0]["id"], summary["revision"]) == ("fix", 1)
    assert "strong check" in escalation(summary)["message"]
    summary = await engine.resolve(summary, "reject")
    assert (escalation(summary)["proposal"], summary["revision"]) == (None, 1)
    summary = await engine.resolve(await engine.resolve(summary, "hint", "Again."), "approve")
    assert (summary["status"], summary["model_written"]) == ("accepted", ["fix"])


async def test_accept_cannot_be_skipped_and_cancel_ends_the_run(engine):
    summary = await engine.run("{repair: false, nodes: [{id: a}], accept: {run: 'false'}}")
    with pytest.raises(Refused, match="does not apply"):
        await engine.resolve(summary, "skip")
    assert (await engine.resolve(summary, "cancel"))["status"] == "cancelled"
    assert await engine.client.inbox() == []


async def test_three_open_escalations_each_get_their_own_answer_once(engine):
    summary = await engine.run({"repair": False, "nodes": [{"id": id, "run": f"false {id}"} for id in "abc"]})
    ids = {item["node"]: item["id"] for item in await engine.client.inbox()}
    await engine.client.resolve(ids["c"], "action", {"run": "echo c > c"})
    with pytest.raises(Refused, match="already closed"):
        await engine.client.resolve(ids["c"], "skip")
    await engine.client.resolve(ids["b"], "skip")
    await engine.client.resolve(ids["a"][:8], "action", {"run": "echo a > a"})
    summary = await engine.client.wait(summary["id"])
    assert (summary["skipped"], await engine.files(summary)) == (["b"], {"a": "a\n", "c": "c\n"})


async def test_on_escalation_fail_lets_other_branches_finish_and_waits_for_nobody(engine):
    summary = await engine.run("""
        on_escalation: fail
        nodes: [{id: bad, run: exit 5}, {id: a, run: touch a}, {id: b, needs: a, run: touch b}]
    """)
    assert (summary["status"], await engine.client.inbox(), engine.model.requests) == ("failed", [], [])
    assert "status 5" in summary["reason"]
    assert set(await engine.files(summary, partial=True)) == {"a", "b"}


async def test_a_pause_lets_a_node_finish_and_starts_no_other(engine, gate):
    run = await engine.submit({"nodes": [gate.node("a"), {"id": "b", "needs": "a", "write": "b", "text": ""}]})
    await gate.reached("a")
    await engine.client.pause(run)
    gate.open("a")
    await engine.until(run, "a", "verified")
    summary = await engine.client.show(run)
    assert (summary["status"], nodes(summary)["b"]["note"]) == ("paused", "The run is paused.")
    await engine.client.resume(run)
    assert (await engine.client.wait(run))["status"] == "accepted"


async def test_a_cancel_ends_the_run_and_its_workflow_while_a_node_executes(engine, gate):
    run = await engine.submit({"nodes": [gate.node("a")]})
    await gate.reached("a")
    await engine.client.cancel(run)
    result = await (await engine.client.temporal()).get_workflow_handle(run).result()
    assert result["status"] == "cancelled"
    assert states(result)["a"] != "verified"
    with pytest.raises(Refused, match="fork"):
        await engine.client.revoke(run, "a")


async def test_a_revoke_reruns_only_the_descendants_that_find_a_change(engine):
    summary = await engine.run("""
        nodes:
          - {id: root, run: echo 1 > root}
          - {id: below, needs: root, run: cp root below}
          - {id: side, run: touch side}
          - {id: hold, needs: [below, side], approve: Go on}
    """)
    await engine.client.revoke(summary["id"], "root")
    summary = await engine.client.wait(summary["id"])
    assert [attempts(summary)[id] for id in ("root", "below", "side")] == [2, 1, 1]
    assert await engine.reused(summary) == {"below"}
    await engine.client.revoke(summary["id"], "root", action={"run": "echo 2 > root"})
    summary = await engine.resolve(await engine.client.wait(summary["id"]), "approve")
    assert [attempts(summary)[id] for id in ("root", "below", "side")] == [3, 2, 1]
    assert (await engine.files(summary))["below"] == "2\n"
