"""The engine's four state machines, as tables: for nodes, runs, effects and model calls.

Each table maps a state to the moves that may leave it, and each move to the state that it leads to. A state changes
only through `after`, so a move that is not listed here cannot happen. The diagrams in the docs are drawn from them.
"""

from typing import Generic, Literal, TypeVar

S = TypeVar("S", bound=str)
M = TypeVar("M", bound=str)


class IllegalMove(Exception):
    """A defect in the engine: nothing that a user or a model says may cause it."""


class Machine(Generic[S, M]):
    def __init__(self, subject: str, moves: dict[S, dict[M, S]]) -> None:
        """The first state in `moves` is the one that it starts in."""
        self.subject, self.moves = subject, moves

    def after(self, state: S, move: M) -> S:
        try:
            return self.moves[state][move]
        except KeyError:
            raise IllegalMove(f"{self.subject} that is {state} cannot {move}") from None

    def diagram(self) -> str:
        """The table as a Mermaid state diagram."""
        lines = ["stateDiagram-v2", f"[*] --> {next(iter(self.moves))}"]
        for state, moves in self.moves.items():
            lines += [f"{state} --> {target}: {move}" for move, target in moves.items()]
        return "\n    ".join(lines)


NodeState = Literal["pending", "ready", "executing", "verified", "failed", "invalidated", "skipped"]
NodeMove = Literal["unlock", "start", "verify", "fail", "requeue", "retry", "bridge", "invalidate", "restore", "skip"]

NODE: Machine[NodeState, NodeMove] = Machine(
    "a node",
    {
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
        "verified": {"invalidate": "invalidated", "skip": "skipped"},  # revoked; or a bridge to a skipped node
        "invalidated": {"restore": "pending", "skip": "skipped"},
        "skipped": {"invalidate": "invalidated"},
    },
)
SETTLED: frozenset[NodeState] = frozenset({"verified", "skipped"})
"""The states that let a node's children start."""
BLOCKING: frozenset[NodeState] = frozenset({"failed", "invalidated"})
"""The states that keep a node's invalidated children so."""

RunStatus = Literal["running", "waiting", "paused", "accepted", "failed", "cancelled"]
RunMove = Literal["continue", "wait", "pause", "accept", "fail", "cancel"]

_ENDS: dict[RunMove, RunStatus] = {"accept": "accepted", "fail": "failed", "cancel": "cancelled"}
RUN: Machine[RunStatus, RunMove] = Machine(
    "a run",
    {
        "running": {"wait": "waiting", "pause": "paused", **_ENDS},
        "waiting": {"continue": "running", "pause": "paused", **_ENDS},  # nothing can move without an operator
        "paused": {"continue": "running", "wait": "waiting", **_ENDS},
        "accepted": {},
        "failed": {},
        "cancelled": {},
    },
)
ENDED: tuple[RunStatus, ...] = tuple(_ENDS.values())
AT_REST: tuple[RunStatus, ...] = (*ENDED, "waiting")

EffectStatus = Literal["absent", "intended", "done", "failed", "unknown", "undoing", "undone"]
EffectMove = Literal["intend", "succeed", "fail", "interrupt", "rule_out", "begin_undo", "finish_undo"]

# An operator may say that an effect or its undo has happened, and may approve sending a standing effect again.
_FROM_GONE: dict[EffectMove, EffectStatus] = {"intend": "intended", "succeed": "done"}
_FROM_STANDING: dict[EffectMove, EffectStatus] = {**_FROM_GONE, "begin_undo": "undoing", "finish_undo": "undone"}
EFFECT: Machine[EffectStatus, EffectMove] = Machine(
    "an effect",
    {
        "absent": _FROM_GONE,
        "intended": {"succeed": "done", "fail": "failed", "interrupt": "unknown", "rule_out": "absent"},
        "done": {**_FROM_STANDING, "fail": "failed"},  # its checks were interrupted, and are now false
        "failed": _FROM_STANDING,
        "unknown": {**_FROM_STANDING, "rule_out": "absent"},
        "undoing": {"finish_undo": "undone", "interrupt": "unknown"},  # an undo that fails leaves it unknown too
        "undone": _FROM_GONE,
    },
)
"""A dispatch that never left the worker is no move. It is taken back, and the effect is as it was before."""

CallStatus = Literal["due", "sent", "answered", "failed", "refused", "dropped"]
CallMove = Literal["send", "answer", "fail", "refuse", "drop", "order"]

CALL: Machine[CallStatus, CallMove] = Machine(
    "a model call",
    {
        "due": {
            "send": "sent",
            "answer": "answered",  # a restore has lost the commit that sent it
            "fail": "failed",
            "refuse": "refused",
            "drop": "dropped",
        },
        "sent": {"answer": "answered", "fail": "failed", "drop": "dropped"},
        "answered": {},
        "failed": {"order": "due"},
        "refused": {"order": "due"},
        "dropped": {"order": "due"},
    },
)
