"""Every legal move of a node, in one table. The diagram in the docs is drawn from it."""

from typing import Literal

State = Literal["pending", "ready", "executing", "verified", "failed", "invalidated", "skipped"]
Move = Literal["unlock", "start", "verify", "fail", "requeue", "retry", "bridge", "invalidate", "restore", "skip"]

MOVES: dict[State, dict[Move, State]] = {
    "pending": {"unlock": "ready", "invalidate": "invalidated", "skip": "skipped"},
    "ready": {"start": "executing", "fail": "failed", "invalidate": "invalidated", "skip": "skipped"},
    "executing": {
        "verify": "verified",
        "fail": "failed",
        "requeue": "ready",
        "invalidate": "invalidated",
        "skip": "skipped",
    },
    "failed": {
        "retry": "ready",
        "bridge": "pending",
        "verify": "verified",  # an effect that a check or an operator found done
        "invalidate": "invalidated",
        "skip": "skipped",
    },
    "verified": {"invalidate": "invalidated", "skip": "skipped"},  # revoked; or a bridge to a node that was skipped
    "invalidated": {"restore": "pending", "skip": "skipped"},
    "skipped": {"invalidate": "invalidated"},
}

SETTLED: frozenset[State] = frozenset({"verified", "skipped"})
"""The states that let a node's children start."""
BLOCKING: frozenset[State] = frozenset({"failed", "invalidated"})
"""The states that keep a node's invalidated children so."""


class IllegalMove(Exception):
    """A defect in the engine: nothing that a user or a model says may cause it."""


def after(state: State, move: Move) -> State:
    try:
        return MOVES[state][move]
    except KeyError:
        raise IllegalMove(f"a node that is {state} cannot {move}") from None


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    arrows = [f"    {state} --> {to}: {move}" for state, moves in MOVES.items() for move, to in moves.items()]
    return "\n".join(["stateDiagram-v2", "    [*] --> pending", *arrows])
