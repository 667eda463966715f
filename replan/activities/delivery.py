"""Keeping a run's workflow in step with Postgres: starting it, waking it, and noticing that it is gone."""

from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from replan.activities.store import Store
from replan.plans import steering
from replan.plans.records import ENDED
from replan.plans.run import Run
from replan.runtime import messages
from replan.runtime.faults import fault_point
from replan.storage import outbox
from replan.storage.reading import last_written

_STOPPED = (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.CANCELED, WorkflowExecutionStatus.TIMED_OUT)
_WORKFLOW_TASK = timedelta(seconds=4)  # how long a run stands still if a worker dies while it steps the workflow


def abandon(run: Run) -> None:
    """Someone stopped the run's workflow in Temporal itself."""
    if run.header.status not in ENDED and not run.header.ending:
        steering.cancel(run, "Its workflow was stopped in Temporal.", by="temporal")


class Delivery:
    def __init__(self, store: Store, temporal: Client) -> None:
        self._store, self._temporal = store, temporal

    async def start(self, id: str) -> None:
        """Start the workflow of a run that is in Postgres."""
        try:
            queue = self._store.settings.task_queue
            await self._temporal.start_workflow(messages.RUN_TASK, id=id, task_queue=queue, task_timeout=_WORKFLOW_TASK)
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
        stopped_at = None
        if found := await self._describe(id):
            if found.status == WorkflowExecutionStatus.RUNNING:
                return
            if found.status in _STOPPED and found.close_time:
                stopped_at = found.close_time.timestamp()

        def conclude(run: Run) -> None:
            if stopped_at and stopped_at > run.header.created_at:  # not the workflow of an earlier run with this id
                abandon(run)

        if await self._store.journal.apply_then(id, conclude, lambda run: run.header.status) not in ENDED:
            await self.start(id)

    async def came_late(self, id: str, execution: str | None) -> bool:
        """Whether a workflow was started after its run had ended, as anyone who can reach Temporal may do."""
        found = await self._describe(id, execution)
        if found is None:
            return True
        first = await self._describe(id, found.raw_description.workflow_execution_info.first_run_id or execution)
        return first is not None and first.start_time > await last_written(self._store.database.rows, id)

    async def _describe(self, id: str, execution: str | None = None) -> WorkflowExecutionDescription | None:
        try:
            return await self._temporal.get_workflow_handle(id, run_id=execution).describe()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
