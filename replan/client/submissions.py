"""Handing tasks in."""

import asyncio
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from replan.client.base import Base
from replan.client.tasks import TaskSource, ValidTask, read_task
from replan.client.types.administration import StoredTask
from replan.plans.spec.task import Git, Task
from replan.plans.spec.values import bind_params, lasting
from replan.plans.state.records import Json
from replan.runtime import telemetry
from replan.services import resubmissions, submissions


def _inherited() -> str | None:
    """The span of whatever started this process, as a CI job may name it."""
    return os.environ.get("TRACEPARENT") if telemetry.exporters else None


def new_id() -> str:
    return secrets.token_hex(6)


async def read_with_params(
    task: TaskSource, params: Mapping[str, Any] | None, text: bool
) -> tuple[Task, Path | None, Json]:
    valid, base = await asyncio.to_thread(read_task, task) if isinstance(task, str | os.PathLike) else read_task(task)
    return valid, base, bind_params(valid, params or {}, text=text)


def check_submission(
    task: TaskSource, *, id: str | None = None, params: Mapping[str, Any] | None = None, text: bool = False
) -> ValidTask:
    """Refuse what can be refused with no server."""
    valid = read_task(task)
    bind_params(valid.task, params or {}, text=text)
    if id is not None:
        submissions.check_run_id(id)
    return valid


class Submissions(Base):
    async def submit(
        self, task: TaskSource, *, id: str | None = None, params: Mapping[str, Any] | None = None, text: bool = False
    ) -> str:
        """Start a run, and give its id. The same `id` again gives that run, or is refused if the task or files differ.

        With `text`, the values of `params` are strings as they were typed, and are read by their schemas.
        """
        valid, base, bound = await read_with_params(task, params, text)
        trace = None if telemetry.current() else _inherited()
        return await self._submit(valid, bound, params or {}, id, base=base, trace=trace)

    async def submit_remote(
        self,
        data: bytes,
        *,
        params: Mapping[str, Any] | None = None,
        id: str | None = None,
        by: str,
        text: bool = False,
        trace: str | None = None,
    ) -> str:
        """`submit`, for the YAML or JSON of someone who may read only the folders in REPLAN_WORKSPACE_ROOTS."""
        from replan.plans.loading import load

        valid = await asyncio.to_thread(load, data, "task")
        bound = bind_params(valid, params or {}, text=text)
        roots = self.store.settings.workspace_roots
        return await self._submit(valid, bound, params or {}, id, roots=roots, by=by, trace=trace)

    async def _submit(
        self,
        valid: Task,
        bound: Json,
        given: Mapping[str, Any],
        id: str | None,
        *,
        base: Path | None = None,
        roots: Sequence[Path] | None = None,
        by: str | None = None,
        trace: str | None = None,
    ) -> str:
        store, dated = self.store, submissions.left_to_dates(valid, bound, given)
        if id is not None:
            submissions.check_run_id(id)
            if await submissions.earlier_setup(store, id, valid, bound, dated):
                workspace = await submissions.take_in(store, valid, base=base, roots=roots)
                await resubmissions.check_workspace(store, id, workspace.tree)
                return id
        temporal = await self.temporal()  # a server that cannot be reached is reported before anything is stored
        workspace = await submissions.take_in(store, valid, base=base, roots=roots)
        run, caller = id or new_id(), submissions.Caller(dated, temporal if id else None)
        if position := await submissions.submit(store, run, valid, bound, workspace, caller, by=by, trace=trace):
            await self._deliver(run, position, new=True)
        return run

    async def store_task(
        self, task: TaskSource, *, params: Mapping[str, Any] | None = None, text: bool = False
    ) -> StoredTask:
        """Keep a task, with its folder as it is now, and give a reference that `RunTask` takes in its place."""
        valid, base, bound = await read_with_params(task, params, text)
        plain = valid.plain()
        submissions.checked_text(self.store, plain, bound)
        is_remote = isinstance(valid.workspace, Git) and not ((base or Path()) / valid.workspace.git).exists()
        workspace = None if is_remote else await submissions.take_in(self.store, valid, base=base, roots=None)
        stored = submissions.Stored(plain, lasting(valid, bound, params), workspace)
        return StoredTask(stored=await submissions.keep_stored(self.store, stored))
