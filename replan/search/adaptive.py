"""The default strategy, which spends only as the results ask: an easy step costs one greedy call."""

from collections.abc import Sequence

from msgspec.structs import replace

from replan.search.candidates import Ask, Candidate, History, having
from replan.search.ranking import best_first
from replan.search.stopping import Count
from replan.search.strategy import Waves

_WARMING = 0.1  # for each duplicate
_WARMEST = 1.0  # some providers refuse more


class Adaptive(Waves, frozen=True, kw_only=True):
    """Deepen where a failure says what to mend. Widen where it says nothing, or the model repeats itself."""

    width: Count = 2
    max_candidates: Count = 8

    def wave(self, waves: Sequence[History], history: History) -> list[Ask]:
        if not waves:
            return [self.fresh(0)]
        if lead := self._lead(waves, history):
            return [self.child(lead, len(having(history, "duplicate")))]
        first = sum(each.ask.mode == "fresh" for each in history)
        warmth = _WARMING * len(having(history, "duplicate"))
        asks = map(self.fresh, range(first, first + self.width))
        return [replace(ask, temperature=_warmed(ask.temperature, warmth)) for ask in asks]

    def _lead(self, waves: Sequence[History], history: History) -> Candidate | None:
        """The candidate to mend. A sealed failure is never one, as the model may not be told why it failed."""
        latest = best_first(filter(self.can_build_on, waves[-1]))
        failures = having(latest, "visible")
        record = max((each.visible or 0 for each in having(history[: -len(waves[-1])], "visible")), default=0)
        if failures and (failures[0].visible or 0) > record:
            return failures[0]
        if any(each.ask.mode == "feedback" for each in history):
            return None
        # With no progress to go by, mending gets one try: at once for a slip, and after widening for an error.
        leads = [*having(latest, "syntax", "guard", "permission"), *(failures if len(waves) > 1 else [])]
        return next(iter(leads), None)


def _warmed(temperature: float, warmth: float) -> float:
    return max(temperature, round(min(temperature + warmth, _WARMEST), 3))
