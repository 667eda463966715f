"""One workflow for each run. It holds no graph: it starts the lanes that commits have issued, and keeps one timer.

Tickets are numbered, and every reply says which range of them it covers. So whatever is lost between a commit and its
reply shows as a gap, and one `sync` fills it. The same `sync` answers a signal, a timer and a fresh start, which is why
continue-as-new carries over only the trail's head. Running lanes go on running; their new activities attach to them.
"""

import asyncio
import re
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception
from temporalio.worker import (
    ExecuteWorkflowInput,
    Interceptor,
    WorkflowInboundInterceptor,
    WorkflowInterceptorClassInput,
)

with workflow.unsafe.imports_passed_through():
    from replan.runtime import messages
    from replan.runtime.messages import Head, Progress

RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.1), maximum_interval=timedelta(seconds=2))
HEARTBEAT = timedelta(seconds=3)
NO_LIMIT = timedelta(days=3650)  # a node's own timeout is enforced where it runs
_MAX_MESSAGE = 2000
_USAGE = f"{messages.RUN_TASK} takes one argument: the task, as a JSON object."
_NOTHING_TO_RUN = f"No task was given, and no run has the workflow's id. {_USAGE}"
_NO_TASK = RawValue(Payload())  # not None: the SDK leaves an argument undecoded only if its type is exactly RawValue


@workflow.defn(name=messages.RUN_TASK)
class RunTask:
    def __init__(self) -> None:
        self._replies: list[workflow.ActivityHandle[Progress]] = []
        self._latest: Progress | None = None
        self._head: Head | None = workflow.memo_value(messages.HEAD, None, type_hint=Head)  # the latest vouched for
        self._remembered = self._head  # in the memo
        self._seen = 0  # every ticket up to this one has been started
        self._must_sync = False
        self._must_abandon = False
        self._sync: workflow.ActivityHandle[Progress] | None = None
        self._timer: tuple[float, asyncio.Task[None]] | None = None

    @workflow.signal(name=messages.WAKE)
    def wake(self) -> None:
        """It carries nothing, so that reaching Temporal is not enough to approve anything."""
        self._must_sync = True

    @workflow.run
    async def run(self, task: RawValue = _NO_TASK) -> dict[str, Any]:
        """With no task, the run is in Postgres already, under the workflow's id."""
        self._sync = self._begin(task, _scheduled_at(), _traceparent())
        cancelled = False
        while True:
            try:
                summary = await self._drive(may_continue=not cancelled)
            except asyncio.CancelledError:
                cancelled = self._must_abandon = True
            else:
                if cancelled and summary["status"] == "cancelled":
                    raise asyncio.CancelledError
                return _conclude(summary)

    async def _drive(self, *, may_continue: bool) -> dict[str, Any]:
        while True:
            replies, self._replies = self._replies, []
            for progress in sorted(map(_result, replies), key=lambda progress: progress.after):
                self._witness(progress)
                if progress.summary is not None:
                    return progress.summary
                self._take_in(progress)
            if self._sync in replies:
                self._sync = None
            if may_continue and self._latest and workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(memo={**workflow.memo(), messages.HEAD: self._head})
            if self._must_abandon and self._latest:  # before the first reply, the run may not be stored yet
                self._must_abandon = False
                self._start(messages.ABANDON, messages.CONTROL, self._seen)
            if self._must_sync and self._sync is None:
                self._must_sync = False
                self._sync = self._start(messages.SYNC, messages.CONTROL, self._seen)
            self._set_timer()
            await workflow.wait_condition(lambda: bool(self._replies) or (self._must_sync and self._sync is None))

    def _witness(self, progress: Progress) -> None:
        """Every activity is given the head, and vouches only for a trail that continues it."""
        if progress.vouched and (self._head is None or progress.vouched.seq > self._head.seq):
            self._head = progress.vouched
        if progress.rests and self._head != self._remembered:
            self._remembered = self._head
            workflow.upsert_memo({messages.HEAD: self._head})

    def _take_in(self, progress: Progress) -> None:
        if self._latest is None or progress.seq >= self._latest.seq:
            self._latest = progress
        if progress.after > self._seen:
            self._must_sync = True
            return
        for ticket, queue, label in progress.lanes:
            if ticket > self._seen:
                self._start(messages.LANE, queue, ticket, summary=label)
        self._seen = max(self._seen, progress.issued)

    def _start(
        self, activity: str, queue: str, *arguments: object, summary: str | None = None
    ) -> workflow.ActivityHandle[Progress]:
        handle: workflow.ActivityHandle[Progress] = workflow.start_activity(
            activity,
            args=[*arguments, self._head],
            result_type=Progress,
            task_queue=messages.task_queue(workflow.info().task_queue, queue),
            start_to_close_timeout=NO_LIMIT,
            heartbeat_timeout=HEARTBEAT,
            retry_policy=RETRY,
            summary=summary,
        )
        handle.add_done_callback(lambda _: self._replies.append(handle))
        return handle

    def _begin(self, task: RawValue, *origin: str | None) -> workflow.ActivityHandle[Progress]:
        """A local activity saves the rounds through the server. If it fails, an ordinary one does its work."""
        handle: workflow.ActivityHandle[Progress] = workflow.start_local_activity(
            messages.BEGIN,
            args=[task, *origin, self._head],
            result_type=Progress,
            start_to_close_timeout=timedelta(seconds=3),
            retry_policy=RetryPolicy(maximum_attempts=1),
        )

        def done(_: object) -> None:
            if not (handle.cancelled() or handle.exception()):
                self._replies.append(handle)
            elif task.payload.data:
                self._sync = self._start(messages.OPEN, messages.CONTROL, task, *origin)
            else:
                self._sync, self._must_sync = None, True

        handle.add_done_callback(done)
        return handle

    def _set_timer(self) -> None:
        """A timer that is early only costs a `sync`, so it is replaced only by an earlier one."""
        wake_at = self._latest and self._latest.wake_at
        if not wake_at or self._sync or (self._timer and self._timer[0] <= wake_at):
            return
        if self._timer:
            self._timer[1].cancel()
        self._timer = wake_at, asyncio.create_task(self._sleep(wake_at))

    async def _sleep(self, until: float) -> None:
        await workflow.sleep(max(until - workflow.time(), 0.05))
        self._timer, self._must_sync = None, True


class OneArgument(Interceptor):
    """Fails a RunTask that was started with several. Left to the SDK, it would be retried in silence for ever."""

    class _Inbound(WorkflowInboundInterceptor):
        async def execute_workflow(self, input: ExecuteWorkflowInput) -> Any:
            if input.type is RunTask and len(input.args) > 1:
                message = f"{len(input.args)} arguments were given. {_USAGE}"
                raise ApplicationError(message, type="Refused", non_retryable=True)
            return await super().execute_workflow(input)

    def workflow_interceptor_class(self, input: WorkflowInterceptorClassInput) -> type[WorkflowInboundInterceptor]:
        return self._Inbound


def _conclude(summary: dict[str, Any]) -> dict[str, Any]:
    """Give an ended run's summary as the workflow's result, or fail the workflow so that its caller does not go on."""
    if summary["status"] == "failed":
        error_type, ending = messages.RUN_FAILED, "failed"
    elif summary["status"] == "cancelled" and workflow.info().parent:
        error_type, ending = messages.RUN_CANCELLED, "was cancelled"
    else:
        return summary
    if not workflow.patched("fail-with-the-run"):  # a history from before this rule is being replayed
        return summary
    message = f'Run "{summary["id"]}" {ending}. {summary.get("reason") or ""}'.strip()
    # A retry would have the same id, and so would only find the same ended run.
    raise ApplicationError(message[:_MAX_MESSAGE], summary, type=error_type, non_retryable=True)


def _result(handle: workflow.ActivityHandle[Progress]) -> Progress:
    try:
        return handle.result()
    except ActivityError as error:  # only a refusal is not retried
        if is_cancelled_exception(error) or not isinstance(error.cause, ApplicationError):
            raise
        message = _NOTHING_TO_RUN if error.cause.type == "NoSuchRun" else error.cause.message
        raise ApplicationError(message, type=error.cause.type, non_retryable=True) from None


def _traceparent() -> str | None:
    """As the tracing interceptor of any Temporal SDK sends it."""
    header = workflow.info().headers.get("_tracer-data")
    found = re.search(rb'"traceparent" *: *"([0-9a-f-]{55})"', header.data) if header else None
    return found[1].decode() if found else None


def _scheduled_at() -> str | None:
    for pair in workflow.info().typed_search_attributes:
        if pair.key.name == "TemporalScheduledStartTime":
            return str(pair.value.isoformat())
    return None
