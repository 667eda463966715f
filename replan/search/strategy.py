"""What a strategy is. The loop that drives one does this, whenever the log has changed:

1. If `stop(history, strategy.limits, elapsed)` gives a reason, cancel what is open and end.
2. Apply `strategy.select(history)`: prune, and put candidates through their next gate.
3. Append `started(ask, history)` for each of `strategy.ask(history)`, all in one commit, and call the model.
4. If nothing is open, the strategy has no more to try: end.
"""

from collections.abc import Sequence
from random import Random
from typing import Literal

from msgspec.structs import replace

from replan.search.candidates import Ask, History, Selection, depth_of, having, winner
from replan.search.ranking import best_first
from replan.search.stopping import Limits, Share, reached


class Strategy(Limits, frozen=True, kw_only=True):
    """A strategy's fields are its options, and it has no other state: it answers from the log alone."""

    seed: int = 0
    rankers: tuple[str, ...] = ()  # by name: "judge" is the model itself; the loop applies them before `ready`
    min_score: Share = 0.0  # a candidate that the rankers score lower is pruned unchecked
    order: Literal["arrival", "ranked"] = "arrival"

    @property
    def limits(self) -> Limits:
        return self

    def propose(self, history: History) -> Sequence[Ask]:
        """The calls to make now, beyond those in the log. Any that a ceiling has no room for are dropped."""
        raise NotImplementedError

    def choose(self, history: History) -> Sequence[int]:
        """The waiting candidates to put through their next gate now. With no call pending, there must be one."""
        waiting = having(history, "ready", "passed")
        if self.order == "arrival":
            return [each.number for each in waiting]
        return [] if self.is_sampling(history) else [each.number for each in best_first(waiting)[:1]]

    def ask(self, history: History) -> list[Ask]:
        """What `propose` wants, within the ceilings, and each with a seed of its own."""
        if winner(history) or reached(history, self):
            return []
        room = min(self.max_open - len(having(history, "pending")), self.max_candidates - len(history))
        asks = [ask for ask in self.propose(history) if depth_of(ask, history) <= self.max_depth][: max(room, 0)]
        return [
            replace(ask, seed=Random(f"{self.seed}/{number}").getrandbits(31))
            for number, ask in enumerate(asks, len(history))
        ]

    def select(self, history: History) -> Selection:
        """Low scorers go first, and then `choose` is asked about the rest."""
        low = [
            each.number for each in having(history, "ready") if each.score is not None and each.score < self.min_score
        ]
        if low:
            return Selection(prune=tuple(low))
        return Selection(check=tuple(self.choose(history)))

    def is_sampling(self, history: History) -> bool:
        """Whether more of the present wave is still to come."""
        return bool(having(history, "pending") or self.ask(history))
