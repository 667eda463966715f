"""What a checkup says of one thing."""

from typing import Literal, NamedTuple


class Diagnosis(NamedTuple):
    name: str
    status: Literal["ok", "note", "broken"]  # a note is worth knowing, and stops no run
    found: str
    advice: str | None = None
