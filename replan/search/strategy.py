"""What a strategy is. The loop that drives one does this, whenever the log has changed:

1. If `stop(history, strategy, elapsed)` gives a reason, cancel what is open and end.
2. Apply `strategy.select(history)`: prune, and put candidates through their next gate.
3. Append `started(ask, history)` for each of `strategy.ask(history)`, all in one commit, and call the model.
4. If nothing is open, the strategy has no more to try: end.
"""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from random import Random
from typing import Annotated, Literal

from msgspec import Meta, StructMeta
from msgspec.structs import replace

from replan.search.candidates import Ask, Candidate, History, Selection, depth_of, having, is_settled, winner
from replan.search.diversity import FRAMINGS, Schedule, in_turn, temperature_at
from replan.search.ranking import best_first, rating
from replan.search.stopping import Limits, Share, exhausted

Size = Annotated[int, Meta(ge=0, le=1_000_000)]
Phrases = Annotated[tuple[Annotated[str, Meta(max_length=2000)], ...], Meta(max_length=100)]


class _AbstractStruct(StructMeta, ABCMeta):
    """Lets a struct have abstract methods."""


class Strategy(Limits, frozen=True, kw_only=True, metaclass=_AbstractStruct):
    """A strategy's fields are its options, and it has no other state: it answers from the log alone.

    A subclass defines `propose`, and `choose` if it has its own idea of who is checked first.
    """

    seed: int = 0
    rankers: tuple[str, ...] = ()  # by name: "judge" is the model itself; the loop applies them before `ready`
    min_score: Share = 0.0  # a candidate that the rankers rate lower is neither checked nor built on
    order: Literal["arrival", "ranked"] | None = None  # by default, ranked if there are rankers
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.8
    schedule: Schedule = "greedy_first"
    framings: Phrases = FRAMINGS
    openings: Phrases = ()
    thinking: Size = 0

    @property
    def is_ranked(self) -> bool:
        """Whether candidates wait for their whole wave, and are then checked one by one from the best."""
        return self.order == "ranked" if self.order else bool(self.rankers)

    @abstractmethod
    def propose(self, history: History) -> Sequence[Ask]:
        """The calls to make now, beyond those in the log. Any that a ceiling has no room for are dropped."""

    def choose(self, history: History) -> Sequence[int]:
        """The waiting candidates to put through their next gate now. With no call to wait for, there must be one."""
        waiting = having(history, "ready", "passed")
        if not self.is_ranked:
            return [each.number for each in waiting]
        return [] if self.is_sampling(history) else [each.number for each in best_first(waiting)[:1]]

    def ask(self, history: History) -> list[Ask]:
        """What `propose` wants, within the ceilings, and each with a seed of its own."""
        room = min(self.max_open - len(having(history, "pending")), self.max_candidates - len(history))
        if room <= 0 or winner(history) or exhausted(history, self):
            return []
        asks = [ask for ask in self.propose(history) if depth_of(ask, history) <= self.max_depth][:room]
        return [
            replace(ask, seed=Random(f"{self.seed}/{number}").getrandbits(31), logprobs="logprob" in self.rankers)
            for number, ask in enumerate(asks, len(history))
        ]

    def select(self, history: History) -> Selection:
        """Low scorers go first, and then `choose` is asked about the rest."""
        if low := [each.number for each in having(history, "ready") if self.is_low(each)]:
            return Selection(prune=tuple(low))
        return Selection(check=tuple(self.choose(history)))

    def is_sampling(self, history: History) -> bool:
        """Whether more of the present wave is still to come."""
        return bool(having(history, "pending") or self.ask(history))

    def is_low(self, candidate: Candidate) -> bool:
        rated = rating(candidate)
        return rated is not None and rated < self.min_score

    def can_build_on(self, candidate: Candidate) -> bool:
        """Whether it has a text of its own that is worth a child, and room below it for one."""
        failed = candidate.status in ("partial", "syntax", "guard", "permission", "visible", "sealed")
        return failed and candidate.depth < self.max_depth and not self.is_low(candidate)

    def fresh(self, index: int) -> Ask:
        """The index-th of a row of samples, each with its own temperature, framing and opening."""
        return Ask(
            temperature=temperature_at(index, self.schedule, self.temperature),
            framing=in_turn(self.framings, index),
            opening=in_turn(self.openings, index),
            thinking=self.thinking,
        )

    def child(self, parent: Candidate, index: int) -> Ask:
        """The index-th try at continuing a partial, or at mending a candidate that failed."""
        ask = replace(self.fresh(index), parents=(parent.number,), opening="")
        if parent.status == "partial":
            return replace(ask, mode="extend", framing=parent.ask.framing, thinking=0)
        return replace(ask, mode="feedback")


class Waves(Strategy, frozen=True, kw_only=True):
    """A strategy that plans a wave of calls once the wave before it has been checked. A subclass defines `wave`."""

    @abstractmethod
    def wave(self, waves: Sequence[History], history: History) -> Sequence[Ask]:
        """The next wave, given those so far, which `history` holds in one row. An empty one ends the search."""

    def propose(self, history: History) -> Sequence[Ask]:
        """A settled candidate never changes, so planning each earlier wave again finds where it ended."""
        waves: list[History] = []
        start = 0
        while asks := [ask for ask in self.wave(waves, history[:start]) if depth_of(ask, history) <= self.max_depth]:
            begun = history[start : start + len(asks)]
            if len(begun) < len(asks) or not is_settled(begun):
                return asks[len(begun) :]
            waves.append(begun)
            start += len(asks)
        return []
