"""Looking at runs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from replan.client.base import Base
from replan.client.graphs import plan_graph
from replan.client.types.escalations import OpenEscalation
from replan.client.types.runs import Event, ListedRun, LogEntry, Summary, WorkerReport
from replan.client.types.searches import Candidate
from replan.plans.errors import Refused
from replan.plans.spec.fields import suggestion
from replan.plans.state.lifecycle import AT_REST, RunStatus
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.reports.redaction import Redactor, may_quote_a_question, redact_candidate, redact_proof
from replan.reports.search_summary import every_candidate
from replan.reports.summary import escalation_summary, summarize
from replan.storage import workers
from replan.storage.runs import queries

if TYPE_CHECKING:
    from networkx import DiGraph

_BLOBS = ("text", "prompt", "log")


@dataclass(frozen=True)
class Update:
    """What `follow` gives at each change of a run."""

    summary: Summary
    events: list[Event]  # since the last update
    reports: list[WorkerReport]


def _logs_in(event: Json) -> list[tuple[str, str | None]]:
    """What an event has to show, each with a title and its blob."""
    attempt = f"attempt {event.get('attempt', 0)}"
    match event["kind"]:
        case "node.verified":
            checks = [(f"check `{v['check']}`", v["log"]) for v in event.get("evidence", ()) if v.get("log")]
            return [(f"{attempt}: {event.get('how', 'verified')}", event.get("log")), *checks]
        case "node.failed":
            failure = event["failure"]
            action = [(f"{attempt}: the action's output", failure["action_log"])] if failure.get("action_log") else []
            return [*action, (f"{attempt}: failed, as {failure['summary']}", failure.get("log"))]
        case "node.probed":
            return [(f"probe `{event['command']}`", event.get("log"))]
        case "node.undo_ended":
            return [("undo", event.get("log"))]
        case "search.candidate" if "why" in event or event["status"] in ("certified", "partial"):
            title = f"candidate {event['number']}"
            fate = f"{title} stopped at {event['status']}: {event['why']}" if "why" in event else None
            return [(f"{title}: {event['status']}", event.get("text")), *([(fate, event.get("log"))] if fate else [])]
        case "search.stopped":
            return [(f"the search stopped: {event['reason']}", None)]
        case "model.answered" if "reply" in event:
            return [("the model's reply", event.get("reply"))]
        case "reply.refused":
            return [(f"the reply was refused: {event['why']}", None)]
        case "node.fault":
            return [(f"fault: {event['message']}", None)]
    return []


def _whole_summary(run: Run) -> Summary:
    """The summary with its sealed checks, as a copy that the caller may keep."""
    return Summary(msgspec.to_builtins(summarize(run, sealed=True)))


class Queries(Base):
    async def show(self, run: str, *, sealed: bool = True) -> Summary:
        """The run's summary. With `sealed=False`, sealed checks are left out."""
        return Summary(await self._report(await self.find(run), lambda state: summarize(state, sealed=sealed)))

    async def graph(self, run: str) -> "DiGraph[str]":
        """The run's current plan as a networkx graph, with an edge from each parent to its child.

        A node's attributes are the fields of its `NodeSummary` but `id` and `needs`, with None for those it lacks.
        The graph's own are the run's `id`, `goal`, `status` and `revision`. It is a copy: the run does not follow it.
        """
        return await asyncio.to_thread(plan_graph, await self.show(run))

    async def runs(
        self, *, status: RunStatus | None = None, limit: int = 50, search: str = "", offset: int = 0
    ) -> list[ListedRun]:
        """The latest runs, newest first. Each word of `search` must be in the goal, or start the id."""
        found = await queries.list_runs(self.store.database, status=status, limit=limit, search=search, offset=offset)
        return list(map(ListedRun, found))

    async def inbox(self, *, limit: int | None = None, offset: int = 0, sealed: bool = True) -> list[OpenEscalation]:
        """Every open escalation with its proof, oldest first. With `sealed=False`, sealed checks are left out."""
        found = await queries.open_escalations(self.store.database, limit=limit, offset=offset)
        asked = [
            {**escalation_summary(name, escalation), "run": run, "goal": goal, "proof": escalation.proof}
            for run, goal, name, escalation in found
        ]
        return list(map(OpenEscalation, asked if sealed else await self._redacted(asked)))

    async def _redacted(self, inbox: list[Json]) -> list[Json]:
        runs = {asked["run"] for asked in inbox if may_quote_a_question(asked)}
        redactors = {run: await self.store.journal.read(run, Redactor) for run in runs}
        inbox = [redactors[asked["run"]].escalation(asked) if asked["run"] in runs else asked for asked in inbox]
        return [asked | {"proof": redact_proof(asked["proof"])} for asked in inbox]

    async def inbox_size(self) -> int:
        """How many escalations are open."""
        return await queries.count_open_escalations(self.store.database)

    async def live_log(self, run: str, node: str) -> str | None:
        """The end of what a node's action has printed, while it runs."""
        held = await workers.held(self.store.database, await self.find(run))
        logs = (report.get("logs", {}) for tickets in held.values() for report in tickets.values())
        return next((each[node] for each in logs if node in each), None)

    async def events(
        self, run: str, *, node: str | None = None, after: int = 0, limit: int | None = None, sealed: bool = True
    ) -> list[Event]:
        """The run's trail, or one node's part of it. With `sealed=False`, sealed checks are left out."""
        events = []
        async for event in queries.trail(self.store.database, await self.find(run), node=node, after=after):
            events.append(msgspec.json.decode(event.body))
            if len(events) == limit:
                break
        if not sealed:
            redactor = await self._read(run, Redactor)
            events = [redactor.event(event) for event in events]
        return list(map(Event, events))

    async def logs(
        self, run: str, node: str, *, errors: str = "backslashreplace", sealed: bool = True
    ) -> list[LogEntry]:
        """All that a node's attempts, checks, probes and model calls printed, in order. `errors` is `decode`'s.

        With `sealed=False`, what sealed checks printed is left out.
        """
        events = await self.events(run, node=node, sealed=sealed)
        if not events and node not in (known := await self._read(run, lambda state: list(state.nodes))):
            raise Refused(f'Run {run} has no node "{node}".{suggestion(node, known)}')
        logs = []
        for event in events:
            for title, digest in _logs_in(event):
                text = (await self.store.blobs.load(digest)).decode(errors=errors) if digest else ""
                logs.append(LogEntry(at=event.at, title=title, text=text))
        if live := await self.live_log(run, node):
            logs.append(LogEntry(at=time.time(), title="still running; the latest output", text=live, live=True))
        return logs

    async def candidates(self, run: str, node: str, *, sealed: bool = True) -> list[Candidate]:
        """Every candidate of a node's searches, with its text, its prompt, its scores and the gate that stopped it.

        With `sealed=False`, what sealed checks printed is left out.
        """

        def look(state: Run) -> list[Json]:
            found = every_candidate(state, node)
            if not found and node not in state.nodes:
                raise Refused(f'Run {run} has no node "{node}".{suggestion(node, state.nodes)}')
            return found if sealed else list(map(redact_candidate, found))

        found = await self._read(run, look)
        blobs = await self.store.blobs.get({each[key] for each in found for key in _BLOBS if each[key]})
        for each in found:
            each.update({key: blobs[each[key]].decode(errors="backslashreplace") for key in _BLOBS if each[key]})
            if each["prompt"]:
                request = msgspec.json.decode(each["prompt"])
                each["prompt"] = {"system": request["system"], "user": request["user"]}
        return list(map(Candidate, found))

    async def wait(self, run: str) -> Summary:
        """The summary, once the run has ended or waits for an operator."""
        return await self._at_rest(await self.find(run))

    async def _at_rest(self, id: str) -> Summary:
        ended = await self.store.status_watcher.wait(id)
        return _whole_summary(ended) if ended else await self.store.journal.read(id, _whole_summary)

    async def follow(self, run: str, *, after: int = 0) -> AsyncIterator[Update]:
        """An update for each change, until the run has ended or waits for an operator.

        An `Update` has the `summary`, the `events` since the last update, and the `reports` of workers.
        """
        id, database = await self.find(run), self.store.database
        last: Update | None = None

        def look(state: Run) -> tuple[int, Summary]:
            return state.seq, last.summary if last and state.seq == after else _whole_summary(state)

        while True:
            began = time.monotonic()
            seq, summary = await self.store.journal.read(id, look)
            events = [event for event in await self.events(id, after=after) if event.seq <= seq] if seq > after else []
            held = await workers.held(database, id)
            reports = [WorkerReport(each) for tickets in held.values() for each in tickets.values() if each.get("text")]
            if last is None or events or reports != last.reports:
                last, after = Update(summary, events, reports), seq
                yield last
            if summary.status in AT_REST:
                return
            pause = max(0.05, 4 * (time.monotonic() - began))  # a large plan is drawn less often
            with suppress(TimeoutError):
                await asyncio.wait_for(self.store.status_watcher.wait(id), pause)  # but its end is seen at once
