"""Finding out whether a new run's id was used before, by a run that the database no longer has."""

import time
from datetime import datetime

from temporalio.client import Client, WorkflowExecutionStatus

from replan.plans.state.run import Run
from replan.runtime import messages
from replan.services.store import Store
from replan.services.temporal_head import describe, head_of
from replan.storage import identity, retention


async def may_have_been_used(store: Store, temporal: Client, run: Run) -> bool:
    """Whether a run with this id was pruned, or may have been lost in a restore. `run` is not stored yet."""
    if await retention.was_pruned(store.database, run.id):
        return True
    database = await identity.current(store.database)
    if run.setup.scheduled_at and run.setup.submitted_by == "schedule":  # its id is made from its time
        if datetime.fromisoformat(run.setup.scheduled_at).timestamp() <= database.restored_at:
            return True
    elif time.time() < database.ids_unknown_until:
        return True
    return await _is_in_temporal(temporal, run, store.settings.task_queue)


async def _is_in_temporal(temporal: Client, run: Run, task_queue: str) -> bool:
    """Whether Temporal has an earlier workflow with the run's id that had a run."""
    own = run.setup.execution
    if own is None:
        executions: list[str | None] = [None]  # the latest
    else:  # the latest is the one that is submitting
        listed = temporal.list_workflows(f"WorkflowId = '{run.id}'")
        executions = [each.run_id async for each in listed if each.run_id != own]
    for execution in executions:
        found = await describe(temporal, run.id, execution)
        if found and (found.workflow_type, found.task_queue) == (messages.RUN_TASK, task_queue):
            was_refused = found.status == WorkflowExecutionStatus.FAILED and not await head_of(temporal, found)
            if not was_refused:
                return True
    return False
