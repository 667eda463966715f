"""Small values as a person reads them in a terminal."""

import shlex
import textwrap
from collections.abc import Iterable, Sequence

from replan.cli.display.output import Line, Span, columns
from replan.common.text import count as count
from replan.common.text import flat as flat
from replan.common.text import some as some
from replan.reports.wording import action as action
from replan.reports.wording import as_json as as_json
from replan.reports.wording import duration as duration
from replan.reports.wording import moment as moment
from replan.reports.wording import spend as spend

_STYLES = {
    **dict.fromkeys(("verified", "accepted"), "green"),
    **dict.fromkeys(("executing", "running"), "cyan"),
    **dict.fromkeys(("waiting", "paused", "invalidated", "skipped"), "yellow"),
    **dict.fromkeys(("failed", "cancelled"), "red"),
    "pending": "dim",
}


def state(name: str, text: str | None = None) -> Span:
    """Colour only repeats what the word says."""
    return text or name, _STYLES.get(name, "")


def room(used: int) -> int:
    """How long a remark may be, to fit on the rest of its line."""
    return max((columns() or used + 200) - used, 8)


def command(*words: str) -> str:
    """One that can be pasted into a shell."""
    return shlex.join(["replan", *words])


def block(text: str, indent: str, style: str = "", *, last: int | None = None) -> list[Line]:
    """Every line is indented, so that none can pass for one of ours."""
    lines = text.rstrip().split("\n") if text.strip() else []
    if last is not None and len(lines) > last:
        lines = [f"[{count(len(lines) - last, 'line')} before these]", *lines[-last:]]
    return [[(indent, "dim"), (line.removesuffix("\r"), style)] for line in lines]


def prose(text: str, indent: str, style: str = "") -> list[Line]:
    """Sentences, which unlike code may be broken between words to fit a terminal."""
    if width := columns():
        wrapper = textwrap.TextWrapper(max(width - len(indent), 20), break_long_words=False, break_on_hyphens=False)
        text = "\n".join(map(wrapper.fill, text.split("\n")))
    return block(text, indent, style)


def section(title: str, lines: Iterable[Line]) -> list[Line]:
    body = list(lines)
    return [[], [(title, "bold")], *body] if body else []


def commands(offered: Sequence[tuple[str, str]], indent: str = "  ") -> list[Line]:
    """Each with what it does, as a shell comment."""
    most = room(len(indent) + 4 + max((len(does) for _, does in offered), default=0))
    width = max((len(typed) for typed, _ in offered if len(typed) <= most), default=0)
    return [[indent, (typed.ljust(width), "cyan"), (f"  # {does}", "dim")] for typed, does in offered]
