"""Keeping secrets out of whatever is stored, logged or sent to a model."""

from __future__ import annotations

import base64
import builtins
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from replan.runtime.settings import SHORTEST_SECRET, Settings

MASKED = "***"

# Stand-ins that people use where no real credential is needed. Masking one would spoil ordinary text.
_COMMON = frozenset({"changeme", "database", "development", "localhost", "password", "postgres", "postgresql"})
_PEM_FRAME = re.compile(r"-----(BEGIN|END) [A-Z ]+-----")
_URL_PASSWORD = re.compile(r"://[^/:]*:([^/]*)@|[?&]password=([^&]*)")


class Mask:
    """Finds and hides some values, as they are and as programs commonly encode them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        forms = {form for value in values for part in _parts(value) for form in _forms(part)}
        # Longest first, so that a secret which holds another is hidden whole.
        self._texts = sorted(forms, key=lambda form: (-len(form), form))
        self.forms: tuple[builtins.bytes, ...] = tuple(map(os.fsencode, self._texts))

    @classmethod
    def of(cls, settings: Settings) -> Mask:
        credentials = [key.get_secret_value() for key in (settings.model_key, settings.temporal_api_key) if key]
        credentials += [key.get_secret_value() for key in (settings.webhook_url, settings.webhook_secret) if key]
        credentials += [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
        credentials += [*url_passwords(settings.database_url or ""), *url_passwords(settings.model_url or "")]
        return cls([*settings.secrets.values(), *filter(is_credential, credentials)])

    def text(self, text: str) -> str:
        for form in self._texts:
            text = text.replace(form, MASKED)
        return text

    def bytes(self, data: builtins.bytes) -> builtins.bytes:
        for form in self.forms:
            data = data.replace(form, MASKED.encode())
        return data

    def value(self, value: Any) -> Any:
        """A JSON value with its strings and keys masked. A number that spells a secret becomes a string."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return MASKED if isinstance(value, int | float) and self.found(str(value)) else value

    def found(self, data: str | builtins.bytes) -> bool:
        if isinstance(data, str):
            return any(form in data for form in self._texts)
        return any(form in data for form in self.forms)


def is_credential(value: str) -> bool:
    return len(value) >= SHORTEST_SECRET and value.lower() not in _COMMON


def url_passwords(url: str) -> Iterator[str]:
    for match in _URL_PASSWORD.finditer(url):
        password = match[1] or match[2] or ""
        yield from (password, unquote(password))


def without_password(url: str) -> str:
    """A URL to show. Here, unlike in free text, even a short password can be hidden safely."""

    def hide(match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        return url[match.start() : start] + MASKED + url[end : match.end()]

    return _URL_PASSWORD.sub(hide, url)


def _parts(value: str) -> set[str]:
    """The value, and each telling line of it, since output is often cut or indented by line."""
    lines = {line.strip() for line in value.splitlines()}
    telling = {line for line in lines if len(line) >= SHORTEST_SECRET and not _PEM_FRAME.fullmatch(line)}
    return {value, value.strip(), *telling} if value.strip() else set()


def _forms(value: str) -> set[str]:
    raw = os.fsencode(value)
    escaped = {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    quoted = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    encoded = {form for form in _base64(raw) if len(form) >= SHORTEST_SECRET}
    return {value, *escaped, *quoted, *encoded}


def _base64(raw: bytes) -> Iterator[str]:
    """Inside a longer text, such as `user:secret`, the value may start at any of three offsets in a group."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for offset in range(3):
            first, last = (offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6  # the digits that only `raw` decides
            yield encode(bytes(offset) + raw).decode()[first:last]
    yield from base64.encodebytes(raw).decode().split()  # as the `base64` command wraps it
