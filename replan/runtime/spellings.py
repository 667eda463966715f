"""Finding a value in text, however a common tool has escaped or encoded it.

Tools disagree about which characters to escape: `a/b c` may become `a%2Fb+c`, `a/b%20c` or `a\\/b\\ c`. So a value is
matched one character at a time, and each character may be in any of its spellings.
"""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from html.entities import codepoint2name
from urllib.parse import quote, quote_plus

from replan.runtime.settings import SHORTEST_SECRET

_PLAIN_RUN = re.compile("[A-Za-z0-9]+")  # no common tool escapes these characters
_PERCENT_ESCAPE = re.compile("%[0-9A-F]{2}")
_GAPS = ("\r\n", "\n ", "\n", " ", ":", "")  # what tools put between the digits of hex or base64
_SPECIAL_ESCAPES = {
    " ": ("+",),
    "'": ("'\\''", "'\"'\"'", "''", "&apos;"),
    '"': ('""',),
    "\a": ("\\a",),
    "\b": ("\\b",),
    "\t": ("\\t",),
    "\n": ("\\n", "\r\n"),
    "\v": ("\\v",),
    "\f": ("\\f",),
    "\r": ("\\r",),
    "\x1b": ("\\e", "\\E"),
}
_SPELLED_ALIKE = {"\\": "backslash", "'": "quote", '"': "double_quote"}
"""Several of these in a row can be read in very many ways, and a regular expression would try them all. So each must be
spelled the same way throughout one match, as tools do."""


def _hex_escapes(char: str, case: str) -> Iterator[str]:
    """The escapes that hold hexadecimal digits. `case` is `x` or `X`."""
    code, utf16 = ord(char), char.encode("utf-16-be", "surrogatepass")
    for mark in ("%", "\\x"):
        yield "".join(f"{mark}{byte:02{case}}" for byte in os.fsencode(char))
        if code < 256:
            yield f"{mark}{code:02{case}}"
    units = [int.from_bytes(utf16[at : at + 2]) for at in range(0, len(utf16), 2)]
    for mark in ("\\u", "%u"):
        yield "".join(f"{mark}{unit:04{case}}" for unit in units)
    yield from (f"\\U{code:08{case}}", f"\\u{{{code:{case}}}}", f"&#x{code:{case}};")


@cache
def _spellings_of(char: str) -> tuple[str, ...]:
    """The ways to write one character, longest first."""
    if _PLAIN_RUN.match(char):
        return (char,)
    code, octal = ord(char), "".join(f"\\{byte:03o}" for byte in os.fsencode(char))
    once = {char, f"\\{char}", octal, f"&#{code};", f"&#{code:03};", *_SPECIAL_ESCAPES.get(char, ())}
    once.update(_hex_escapes(char, "x"), _hex_escapes(char, "X"))
    if code in codepoint2name:
        once.add(f"&{codepoint2name[code]};")
    # Escaped text is often put into JSON or into a URL, which escapes it again.
    twice = {json.dumps(each)[1:-1] for each in once} | {quote(os.fsencode(each), safe="") for each in once}
    return tuple(sorted(once | twice, key=lambda each: (-len(each), each)))


def without_gaps(text: str) -> str:
    for gap in "\r\n :":
        text = text.replace(gap, "")
    return text


class Matcher:
    """Finds one text, with each character in any of its spellings. With `gaps`, it may also be broken into lines."""

    def __init__(self, text: str, *, gaps: bool = False) -> None:
        self._text, self._has_gaps = text, gaps
        # Every match holds this, once its gaps are taken out. Most text does not, and needs no regular expression.
        self.anchor: str = max(_PLAIN_RUN.findall(text), key=len, default="")

    @cached_property
    def _steps(self) -> list[tuple[str, tuple[str, ...]]]:
        """Each character, or "" for a gap, with its spellings."""
        steps: list[tuple[str, tuple[str, ...]]] = []
        for char in self._text:
            if self._has_gaps and steps:
                steps.append(("", _GAPS))
            steps.append((char, _spellings_of(char)))
        return steps

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        parts, named = [], set[str]()
        for char, spellings in self._steps:
            choice, name = "|".join(map(re.escape, spellings)), _SPELLED_ALIKE.get(char)
            if name is None:
                parts.append(f"(?:{choice})")
            elif name in named:
                parts.append(f"(?P={name})")
            else:
                named.add(name)
                parts.append(f"(?P<{name}>{choice})")
        return re.compile("".join(parts))

    @cached_property
    def longest(self) -> int:
        """The most characters, or bytes, that a match can have."""
        return sum(len(spellings[0]) for _, spellings in self._steps)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each match starts and ends. Matches may overlap."""
        match = self._pattern.search(text)
        while match:
            yield match.span()
            match = self._pattern.search(text, match.start() + 1)

    def unfinished_from(self, text: str) -> int:
        """Where a match starts that more text could complete, or the length of the text if there is none."""
        initials = "".join(sorted({spelling[0] for spelling in self._steps[0][1]}))
        starts = re.compile(f"[{re.escape(initials)}]").finditer(text, max(len(text) - self.longest, 0))
        return next((each.start() for each in starts if self._runs_out(text, each.start())), len(text))

    def _runs_out(self, text: str, start: int) -> bool:
        """Whether the text agrees with a match from `start` on, and ends before the match does."""
        places = {start}
        for _, spellings in self._steps:
            for at in places:
                left = len(text) - at
                if left < len(spellings[0]) and any(
                    len(each) > left and each.startswith(text[at:]) for each in spellings
                ):
                    return True
            places = {at + len(each) for at in places for each in spellings if text.startswith(each, at)}
            if not places:
                break
        return False


def _base64(raw: bytes) -> Iterator[str]:
    """Inside a longer text, such as `user:secret`, the value may start at any of three offsets in a group."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw).decode()
        for offset in range(3):
            first, last = (offset * 8 + 5) // 6, (offset + len(raw)) * 8 // 6  # the digits that only `raw` decides
            yield encode(bytes(offset) + raw).decode()[first:last]
    yield from base64.encodebytes(raw).decode().split()  # as the `base64` command wraps it


def _in_digits(value: str) -> set[str]:
    """The value in base64 and in hex."""
    raw = os.fsencode(value)
    return {form for form in (*_base64(raw), raw.hex(), raw.hex().upper()) if len(form) >= SHORTEST_SECRET}


def matchers_for(value: str) -> list[Matcher]:
    return [Matcher(value), *(Matcher(form, gaps=True) for form in _in_digits(value))]


def whole_forms(value: str) -> set[str]:
    """The commonest spellings of a whole value, for a search of files that takes only fixed strings."""
    raw, as_json = os.fsencode(value), json.dumps(value)[1:-1]
    in_urls = {
        quote(raw),
        quote(raw, safe=""),
        quote_plus(raw),
        quote(raw, safe="!'()*"),  # encodeURIComponent
        quote(raw, safe="!'()*#$&+,/:;=?@"),  # encodeURI
        quote_plus(raw, safe="*").replace("~", "%7E"),  # browsers' forms, and Java
        _PERCENT_ESCAPE.sub(lambda escape: escape[0].lower(), quote_plus(raw)),  # curl
    }
    in_json = {as_json, as_json.replace("/", "\\/"), json.dumps(value, ensure_ascii=False)[1:-1]}
    in_shell = {value.replace("'", "'\\''"), value.replace("'", "'\"'\"'")}
    return {value, repr(value)[1:-1], html.escape(value), *in_urls, *in_json, *in_shell, *_in_digits(value)}
