"""Text and JSON in the forms that are safe to store, show and hash."""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

import msgspec

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

canonical = msgspec.json.Encoder(order="sorted").encode
"""JSON with sorted keys and no white space."""


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def decoded(data: bytes) -> str:
    """A file's text, by the rule that JSON and YAML 1.2 share: UTF-8, 16 or 32. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data))


def _unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {json.dumps(key[:100])} is repeated")
        found[key] = value
    return found


def _no_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


_TYPED_JSON = json.JSONDecoder(object_pairs_hook=_unrepeated, parse_constant=_no_constant)


def typed_json(text: str) -> Any:
    """JSON that a person wrote, in which a repeated key is a slip. Raises ValueError, with the cause as a clause."""
    try:
        return _TYPED_JSON.decode(text.removeprefix("\ufeff"))  # as `"$(cat file)"` leaves it
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise ValueError(f"{error.msg.removesuffix(' at')} at {line}column {error.colno}") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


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


def flat(text: str, limit: int = 200) -> str:
    """The text on one line, cut to a length."""
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 node" and "2 nodes"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], limit: int = 12) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
