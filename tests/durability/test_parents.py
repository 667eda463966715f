"""What the caller of a `RunTask` workflow hears when the run is not accepted."""

import uuid

import pytest
from temporalio import workflow
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from tests.audit.superuser import results
from tests.harness import eventually, states

PASSES = {"goal": "Pass", "nodes": [{"id": "good", "run": "true"}]}
FAILS = {"goal": "Fail", "on_escalation": "fail", "nodes": [{"id": "bad", "run": "false", "repair": False}]}
WAITS = {"goal": "Wait", "nodes": [{"id": "ask", "approve": "Go on"}]}


@workflow.defn
class Parent:
    @workflow.run
    async def run(self, task: dict, id: str, queue: str) -> str:
        retry = RetryPolicy(maximum_attempts=3)
        await workflow.execute_child_workflow("RunTask", task, id=id, task_queue=queue, retry_policy=retry)
        return "went on"


@pytest.fixture
async def start_parent(engine):
    """A function that starts a parent workflow. It gives the parent's handle and the id of its child's run."""
    temporal, queue = await engine.client.temporal(), uuid.uuid4().hex

    async def start(task):
        id = uuid.uuid4().hex
        arguments = [task, id, engine.settings.task_queue]
        return await temporal.start_workflow(Parent.run, args=arguments, id=f"parent-{id}", task_queue=queue), id

    async with Worker(temporal, task_queue=queue, workflows=[Parent], workflow_runner=UnsandboxedWorkflowRunner()):
        yield start


async def test_a_parent_goes_on_only_after_an_accepted_run(engine, start_parent):
    parent, _ = await start_parent(PASSES)
    assert await parent.result() == "went on"

    parent, id = await start_parent(FAILS)
    with pytest.raises(WorkflowFailureError) as caught:
        await parent.result()
    error = caught.value.cause.cause
    [summary] = error.details
    assert (error.type, summary["id"], summary["status"]) == ("RunFailed", id, "failed")
    assert states(summary)["bad"] == "failed" and summary["reason"] in error.message
    history = await (await engine.client.temporal()).get_workflow_handle(id).fetch_history()
    assert history.events[0].workflow_execution_started_event_attributes.attempt == 1

    parent, id = await start_parent(WAITS)
    await eventually(engine.client.inbox)
    await engine.client.cancel(id)
    with pytest.raises(WorkflowFailureError) as caught:
        await parent.result()
    error = caught.value.cause.cause
    assert (error.type, error.non_retryable, error.details[0]["status"]) == ("RunCancelled", True, "cancelled")


async def test_a_failed_workflow_vouches_for_its_trail_and_a_late_caller_gets_only_the_status(engine):
    id, temporal = (await engine.run(FAILS))["id"], await engine.client.temporal()
    handle = temporal.get_workflow_handle(id)
    with pytest.raises(WorkflowFailureError):
        await handle.result()
    assert (await handle.describe()).status == WorkflowExecutionStatus.FAILED
    assert set(results(await engine.client.audit_verify(id)).values()) == {"ok"}

    with pytest.raises(WorkflowFailureError) as caught:
        await temporal.execute_workflow("RunTask", id=id, task_queue=engine.settings.task_queue)
    assert list(caught.value.cause.details) == [{"id": id, "status": "failed"}]
