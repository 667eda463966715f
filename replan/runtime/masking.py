"""Keeping secrets out of whatever is stored, logged or sent to a model."""

from __future__ import annotations

import builtins
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from replan.runtime.secret_parts import URL_PASSWORD, credentials_inside, is_credential, lines_of, url_passwords
from replan.runtime.settings import Settings
from replan.runtime.spellings import Matcher, matchers_for, whole_forms, without_gaps

MASKED = "***"


class Mask:
    """Finds and hides some values, as they are and as programs commonly encode them."""

    def __init__(self, values: Iterable[str] = (), *, split: bool = True) -> None:
        """With `split`, the credentials inside a value, such as the password of a URL, are hidden on their own too."""
        secrets = set(values)
        if split:
            secrets |= {part for secret in secrets for part in credentials_inside(secret)}
        self._secrets = {line for secret in secrets for line in lines_of(secret)}

    @classmethod
    def of(cls, settings: Settings) -> Mask:
        credentials = [key.get_secret_value() for key in (settings.model_key, settings.temporal_api_key) if key]
        credentials += [key.get_secret_value() for key in (settings.webhook_url, settings.webhook_secret) if key]
        credentials += [value for name, value in os.environ.items() if name.endswith("_API_KEY")]
        credentials += [*url_passwords(settings.database_url or ""), *url_passwords(settings.model_url or "")]
        return cls([*settings.secrets.values(), *filter(is_credential, credentials)])

    @cached_property
    def _matchers(self) -> list[Matcher]:
        return [matcher for secret in self._secrets for matcher in matchers_for(secret)]

    @cached_property
    def forms(self) -> tuple[builtins.bytes, ...]:
        """The commonest spellings as fixed strings, longest first. Whole workspaces are searched for these."""
        forms = {os.fsencode(form) for secret in self._secrets for form in whole_forms(secret)}
        return tuple(sorted(forms, key=lambda form: (-len(form), form)))

    @cached_property
    def longest(self) -> int:
        """The most bytes that any spelling of a secret takes."""
        return max((matcher.longest for matcher in self._matchers), default=0)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        joined = without_gaps(text) if self._secrets else ""
        for matcher in self._matchers:
            if matcher.anchor in joined:
                yield from matcher.spans(text)

    def _masked(self, text: str, start: int, end: int) -> str:
        """The text from `start` to `end`, masked. Secrets that overlap become one mark."""
        pieces, at = list[str](), start
        for first, last in sorted(self._spans(text)):
            if last > at and first < end:
                if first >= at or not pieces:
                    pieces += [text[at:first], MASKED]
                at = last
        return "".join([*pieces, text[at:end]])

    def text(self, text: str) -> str:
        return self._masked(text, 0, len(text))

    def so_far(self, text: str, start: int) -> str:
        """Mask text that is still growing, from `start` on. An ending that may turn out to be a secret is held back."""
        end = min((matcher.unfinished_from(text) for matcher in self._matchers), default=len(text))
        return self._masked(text, start, end)

    def bytes(self, data: builtins.bytes) -> builtins.bytes:
        return os.fsencode(self.text(os.fsdecode(data))) if self._secrets else data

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
        return bool(self._secrets) and any(self._spans(os.fsdecode(data)))


def without_password(url: str) -> str:
    """A URL to show. Here, unlike in free text, even a short password can be hidden safely."""

    def hide(match: re.Match[str]) -> str:
        start, end = match.span(match.lastindex or 0)
        return url[match.start() : start] + MASKED + url[end : match.end()]

    return URL_PASSWORD.sub(hide, url)
