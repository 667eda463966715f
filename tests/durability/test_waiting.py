import asyncio
import time

import pytest

from benchmarks.rig import chain
from replan import Refused
from tests.durability.helpers import status
from tests.harness import escalation, nodes, states


async def test_approvals_timers_and_events_hold_no_slot(engines):
    await engines.start(slots={"nodes": 1})
    run = await engines.submit("""
        nodes:
          - {id: ask, approve: Go on}
          - {id: week, wait: 1w}
          - {id: paid, wait: {event: paid}, outputs: {cents: integer}}
          - {id: signed, run: 'true', ensures: {operator: It is right}}
          - {id: soon, wait: 0.5s}
          - {id: after, needs: soon, run: 'true'}
    """)
    await engines.until(run, "after", "verified")
    summary = await engines.client.show(run)
    assert nodes(summary)["after"]["started_at"] - nodes(summary)["soon"]["started_at"] >= 0.5
    assert {each["node"] for each in summary["escalations"]} == {"ask", "signed"}
    await engines.client.send(run, "paid", {"cents": 5})
    for each in summary["escalations"]:
        await engines.client.resolve(each["id"], "approve")
    for node in ("ask", "paid", "signed"):
        await engines.until(run, node, "verified")
    summary = await engines.client.show(run)
    assert (nodes(summary)["paid"]["outputs"], states(summary)["week"]) == ({"cents": 5}, "executing")


async def test_an_approval_that_expires_or_is_rejected_fails_the_run_with_no_model(engine):
    expiring = await engine.submit("nodes: [{id: ask, approve: Go on, expires: 0.5s}, {id: week, wait: 1w}]")
    rejected = await engine.resolve(await engine.run("nodes: [{id: ask, approve: Go on}]"), "reject")
    assert "expired" in (await status(engine, expiring, "failed"))["reason"]
    assert (rejected["status"], engine.model.requests) == ("failed", [])


async def test_a_spent_time_budget_stops_a_long_node_until_more_is_granted(engine):
    began = time.time()
    command = f'[ "$(date +%s)" -ge {int(began) + 3} ] || sleep 600'
    summary = await engine.run({"budget": {"time": 3}, "nodes": [{"id": "long", "run": command}]})
    assert (escalation(summary)["reason"], escalation(summary)["node"]) == ("budget", None)
    assert (await engine.resolve(summary, "grant", {"time": 60}))["status"] == "accepted"


async def test_each_answer_reaches_its_own_node_once(engine):
    branches = [{"id": name, "run": "false", "repair": False} for name in "abc"]
    summary = await engine.run({"nodes": branches})
    ids = {each["node"]: each["id"] for each in summary["escalations"]}

    def answer(name, text):
        return engine.client.resolve(ids[name], "action", {"run": f"echo {text} > {name}"})

    await answer("c", "c")
    twice = await asyncio.gather(answer("b", "b"), answer("b", "again"), return_exceptions=True)
    assert sum(isinstance(each, Refused) for each in twice) == 1
    await answer("a", "a")
    summary = await engine.client.wait(summary["id"])
    with pytest.raises(Refused, match="already closed"):
        await answer("c", "late")
    winner = "again" if isinstance(twice[0], Refused) else "b"
    assert await engine.files(summary) == {"a": "a\n", "b": f"{winner}\n", "c": "c\n"}


async def test_an_effect_happens_once_across_approvals_that_are_given_while_no_worker_is_up(engine, counter):
    asks = [{"id": name, "approve": "Go on?"} for name in ("first", "second")]
    summary = await engine.run(chain(counter.node("send", "sent", effect="irreversible"), *asks))
    for _ in asks:
        await engine.stop()
        await engine.client.resolve(escalation(summary)["id"], "approve")
        await engine.start()
        summary = await engine.client.wait(summary["id"])
    assert (summary["status"], counter["sent"]) == ("accepted", 1)
