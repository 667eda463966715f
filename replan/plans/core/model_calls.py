"""Calls to a model. Each one is reserved by `_reserve` and settled by `_settle`, whoever makes it.

Before a call, the most that it could cost is set aside in the budget, in the commit that marks it as sent. Afterwards
that is replaced by what it used. If that is unknown, all of it counts as spent.

A step's *own* call ends with the step. A search's call is ordered by the step, and made by a worker of the model's
queue, so it outlives the step. It may be ordered again if it brought no reply, but no try is ever sent twice.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from replan.common.text import digest
from replan.plans.core import budgets
from replan.plans.errors import Fault
from replan.plans.state import events, node_transitions
from replan.plans.state.lifecycle import CALL
from replan.plans.state.records import Amounts, ModelCall, SearchRecord
from replan.plans.state.run import Run

OPEN = ("due", "sent")
BUDGET, NO_MODEL = "budget", "no_model"
_OPTIONS = {"output_tokens": "max_tokens", "usd": "max_usd", "verifier_tokens": "max_verifier_tokens"}
"""A search's own ceilings, by the names that they have in a task file."""


def _reserve(run: Run, key: str, worker: str | None, most: Amounts, model: str | None) -> Amounts:
    """Mark a call as sent, and give what that has set aside in the budget."""
    call = run.calls[key]
    amounts = _from_budget(call, most)
    budgets.charge(run, call.node, **amounts, **{f"reserved_{name}": amount for name, amount in amounts.items()})
    node_transitions.set_reserved(run, call.node, run.nodes[call.node].reserved | {key: amounts})
    status = CALL.after(call.status, "send")
    run.calls.put(key, replace(call, status=status, worker=worker, model=model, sent_at=run.now, most=most))
    return amounts


def _from_budget(call: ModelCall, most: Amounts) -> Amounts:
    return {name: most[name] for name in (call.meter, "usd") if name in most}


def _settle(
    run: Run, id: str, key: str, move: Literal["answer", "fail", "drop"], used: Amounts | None, reply: str | None = None
) -> None:
    """Replace a call's reservation by what it used. With no `used`, a call that was sent has cost its most."""
    reserved = dict(run.nodes[id].reserved)
    if (most := reserved.pop(key, None)) is not None:
        charged = most | {"lost_tokens": most.get("tokens", 0)} if used is None else used
        back = {prefix + name: -amount for name, amount in most.items() for prefix in ("", "reserved_")}
        budgets.charge(run, id, **budgets.plus(back, charged))
        node_transitions.set_reserved(run, id, reserved)
        if used is None:
            run.emit(events.ModelLost(id, reserved=most, call=key if _is_of_search(run, key) else None))
    if call := run.calls.get(key):  # in format 1, a step's own call is only a reservation
        spent = budgets.plus(call.spent, call.most if used is None else used)
        status = CALL.after(call.status, move)
        run.calls.put(key, replace(call, status=status, ended_at=run.now, most={}, spent=spent, reply=reply))


def _is_of_search(run: Run, key: str) -> bool:
    return key in run.calls and run.calls[key].purpose == "search"


# A step's own call


def send_own(run: Run, call: ModelCall, most: Amounts, model: str | None) -> None:
    """The commit before a step's own call. The caller has seen to it that the budget has room."""
    key = f"{call.node}@{run.seq + 1}"
    run.calls.put(key, call)
    _reserve(run, key, run.nodes[call.node].worker, most, model)


def settle_own(
    run: Run, id: str, move: Literal["answer", "fail", "drop"], used: Amounts | None = None, reply: str | None = None
) -> None:
    """Settle a step's own call, if it has one in flight."""
    for key in run.nodes[id].reserved:
        if not _is_of_search(run, key):
            _settle(run, id, key, move, used, reply)


# A search's calls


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


def place(run: Run, key: str, call: ModelCall) -> Order:
    """Order a call, unless it is under way or has been answered."""
    if (earlier := run.calls.get(key)) is None:
        run.calls.put(key, call)
    elif earlier.status not in (*OPEN, "answered"):
        status = CALL.after(earlier.status, "order")
        run.calls.put(key, replace(call, status=status, tries=earlier.tries + 1, spent=earlier.spent))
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
        run.calls.put(order.key, replace(call, status=CALL.after(call.status, "refuse"), refusal=refusal, why=why))
        run.emit(events.ModelRefused(call.node, call=order.key, why=why))


def send(run: Run, order: Order, worker: str, most: Amounts, model: str | None = None) -> bool:
    """The commit before a search's call. If it is false and the call is still due, others have to settle first."""
    call = pending(run, order)
    if call is None or call.status != "due":
        return False
    if short := budgets.shortfall(run, call.node, _from_budget(call, most)):
        if not short.passing:
            refuse(run, order, BUDGET, short.why)
        return False
    for name, left in _own_room(run, call.node, in_flight=True).items():
        if most.get(name, 0) > left:
            if most[name] > within_reach(run, call)[name]:
                refuse(run, order, _OPTIONS[name], f"Another call could pass the search's {_OPTIONS[name]}.")
            return False
    reserved = _reserve(run, order.key, worker, most, model)
    want: Literal["candidate", "score"] = "candidate" if call.meter == "tokens" else "score"
    run.emit(events.ModelAsked(call.node, want, reserved, model, prompt=call.request, call=order.key))
    return True


def answered(run: Run, order: Order, reply: str, used: Amounts) -> None:
    if call := pending(run, order):
        _settle(run, call.node, order.key, "answer", used, reply)
        node_transitions.set_faults(run, call.node, 0)
        run.emit(events.ModelAnswered(call.node, used, stored=reply, call=order.key))


def failed(run: Run, order: Order, fault: Fault, *, unbilled: bool = False) -> None:
    """The step that waits for the call raises the fault, so that the engine retries it as it does any other."""
    if call := pending(run, order):
        run.calls.put(order.key, replace(call, why=str(fault), curable=fault.curable, retry_after=fault.retry_after))
        _settle(run, call.node, order.key, "fail", {} if unbilled else None)


def abandoned(run: Run, order: Order, worker: str) -> None:
    """This worker will bring no reply to a call that it sent."""
    if (call := pending(run, order)) and call.worker == worker:
        failed(run, order, Fault("A worker stopped in the middle of a call to the model."))


def drop_all(run: Run, id: str) -> None:
    """Give up all of a node's open calls. Their workers see that, and hang up."""
    settle_own(run, id, "drop")
    search = run.nodes[id].search
    for key, call in _calls(run, search) if search else ():
        if call.status in OPEN:
            _settle(run, id, key, "drop", None)
