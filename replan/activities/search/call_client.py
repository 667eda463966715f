"""Having other task queues work for a search: the model's, and that of the learned verifiers."""

import uuid
from typing import Any, Literal

import msgspec
from temporalio.client import WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from replan.activities.search.log import Halted
from replan.activities.step import Step
from replan.common.text import canonical
from replan.models.gateway import Reply, Request
from replan.plans.core import model_calls
from replan.plans.core.model_calls import Order
from replan.plans.errors import Fault
from replan.plans.execution import searches
from replan.plans.execution.lanes import MODELS
from replan.plans.execution.searches import Stop
from replan.plans.state.records import Amounts, Json, ModelCall
from replan.plans.state.run import Run
from replan.runtime import messages
from replan.runtime.temporal import pollers

PAUSED = Stop("paused", "The run is paused.")


class Bought(msgspec.Struct, frozen=True):
    reply: Reply
    spent: Amounts  # with the tries that were lost


async def _errand(step: Step, workflow: str, id: str, queue: str, *arguments: object) -> Any:
    """A run's id has no slash, so none can be taken for one of these."""
    base = step.resources.store.settings.task_queue
    return await step.resources.temporal.execute_workflow(
        workflow,
        args=[messages.task_queue(base, queue), *arguments],
        id=f"{workflow}/{id}",
        task_queue=base,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )


async def buy(step: Step, key: str, request: Request, meter: Literal["tokens", "verifier_tokens"]) -> Bought:
    """The reply under this key: the stored one, that of the call in flight, or else that of a new call."""
    work, store = step.work, step.resources.store
    masked = store.mask.value(msgspec.to_builtins(request))
    wanted = ModelCall(work.node.id, await store.blobs.store(canonical(masked)), meter)

    def place(run: Run) -> tuple[Order, str, ModelCall] | None:
        order = searches.order(run, work.claim, key, wanted)
        return (order, model_calls.idempotency_key(run, order), run.calls[key]) if order else None

    if (placed := await step.commit(place)) is None:
        raise Halted(PAUSED)
    order, id, call = placed
    if call.reply is None:
        try:
            await _errand(step, messages.BUY_REPLY, id, MODELS, order.run, order.key, order.tries)
        except (RPCError, WorkflowFailureError) as error:
            raise Fault(f"Temporal did not carry a call to the model: {error}") from None
        call = await store.journal.read(work.run, lambda run: run.calls[key])
    if call.refusal:
        raise Halted(Stop(call.refusal, call.why))
    if call.reply is None:
        raise Fault(call.why or "A call to the model was given up.", curable=call.curable, retry_after=call.retry_after)
    return Bought(msgspec.json.decode(await store.blobs.load(call.reply), type=Reply), call.spent)


async def has_verifiers(step: Step) -> bool:
    """Whether any worker polls their queue. If none does, there is no need to wait for a timeout."""
    queue = messages.task_queue(step.resources.store.settings.task_queue, messages.VERIFIERS)
    return bool(await pollers(step.resources.temporal, queue))


async def score(step: Step, request: Json) -> Any:
    return await _errand(step, messages.SCORE_CANDIDATES, uuid.uuid4().hex, messages.VERIFIERS, request)
