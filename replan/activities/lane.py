"""Running the nodes under one ticket."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import structlog
from structlog.contextvars import bound_contextvars

from replan.activities import model_steps, node_steps
from replan.activities.search import search_steps
from replan.activities.step import EndingRule, Step, WorkerResources
from replan.common.text import storable, trim
from replan.models.gateway import Unbilled
from replan.plans.core.claims import Claim, Stale, holds
from replan.plans.errors import Fault
from replan.plans.execution import interruptions, lanes
from replan.plans.execution.assignments import Assignment
from replan.plans.execution.lanes import Holder
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.runtime import telemetry
from replan.runtime.identity import has_died
from replan.runtime.masking import Mask
from replan.storage import workers

log = structlog.get_logger()

MAX_SECONDS = 10
"""After this a lane takes no more nodes, so that a long plan of quick nodes comes back to the workflow."""
_LOOK_SECONDS, _LOOKS = 0.3, 5
"""A silent holder is looked at this often before it is taken for dead."""
_UNEXPECTED_TRIES = 3

_Ended = tuple[list[Assignment], tuple[int, int], str]
"""What a step's commit gives: the nodes to go on with, what the workflow may have to hear, and the node's state."""


def _ask(step: Step) -> Awaitable[EndingRule | None]:
    mending = step.work.mending
    return search_steps.mend(step) if mending and mending.search else model_steps.ask(step)


_STEPS: dict[str | None, Callable[[Step], Awaitable[EndingRule | None]]] = {
    "run": node_steps.attempt,
    "diagnose": node_steps.diagnose,
    "reconcile": node_steps.reconcile,
    "undo": node_steps.undo,
    "ask": _ask,
    "probe": model_steps.probe,
}


class Elsewhere(Exception):
    """This worker cannot run the ticket now. Waiting would hold a slot, so Temporal is to offer it again."""


def as_fault(error: Exception, mask: Mask, **where: str) -> Fault:
    """Log an error, and put it in words that may be stored."""
    if isinstance(error, Fault):
        fault = error
        log.warning("fault", **where, error=str(error))
    else:
        fault = Fault(f"Replan met an unexpected error: {error!r}")
        log.error("unexpected error", **where, exc_info=error)
    return Fault(trim(storable(mask.text(str(fault))), 2000), curable=fault.curable, retry_after=fault.retry_after)


class Lane:
    def __init__(
        self,
        resources: WorkerResources,
        worker: str,
        run: str,
        ticket: int,
        on_news: Callable[[], object],
        on_timeout: Callable[[float], object],
    ) -> None:
        """`on_news` is called when a commit has left work for the workflow while this lane goes on.

        `on_timeout` is called with a node's timeout before that node begins, if it is the lane's longest so far.
        """
        self.run, self.ticket = run, ticket
        self.report: Json = {}
        self.closes_at = math.inf
        self.checked = 0  # the trail position at which its claims were last known to hold
        self.timeout = 0.0  # the longest among its nodes
        self.effect: str | None = None  # the node whose outside effect or undo it runs
        self.on_news, self._on_timeout = on_news, on_timeout
        self._resources, self._worker = resources, worker
        self._journal = resources.store.journal
        self._steps: dict[Claim, asyncio.Task[None]] = {}
        self._group = asyncio.TaskGroup()
        self._unended: set[str] = set()  # nodes whose work may go on although its call was given up
        self._take = 0
        self._news: tuple[int, int] | None = None

    @property
    def has_claim(self) -> bool:
        return bool(self._take)

    async def work(self) -> None:
        """Take the ticket, from a dead worker if need be, and run its nodes until none is left."""
        assignments = await self._acquire()
        self.closes_at = min(self.closes_at, time.monotonic() + MAX_SECONDS)
        if not assignments:
            return
        setup, about = assignments[0].setup, {"replan.run": self.run, "replan.ticket": str(self.ticket)}
        span = telemetry.span("lane", {**about}, parent=telemetry.parent_of(self.run, setup))
        with span, bound_contextvars(**telemetry.in_logs(self.run, setup)):
            async with self._group:
                self._begin(assignments)

    def leave(self, run: Run) -> None:
        """The rule that ends a lane: give back whatever it still holds."""
        for id in list(run.tickets.get(self.ticket, ())):
            record = run.nodes[id]
            if record.worker == self._worker:
                claim = Claim(id, self.ticket, record.take, record.since)
                interruptions.let_go(run, claim, over=id not in self._unended)

    def stop_stale(self, run: Run) -> None:
        """Cancel the steps whose nodes were revoked, cancelled or taken over."""
        self.checked = run.seq
        for claim, task in self._steps.items():
            if not holds(run, claim) and not task.cancelling():
                task.cancel()

    async def _acquire(self) -> list[Assignment]:
        taken = await self._journal.apply(self.run, self._take_over)
        silent, looked = 0, time.monotonic()
        while isinstance(taken, Holder):
            # Temporal has given up on an earlier activity, but its worker may well be at work still.
            holder, died = taken, has_died(taken.worker)
            # A worker that is alive keeps the ticket. If it has lost its lane, it takes the ticket back itself.
            is_other = holder.worker != self._worker
            if is_other and not died and await workers.is_alive(self._resources.store.database, holder.worker):
                raise Elsewhere(f"The worker {holder.worker} is still running it.")
            # After an outage of the database every worker seems silent, so the count starts again.
            outage, looked = time.monotonic() - looked > workers.SILENCE.total_seconds(), time.monotonic()
            silent = 0 if outage else silent + 1
            if died or silent >= _LOOKS:
                log.warning("taking over", run=self.run, ticket=self.ticket, worker=holder.worker)
                taken = await self._journal.apply(self.run, partial(self._take_over, dead=holder, died=died))
            else:
                await asyncio.sleep(_LOOK_SECONDS)
                taken = await self._journal.apply(self.run, self._take_over)
            if taken != holder:
                silent = 0
        return taken

    def _take_over(self, run: Run, dead: Holder | None = None, died: bool = False) -> list[Assignment] | Holder:
        # A command dies with its worker; a call to another process may not.
        over = died and all(self._ends_here(run, id) for id in run.tickets.get(self.ticket, ()))
        self._news = run.header.issued, len(run.timers)
        return lanes.take(run, self.ticket, self._worker, dead, over)

    def _ends_here(self, run: Run, id: str) -> bool:
        node = run.node(id)
        tool = node.undo.tool if node.undo and run.nodes[id].step == "undo" else node.tool
        return tool is None or self._resources.runner.toolbox.dies_with_worker(tool)

    def _begin(self, assignments: list[Assignment]) -> None:
        for work in assignments:
            self._take, self.checked = work.claim.take, 0
            if work.node.timeout > self.timeout:
                self.timeout = work.node.timeout
                self._on_timeout(self.timeout)
            if work.node.outside and work.record.step in ("run", "undo"):
                self.effect = work.node.id
            self._steps[work.claim] = self._group.create_task(self._step(work))

    async def _step(self, work: Assignment) -> None:
        is_quick = work.record.step == "run" and work.record.quick
        ended = await (self._do(work) if is_quick and not telemetry.exporters else self._observed(work, is_quick))
        if ended:
            following, news, _ = ended
            self._begin(following)
            if self._steps and news != self._news:
                self._news = news
                self.on_news()

    async def _observed(self, work: Assignment, is_quick: bool) -> _Ended | None:
        id, step, began = work.node.id, work.record.step, time.monotonic()
        about = {"replan.run": self.run, "replan.node": id, "replan.step": step, "replan.author": work.author}
        with telemetry.span(f"{step} {id}", {**about}) as span, bound_contextvars(node=id):
            ended = await self._do(work)
            state = span["replan.state"] = ended[2] if ended else "given back"
            span["error.type"] = "failed" if (step, state) == ("run", "failed") else None
            if not is_quick:
                log.info("step ended", step=step, state=state, seconds=round(time.monotonic() - began, 3))
        return ended

    async def _do(self, work: Assignment) -> _Ended | None:
        try:
            outcome = await self._outcome(work)
        except Stale:
            return None
        finally:
            del self._steps[work.claim]  # from here on nothing may cancel it: its commit may hand it more nodes
        if outcome is None:
            return None
        try:
            return await self._journal.apply(self.run, partial(self._end_step, work, outcome))
        except Stale:
            return None
        except Exception as error:
            with suppress(Stale):
                await self._journal.apply(self.run, self._blame(work, error))
            return None

    async def _outcome(self, work: Assignment) -> EndingRule | None:
        if work.node.outside:
            tools = [action.tool for action in (work.node, work.node.undo) if action and action.tool]
            if not all(map(self._resources.runner.toolbox.ends_with_call, tools)):
                self._unended.add(work.node.id)
        try:
            return await _STEPS[work.record.step](Step(self._resources, work, self.report))
        except Stale:
            raise
        except Exception as error:
            return self._blame(work, error)

    def _end_step(self, work: Assignment, outcome: EndingRule, run: Run) -> _Ended:
        outcome(run)
        record = run.nodes.get(work.node.id)
        goes_on = work.record.step == "run" and work.record.quick and time.monotonic() < self.closes_at
        following = lanes.absorb(run, work.claim, self._worker) if goes_on else []
        tickets = run.header.issued + 1 if run.due else run.header.issued  # work that is due is about to get one
        return following, (tickets, len(run.timers)), record.state if record else "replaced"

    def _blame(self, work: Assignment, error: Exception) -> EndingRule:
        """Whatever went wrong here was not the node's doing."""
        patience = interruptions.MAX_FAULTS if isinstance(error, Fault) else _UNEXPECTED_TRIES
        fault = as_fault(error, self._resources.store.mask, run=self.run, node=work.node.id)
        unbilled = isinstance(error, Unbilled)
        return lambda run: interruptions.fault(run, work.claim, fault, unbilled=unbilled, patience=patience)
