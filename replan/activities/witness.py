"""Reading the head that Temporal holds for a run. It takes no worker."""

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from replan.runtime import messages
from replan.runtime.messages import Head, Progress


async def describe(temporal: Client, id: str, execution: str | None = None) -> WorkflowExecutionDescription | None:
    try:
        return await temporal.get_workflow_handle(id, run_id=execution).describe()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return None


async def head_of(temporal: Client, found: WorkflowExecutionDescription) -> Head | None:
    """The memo has the head as of the run's last rest. A workflow that did not finish may have heard of a later one."""
    best: Head | None = await found.memo_value(messages.HEAD, None, type_hint=Head)
    if found.status != WorkflowExecutionStatus.COMPLETED:
        async for event in temporal.get_workflow_handle(found.id, run_id=found.run_id).fetch_history_events():
            if payloads := event.activity_task_completed_event_attributes.result.payloads:
                [progress] = await temporal.data_converter.decode(payloads, [Progress])
                if progress.vouched and (best is None or progress.vouched.seq > best.seq):
                    best = progress.vouched
    return best


async def witnessed(temporal: Client, id: str) -> Head | None:
    found = await describe(temporal, id)
    return await head_of(temporal, found) if found and found.workflow_type == messages.RUN_TASK else None
