"""What belongs to no single run: stored tasks, schedules, tokens and pruning."""

from typing import Literal

from replan.client.types.base import TypedResult, field

Role = Literal["viewer", "submitter", "operator"]


class StoredTask(TypedResult):
    """A reference to a task, which the workflow `RunTask` takes as its argument."""

    stored: str = field("The digest under which the task is kept.")


class Schedule(TypedResult):
    """A task that runs by a cron line, or at an interval."""

    name: str = field("The schedule's name.")
    goal: str | None = field("The task's goal.")
    cron: str | None = field("Its cron line, if it has one.")
    every: int | None = field("Its interval in seconds, if it has one.")
    timezone: str | None = field("The time zone of its cron line.")
    paused: bool = field("Whether it is paused in Temporal.")
    next_at: float | None = field("When it is next due.")
    window: int = field("By how many seconds a run may start late.")
    runs: int = field("How many runs it has started.")
    skipped: int = field("How many times were skipped, as the run before was still live.")
    missed: int = field("How many times were missed while Replan was down.")
    last_run: str | None = field("The id of its latest run.")


class Token(TypedResult):
    """A token for the console and the HTTP API, without its secret."""

    name: str = field("The token's name.")
    role: Role = field("What it may do.")
    created_at: float = field("When it was made.")


class Pruned(TypedResult):
    """What a prune deleted, or would delete."""

    runs: int = field("How many runs.")
    stored_tasks: int = field("How many stored tasks.")
    blobs: int = field("How many blobs.")
    bytes: int = field("The size of all that.")
    spared_bytes: int = field("The size of blobs that nothing refers to, but that are too new to be sure of it.")
    dry_run: bool = field("If true, nothing was deleted.")
