"""The model calls of a search.

    due -> sent -> answered
     |      `-> failed, dropped
     `-> failed, refused, dropped

The step that searches orders a call, under its claim. A worker of the model's queue reserves its most and marks it sent
in one commit, and later stores the reply. So a call outlives the step that ordered it, and no try is ever sent twice.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from replan.common.text import digest
from replan.plans.core import budgets
from replan.plans.errors import Fault
from replan.plans.state.records import Amounts, ModelCall, SearchRecord
from replan.plans.state.run import Run

OPEN = ("due", "sent")
BUDGET, NO_MODEL = "budget", "no_model"
_OPTIONS = {"output_tokens": "max_tokens", "usd": "max_usd", "verifier_tokens": "max_verifier_tokens"}
"""A search's own ceilings, by the names that they have in a task file."""


class Order(Struct, frozen=True):
    """One try of a call."""

    run: str
    key: str
    tries: int


def candidate_key(search: int, number: int) -> str:
    """It is also the key of the call that writes the candidate."""
    return f"{search}.{number}"


def judging_key(search: int, number: int) -> str:
    return f"{candidate_key(search, number)}.judge"


def idempotency_key(run: Run, order: Order) -> str:
    return digest([run.id, run.header.created_at, order.key, order.tries])[:32]


def _calls(run: Run, search: SearchRecord) -> Iterator[tuple[str, ModelCall]]:
    keys = (key(search.id, number) for number in range(search.size) for key in (candidate_key, judging_key))
    return ((key, run.calls[key]) for key in keys if key in run.calls)


def _set(run: Run, key: str, **fields: Any) -> None:
    run.calls.put(key, replace(run.calls[key], **fields))


def place(run: Run, key: str, call: ModelCall) -> Order:
    """Order a call, unless it is under way or has been answered."""
    if (earlier := run.calls.get(key)) is None:
        run.calls.put(key, call)
    elif earlier.status not in (*OPEN, "answered"):
        run.calls.put(key, replace(call, tries=earlier.tries + 1, spent=earlier.spent))
    return Order(run.id, key, run.calls[key].tries)


def pending(run: Run, order: Order) -> ModelCall | None:
    """The call, while this try of it is still wanted."""
    call = run.calls.get(order.key)
    return call if call and call.tries == order.tries and call.status in OPEN else None


def _own_room(run: Run, id: str, *, in_flight: bool) -> Amounts:
    """What is left under the search's own ceilings."""
    search = run.nodes[id].search
    assert search
    room = dict(search.ceilings)
    for _, call in _calls(run, search) if room else ():
        taken = budgets.plus(call.spent, call.most if in_flight else {})
        room = {name: left - taken.get(name, 0) for name, left in room.items()}
    return room


def within_reach(run: Run, call: ModelCall) -> Amounts:
    """The most that a call could ever be allowed, which its reply's length is fitted to."""
    own = _own_room(run, call.node, in_flight=False)
    room = {name: budgets.within_reach(run, call.node, name) for name in (call.meter, "usd")}
    return own | {name: min(left, own.get(name, left)) for name, left in room.items()}


def refuse(run: Run, order: Order, refusal: str, why: str) -> None:
    if (call := pending(run, order)) and call.status == "due":
        _set(run, order.key, status="refused", refusal=refusal, why=why)
        run.emit("model.refused", call.node, call=order.key, why=why)


def send(run: Run, order: Order, worker: str, most: Amounts, **facts: object) -> bool:
    """The commit before a call. If it is false and the call is still due, others have to settle first."""
    call = pending(run, order)
    if call is None or call.status != "due":
        return False
    from_budget = {name: most[name] for name in (call.meter, "usd")}
    if short := budgets.shortfall(run, call.node, from_budget):
        if not short.passing:
            refuse(run, order, BUDGET, short.why)
        return False
    for name, left in _own_room(run, call.node, in_flight=True).items():
        if most.get(name, 0) > left:
            if most[name] > within_reach(run, call)[name]:
                refuse(run, order, _OPTIONS[name], f"Another call could pass the search's {_OPTIONS[name]}.")
            return False
    budgets.reserve(run, call.node, from_budget, order.key)
    _set(run, order.key, status="sent", worker=worker, sent_at=run.now, most=most)
    want = "candidate" if call.meter == "tokens" else "score"
    run.emit("model.asked", call.node, want=want, call=order.key, reserved=from_budget, prompt=call.request, **facts)
    return True


def _settle(run: Run, key: str, used: Amounts | None, **fields: Any) -> None:
    """With no `used`, a call that was sent has cost its most. One that was not has cost nothing."""
    call = run.calls[key]
    budgets.settle(run, call.node, used, key)
    _set(run, key, most={}, spent=budgets.plus(call.spent, call.most if used is None else used), **fields)


def answered(run: Run, order: Order, reply: str, used: Amounts) -> None:
    if call := pending(run, order):
        _settle(run, order.key, used, status="answered", reply=reply)
        run.set(call.node, faults=0)
        run.emit("model.answered", call.node, call=order.key, used=used, stored=reply)


def failed(run: Run, order: Order, fault: Fault, *, unbilled: bool = False) -> None:
    """The step that waits for the call raises the fault, so that the engine retries it as it does any other."""
    if pending(run, order):
        why = {"why": str(fault), "curable": fault.curable, "retry_after": fault.retry_after}
        _settle(run, order.key, {} if unbilled else None, status="failed", **why)


def abandoned(run: Run, order: Order, worker: str) -> None:
    """This worker will bring no reply to a call that it sent."""
    if (call := pending(run, order)) and call.worker == worker:
        failed(run, order, Fault("A worker stopped in the middle of a call to the model."))


def void(run: Run, id: str) -> None:
    """Give up a node's open calls. Their workers see that, and hang up."""
    search = run.nodes[id].search
    for key, call in _calls(run, search) if search else ():
        if call.status in OPEN:
            _settle(run, key, None, status="dropped")
