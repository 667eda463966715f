"""What a run and its nodes may spend, and have spent.

`tokens` and `usd` include what is reserved for calls in flight, so calls in parallel cannot overshoot a ceiling.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from replan.plans.errors import Refused
from replan.plans.spec.fields import MAX_COUNT, quoted
from replan.plans.state import node_transitions, run_transitions
from replan.plans.state.records import Amounts
from replan.plans.state.run import Run

MAX_CHURN = 2
GRANTABLE = (
    *("repairs", "replans", "probes", "tokens", "usd", "time", "churn"),
    *("verifier_tokens", "sandbox_runs", "sealed_runs"),
)
_FOR_EACH_NODE = ("repairs", "sealed_runs")


class Shortfall(Struct, frozen=True):
    why: str
    passing: bool  # there may be room once other calls have settled


def plus(amounts: Amounts, more: Amounts) -> Amounts:
    return amounts | {name: round(amounts.get(name, 0) + amount, 9) for name, amount in more.items()}


def _payer(run: Run, id: str, name: str) -> str:
    """A bridge spends from the budget of the node that it leads to, or new nodes would mean new money."""
    return id if name in _FOR_EACH_NODE else run.served(id) or _budget_holder(run, id) or id


def _budget_holder(run: Run, id: str) -> str | None:
    """The node of a bridge that holds the budget of the author's node that it replaced."""
    bridge = run.bridges.get(run.definitions[id].serves or id, ())
    return next((node for node in bridge if "budget" in run.definitions[node].spec), None)


class RemovedBudget(Struct, frozen=True):
    """The budget of a node that is about to be removed, with what it has used of it."""

    serves: str
    budget: Amounts
    spent: Amounts
    granted: Amounts


def removed_budgets(run: Run, ids: Iterable[str]) -> list[RemovedBudget]:
    def shared(amounts: Amounts) -> Amounts:
        return {name: amount for name, amount in amounts.items() if name not in _FOR_EACH_NODE}

    return [
        RemovedBudget(
            run.definitions[id].serves or id, budget, shared(run.nodes[id].spent), shared(run.nodes[id].granted)
        )
        for id in ids
        if (budget := shared(run.definitions[id].spec.get("budget", {})))
    ]


def hand_over(run: Run, removed: RemovedBudget) -> None:
    """A node of the bridge takes it over, so that to replace a node is no way round its ceilings."""
    if holder := min(run.bridges.get(removed.serves, ()), default=None):
        definition, record = run.definitions[holder], run.nodes[holder]
        run.set_contract(holder, definition.spec | {"budget": removed.budget}, definition.supplied)
        node_transitions.set_spent(run, holder, plus(record.spent, removed.spent))
        node_transitions.set_granted(run, holder, plus(record.granted, removed.granted))


def left(run: Run, id: str, name: str) -> float:
    payer = _payer(run, id, name)
    record = run.nodes[payer]
    own: float | None = getattr(run.planned(payer).budget, name)
    shared: float = getattr(run.task.budget, name)
    used = record.spent.get(name, 0) - record.granted.get(name, 0)
    if name in _FOR_EACH_NODE:
        return (shared if own is None else own) - used
    shared += run.header.granted.get(name, 0) - run.header.spent.get(name, 0)
    return shared if own is None else min(shared, own - used)


def charge(run: Run, id: str, **amounts: float) -> None:
    run_transitions.set_spent(run, plus(run.header.spent, amounts))
    for name, amount in amounts.items():
        payer = _payer(run, id, name)
        node_transitions.set_spent(run, payer, plus(run.nodes[payer].spent, {name: amount}))


def spent_out(name: str) -> str:
    return f"The budget's {name} are spent. `grant {name}=N` adds more."


def grantable(amounts: object) -> dict[str, Any]:
    """What an operator asks to grant, if it names at least one budget and nothing else."""
    if not isinstance(amounts, dict) or not amounts:
        raise Refused("Say what to grant, as in `grant replans=2`.")
    for name in amounts:
        if name not in GRANTABLE:
            raise Refused(f"{quoted(name)} cannot be granted. Choose from: {', '.join(GRANTABLE)}.")
    return amounts


def check_grant(amounts: object) -> None:
    for name, amount in grantable(amounts).items():
        if type(amount) not in (int, float) or not 0 < amount <= MAX_COUNT:
            raise Refused(f"A grant of {name} must be a number above 0, and {MAX_COUNT:,} at most.")


def grant(run: Run, id: str | None, amounts: Amounts) -> None:
    if "time" in amounts and (end := deadline(run)):
        # The time that passed while the operator was away is not taken out of the grant.
        amounts = plus(amounts, {"time": max(0, run.now - end)})
    run_transitions.set_granted(run, plus(run.header.granted, amounts))
    if id is not None:
        for name, amount in amounts.items():
            payer = _payer(run, id, name)
            node_transitions.set_granted(run, payer, plus(run.nodes[payer].granted, {name: amount}))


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


def within_reach(run: Run, id: str, name: str) -> float:
    """What would be left if every call in flight turned out to cost nothing."""
    return left(run, id, name) + run.header.spent.get(f"reserved_{name}", 0)


def shortfall(run: Run, id: str, most: Amounts) -> Shortfall | None:
    """Why a call that may cost this much cannot be made now."""
    for name, amount in most.items():
        if amount > (room := left(run, id, name)):
            why = f"The next model call may take {amount:g} {name}, and {max(room, 0):g} are left."
            return Shortfall(f"{why} `grant {name}=N` adds more.", amount <= within_reach(run, id, name))
    return None
