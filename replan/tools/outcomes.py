"""How a call to a tool ends."""

from typing import Any

from msgspec import Struct

BAD_ARGUMENTS = "was given arguments that it does not take"


class Outcome(Struct, frozen=True):
    value: Any = None
    error: str | None = None  # one sentence that quotes no data, so it may go into a prompt
    log: str = ""  # neither masked nor trimmed


class Failed(Exception):
    """A call failed for a known reason. `what` completes the sentence `the tool "x" ...`."""

    def __init__(self, what: str, log: str = "") -> None:
        super().__init__(what)
        self.what = what
        self.log = log
