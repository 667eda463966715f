"""Dollars for tokens: by REPLAN_MODEL_PRICES if it is set, or else by the table that genai-prices ships."""

from typing import TYPE_CHECKING

from replan.runtime.settings import Settings

if TYPE_CHECKING:
    from genai_prices.types import AbstractUsage


class Prices:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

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
