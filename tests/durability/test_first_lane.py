import pytest
import structlog
from structlog.testing import capture_logs
from temporalio.api.enums.v1 import EventType

from replan import Client, Refused, Task
from tests.harness import attempts, escalation, states

WRITES = [{"id": "a", "write": "a.txt", "text": "a"}, {"id": "b", "needs": ["a"], "write": "b.txt", "text": "b"}]
TOOLS = """
import asyncio
from replan import tool

@tool(quick=True)
async def nap(seconds: float) -> None:
    await asyncio.sleep(seconds)
"""


async def counted(client, run):
    """How many workflow tasks and ordinary activities its workflow took."""
    workflow = (await client.temporal()).get_workflow_handle(run)
    await workflow.result()
    kinds = [event.event_type async for event in workflow.fetch_history_events()]
    wanted = EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED, EventType.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED
    return tuple(map(kinds.count, wanted))


async def test_a_plan_of_quick_nodes_takes_one_workflow_task_through_either_door(engine):
    summary = await engine.run({"nodes": WRITES})
    temporal, task = await engine.client.temporal(), {"goal": "Write", "nodes": WRITES}
    inline = await temporal.execute_workflow("RunTask", task, id="inline", task_queue=engine.settings.task_queue)
    for each in (summary, inline):
        assert (each["status"], attempts(each)) == ("accepted", {"a": 1, "b": 1, "accept": 0})
        assert await counted(engine.client, each["id"]) == (1, 0)


async def test_a_worker_in_the_clients_process_runs_a_long_first_lane_once_and_holds_up_no_branch(
    engine, tmp_path, monkeypatch
):
    (tmp_path / "napping_tools.py").write_text(TOOLS)
    monkeypatch.syspath_prepend(tmp_path)
    await engine.stop()
    settings = engine.settings.model_copy(update={"tools": ["napping_tools"]})
    async with await Client.connect(settings, worker="here") as client:
        slow = {"id": "slow", "tool": "nap", "with": {"seconds": 1.2}}
        summary = await client.run({"goal": "Nap", "nodes": [slow]})
        assert (summary["status"], attempts(summary)["slow"]) == ("accepted", 1)
        assert (await counted(client, summary["id"]))[1] == 1

        endless = {**slow, "with": {"seconds": 600}}
        run = await client.submit({"goal": "Go on", "nodes": [endless, *WRITES, {"id": "c", "needs": "b", "run": ":"}]})
        await engine.until(run, "c", "verified")
        assert states(await client.show(run))["slow"] == "executing"
        await client.cancel(run)
        assert (await client.wait(run))["status"] == "cancelled"


async def test_a_worker_in_the_clients_process_masks_secrets_in_that_programs_log(engine):
    await engine.stop()
    settings = engine.settings.model_copy(update={"secrets": {"KEY": "a-long-secret"}})
    with capture_logs() as lines:
        async with await Client.connect(settings, worker="here"):
            structlog.get_logger().error("a-long-secret", exc_info=ValueError("a-long-secret"))
    assert "ValueError: ***" in str(lines) and "a-long-secret" not in str(lines)


async def test_a_worker_that_cannot_start_in_the_clients_process_says_why(engine):
    settings = engine.settings.model_copy(update={"tools": ["no_such_tools"]})
    with pytest.raises(Refused, match="no_such_tools"):
        await Client.connect(settings, worker="here")
    async with await Client.connect(engine.settings, worker="here"):
        with pytest.raises(Refused, match="already has a worker"):
            await Client.connect(engine.settings, worker="here")


async def test_a_caller_who_changes_its_own_objects_does_not_change_the_run_beside_it(engine):
    await engine.stop()
    nodes = [
        {"id": "give", "run": """echo '{"xs": [1]}' > "$REPLAN_OUTPUT" """, "outputs": {"xs": "array"}},
        {"id": "ask", "needs": ["give"], "approve": "Go on?"},
        {"id": "use", "needs": ["ask"], "inputs": {"xs": "give.xs"}, "run": 'echo "$INPUT_XS $PARAM_YS $Z" > seen'},
    ]
    nodes[2]["env"] = {"Z": "3"}
    task, ys = Task(goal="Keep", nodes=nodes, params={"ys": "array"}), [2]
    async with await Client.connect(engine.settings, worker="here") as client:
        summary = await client.run(task, params={"ys": ys})
        for own in (ys, summary["nodes"][0]["outputs"]["xs"], task.nodes[2].env):
            own.clear()
        summary = await client.wait(await client.resolve(escalation(summary)["id"], "approve"))
    assert await engine.files(summary) == {"seen": "[1] [2] 3\n"}
