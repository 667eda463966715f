"""All that passes between the workflow and its activities. It is in Temporal's history, so it is a stored format."""

from dataclasses import dataclass
from typing import Any

RUN_TASK, WAKE = "RunTask", "wake"
BEGIN, OPEN, SYNC, LANE, ABANDON = "begin", "open", "sync", "lane", "abandon"
RUN_FAILED, RUN_CANCELLED = "RunFailed", "RunCancelled"  # types of the errors with which the workflow fails
HEAD = "replan.head"  # a key of the workflow's memo
SCHEDULE = "replan.schedule"  # a key of the memo that a schedule gives its workflows
NODES, CONTROL = "nodes", "control"
BUY_REPLY, CALL = "BuyReply", "call"
SCORE_CANDIDATES, SCORE, VERIFIERS = "ScoreCandidates", "score", "verifiers"


def task_queue(base: str, queue: str) -> str:
    """Ordinary nodes share the workflow's own task queue, which lets Temporal hand them over eagerly."""
    return base if queue == NODES else f"{base}.{queue}"


@dataclass
class Head:
    """A place in a run's trail that a worker has vouched for."""

    seq: int
    hash: str
    adopted: int  # how many events were stored before any worker saw the run


@dataclass
class Progress:
    """A run as one commit left it."""

    seq: int
    head: str
    after: int  # `lanes` has every open ticket above this one...
    issued: int  # ...and up to this one
    lanes: list[tuple[int, str, str]]  # ticket, queue, label
    wake_at: float | None = None
    summary: dict[str, Any] | None = None  # once the run has ended
    vouched: Head | None = None  # None if the trail does not continue Temporal's head
    rests: bool = False  # the run has ended or waits, so its head goes into the memo
    quick: bool = False  # all that is to be done now is one lane of quick nodes, which no worker has taken
