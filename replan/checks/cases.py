"""The `cases` check. The worker is the judge, so the expected values never enter a sandbox."""

import asyncio
import hashlib
import io
import random
from typing import Any

import msgspec
from msgspec import UNSET, Struct

from replan.checks.channels import line_from
from replan.checks.inside.plain import NotPlain, dumps, loads, same, shown, shown_call
from replan.common.text import decoded, typed_json
from replan.plans.errors import Refused

_SHOWN = 3


class _Line(Struct, frozen=True, forbid_unknown_fields=True):
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    returns: Any = UNSET
    raises: str | None = None
    tolerance: float = 0
    name: str = ""


class Case(Struct, frozen=True):
    number: int  # its line in the file
    given: _Line
    call: bytes
    longest: int  # a longer reply cannot be right, and is not worth the time to read

    def describe(self, function: str) -> str:
        given = self.given
        call = shown_call(function, given.args, given.kwargs)
        wanted = f"raise {given.raises}" if given.raises else f"return {shown(given.returns)}"
        return f"Case {self.number}{given.name and f' ({given.name})'}: {call} should {wanted}"


def read_cases(content: bytes) -> list[Case]:
    try:
        lines = io.StringIO(decoded(content), newline=None)  # `splitlines` would also cut at U+2028 in a string
    except UnicodeDecodeError as error:
        number = content.count(b"\n", 0, error.start) + 1
        raise Refused(f"Line {number} is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None
    cases = []
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = msgspec.convert(typed_json(text.rstrip("\n")), _Line)
            if (line.returns is UNSET) == (not line.raises):
                raise ValueError("it must have one of returns and raises")
            size = 0 if line.raises else len(dumps(line.returns))
            cases.append(Case(number, line, dumps([line.args, line.kwargs, False]), 20 * size + 20_000))
        except (ValueError, RecursionError, NotPlain, msgspec.ValidationError) as error:
            raise Refused(f'Line {number} is not like {{"args": [1, 2], "returns": 3}}: {error}.') from None
    if not cases:
        raise Refused("It has no cases.")
    return cases


def _shuffled(cases: list[Case]) -> list[Case]:
    """Never in the file's order, which is the one that a candidate counting its calls would know."""
    order = random.SystemRandom().sample(cases, len(cases))
    return order[::-1] if order == cases else order


class _Broken(Exception):
    """The candidate can answer no more."""


class Examination:
    """Puts the cases to a candidate one at a time, and keeps the marks."""

    def __init__(self, cases: list[Case], function: str) -> None:
        self._cases, self._function = cases, function
        self._answers: dict[int, str] = {}
        self._wrong: dict[int, str] = {}
        self.passed = 0
        self.broken: str | None = None  # why it was not finished

    async def conduct(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, patience: float, start: float
    ) -> None:
        case = None
        try:
            self._read(await self._next(reader, start), 20_000)
            for case in _shuffled(self._cases):
                writer.write(case.call)
                line = await self._next(reader, patience)
                self._mark(case, line)
        except _Broken as error:
            self.broken = str(error)
            if case:
                self._wrong[-1] = f"{case.describe(self._function)}, but {error}."

    async def _next(self, reader: asyncio.StreamReader, patience: float) -> bytes:
        try:
            async with asyncio.timeout(patience):
                line = await line_from(reader)
        except TimeoutError:
            raise _Broken(f"it gave no answer in {patience:g} s") from None
        if not line:
            raise _Broken("it exited without an answer")
        return line

    def _read(self, line: bytes, longest: int) -> Any:
        try:
            reply = loads(line) if len(line) <= longest else None
        except NotPlain as error:
            raise _Broken(f"it sent {error}") from None
        match reply:
            case ["broken", str(why)]:
                raise _Broken(why[:1000] or "it broke off")
        return reply

    def _mark(self, case: Case, line: bytes) -> None:
        given, answer = case.given, hashlib.sha256(line).hexdigest()
        match self._read(line, case.longest):
            case ["returned", value, _]:
                right = not given.raises and same(given.returns, value, given.tolerance)
                came = "" if right else f"returned {shown(value)}"
            case ["raised", Exception() as error, _]:
                right, answer = given.raises in error.lineage, type(error).__name__  # type: ignore[attr-defined]
                came = f"raised {answer}: {str(error)[:300]}"
            case _:
                right, came = False, f"sent {len(line):,} bytes, which are not that"
        self._answers[case.number] = "right" if right else answer
        self.passed += right
        if not right:
            self._wrong[case.number] = f"{case.describe(self._function)}, but it {came}."

    @property
    def behaviour(self) -> list[str] | None:
        """None if it broke off, as how far it got then depends on the shuffle."""
        return None if self.broken else [self._answers[case.number] for case in self._cases]

    @property
    def report(self) -> str:
        lines = [self._wrong[number] for number in sorted(self._wrong)[:_SHOWN]]
        if self.broken and -1 not in self._wrong:
            lines.append(f"No case was tried, as {self.broken}.")
        return "\n".join(lines)
