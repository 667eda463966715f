import asyncio
import signal
import time

import pytest
from temporalio import workflow
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError

from benchmarks.outside import Sleeper
from benchmarks.rig import chain, until
from replan.runtime.messages import RUN_TASK
from replan.stack.temporal import Temporal
from replan.worker import janitor
from tests.durability.helpers import TOOLS, status
from tests.harness import attempts, eventually, states

ASK = "nodes: [{id: ask, approve: Go on}]"


@pytest.fixture(autouse=True)
def frequent_sweeps(monkeypatch):
    monkeypatch.setattr(janitor, "SWEEP_SECONDS", 0.5)


@pytest.fixture
def short_histories(monkeypatch):
    """The server suggests continue-as-new only after 4,096 events, which `make bench-limits` reaches."""
    monkeypatch.setattr(
        workflow.Info, "is_continue_as_new_suggested", lambda info: info.get_current_history_length() > 60
    )


async def handle(engine, run):
    return (await engine.client.temporal()).get_workflow_handle(run)


async def closed(engine, run):
    async def is_closed():
        return (await (await handle(engine, run)).describe()).status != WorkflowExecutionStatus.RUNNING

    await eventually(is_closed)


async def test_a_long_node_an_escalation_and_the_ledgers_cross_continue_as_new(engines, counter, short_histories):
    await engines.start(tools=TOOLS)
    engines.model.script({"reason": "Try this.", "action": {"run": "exit 2"}})
    waiting = counter.wait_for("go")
    steps = chain({"id": "gate", "wait": {"event": "go"}}, *({"id": f"n{n}", "tool": "nothing"} for n in range(30)))
    bad = {"id": "bad", "run": "false", "ensures": {"file": "out.txt", "contains": "good"}}
    run = await engines.submit(
        {"nodes": [counter.node("long", "long", waiting, effect="irreversible"), bad, *steps["nodes"]]}
    )
    await eventually(engines.client.inbox)
    before, execution = await engines.client.show(run), (await (await handle(engines, run)).describe()).run_id
    await engines.client.send(run, "go")
    await engines.until(run, "n29", "verified")
    after = await engines.client.show(run)
    assert (await (await handle(engines, run)).describe()).run_id != execution
    assert (states(after)["long"], before["spent"]["repairs"] > 0, len(before["quarantine"])) == ("executing", True, 2)
    assert all(after[key] == before[key] for key in ("spent", "quarantine", "escalations"))
    counter.times["go"].append(0)
    summary = await engines.resolve(after, "action", {"run": "echo good > out.txt"})
    assert (summary["status"], counter["long"]) == ("accepted", 1)
    assert {count for node, count in attempts(summary).items() if node.startswith("n")} == {1}
    assert (await (await handle(engines, run)).result())["nodes"] == summary["nodes"]


@pytest.mark.parametrize("how", ["replan", "cancel", "terminate"])
async def test_a_run_that_is_stopped_in_any_state_ends_everywhere(engine, counter, how):
    sleeper = Sleeper()
    tasks = {
        "executing": chain({"id": "sleep", "run": sleeper.command}),
        "effect": chain(counter.undoable("a", "a", "sleep 600"), on_failure="undo"),
        "approval": ASK,
        "timer": "nodes: [{id: week, wait: 1w}]",
        "escalated": "nodes: [{id: bad, run: 'false', repair: false}]",
        "queued": "nodes: [{id: far, run: 'true', queue: unserved}]",
        "paused": ASK,
    }
    runs = {state: await engine.submit(task) for state, task in tasks.items()}
    for state in ("approval", "escalated", "paused"):
        await engine.client.wait(runs[state])
    await engine.client.pause(runs["paused"])
    await until(lambda: sleeper.alive() and counter["a"])
    for run in runs.values():
        await (engine.client.cancel(run) if how == "replan" else getattr(await handle(engine, run), how)())
    for run in runs.values():
        await status(engine, run, "cancelled")
        await closed(engine, run)
    await until(lambda: not sleeper.alive())
    assert (await engine.client.inbox(), counter["a/undo"]) == ([], 1)


async def test_a_workflow_that_is_cancelled_before_a_worker_has_seen_its_task_runs_no_further(engines):
    task = chain({"id": "week", "wait": "1w"})
    temporal = await engines.client.temporal()
    started = await temporal.start_workflow(
        RUN_TASK, task, id=f"early-{time.time()}", task_queue=engines.settings.task_queue
    )
    await started.cancel()
    await engines.start()
    with pytest.raises(WorkflowFailureError):
        await started.result()
    assert (await started.describe()).status == WorkflowExecutionStatus.CANCELED
    assert {run["status"] for run in await engines.client.runs()} <= {"cancelled"}


async def test_a_run_whose_workflow_was_lost_is_started_again(engines, counter, programs, tmp_path_factory):
    await engines.start()
    run = await engines.submit(chain(counter.node("send", "sent", effect="irreversible"), {"id": "soon", "wait": 2}))
    await engines.until(run, "soon", "executing")
    await engines.stop()
    empty = Temporal(tmp_path_factory.mktemp("empty"), programs)
    try:
        await asyncio.to_thread(empty.start)
        await engines.start(temporal_address=empty.address)
        await status(engines, run, "accepted")
    finally:
        await engines.stop()
        empty.end(signal.SIGKILL, 30)
    assert counter["sent"] == 1


async def test_a_lane_that_outlives_its_activity_keeps_its_slot(engines, counter, short_histories):
    await engines.start(tools=TOOLS, queues=["nodes", "one"], slots={"one": 1})
    steps = chain({"id": "gate", "wait": {"event": "go"}}, *({"id": f"n{n}", "tool": "nothing"} for n in range(12)))
    long = counter.node("long", "long", counter.wait_for("go"), queue="one")
    run = await engines.submit({"nodes": [long, *steps["nodes"]]})
    await until(lambda: counter["long"])
    other = await engines.submit(chain(counter.node("other", "other", queue="one")))
    await engines.client.send(run, "go")
    await engines.until(run, "n11", "verified")
    await asyncio.sleep(1.5)  # the old activity learns of its end with its next heartbeat
    assert counter["other"] == 0
    counter.times["go"].append(0)
    assert [(await engines.client.wait(id))["status"] for id in (run, other)] == ["accepted"] * 2
    assert counter["long"] == 1
