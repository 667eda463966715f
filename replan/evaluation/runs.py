"""An evaluation's runs. Each has an id that follows from what it does, so the engine is the only record of progress."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import NamedTuple

from replan.client.client import Client
from replan.client.tasks import ValidTask
from replan.client.types.runs import Event, Summary
from replan.common.text import digest
from replan.plans.core.model_calls import NO_MODEL
from replan.plans.errors import Fault, ReplanError
from replan.plans.state.lifecycle import ENDED
from replan.storage.runs.loader import NoSuchRun

PATIENCE = 5
"""Faults in a row that stop an evaluation. The engine itself would go on trying for many minutes."""

Prepare = Callable[[], AbstractAsyncContextManager[ValidTask]]


class Unfinished(Exception):
    """A run that is needed has not ended, and none may be started."""


class Ended(NamedTuple):
    summary: Summary
    events: list[Event]


def _fault(summary: Summary) -> str | None:
    """Why a run says nothing about its strategy."""
    if summary.status not in ("accepted", "failed"):
        return f"It is {summary.status}."
    if any(node.search and node.search.stopped == NO_MODEL for node in summary.nodes):
        return "Its worker has no model. Set REPLAN_MODEL."
    return next((each.message for each in summary.escalations if each.reason == "fault"), None)


def _stop(id: str, why: str) -> Fault:
    return Fault(
        f"The evaluation has stopped at run {id}, which does not count as a miss. {why}\n"
        "Mend the cause, and give the same command to go on from there."
    )


class Runs:
    def __init__(self, client: Client, say: Callable[[str], None], *, may_start: bool) -> None:
        self.client, self._say, self._may_start = client, say, may_start

    async def ended(self, kind: str, identity: object, prepare: Prepare) -> Ended:
        """The run that has this identity, which is started only if there is none."""
        id, summary = await self._latest(f"{kind}-{digest(identity)[:16]}")
        if summary is None or summary.status not in ENDED:
            if not self._may_start:
                raise Unfinished
            if summary is None:
                await self._submit(id, prepare)
            summary = await self._follow(id)
            if why := _fault(summary):
                raise _stop(id, why)
        return Ended(summary, await self.client.events(id))

    async def _latest(self, stem: str) -> tuple[str, Summary | None]:
        """A run that a fault or a cancel has ended is passed over for the next number."""
        number = 1
        with suppress(NoSuchRun):
            while (summary := await self.client.show(f"{stem}-{number}")).status in ENDED and _fault(summary):
                number += 1
            return summary.id, summary
        return f"{stem}-{number}", None

    async def _submit(self, id: str, prepare: Prepare) -> None:
        try:
            async with prepare() as task:
                await self.client.submit(task, id=id)
        except OSError as error:
            raise ReplanError(f"The workspace of run {id} cannot be made: {error}") from None

    async def _follow(self, id: str) -> Summary:
        faults, said = 0, set[str]()
        async for update in self.client.follow(id, after=len(await self.client.events(id))):
            for event in update.events:
                if event.kind == "model.answered":
                    faults = 0
                elif event.kind == "node.fault":
                    faults += 1
                if faults >= PATIENCE:
                    raise _stop(id, event["message"])
            for report in update.reports:
                if report.fraction is not None and report.text not in said:  # a download, which is long
                    said.add(report.text)
                    self._say(report.text)
        return update.summary
