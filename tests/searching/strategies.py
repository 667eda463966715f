"""A user's module with a strategy of its own."""

from replan.search.candidates import Ask
from replan.search.registry import strategy
from replan.search.strategy import Strategy


@strategy("polite")
class Polite(Strategy, frozen=True, kw_only=True):
    word: str = "Please"

    def propose(self, history):
        return [] if history else [Ask(framing=f"{self.word}, be careful.")]
