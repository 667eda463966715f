"""The kinds of value that a task's keys take, each with its short forms and its refusals.

A reader here raises ValueError with the rest of a sentence that starts with the key's name.
"""

import difflib
import posixpath
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from replan.common.text import is_storable, printable

MAX_DEPTH = 64
MAX_DURATION = 3650 * 86400
MAX_COUNT = 2**31 - 1
MAX_WILDCARDS = 8
"""In one pattern. Each multiplies the time that it can take to find that a path does not fit."""

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "ms": 0.001, "m": 60, "s": 1}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?({'|'.join(_SECONDS)}) ?")
_DURATION = re.compile(rf"{_NUMBER}|(?:{_PART.pattern})+")
_NAME = re.compile("[A-Za-z_][A-Za-z0-9_]{0,127}")
_RESERVED = ("REPLAN_", "INPUT_", "PARAM_")


def quoted(value: object) -> str:
    """A user's word, short and harmless enough for one line of a message."""
    text = str(value)
    return '"' + printable(text if len(text) <= 130 else text[:127] + "...").replace("\n", "\\n") + '"'


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The sentence ` Did you mean "x"?`, or nothing."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:200].lower(), spellings, 1, cutoff)
    return f" Did you mean {quoted(spellings[close[0]])}?" if close else ""


def text(value: object) -> str:
    if isinstance(value, str):
        if not is_storable(value):
            raise ValueError("holds a NUL or a lone surrogate, which cannot be stored. Remove it.")
        return value
    if isinstance(value, int):  # A float is not taken: 1.10 has already become 1.1.
        return str(value).lower()
    raise ValueError("must be text. Put it in quotes.")


def json_value(value: Any, depth: int = 0) -> Any:
    """Let through only what JSON and Postgres can hold, as a copy that its giver cannot change."""
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it.")
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise ValueError(f"has the key {quoted(key)}, which is not text. Put it in quotes.")
            text(key)
        return {key: json_value(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [json_value(item, depth + 1) for item in value]
    if isinstance(value, str):
        text(value)
    elif isinstance(value, int | float):
        if not abs(value) <= sys.float_info.max:
            raise ValueError("holds NaN, infinity or a number too large for JSON. Use an ordinary number, or text.")
    elif value is not None:
        raise ValueError(f"holds a {type(value).__name__}, which is not a JSON value. Convert it.")
    return value


def _filled(value: object) -> str:
    if not (typed := text(value)).strip():
        raise ValueError("is empty. Give it a value.")
    return typed


def seconds_in(value: object) -> float:
    """A duration as it may be typed. A ValueError has the rest of a sentence about it."""
    if isinstance(value, str) and _DURATION.fullmatch(value):
        parts = _PART.findall(value)
        value = sum(float(count) * _SECONDS[unit] for count, unit in parts) if parts else float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("must be a duration, such as 90s, 5m, 1h30m, 2d or a number of seconds.")
    if not 0 < value <= MAX_DURATION:
        raise ValueError("must be longer than zero, and ten years at most.")
    return float(value)


def workspace_path(value: object) -> str:
    """The normal form of a path inside the workspace."""
    path = posixpath.normpath(_filled(value))
    if path.startswith(("/", "../", "~/", "$HOME/", "$REPLAN_")) or path == "..":
        raise ValueError(f"is {quoted(value)}, which leaves the workspace. Give a path inside it, relative to its top.")
    if path == ".":
        raise ValueError("is the workspace itself. Name a file in it.")
    if len(path.encode()) > 4000 or any(len(part.encode()) > 255 for part in path.split("/")):
        raise ValueError("is longer than a path may be (255 bytes a name, 4000 in all). Shorten it.")
    return path


def tests_path(value: object) -> str:
    """A path, which may be the whole workspace, or end in pytest's `::name`."""
    path, mark, name = _filled(value).partition("::")
    return "." if posixpath.normpath(path) == "." and not mark else workspace_path(path) + mark + name


def function_name(value: object) -> str:
    module, _, name = (typed := _filled(value).strip()).partition(":")
    if module.endswith(".py") or "/" in module:  # a path, as `{item}` may give it
        module = workspace_path(module).removesuffix(".py").replace("/", ".")
    parts = f"{module}.{name}".replace("{item}", "item").replace("-", "_").split(".")
    if not all(part and f"_{part}".isidentifier() for part in parts):
        raise ValueError(f"is {quoted(typed)}, but must be module:name, as in shop.prices:total.")
    return f"{module}:{name}"


def _pattern(value: object) -> str:
    from pathspec import GitIgnoreSpec

    # Git would take `./a` to match nothing and `#a` for a comment, and a private file would then be on show.
    pattern = re.sub(r"^(!?)(?:\./+)+", r"\1/", _filled(value).strip())
    pattern = re.sub("/(?:\\.?/)+", "/", re.sub("^#", r"\\#", pattern))
    if ".." in pattern.lstrip("!").split("/"):
        raise ValueError(f"is {quoted(value)}, which leaves the workspace. Give a pattern inside it.")
    if len(re.findall(r"\*+", pattern)) > MAX_WILDCARDS:
        raise ValueError(f"has more than {MAX_WILDCARDS} of * and **, which is the limit. Write several patterns.")
    if pattern in (".", "/"):
        return "**"
    try:
        sound = GitIgnoreSpec.from_lines([pattern], backend="simple").patterns[0].include
    except (ValueError, re.error):
        sound = None
    if sound is None or "\n" in pattern:
        raise ValueError(f"is {quoted(value)}, which is not one pattern in .gitignore syntax. List one an item.")
    return pattern


@lru_cache(maxsize=256)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """Whether a path from the top of the workspace fits these patterns. A folder's ends in a slash."""
    from pathspec import GitIgnoreSpec

    compiled = GitIgnoreSpec.from_lines(patterns, backend="simple").patterns
    by_name: dict[str | None, list[int]] = {None: []}  # so that a long list of files is not tried whole on each path
    for index, pattern in enumerate(compiled):
        by_name.setdefault(_needed_name(str(pattern.pattern)), []).append(index)

    @lru_cache(maxsize=256)
    def spec_for(*names: str) -> GitIgnoreSpec:
        chosen = sorted({index for name in (None, *names) for index in by_name[name]})
        return GitIgnoreSpec([compiled[index] for index in chosen], backend="simple")

    def fits(path: str) -> bool:
        path = path.replace("\n", " ")  # a line end in a name would stop the patterns' `.*` short
        return spec_for(*(name for name in path.split("/") if name in by_name)).match_file(path)

    return fits


def _needed_name(pattern: str) -> str | None:
    """A name that every path must have to fit this pattern, if there plainly is one."""
    names = [] if re.search(r"[\[\\]", pattern) else pattern.removeprefix("!").split("/")
    return next((name for name in reversed(names) if re.fullmatch(r"[\w.-]*\w", name)), None)


def _name(value: object) -> str:
    if not _NAME.fullmatch(name := text(value)):
        raise ValueError("is not a valid name. Use up to 128 of A-Z, a-z, 0-9 and _, with no digit first.")
    return name


def _variable(value: object) -> str:
    if (name := _name(value)).startswith(_RESERVED):
        raise ValueError("is reserved: Replan sets REPLAN_*, INPUT_* and PARAM_* itself. Choose another name.")
    return name


def source(reference: str) -> tuple[str, str]:
    """The node and the output in `node.output`. An id may hold dots; an output's name may not."""
    node, _, output = reference.rpartition(".")
    return node, output


def _reference(value: object) -> str:
    node, output = source(reference := text(value))
    if not node or not _NAME.fullmatch(output):
        raise ValueError(f"is {quoted(value)}, but must name an ancestor's output, as in total.cents.")
    return reference


def _distinct(names: Any) -> Any:
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.upper(), name) != name:
            raise ValueError(f'has both "{seen[name.upper()]}" and "{name}", which are one in upper case. Rename one.')
    return names


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number.")
    return value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float | dict) else value


def one_or_many(item: Any) -> BeforeValidator:
    """Lets `a` stand for `[a]`."""
    return BeforeValidator(_listed, json_schema_input_type=list[item] | item)


def _unique(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))


_Scalar = str | float | bool
_Spelled = Annotated[str, Field(pattern=f"^(?:{_DURATION.pattern})$")]
DISTINCT = AfterValidator(_distinct)
JSON = AfterValidator(json_value)

Text = Annotated[str, BeforeValidator(text, json_schema_input_type=_Scalar)]
Filled = Annotated[str, BeforeValidator(_filled, json_schema_input_type=_Scalar)]
Path = Annotated[str, BeforeValidator(workspace_path, json_schema_input_type=_Scalar)]
Tests = Annotated[str, BeforeValidator(tests_path, json_schema_input_type=_Scalar)]
Function = Annotated[str, BeforeValidator(function_name)]
Pattern = Annotated[str, BeforeValidator(_pattern, json_schema_input_type=_Scalar)]
Name = Annotated[str, BeforeValidator(_name)]
Variable = Annotated[str, BeforeValidator(_variable)]
Reference = Annotated[str, BeforeValidator(_reference)]
Duration = Annotated[float, BeforeValidator(seconds_in, json_schema_input_type=float | _Spelled)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT), BeforeValidator(_number)]
Positive = Annotated[int, Field(ge=1, le=MAX_COUNT), BeforeValidator(_number)]
Size = Annotated[int, Field(ge=0, le=2**53), BeforeValidator(_number)]
Dollars = Annotated[float, Field(ge=0, le=1_000_000, allow_inf_nan=False), BeforeValidator(_number)]
ExitCode = Annotated[int, Field(ge=0, le=255), BeforeValidator(_number)]
Words = Annotated[list[Filled], one_or_many(Filled), AfterValidator(_unique)]
Paths = Annotated[list[Path], one_or_many(Path), AfterValidator(_unique)]
Patterns = Annotated[list[Pattern], one_or_many(Pattern)]
Secrets = Annotated[list[Variable], one_or_many(Variable), AfterValidator(_unique), DISTINCT]
Arguments = Annotated[dict[str, Any], JSON]
