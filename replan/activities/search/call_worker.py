"""Making one of a search's model calls, on a worker of the model's queue."""

import asyncio
import time
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import msgspec
from msgspec.structs import replace

from replan.activities.lane import as_fault
from replan.activities.model_steps import affordable, amounts, used_by
from replan.activities.step import WorkerResources
from replan.common.text import canonical
from replan.models.calls import is_unbilled
from replan.models.gateway import Request, Usage
from replan.plans.core import model_calls
from replan.plans.core.model_calls import Order
from replan.plans.state.records import Amounts, Json, ModelCall
from replan.plans.state.run import Run
from replan.runtime import telemetry
from replan.runtime.faults import fault_point
from replan.runtime.identity import has_died
from replan.storage import workers


def _most(call: ModelCall, usage: Usage) -> Amounts:
    most = amounts(usage)
    if call.meter == "tokens":
        return most | {"output_tokens": usage.output_tokens}
    return {"verifier_tokens": most["tokens"], "usd": most["usd"]}


def _used(call: ModelCall, usage: Usage) -> Amounts:
    if call.meter == "tokens":
        return used_by(usage) | {"model_calls": 1}
    return _most(call, usage) | {"verifier_usd": usage.usd or 0} | ({"unpriced": 1} if usage.usd is None else {})


def _shortened(request: Request, most: int) -> Request:
    if request.max_tokens + request.thinking <= most:
        return request
    thinking = min(request.thinking, max(most // 2, 0))
    return replace(request, thinking=thinking, max_tokens=max(min(most - thinking, request.max_tokens), 1))


class Purchase:
    """It is watched as a lane is: it outlives its activity, reports what it does, and is stopped by Postgres."""

    has_claim = True

    def __init__(self, resources: WorkerResources, worker: str, order: Order) -> None:
        self.run, self.ticket = order.run, f"{order.key}/{order.tries}"
        self.report: Json = {}
        self.checked = 0
        self._resources, self._worker, self._order = resources, worker, order
        self._journal = resources.store.journal
        self._calling: asyncio.Task[None] | None = None

    async def work(self) -> bool:
        """Gives whether this try of the call is over. If not, it has to be looked at again."""
        try:
            await self._work()
        finally:
            over = await self._journal.apply(self.run, self._leave)
        return over

    async def _work(self) -> None:
        call = await self._journal.read(self.run, self._pending)
        if call is None:
            return
        if call.worker is None:
            async with asyncio.TaskGroup() as group:
                self._calling = group.create_task(self._call(call))
        elif not await self._is_at_work(call.worker, call.sent_at):
            await self._journal.apply(self.run, partial(model_calls.abandoned, order=self._order, worker=call.worker))

    def _leave(self, run: Run) -> bool:
        model_calls.abandoned(run, self._order, self._worker)
        return self._pending(run) is None

    def stop_stale(self, run: Run) -> None:
        self.checked = run.seq if self._calling else 0
        if self._calling and self._pending(run) is None:
            self._calling.cancel()

    def _pending(self, run: Run) -> ModelCall | None:
        return model_calls.pending(run, self._order)

    async def _is_at_work(self, worker: str, since: float) -> bool:
        """Temporal has given up on the activity that sent the call, but its worker may yet store the reply."""
        if worker == self._worker or has_died(worker):
            return False
        held = await workers.held(self._resources.store.database, self.run)
        return self.ticket in held.get(worker, ()) or time.time() - since < workers.SILENCE.total_seconds()

    async def _show(self, text: str, fraction: float | None) -> None:
        self.report.update(text=text, fraction=fraction)

    async def _call(self, call: ModelCall) -> None:
        try:
            with await self._span(call):
                await self._ask(call)
        except Exception as error:
            fault, unbilled = as_fault(error, self._resources.store.mask, run=self.run), is_unbilled(error)
            await self._journal.apply(
                self.run, lambda run: model_calls.failed(run, self._order, fault, unbilled=unbilled)
            )

    async def _span(self, call: ModelCall) -> AbstractContextManager[object]:
        if not telemetry.exporters:
            return nullcontext()
        parent = await self._journal.read(self.run, lambda run: telemetry.parent_of(run.id, run.setup))
        return telemetry.span("call", {"replan.run": self.run, "replan.node": call.node}, parent=parent)

    async def _ask(self, call: ModelCall) -> None:
        gateway, blobs, order = self._resources.gateway, self._resources.store.blobs, self._order
        if not gateway.enabled:
            why = "No model is set to search with (REPLAN_MODEL=none)."
            await self._journal.apply(self.run, lambda run: model_calls.refuse(run, order, model_calls.NO_MODEL, why))
            return
        await gateway.ready(self._show)
        assert call.request
        request = msgspec.json.decode(await blobs.load(call.request), type=Request)
        room = await self._journal.read(
            self.run, lambda run: self._pending(run) and model_calls.within_reach(run, call)
        )
        if not room:
            return
        if call.meter == "tokens" and "output_tokens" in room:
            request = _shortened(request, int(room["output_tokens"]))
        request = affordable(gateway, request, {"tokens": room[call.meter], "usd": room["usd"]})
        most = _most(call, gateway.most(request))
        send = partial(model_calls.send, order=order, worker=self._worker, most=most, model=gateway.name)
        if not await self._journal.apply(self.run, send):
            return
        await self._show(f"Asking the model ({gateway.name})", None)
        fault_point("model.before")
        reply = await gateway.ask(request)
        fault_point("model.after")
        stored, used = await blobs.store(canonical(reply)), _used(call, reply.usage)
        await self._journal.apply(self.run, lambda run: model_calls.answered(run, order, stored, used))
