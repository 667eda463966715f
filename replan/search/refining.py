"""Strategies that improve on earlier candidates: `depth`, `feedback` and `graph`."""

from collections.abc import Sequence

from msgspec.structs import replace

from replan.search.candidates import Ask, History, having, original
from replan.search.ranking import best_first
from replan.search.stopping import Count
from replan.search.strategy import Size, Waves

_REMEMBERED = 3


class Depth(Waves, frozen=True, kw_only=True):
    """Think first, then review the answer with no word from the checks."""

    thinking: Size = 1024
    rounds: Size = 2

    def wave(self, waves: Sequence[History], history: History) -> list[Ask]:
        if len(waves) > self.rounds:
            return []
        if history and self.can_build_on(last := original(history[-1], history)):
            return [replace(self.child(last, len(history)), mode="refine")]
        return [self.fresh(len(history))]


class Feedback(Waves, frozen=True, kw_only=True):
    """Mend the last candidate, given why it failed. It is the first parent; of the others, a prompt has one line."""

    rounds: Size = 3

    def wave(self, waves: Sequence[History], history: History) -> list[Ask]:
        if len(waves) > self.rounds:
            return []
        if not (history and self.can_build_on(last := original(history[-1], history))):
            return [self.fresh(len(history))]
        earlier = [each.number for each in reversed(history) if each is not last and self.can_build_on(each)]
        ask = self.child(last, len(having(history, "duplicate")))  # greedy, until the model repeats itself
        return [replace(ask, parents=(last.number, *earlier[:_REMEMBERED]))]


class Graph(Waves, frozen=True, kw_only=True):
    """Sample some candidates. Then, each round, merge the best two that have not met, and mend the best."""

    width: Count = 3
    rounds: Size = 3

    def wave(self, waves: Sequence[History], history: History) -> list[Ask]:
        if len(waves) > self.rounds:
            return []
        best = best_first(filter(self.can_build_on, history))
        if not best:
            return [self.fresh(len(history) + index) for index in range(self.width)]
        merged = {frozenset(each.ask.parents) for each in history}
        pairs = ((first.number, second.number) for rank, second in enumerate(best) for first in best[:rank])
        pair = next((pair for pair in pairs if frozenset(pair) not in merged), None)
        other = self.fresh(len(history))
        tries = sum(each.ask.parents == (best[0].number,) for each in history)
        return [replace(other, mode="merge", parents=pair, opening="") if pair else other, self.child(best[0], tries)]
