"""Reading the head that Temporal holds for a run. It takes no worker."""

from temporalio.api.history.v1 import HistoryEvent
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


async def _named_by(temporal: Client, event: HistoryEvent) -> Head | None:
    """An activity is given a head as its last argument, and reports one."""
    if reported := event.activity_task_completed_event_attributes.result.payloads:
        progress: Progress = (await temporal.data_converter.decode(reported, [Progress]))[0]
        return progress.vouched
    if given := event.activity_task_scheduled_event_attributes.input.payloads:
        [head] = await temporal.data_converter.decode(given[-1:])
        return Head(**head) if head else None
    return None


async def head_of(temporal: Client, found: WorkflowExecutionDescription) -> Head | None:
    """The memo has the head as of the run's last rest. A workflow that did not finish may have heard of a later one."""
    best: Head | None = await found.memo_value(messages.HEAD, None, type_hint=Head)
    if found.status != WorkflowExecutionStatus.COMPLETED:
        async for event in temporal.get_workflow_handle(found.id, run_id=found.run_id).fetch_history_events():
            head = await _named_by(temporal, event)
            if head and (best is None or head.seq > best.seq):
                best = head
    return best


async def witnessed(temporal: Client, id: str) -> Head | None:
    found = await describe(temporal, id)
    return await head_of(temporal, found) if found and found.workflow_type == messages.RUN_TASK else None
