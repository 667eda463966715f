"""What a run and its nodes may spend, and have spent.

`tokens` and `usd` include what is reserved for calls in flight, so calls in parallel cannot overshoot a ceiling.
"""

from msgspec.structs import replace

from replan.plans.errors import Refused
from replan.plans.fields import MAX_COUNT, quoted
from replan.plans.records import Amounts
from replan.plans.run import Run

MAX_CHURN = 2
GRANTABLE = ("repairs", "replans", "probes", "tokens", "usd", "time", "churn")


def plus(amounts: Amounts, more: Amounts) -> Amounts:
    return amounts | {name: round(amounts.get(name, 0) + amount, 9) for name, amount in more.items()}


def _payer(run: Run, id: str, name: str) -> str:
    """A bridge spends from the budget of the node that it leads to, or new nodes would mean new money."""
    return id if name == "repairs" else run.served(id) or id


def left(run: Run, id: str, name: str) -> float:
    payer = _payer(run, id, name)
    record = run.nodes[payer]
    own: float | None = getattr(run.planned(payer).budget, name)
    shared: float = getattr(run.task.budget, name)
    used = record.spent.get(name, 0) - record.granted.get(name, 0)
    if name == "repairs":
        return (shared if own is None else own) - used
    shared += run.header.granted.get(name, 0) - run.header.spent.get(name, 0)
    return shared if own is None else min(shared, own - used)


def charge(run: Run, id: str, **amounts: float) -> None:
    run.update(spent=plus(run.header.spent, amounts))
    for name, amount in amounts.items():
        payer = _payer(run, id, name)
        run.set(payer, spent=plus(run.nodes[payer].spent, {name: amount}))


def check_grant(amounts: object) -> None:
    if not isinstance(amounts, dict) or not amounts:
        raise Refused("Say what to grant, as in `grant replans=2`.")
    for name, amount in amounts.items():
        if name not in GRANTABLE:
            raise Refused(f"{quoted(name)} cannot be granted. Choose from: {', '.join(GRANTABLE)}.")
        if type(amount) not in (int, float) or not 0 < amount <= MAX_COUNT:
            raise Refused(f"A grant of {name} must be a number above 0, and {MAX_COUNT:,} at most.")


def grant(run: Run, id: str | None, amounts: Amounts) -> None:
    if "time" in amounts and (end := deadline(run)):
        # The time that passed while the operator was away is not taken out of the grant.
        amounts = plus(amounts, {"time": max(0, run.now - end)})
    run.update(granted=plus(run.header.granted, amounts))
    if id is not None:
        for name, amount in amounts.items():
            payer = _payer(run, id, name)
            run.set(payer, granted=plus(run.nodes[payer].granted, {name: amount}))


def deadline(run: Run) -> float | None:
    allowed = run.task.budget.time
    return None if allowed is None else run.header.created_at + allowed + run.header.granted.get("time", 0)


def is_late(run: Run) -> bool:
    end = deadline(run)
    return end is not None and end <= run.now


def churn(run: Run, more: int = 0) -> float:
    return (run.header.churned + more) / max(run.header.size, 4)


def churn_limit(run: Run) -> float:
    return MAX_CHURN + run.header.granted.get("churn", 0)


def reserve(run: Run, id: str, most: Amounts) -> None:
    mending = run.nodes[id].mending
    assert mending
    charge(run, id, **most, **{f"reserved_{name}": amount for name, amount in most.items()})
    run.set(id, mending=replace(mending, reserved=most, revision=run.header.revision))


def settle(run: Run, id: str, used: Amounts | None) -> None:
    """Replace a node's reservation by what the call used. If that is unknown, all of it counts as spent."""
    mending = run.nodes[id].mending
    if mending is None or not mending.reserved:
        return
    most = mending.reserved
    if used is None:
        used = most | {"lost_tokens": most["tokens"]}
        run.emit("model.lost", id, reserved=most)
    back = {prefix + name: -amount for name, amount in most.items() for prefix in ("", "reserved_")}
    charge(run, id, **plus(back, used))
    run.set(id, mending=replace(mending, reserved={}))
