"""Dollars for tokens: by REPLAN_MODEL_PRICES if it is set, or else by the table that genai-prices ships."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from replan.models import calls
from replan.runtime.settings import Settings

if TYPE_CHECKING:
    from genai_prices.types import AbstractUsage

ASSUMED_INPUT, ASSUMED_OUTPUT = 15, 75
"""Dollars for a million tokens of a provider's model that is not in the table. Few models cost more."""


class Prices:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def bounded(self, usage: calls.Usage) -> calls.Usage:
        """A provider bills for a model whether or not its price is known here. A server of one's own does not."""
        if usage.usd is not None or self._settings.model_url or self._settings.model.startswith("ollama:"):
            return usage
        assumed = usage.input_tokens * ASSUMED_INPUT + usage.output_tokens * ASSUMED_OUTPUT
        return replace(usage, assumed_usd=assumed / 1e6)

    def most(self, input_tokens: int, output_tokens: int) -> float | None:
        """Some providers charge more for input that they put in their cache, without being asked to."""
        from genai_prices import Usage

        prices = [
            self.of(Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_write_tokens=cached))
            for cached in (0, input_tokens)
        ]
        return max((price for price in prices if price is not None), default=None)

    def of(self, usage: "AbstractUsage") -> float | None:
        from genai_prices import calc_price

        if own := self._settings.model_prices:
            read, written = getattr(usage, "input_tokens", 0), getattr(usage, "output_tokens", 0)
            return (read * own.input + written * own.output) / 1e6
        try:
            if url := self._settings.model_url:  # a server of one's own does not charge what the model's maker does
                return float(calc_price(usage, self._settings.model, provider_api_url=url).total_price)
            provider, _, name = self._settings.model.partition(":")
            return float(calc_price(usage, name, provider_id=provider.removeprefix("gateway/")).total_price)
        except LookupError:
            return None
