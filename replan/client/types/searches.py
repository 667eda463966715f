"""A search, and its candidates."""

from typing import Literal

from replan.client.types.base import TypedResult, field
from replan.plans.state.records import Json
from replan.search.candidates import CandidateStatus, Mode


class CandidateCost(TypedResult):
    """What one candidate cost. A call that was cut short counts with the most that it could have cost."""

    input_tokens: int = field("Tokens sent to the model.")
    output_tokens: int = field("Tokens that the model wrote.")
    verifier_tokens: int = field("Tokens spent on ranking it.")
    sandbox_runs: int = field("Runs of checks on it.")
    usd: float | None = field("Dollars, or None if the model has no known price.")


class CandidateSummary(TypedResult):
    """One candidate of a search, without its text."""

    number: int = field("Its place in the search, from 0.")
    mode: Mode = field("How it was asked for.")
    parents: list[int] = field("The numbers of the candidates that it was made from.")
    status: CandidateStatus = field("How far it got.")
    gate: CandidateStatus | None = field("The gate that stopped it, if one did.")
    why: str | None = field("Why it was stopped.")
    duplicate_of: int | None = field("The number of an earlier candidate that is the same.")
    visible: float | None = field("The share of the visible checks that it passed, once they have run.")
    score: float | None = field("The rankers' score, from 0 to 1.")
    cost: CandidateCost = field("What it cost.")


class Prompt(TypedResult):
    """What a model was asked."""

    system: str = field("The system prompt.")
    user: str = field("The user's message.")


class Candidate(CandidateSummary):
    """One candidate of a search, in full."""

    search: int = field("Its search's `id`.")
    ask: Json = field("What the strategy asked for, as the fields of `Ask` that differ from their defaults.")
    steps: list[float] = field("A process verifier's score for each step.")
    logprob: float | None = field("The mean log probability of its tokens, if a ranker uses that.")
    text: str | None = field("What the model wrote.")
    prompt: Prompt | None = field("What the model was asked.")
    log: str | None = field("What the check that stopped it printed.")


class SearchSummary(TypedResult):
    """A node's latest search."""

    id: int = field("The trail position at which it began.")
    want: Literal["file", "repair", "bridge"] = field("What it looks for.")
    strategy: str = field("The strategy's name.")
    stopped: str | None = field("Why it stopped, or None while it is under way.")
    effective_candidates: float = field("How many independent candidates its candidates are worth.")
    notes: list[str] = field("Remarks on how it went.")
    candidates: list[CandidateSummary] = field("Its candidates, by number.")
