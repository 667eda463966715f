"""What goes to a model and what comes back, whichever model it is."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from replan.plans.errors import Fault

Progress = Callable[[str, float | None], Awaitable[None]]
"""Takes a sentence for whoever follows the run, and the fraction done where that is known."""


class Request(Struct, frozen=True):
    system: str
    user: str
    schema: dict[str, Any] | None
    max_tokens: int
    temperature: float | None = None
    seed: int | None = None


class Usage(Struct, frozen=True):
    input_tokens: int
    output_tokens: int
    usd: float | None  # None where no price is known


class Reply(Struct, frozen=True):
    text: str
    cut_off: bool
    usage: Usage


class Unbilled(Fault):
    """A call failed, and the provider surely charged nothing for it."""
