"""Writing to stdout and stderr. Whatever passes here is text: never markup, and nothing that a terminal would obey."""

import json
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from replan.common.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Span = str | tuple[str, str]
"""Some text, perhaps with its style."""
Line = Sequence[Span]


@cache
def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def columns() -> int | None:
    """How wide a line may be. In a pipe there is no limit."""
    return console().width if sys.stdout.isatty() else None


def _text_of(part: Span) -> str:
    return printable(part if isinstance(part, str) else part[0])


def styled(line: Line) -> "Text":
    from rich.text import Text

    return Text.assemble(*((_text_of(part), "" if isinstance(part, str) else part[1]) for part in line))


def write(lines: Iterable[Line]) -> None:
    """Lines are never broken, so that a command in one can be copied."""
    if sys.stdout.isatty():
        for line in lines:
            console().print(styled(line), soft_wrap=True)
    else:
        sys.stdout.writelines("".join(map(_text_of, line)).rstrip(" ") + "\n" for line in lines)
        sys.stdout.flush()


def write_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def write_bytes(data: bytes) -> None:
    """As they are, but for a terminal."""
    if sys.stdout.isatty():
        sys.stdout.write(printable(data.decode(errors="backslashreplace")))
    else:
        sys.stdout.flush()
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:  # buffered, so no write is cut short
            stream.write(data)


def report(as_json: bool, value: object, *sentences: str) -> None:
    """A short answer, in the form that was asked for."""
    if as_json:
        write_json(value)
    else:
        write([sentence] for sentence in sentences)


def say(text: str) -> None:
    """A remark that is no part of the command's answer."""
    print(printable(text), file=sys.stderr, flush=True)
