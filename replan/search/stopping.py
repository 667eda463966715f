"""The ceilings that every search has, and the rule for when it stops."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from replan.search.candidates import OPEN, History, having, is_settled, winner
from replan.search.ranking import progress

MOST = 1000
Count = Annotated[int, Meta(ge=1, le=MOST)]
Levels = Annotated[int, Meta(ge=0, le=MOST)]
Share = Annotated[float, Meta(ge=0, le=1)]
Tokens = Annotated[int, Meta(ge=1)]

Reason = Literal[
    "max_time",
    "max_tokens",
    "max_verifier_tokens",
    "max_usd",
    "max_sandbox_runs",
    "max_candidates",
    "certified",
    "no_gain",
]


class Limits(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None leaves a ceiling to the run's own budget."""

    max_candidates: Count = 64
    max_depth: Levels = 16
    max_open: Count = 4  # model calls at once
    max_tokens: Tokens | None = None  # generated
    max_verifier_tokens: Tokens | None = None
    max_usd: Annotated[float, Meta(gt=0)] | None = None
    max_sandbox_runs: Tokens | None = None
    max_time: Annotated[float, Meta(gt=0)] | None = None  # seconds
    gain_window: Count | None = None
    min_gain: Share = 0.01


def stop(history: History, limits: Limits, elapsed: float) -> Reason | None:
    """Why the search stops now, if it does: a hard ceiling first, then a certified candidate, then marginal gain.

    A ceiling that is reached but not passed buys nothing more, yet lets what is already paid for be checked.
    """
    if limits.max_time is not None and elapsed >= limits.max_time:
        return "max_time"
    for reason, left in remaining(history, limits).items():
        if left < 0:
            return reason
    if winner(history):
        return "certified"
    if remaining(history, limits).get("max_sandbox_runs") == 0 and not having(history, "passed"):
        return "max_sandbox_runs"  # one that has passed may need no other sandbox, so the loop decides about it
    return exhausted(history, limits) if is_settled(history) else None


def exhausted(history: History, limits: Limits) -> Reason | None:
    """Why no more candidates may be bought, if that is so."""
    return reached(history, limits) or ("no_gain" if _has_stalled(history, limits) else None)


def remaining(history: History, limits: Limits) -> dict[Reason, float]:
    """What is left under each ceiling that is set. Open calls' reservations are the caller's to subtract."""
    ceilings: dict[Reason, tuple[float | None, float]] = {
        "max_tokens": (limits.max_tokens, sum(each.output_tokens for each in history)),
        "max_verifier_tokens": (limits.max_verifier_tokens, sum(each.verifier_tokens for each in history)),
        "max_usd": (limits.max_usd, sum(each.usd or 0 for each in history)),
        "max_sandbox_runs": (limits.max_sandbox_runs, sum(each.sandbox_runs for each in history)),
        "max_candidates": (limits.max_candidates, len(history)),
    }
    return {reason: most - spent for reason, (most, spent) in ceilings.items() if most is not None}


def reached(history: History, limits: Limits) -> Reason | None:
    return next((reason for reason, left in remaining(history, limits).items() if left <= 0), None)


def _has_stalled(history: History, limits: Limits) -> bool:
    """Open candidates and unfinished steps are left out, as no check can have shown them to gain."""
    levels = [progress(each) for each in history if each.status not in (*OPEN, "partial")]
    window = limits.gain_window
    if window is None or len(levels) <= window:
        return False
    return max(levels[-window:]) - max(levels[:-window]) < limits.min_gain
