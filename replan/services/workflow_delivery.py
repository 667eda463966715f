"""Keeping a run's workflow in step with Postgres: starting it, waking it, and noticing that it is gone."""

from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from replan.plans.operator import controls
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.run import Run
from replan.runtime import messages
from replan.runtime.faults import fault_point
from replan.runtime.messages import Head
from replan.services.store import Store
from replan.services.temporal_head import describe, head_of
from replan.storage.runs import outbox
from replan.storage.runs.loader import last_written

_STOPPED = (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.CANCELED, WorkflowExecutionStatus.TIMED_OUT)
_WORKFLOW_TASK = timedelta(seconds=4)  # how long a run stands still if a worker dies while it steps the workflow


def abandon(run: Run) -> None:
    """Someone stopped the run's workflow in Temporal itself."""
    if run.header.status not in ENDED and not run.header.ending:
        controls.cancel(run, "Its workflow was stopped in Temporal.", by="temporal")


class Delivery:
    def __init__(self, store: Store, temporal: Client) -> None:
        self._store, self._temporal = store, temporal

    async def start(self, id: str, head: Head | None = None) -> None:
        """Start the workflow of a run that is in Postgres. `head` is the one that its last workflow held."""
        try:
            queue, memo = self._store.settings.task_queue, {messages.HEAD: head} if head else None
            await self._temporal.start_workflow(
                messages.RUN_TASK,
                id=id,
                task_queue=queue,
                task_timeout=_WORKFLOW_TASK,
                memo=memo,
                request_eager_start=True,  # a worker that shares this connection gets the first task in the reply
            )
        except WorkflowAlreadyStartedError:
            await self.signal(id)

    async def signal(self, id: str) -> bool:
        """False if the run has no open workflow."""
        try:
            await self._temporal.get_workflow_handle(id).signal(messages.WAKE)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        return True

    async def deliver(self, id: str, up_to: int, *, new: bool = False) -> None:
        """Carry the outbox's word for a run to its workflow."""
        fault_point("signal.before")
        if new:
            await self.start(id)
        elif not await self.signal(id):
            await self.revive(id)
        fault_point("signal.after")
        await outbox.acknowledge(self._store.database, id, up_to)

    async def revive(self, id: str) -> None:
        """See to it that a live run has a workflow. One that was stopped on purpose gets it only to wind down."""
        found = await describe(self._temporal, id)
        if found and found.status == WorkflowExecutionStatus.RUNNING:
            return
        closed_at = found.close_time.timestamp() if found and found.close_time else 0
        was_stopped = found is not None and found.status in _STOPPED

        def conclude(run: Run) -> tuple[bool, bool]:
            is_own = closed_at > run.header.created_at  # not the workflow of an earlier run with this id
            was_live = run.header.status not in ENDED
            if is_own and was_stopped:
                abandon(run)
            return is_own, was_live

        is_own, was_live = await self._store.journal.apply(id, conclude)
        if was_live or (is_own and await self._ended_unheard(id, closed_at)):
            await self.start(id, await head_of(self._temporal, found) if found and is_own else None)

    async def _ended_unheard(self, id: str, closed_at: float) -> bool:
        """A run that ended after its workflow needs another, for a worker to sign that end."""
        return (await last_written(self._store.database.rows, id)).timestamp() > closed_at

    async def came_late(self, id: str, execution: str | None) -> bool:
        """Whether a workflow was started after its run had ended, as anyone who can reach Temporal may do."""
        found = await describe(self._temporal, id, execution)
        if found is None:
            return True
        first_run = found.raw_description.workflow_execution_info.first_run_id
        first = await describe(self._temporal, id, first_run or execution)
        return first is not None and first.start_time > await last_written(self._store.database.rows, id)
