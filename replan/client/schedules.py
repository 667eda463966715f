"""Running a task again and again. The schedule is Temporal's, and names a stored task."""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote
from zoneinfo import available_timezones

from replan.client.base import Base
from replan.client.submissions import read_with_params
from replan.client.tasks import TaskSource
from replan.client.types.administration import Schedule
from replan.common.text import printable, trim
from replan.plans.errors import Refused, ReplanError
from replan.plans.spec.fields import quoted, seconds_in, suggestion
from replan.plans.spec.task import Git, Task
from replan.plans.spec.values import lasting
from replan.plans.state.records import Json
from replan.runtime import messages
from replan.services import submissions
from replan.stack.stack import Stack
from replan.storage import stored_tasks
from replan.storage.runs.loader import NoSuchRun

if TYPE_CHECKING:
    from temporalio.client import ScheduleDescription, ScheduleSpec

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_LISTING_SECONDS = 5


def _seconds(every: float | str) -> int:
    with suppress(ValueError):
        seconds = seconds_in(every)
        if seconds.is_integer():
            return int(seconds)
    raise Refused(f"{quoted(every)} is not an interval. Give whole seconds, ten years at most, as in 90s, 5m or 1d.")


def _refuse_day_with_weekday(cron: str) -> None:
    """Crontab fires when either matches, unless one starts with a star. Temporal fires only when both do."""
    if len(cron.split()) == 1:  # a word such as @daily
        return
    minute, hour, day, month, weekday = cron.split()
    if not day.startswith("*") and not weekday.startswith("*"):
        by_day, by_weekday = quoted(f"{minute} {hour} {day} {month} *"), quoted(f"{minute} {hour} * {month} {weekday}")
        raise Refused(
            f"{quoted(cron)} has both a day and a weekday. In crontab that means either of them, but in Temporal it "
            f"means both. For either, make two schedules: {by_day} and {by_weekday}. For both, use the first, and "
            "have the task test the weekday."
        )


def _spec(cron: str | None, every: float | str | None, timezone: str | None) -> "ScheduleSpec":
    from temporalio.client import ScheduleIntervalSpec, ScheduleSpec

    if every is not None and cron is None:
        if timezone is not None:
            raise Refused("A time zone goes with `cron`. An interval is the same in every zone.")
        return ScheduleSpec(intervals=[ScheduleIntervalSpec(timedelta(seconds=_seconds(every)))])
    if cron is None or every is not None:
        raise Refused('Give either `cron`, such as "0 3 * * *", or `every`, such as 15m.')
    if not (cron.isascii() and cron.isprintable() and (len(cron.split()) == 5 or re.fullmatch(r"@[a-z]+", cron))):
        raise Refused(f"{quoted(cron)} is not a cron line. Give five fields: minute, hour, day, month and weekday.")
    _refuse_day_with_weekday(cron)
    if timezone and timezone not in (zones := available_timezones()):
        hint = suggestion(timezone, zones) or " Give an IANA name, such as Europe/Paris."
        raise Refused(f"{quoted(timezone)} is an unknown time zone.{hint}")
    return ScheduleSpec(cron_expressions=[cron], time_zone_name=timezone or None)


def _local_repository(url: str, base: Path) -> Path | None:
    if url.startswith("file://"):
        return Path(unquote(url.removeprefix("file://")))
    return base / url if not re.match("[^/]*:", url) or (base / url).exists() else None


class Schedules(Base):
    async def schedule(
        self,
        task: TaskSource,
        *,
        name: str,
        cron: str | None = None,
        every: float | str | None = None,
        timezone: str | None = None,
        params: Mapping[str, Any] | None = None,
        text: bool = False,
    ) -> Schedule:
        """Run a task by a cron line or at an interval, and give the schedule as `schedules` lists it.

        Each run takes the workspace in anew. A time that comes while the run before is still live is skipped.
        """
        if not _NAME.fullmatch(name):
            raise Refused(f"{quoted(name)} cannot be a schedule's name. Use up to 100 of A-Z a-z 0-9 _ . -")
        spec = _spec(cron, every, timezone)
        valid, base, bound = await read_with_params(task, params, text)
        valid = self._anchored(valid, base or Path.cwd())
        # A rehearsal, so that what would refuse every run is heard of now and not tonight.
        workspace = await submissions.take_in(self.store, valid, base=None, roots=None)
        await submissions.draft(self.store, name, valid, bound, workspace)
        stored = submissions.Stored(valid.plain(), lasting(valid, bound, params), None, timezone=timezone)
        reference = await submissions.keep_stored(self.store, stored)
        await stored_tasks.hold(self.store.database, reference)
        memo = {"goal": trim(valid.goal, 1000), "cron": cron, "timezone": cron and (timezone or "UTC")}
        summary = await self._create(name, spec, reference, memo | {"every": every and _seconds(every)})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LISTING_SECONDS):  # Temporal's listing lags
                while name not in await self._names():
                    await asyncio.sleep(0.05)
        return summary

    async def schedules(self) -> list[Schedule]:
        """Every schedule that starts runs on this task queue, by name."""
        return [await self._summary(found) async for found in self._described() if self._is_ours(found)]

    async def unschedule(self, name: str) -> None:
        """Runs that it has started go on."""
        await self._existing(name)
        await (await self.temporal()).get_schedule_handle(name).delete()

    async def run_schedule(self, name: str) -> str:
        """Have a schedule start a run now, as if its time had come, and give the run's id."""
        before = (await self._existing(name)).info
        await (await self.temporal()).get_schedule_handle(name).trigger()
        while True:
            now = (await self._existing(name)).raw_description.info
            last_run = now.recent_actions[-1].start_workflow_result.workflow_id if now.recent_actions else ""
            if now.action_count > before.num_actions:
                await self._opened(last_run)
                return last_run
            if now.overlap_skipped > before.num_actions_skipped_overlap:
                raise Refused(f'The last run of "{name}", {last_run}, is still live. Let it end, or cancel it.')
            await asyncio.sleep(0.05)

    async def _summary(self, found: "ScheduleDescription") -> Schedule:
        from replan.services import missed_times, schedules

        memo, next_times = await found.memo(), found.info.next_action_times
        return Schedule(
            name=found.id,
            **{key: memo.get(key) for key in ("goal", "cron", "every", "timezone")},
            paused=found.schedule.state.paused,
            next_at=next_times[0].timestamp() if next_times else None,
            window=int(schedules.window_of(found).total_seconds()),
            **asdict(await missed_times.counts(await self.temporal(), found)),
        )

    async def _opened(self, id: str) -> None:
        """Wait for a worker to store the run. A workflow that fails before then says why."""
        from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError

        workflow = (await self.temporal()).get_workflow_handle(id)
        while True:
            is_over = (await workflow.describe()).status != WorkflowExecutionStatus.RUNNING
            with suppress(NoSuchRun):
                return await self.store.journal.read(id, lambda run: None)
            if is_over:
                try:
                    await workflow.result()
                except WorkflowFailureError as error:
                    raise ReplanError(f"The run {id} did not start: {printable(str(error.cause))}") from None
            await asyncio.sleep(0.05)

    async def _existing(self, name: str) -> "ScheduleDescription":
        found = await self._describe(name) if _NAME.fullmatch(name) else None
        if found is None or not self._is_ours(found):
            raise Refused(f"There is no schedule {quoted(name)}.{suggestion(name, await self._names())}")
        return found

    def _anchored(self, task: Task, base: Path) -> Task:
        """The task with its workspace named so that a worker finds it."""
        if isinstance(task.workspace, str):
            return task.model_copy(update={"workspace": self._shared(base / Path(task.workspace).expanduser())})
        if isinstance(task.workspace, Git) and (path := _local_repository(task.workspace.git, base)):
            return task.model_copy(update={"workspace": task.workspace.model_copy(update={"git": self._shared(path)})})
        return task

    def _shared(self, path: Path) -> str:
        from replan.workspace.folders import inside

        settings = self.store.settings
        try:
            return str(path.resolve() if Stack(settings).is_own() else inside(path.resolve(), settings.workspace_roots))
        except Refused:
            raise Refused(
                f"Each scheduled run takes its workspace in anew, and the workers may not see {str(path)!r}. Use "
                "`workspace: {git: URL}`, or name a folder that they share in REPLAN_WORKSPACE_ROOTS."
            ) from None

    async def _create(self, name: str, spec: "ScheduleSpec", reference: str, memo: Json) -> Schedule:
        from temporalio import client
        from temporalio.service import RPCError, RPCStatusCode

        from replan.services import schedules

        action = client.ScheduleActionStartWorkflow(
            messages.RUN_TASK, {"stored": reference}, id=name, task_queue=self.store.settings.task_queue
        )
        schedule = client.Schedule(action, spec, client.SchedulePolicy(overlap=client.ScheduleOverlapPolicy.SKIP))
        try:
            handle = await (await self.temporal()).create_schedule(name, schedule, memo=memo)
        except client.ScheduleAlreadyRunningError:
            raise Refused(f'The schedule "{name}" exists. Remove it first, or choose another name.') from None
        except RPCError as error:
            kind = Refused if error.status == RPCStatusCode.INVALID_ARGUMENT else ReplanError
            raise kind(f'Temporal did not take the schedule "{name}": {trim(printable(error.message), 300)}') from None
        found = await handle.describe()
        if not found.info.next_action_times:
            await handle.delete()
            raise Refused(f"The cron line {quoted(memo['cron'])} names a day that never comes.")
        adjusted = await schedules.adjust(await self.temporal(), name, self.store.settings.task_queue)
        return await self._summary(adjusted or found)

    def _is_ours(self, found: "ScheduleDescription") -> bool:
        from replan.services import schedules

        return schedules.is_on_queue(found, self.store.settings.task_queue)

    async def _names(self) -> list[str]:
        from replan.services import schedules

        return await schedules.names(await self.temporal())

    async def _described(self) -> AsyncIterator["ScheduleDescription"]:
        for name in await self._names():
            if found := await self._describe(name):
                yield found

    async def _describe(self, name: str) -> "ScheduleDescription | None":
        from replan.services import schedules

        return await schedules.describe(await self.temporal(), name)
