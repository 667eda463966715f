"""Putting a running action's output in its lane's report, which the worker publishes."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from replan.activities.step import Step
from replan.runtime.tail import Tail

_PAUSE = 0.05
"""Output is masked this long after it comes, and not once for each chunk of a flood."""


@contextmanager
def live_log(step: Step) -> Iterator[Callable[[bytes], None]]:
    """Gives what the sandbox is to call with each chunk. It is for actions, which never see sealed files."""
    tail, node = Tail(step.resources.store.mask), step.work.node.id
    due = over = False

    def publish() -> None:
        nonlocal due
        due = False
        if not over:
            step.report.setdefault("logs", {})[node] = tail.text()

    def take(chunk: bytes) -> None:
        nonlocal due
        tail.add(chunk)
        if not due:
            due = True
            asyncio.get_running_loop().call_later(_PAUSE, publish)

    try:
        yield take
    finally:
        over = True
        step.report.get("logs", {}).pop(node, None)
