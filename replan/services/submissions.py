"""Submission, which is the same behind every door: take the workspace in, bind the tools, store the run."""

import asyncio
import re
import secrets
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from replan.common.files import Tree
from replan.common.text import canonical, storable
from replan.plans.core import effects
from replan.plans.errors import Refused
from replan.plans.execution import submission
from replan.plans.spec.task import MAX_TASK_BYTES, Git, Task
from replan.plans.spec.validation import TOO_LARGE
from replan.plans.spec.values import default_of, is_relative
from replan.plans.state import run_transitions
from replan.plans.state.records import Json, Setup
from replan.plans.state.run import Run
from replan.runtime import telemetry
from replan.runtime.identity import user_name
from replan.services import resubmissions, strategies
from replan.services.store import Store
from replan.storage import stored_tasks, workers
from replan.workspace import folders

if TYPE_CHECKING:
    from temporalio.client import Client as Temporal

_RUN_ID = re.compile(r"\w[\w.:@+-]{0,199}")
_LOGIN = re.compile(r"(?:(?<=^http://)|(?<=^https://))[^/]*@")
_BIG_PLAN = 2000


class Workspace(msgspec.Struct, frozen=True):
    tree: Tree
    folder: str | None = None
    commit: str | None = None


class Stored(msgspec.Struct, frozen=True):
    """A task that is kept as a blob, for a Temporal client or a schedule to refer to. It is a stored format."""

    task: Json
    params: Json
    workspace: Workspace | None  # None if it is taken in at each run: a git URL, or any in a schedule
    # The reference is this record's digest, and whoever has it can run the task with all the worker's rights.
    nonce: str = msgspec.field(default_factory=secrets.token_hex)
    timezone: str | None = None  # of its schedule, in which a parameter's `today` is meant


class Caller(msgspec.Struct, frozen=True):
    """What tells a caller's retry, and its earlier use of an id, from a new submission."""

    dated: tuple[str, ...]  # the parameters that it left to a default such as `today`
    temporal: "Temporal | None" = None  # where to look for an earlier use, if it chose the id
    execution: str | None = None  # Temporal's run id, if it is a workflow

    def has_stored(self, setup: Setup) -> bool:
        """Whether an earlier try of the same workflow stored this run. Its workspace may have changed since."""
        return self.execution is not None and setup.execution == self.execution


def check_run_id(id: str) -> None:
    if not _RUN_ID.fullmatch(id):
        raise Refused(f"{id[:220]!r} cannot be a run's id. Use up to 200 letters, digits and _ . : @ + -")


async def take_in(store: Store, task: Task, *, base: Path | None, roots: Sequence[Path] | None) -> Workspace:
    """Store a task's workspace. `roots` is None for a submitter who can read this machine's disk anyway."""
    from replan.workspace import git
    from replan.workspace.snapshot import snapshot

    forbidden, settings = store.mask.forms, store.settings
    if isinstance(task.workspace, Git):
        url = task.workspace.git
        if base is not None and (base / url).exists():
            url = str((base / url).resolve())
        tree, commit = await git.fetch(
            store.trees, url, task.workspace.ref, task.include, roots=roots, forbidden=forbidden
        )
        return Workspace(tree, commit=commit)
    folder = None
    if task.workspace is not None:
        if roots is None:
            folder = folders.local(task.workspace, base)
        elif Path(task.workspace).is_absolute():
            folder = folders.inside(Path(task.workspace), roots)
        else:
            raise Refused("A task that is sent to a worker must name its workspace by an absolute path or a git URL.")
    tree = await snapshot(
        store.trees, folder, task.include, skip=[*settings.hidden, settings.cache], forbidden=forbidden
    )
    return Workspace(tree, str(folder) if folder else None)


def _recorded(task: Task) -> Json:
    """A run needs its git URL only to say where its files came from, and its readers must not get the login."""
    plain = task.plain()
    if isinstance(task.workspace, Git):
        plain["workspace"]["git"] = _LOGIN.sub("", task.workspace.git)
    return plain


def checked_text(store: Store, plain: Json, params: Json) -> str:
    text = canonical(plain)
    if len(text) > MAX_TASK_BYTES:
        raise Refused(f"task: {TOO_LARGE}")
    if store.mask.found(text) or store.mask.found(canonical(params)):
        raise Refused("The task or its parameters hold a secret's value, which would be stored. Name it in `secrets`.")
    return text.decode()


def left_to_dates(task: Task, params: Json, given: Collection[str] = ()) -> tuple[str, ...]:
    """The parameters that were not given, and have today's value of a default such as `today`."""
    relative = (name for name, schema in task.params.items() if is_relative(schema) and name not in given)
    return tuple(name for name in relative if params[name] == default_of(task.params[name]))


async def earlier_setup(store: Store, id: str, task: Task, params: Json, dated: tuple[str, ...] = ()) -> Setup | None:
    """The setup of the run that this very task has under this id, if any. Another task under it is refused."""
    return await resubmissions.earlier_setup(store, id, _recorded(task), params, dated)


def _workflow_caller(id: str, task: Task, params: Json) -> Caller:
    """The workflow with this id as the caller, if one of its activities is submitting the task."""
    from temporalio import activity  # slow to import, and commands that only look do without it

    dated = left_to_dates(task, params)
    if activity.in_activity() and activity.info().workflow_id == id:
        return Caller(dated, activity.client(), activity.info().workflow_run_id)
    return Caller(dated)


async def is_submitted(store: Store, id: str, task: Task, params: Json) -> bool:
    """For a workflow's activity: whether its task is stored, with no workspace left for `submit` to compare."""
    caller = _workflow_caller(id, task, params)
    setup = await earlier_setup(store, id, task, params, caller.dated)
    return setup is not None and (task.workspace is None or caller.has_stored(setup))


async def draft(
    store: Store, id: str, task: Task, params: Json, workspace: Workspace, **origin: Any
) -> tuple[Run, str]:
    """A run that is ready to be stored, and its task as text."""
    plain = _recorded(task)
    text = checked_text(store, plain, params)
    own = await workers.strategy_catalog(store.database) if strategies.has_users_own(task) else {}
    strategies.check(task, strategies.from_published(own))
    catalog = await workers.tool_catalog(store.database, set(submission.tools_named(task)))
    setup = Setup(
        {key: value for key, value in plain.items() if key != "nodes"},
        submission.task_digest(msgspec.Raw(text), params),
        workspace.tree,
        params,
        submission.tools_of(task, catalog),
        workspace.folder,
        workspace.commit,
        **origin,
    )
    arguments = (id, task, setup, catalog, time.time(), plain.get("nodes", ()))
    if len(task.nodes) > _BIG_PLAN:  # a worker's heartbeats must go on meanwhile
        return await asyncio.to_thread(submission.create, *arguments), text
    return submission.create(*arguments), text


def submitter(by: str | None, trace: str | None = None) -> dict[str, str | None]:
    """Who submits a run, and under which span. Call it inside `telemetry.submitting`."""
    return {"submitted_by": storable(by or user_name()), "trace": telemetry.current() or telemetry.valid(trace)}


async def hold_if_reused(store: Store, temporal: "Temporal", run: Run) -> None:
    """Make a new run ask before its outside effects, if its caller chose an id that may have been used before."""
    if effects.outside_nodes(run):
        from replan.services.reused_ids import may_have_been_used

        if await may_have_been_used(store, temporal, run):
            run_transitions.mark_id_reused(run)


async def submit(
    store: Store,
    id: str,
    task: Task,
    params: Json,
    workspace: Workspace,
    caller: Caller | None = None,
    /,
    *,
    by: str | None = None,
    trace: str | None = None,
    scheduled_at: str | None = None,
) -> int:
    """Store a new run. Gives the position of its word in the outbox, or 0 if the same submission came first.

    `trace` is the submitter's traceparent.
    """
    caller = caller or _workflow_caller(id, task, params)
    origin = {"scheduled_at": scheduled_at, "dated": caller.dated, "execution": caller.execution}
    with telemetry.submitting(id, trace):
        run, text = await draft(store, id, task, params, workspace, **origin, **submitter(by, trace))
        if caller.temporal:
            await hold_if_reused(store, caller.temporal, run)
        created = store.journal.create(run, text)
        position = run.seq
        if await created:
            return position
    setup = await earlier_setup(store, id, task, params, caller.dated)
    if setup and not caller.has_stored(setup):
        await resubmissions.check_workspace(store, id, workspace.tree)
    return 0


async def keep_stored(store: Store, stored: Stored) -> str:
    digest = await store.blobs.store(canonical(stored))
    await stored_tasks.pin(store.database, digest)
    return digest


async def load_stored(store: Store, digest: str) -> Stored:
    if not await stored_tasks.hold(store.database, digest):
        raise Refused(f"No task is stored as {digest[:80]!r}. `replan store TASK` stores one and prints its reference.")
    return msgspec.json.decode(await store.blobs.load(digest), type=Stored)
