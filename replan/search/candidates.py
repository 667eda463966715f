"""The log of a search: what was asked for, and how far each candidate got. It is a strategy's only state.

    pending -> ready -> passed -> certified
       |         |        `-> sealed
       |         `-> ranking, visible
       `-> partial, cut_off, empty, syntax, guard, duplicate, permission

A candidate that was still open when the search stopped is `cancelled`.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Mode = Literal["fresh", "refine", "feedback", "merge", "extend"]
"""Start anew; review a parent unaided; mend a parent given why it failed; combine parents; continue a partial."""

CandidateStatus = Literal[
    "pending",  # asked for, and not yet through the cheap gates
    "ready",  # through the cheap gates and ranked; waits to be selected for the visible checks
    "passed",  # through the visible checks; waits to be selected for the sealed ones
    "certified",
    "partial",  # an unfinished step, which can be extended but never checked
    "cancelled",
    # The gate that stopped it:
    "cut_off",
    "empty",
    "syntax",
    "guard",
    "duplicate",
    "permission",
    "ranking",
    "visible",
    "sealed",
]

OPEN: frozenset[CandidateStatus] = frozenset({"pending", "ready", "passed"})


class Ask(Struct, frozen=True, omit_defaults=True):
    """One call to the model."""

    mode: Mode = "fresh"
    parents: tuple[int, ...] = ()  # candidates' numbers
    temperature: float = 0.0
    framing: str = ""  # a sentence for the prompt, on how to go about it
    opening: str = ""  # words that the reply is made to start with
    thinking: int = 0  # tokens that the model may think for
    step_tokens: int = 0  # if set, the reply's cap; a reply cut off by it is `partial`, and one that ends is whole
    seed: int = 0
    logprobs: bool = False  # asked for only where they are used, as some servers refuse the request


class Candidate(Struct, frozen=True, omit_defaults=True):
    number: int  # its place in the log, from 0
    ask: Ask
    depth: int = 0  # one more than its deepest parent's
    status: CandidateStatus = "pending"
    digest: str = ""  # of its text
    duplicate_of: int | None = None
    visible: float | None = None  # the share of visible checks passed, once they have run
    score: float | None = None  # the rankers', from 0 to 1
    steps: tuple[float, ...] = ()  # a process verifier's score for each step so far
    logprob: float | None = None  # mean per token
    behaviour: str | None = None  # a digest of what it did under the visible checks
    input_tokens: int = 0
    output_tokens: int = 0
    verifier_tokens: int = 0
    sandbox_runs: int = 0
    usd: float | None = None  # None where no price is known


History = Sequence[Candidate]
"""Every candidate so far, open ones included, so that `history[n].number == n`."""


class Selection(Struct, frozen=True):
    """What becomes of waiting candidates. One that is in neither list goes on waiting."""

    check: tuple[int, ...] = ()  # each goes through its next gate, in this order: visible if ready, sealed if passed
    prune: tuple[int, ...] = ()  # each is stopped, at `ranking`


def depth_of(ask: Ask, history: History) -> int:
    return max((history[parent].depth + 1 for parent in ask.parents), default=0)


def started(ask: Ask, history: History) -> Candidate:
    """The log's next entry."""
    return Candidate(len(history), ask, depth_of(ask, history))


def having(history: History, *statuses: CandidateStatus) -> list[Candidate]:
    return [candidate for candidate in history if candidate.status in statuses]


def is_settled(history: History) -> bool:
    return not having(history, *OPEN)


def winner(history: History) -> Candidate | None:
    """The search's result. Without one it has failed, however high a score it saw."""
    return next(iter(having(history, "certified")), None)


def original(candidate: Candidate, history: History) -> Candidate:
    """The candidate that was checked in this one's place."""
    while candidate.duplicate_of is not None:
        candidate = history[candidate.duplicate_of]
    return candidate
