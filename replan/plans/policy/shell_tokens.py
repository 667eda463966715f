"""Bash text as tokens. Nothing is expanded or run, and any text at all can be read.

Stored quarantine signatures are digests of these tokens. If a command's tokens changed, an action that was
quarantined before an upgrade would run again after it.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_IDLE = re.compile(r"(?:[ \t]|\\\n)+|#[^\n]*")
_OPERATOR = re.compile(r"[<>]\(|[0-9]*(?:<<<|<<-?|>>|[<>]&|>\||<>|[<>])|&>>?|&&|\|[|&]?|;;?|\(\(|[&()\n]")
_CLOSERS = {"$(": ")", "${": "}", '"': '"', "`": "`"}
_SINGLE_QUOTED = re.compile(r"\$'(?:[^'\\]|\\.)*+'?|'[^']*'?", re.DOTALL)
_PLAIN = re.compile(r"[\w./,:=+-]+")
_CONTINUED = ("\n", ";", "&&", "||", "|", "&", "(")


class Token(NamedTuple):
    kind: Literal["word", "operator", "document"]
    text: str  # as typed, quotes and all


def tokens(command: str) -> Iterator[Token]:
    """The command less its comments and idle white space. A line end that ends a command is given as `;`."""
    at, last = 0, ";"
    documents: list[tuple[str, bool]] = []
    while at < len(command):
        if idle := _IDLE.match(command, at):
            at = idle.end()
        elif operator := _OPERATOR.match(command, at):
            at, text = operator.end(), operator.group()
            if text != "\n" or last not in _CONTINUED:
                last = ";" if text == "\n" else text
                yield Token("operator", last)
            if text == "\n":
                for delimiter, indented in documents:
                    start, at = at, _document_end(command, at, delimiter, indented)
                    yield Token("document", command[start:at].removesuffix("\n"))
                documents.clear()
        else:
            start, at = at, _word_end(command, at)
            word = command[start:at]
            if last.lstrip("0123456789") in ("<<", "<<-"):
                documents.append((unquoted(word), last.endswith("-")))
            last = ""
            yield Token("word", word)


def unquoted(word: str) -> str:
    """A word less its quotes and backslashes."""
    return re.sub(
        r"""'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)""",
        lambda match: match[1] or match[3] or re.sub(r'\\(["\\$`])', r"\1", match[2] or ""),
        word,
        flags=re.DOTALL,
    )


def _document_end(command: str, at: int, delimiter: str, indented: bool) -> int:
    indent = "\t*" if indented else ""
    end = re.compile(f"^{indent}{re.escape(delimiter)}$\n?", re.MULTILINE).search(command, at)
    return end.end() if end else len(command)


def substitution_end(text: str, at: int) -> int:
    """Where the `$(...)` or the backticks that start at this place end."""
    return _word_end(text, at, one_part=True)


def _word_end(command: str, at: int, *, one_part: bool = False) -> int:
    """Where the word ends: at the first space or operator outside all quotes and substitutions."""
    closers: list[str] = []
    while at < len(command):
        char, inside = command[at], closers[-1] if closers else None
        if inside is None and char in " \t\n;&|()<>":
            break
        if char == "\\":
            at += 2
        elif char == inside:
            closers.pop()
            at += 1
            if one_part and not closers:
                break
        elif skipped := _PLAIN.match(command, at) or (inside != '"' and _SINGLE_QUOTED.match(command, at)):
            at = skipped.end()
        elif opener := next((text for text in _CLOSERS if command.startswith(text, at)), None):
            closers.append(_CLOSERS[opener])
            at += len(opener)
        else:
            if char == "(" and inside == ")":
                closers.append(")")
            at += 1
    return at
