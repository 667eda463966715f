"""The workflows by which a search reaches other task queues, so that their slots and rate limits hold for it too."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from replan.runtime import messages
    from replan.workflows.run_task import HEARTBEAT, NO_LIMIT, RETRY

_SCORE_START, _SCORE_END = timedelta(seconds=30), timedelta(minutes=5)


@workflow.defn(name=messages.BUY_REPLY)
class BuyReply:
    @workflow.run
    async def run(self, queue: str, run: str, key: str, tries: int) -> None:
        """A retry never calls again: Postgres says whether the call was sent, and holds what came of it."""
        await workflow.execute_activity(
            messages.CALL,
            args=[run, key, tries],
            task_queue=queue,
            start_to_close_timeout=NO_LIMIT,
            heartbeat_timeout=HEARTBEAT,
            retry_policy=RETRY,
        )


@workflow.defn(name=messages.SCORE_CANDIDATES)
class ScoreCandidates:
    @workflow.run
    async def run(self, queue: str, request: dict[str, Any]) -> Any:
        return await workflow.execute_activity(
            messages.SCORE,
            request,
            task_queue=queue,
            schedule_to_start_timeout=_SCORE_START,
            start_to_close_timeout=_SCORE_END,
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
