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
    thinking: int = 0  # tokens to think for, beyond `max_tokens`
    logprobs: bool = False
    opening: str = ""  # the reply starts with this, where the model can be made to
    in_words: str = ""  # added to `user` where it cannot
    stop: str = ""  # the local model ends its reply once it has written this


class Usage(Struct, frozen=True):
    input_tokens: int
    output_tokens: int
    usd: float | None  # None where no price is known
    assumed_usd: float = 0  # what the budget is charged in that case


class Reply(Struct, frozen=True):
    text: str
    cut_off: bool
    usage: Usage
    logprob: float | None = None  # the mean per token, if it was asked for and the server gave it


class Unbilled(Fault):
    """A call failed, and the provider surely charged nothing for it."""


UNSENT = "The call was cancelled before its turn."
"""A note on a cancellation. A subclass would not do, as asyncio tests for `CancelledError` by identity."""


def is_unbilled(error: BaseException) -> bool:
    """Whether a call that failed, or was cancelled, surely cost nothing."""
    return isinstance(error, Unbilled) or UNSENT in getattr(error, "__notes__", ())
