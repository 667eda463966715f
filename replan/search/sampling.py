"""Strategies that sample candidates side by side."""

from replan.search.candidates import Ask, History
from replan.search.strategy import Strategy


class Single(Strategy, frozen=True, kw_only=True):
    def propose(self, history: History) -> list[Ask]:
        return [] if history else [Ask()]
