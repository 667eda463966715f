"""Text and JSON in the forms that are safe to store, show and hash."""

import hashlib
import re

import msgspec

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

canonical = msgspec.json.Encoder(order="sorted").encode
"""JSON with sorted keys and no white space."""


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def _escape(match: re.Match[str]) -> str:
    return ascii(match.group())[1:-1]


def storable(text: str) -> str:
    """Spell out NUL and lone surrogates, which Postgres refuses."""
    return _UNSTORABLE.sub(_escape, text)


def is_storable(value: object) -> bool:
    """Whether a JSON value is free of NUL and lone surrogates."""
    if isinstance(value, str):
        return not _UNSTORABLE.search(value)
    if isinstance(value, dict):
        return all(is_storable(key) and is_storable(item) for key, item in value.items())
    return not isinstance(value, list | tuple) or all(map(is_storable, value))


def printable(text: str) -> str:
    """Spell out whatever a terminal would obey, keeping tabs and line ends."""
    return _CONTROL.sub(_escape, text.replace("\r\n", "\n"))


def trim(text: str, limit: int) -> str:
    """Keep the start and, as errors come last, more of the end."""
    if len(text) <= limit:
        return text
    start = limit // 3
    return f"{text[:start]}\n[... {len(text) - limit} characters left out ...]\n{text[start - limit :]}"
