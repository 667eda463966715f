"""Python values as data: one line of JSON, in which every array starts with the name of a type.

Reading a line runs nothing of its writer's and gives only built-in types, so no value brings its own idea of equality.
"""

from __future__ import annotations

import json
import os
import reprlib
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator

TYPE_CHECKING = False  # importing typing would add a tenth to the time of a check
if TYPE_CHECKING:
    from typing import Any, BinaryIO

MAX_BYTES, MAX_ITEMS, MAX_DEPTH = 16 << 20, 1_000_000, 200
CHANNEL = "REPLAN_CHANNEL"

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_AS_TEXT = {
    "Decimal": "decimal",
    "Fraction": "fractions",
    "UUID": "uuid",
    **dict.fromkeys(("datetime", "date", "time"), "datetime"),
}
"""Types whose `str` says all, and their modules. Those are imported only on need, as starting must be quick."""
_NEVER_RAISED = ("StopIteration", "StopAsyncIteration", "SkipTest", "ExceptionGroup")
"""These would steer the judge: the first ends `all(map(candidate, inputs))` early, and with True."""


class NotPlain(Exception):
    """A value that cannot cross."""


class _Packer:
    def __init__(self) -> None:
        self._room = MAX_ITEMS

    def pack(self, value: Any, depth: int) -> Any:
        self._room -= 1
        if self._room < 0 or depth > MAX_DEPTH:
            raise NotPlain(f"a value of more than {MAX_ITEMS:,} items or {MAX_DEPTH} levels")
        kind = type(value)
        if value is None or kind is bool or issubclass(kind, (str, float)):
            return value
        if issubclass(kind, int):
            return value if int.bit_length(value) < 64 else ["int", hex(value)]
        if issubclass(kind, dict):
            return ["dict", *(self.pack(each, depth + 1) for pair in value.items() for each in pair)]
        for name, base in _COLLECTIONS.items():
            if issubclass(kind, base):
                items = [self.pack(item, depth + 1) for item in value]
                return [name, *(sorted(items, key=repr) if "set" in name else items)]
        return self._rare(value, depth + 1)

    def _rare(self, value: Any, depth: int) -> Any:
        if isinstance(value, (bytes, bytearray)):
            return ["bytes" if isinstance(value, bytes) else "bytearray", value.hex()]
        if isinstance(value, complex):
            return ["complex", value.real, value.imag]
        if isinstance(value, range):
            return ["range", *(self.pack(each, depth) for each in (value.start, value.stop, value.step))]
        if isinstance(value, Iterator):
            return ["iterator", *(self.pack(item, depth) for item in value)]
        if isinstance(value, Exception):
            return ["exception", [f"{each.__module__}:{each.__name__}" for each in type(value).__mro__], str(value)]
        for name, module in _AS_TEXT.items():
            if isinstance(value, getattr(sys.modules.get(module), name, ())):
                return [name, str(value)]
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            return self.pack(value.tolist(), depth)
        raise NotPlain(f"an object of the type {type(value).__name__}, which is not plain data")


def dumps(value: Any) -> bytes:
    line = json.dumps(_Packer().pack(value, 0), separators=(",", ":")).encode()
    if len(line) >= MAX_BYTES:
        raise NotPlain(f"a value of more than {MAX_BYTES >> 20} MB")
    return line + b"\n"


def _exception(lineage: list[str], message: str) -> Exception:
    """Of the same name, and a subclass of the nearest ancestor that the standard library has here."""
    base: type = RuntimeError
    for module, _, name in (each.partition(":") for each in lineage):
        if name in _NEVER_RAISED:
            break
        is_standard = module.partition(".")[0] in getattr(sys, "stdlib_module_names", ("builtins",))
        found = getattr(sys.modules.get(module), "__dict__", {}).get(name) if is_standard else None
        if isinstance(found, type) and issubclass(found, Exception):
            base = found
            break
    methods = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": "builtins"}
    methods["lineage"] = [each.partition(":")[2] for each in lineage]
    error: Exception = type(lineage[0].partition(":")[2], (base,), methods)(str(message))
    return error


_BUILDERS: dict[str, Callable[[list[Any]], Any]] = {
    **_COLLECTIONS,
    "iterator": iter,
    "dict": lambda items: {items[at]: items[at + 1] for at in range(0, len(items), 2)},
    "int": lambda items: int(items[0], 16),
    "bytes": lambda items: bytes.fromhex(items[0]),
    "bytearray": lambda items: bytearray.fromhex(items[0]),
    "complex": lambda items: complex(*items),
    "range": lambda items: range(*items),
}


def _unpack(data: Any) -> Any:
    if isinstance(data, dict):
        raise ValueError("an object with no type")
    if not isinstance(data, list):
        return data
    name, *items = data
    if name == "exception":
        return _exception(*items)
    if name in _AS_TEXT:
        if name == "Fraction" and "e" in items[0].lower():
            raise ValueError("an exponent, which could take all memory")
        kind = getattr(__import__(_AS_TEXT[name]), name)
        return getattr(kind, "fromisoformat", kind)(items[0])
    return _BUILDERS[name]([_unpack(item) for item in items])


def loads(line: bytes) -> Any:
    try:
        return _unpack(json.loads(line))
    except Exception as error:  # the line may be anything at all
        raise NotPlain("something that is not a value") from error


def same(expected: Any, got: Any, tolerance: float = 0) -> bool:
    """Strict equality. True is not 1, 1.0 is not 1, and NaN is nothing. An int may stand for a float."""
    if type(expected) is float and type(got) in (int, float):
        return bool(got == expected or expected - tolerance <= got <= expected + tolerance)
    if type(expected) in (list, tuple) and type(got) in (list, tuple):  # JSON has only one word for the two
        return len(expected) == len(got) and all(same(each, got[at], tolerance) for at, each in enumerate(expected))
    if type(expected) is not type(got):
        return False
    if type(expected) not in (dict, set, frozenset):
        return bool(expected == got)
    keys = {key: key for key in got}
    if len(keys) != len(expected) or not all(key in keys and same(key, keys[key]) for key in expected):
        return False
    return type(expected) is not dict or all(same(expected[key], got[key], tolerance) for key in expected)


def shown(value: Any) -> str:
    """Short enough for a message."""
    short = reprlib.Repr()
    short.maxstring = short.maxother = short.maxlong = 200
    short.maxlist = short.maxtuple = short.maxdict = short.maxset = 30
    try:
        return short.repr(value)[:1000]
    except ValueError:
        return "a number too long to print"


def shown_call(name: str, arguments: Iterable[Any], keywords: dict[str, Any]) -> str:
    return f"{name}({', '.join([*map(shown, arguments), *(f'{key}={shown(each)}' for key, each in keywords.items())])})"


def print_trace(error: BaseException, within: str) -> None:
    """With only the frames of files whose paths start so, which are those that the reader wrote."""
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(within)]
    print(*traceback.format_list(frames[-6:]), *traceback.format_exception_only(type(error), error), sep="", end="")
    for each in getattr(error, "exceptions", ()):
        print_trace(each, within)


def take_channel() -> int:
    """The socket to the other side, moved to where no child process inherits it."""
    given = int(os.environ.pop(CHANNEL))
    taken = os.dup(given)
    os.close(given)
    return taken


def send(channel: BinaryIO, value: Any) -> None:
    channel.write(dumps(value))
    channel.flush()
