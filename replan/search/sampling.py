"""Strategies that sample candidates side by side: `single`, `best_of_n` and `vote`."""

from collections import Counter

from replan.search.candidates import Ask, Candidate, History, having, original
from replan.search.ranking import best_first
from replan.search.stopping import MOST, Count
from replan.search.strategy import Strategy


class Single(Strategy, frozen=True, kw_only=True):
    def propose(self, history: History) -> list[Ask]:
        return [] if history else [self.fresh(0)]


class BestOfN(Strategy, frozen=True, kw_only=True):
    n: Count = 8
    max_candidates: Count = MOST

    def propose(self, history: History) -> list[Ask]:
        return [self.fresh(index) for index in range(len(history), self.n)]


class Vote(BestOfN, frozen=True, kw_only=True):
    """Self-consistency: the behaviour that most samples share meets the sealed checks first."""

    def choose(self, history: History) -> list[int]:
        if ready := having(history, "ready"):  # the visible checks show how each behaves
            return [each.number for each in ready]
        passed = best_first(having(history, "passed"))
        if not passed or self.is_sampling(history):
            return []
        votes = Counter(_ballot(original(each, history)) for each in history)
        refuted = Counter(map(_ballot, having(history, "sealed")))
        passed.sort(key=lambda each: (refuted[_ballot(each)], -votes[_ballot(each)], -_copies(each, history)))
        return [passed[0].number]


def _ballot(candidate: Candidate) -> str | int:
    return candidate.behaviour or candidate.number


def _copies(candidate: Candidate, history: History) -> int:
    """Settles a vote among those that the visible checks cannot tell apart."""
    return sum(each.duplicate_of == candidate.number for each in history)
