"""Small values as a person reads them."""

import json
import shlex
import textwrap
import time
from collections.abc import Iterable, Sequence
from typing import Any

from replan.cli.output import Line, Part, columns

_STYLES = {
    **dict.fromkeys(("verified", "accepted"), "green"),
    **dict.fromkeys(("executing", "running"), "cyan"),
    **dict.fromkeys(("waiting", "paused", "invalidated", "skipped"), "yellow"),
    **dict.fromkeys(("failed", "cancelled"), "red"),
    "pending": "dim",
}
SEARCH_METERS = (("verifier_tokens", "verifier token"), ("sandbox_runs", "sandbox run"), ("sealed_runs", "sealed run"))


def state(name: str, text: str | None = None) -> Part:
    """Colour only repeats what the word says."""
    return text or name, _STYLES.get(name, "")


def flat(text: str, limit: int = 200) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def room(used: int) -> int:
    """How long a remark may be, to fit on the rest of its line."""
    return max((columns() or used + 200) - used, 8)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str], limit: int = 12) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s"
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 24:
        return f"{hours // 24}d{hours % 24:02}h"
    return f"{hours}h{minutes % 60:02}m" if hours else f"{minutes}m{int(seconds % 60):02}s"


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))


def command(*words: str) -> str:
    """One that can be pasted into a shell."""
    return shlex.join(["replan", *words])


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def action(given: dict[str, Any] | None) -> str:
    match given:
        case None:
            return "no action"
        case {"run": str(script)}:
            return f"run: {script}"
        case {"generate": str(path)}:
            return f"generate: {path}"
        case {"write": str(path)}:
            return f"write: {path}\n{given.get('text', '')}"
    return as_json(given)


def spend(spent: dict[str, Any]) -> str:
    counted = [count(spent[name], name[:-1]) for name in ("repairs", "replans", "probes") if spent[name]]
    if not spent["model_calls"] and not spent["lost_tokens"]:
        return ", ".join([*counted, "no model calls"])
    tokens = f"{spent['input_tokens']:,} tokens in, {spent['output_tokens']:,} out"
    lost = [f"up to {spent['lost_tokens']:,} more in lost calls"] if spent["lost_tokens"] else []
    searched = [count(spent[name], noun) for name, noun in SEARCH_METERS if spent.get(name)]
    calls = count(spent["model_calls"], "model call")
    return ", ".join([*counted, calls, tokens, *lost, *searched, price(spent["usd"])])


def price(usd: float | None) -> str:
    return "price unknown" if usd is None else f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:.2f}"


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
