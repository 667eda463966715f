"""YAML 1.2 and JSON as a tree that remembers lines and the text that was typed.

libyaml gives the events. The tree is built here, without recursion, because PyYAML's own composer overflows the C stack
on deep nesting, takes a repeated key in silence, and reads scalars by YAML 1.1, where `no` is false and `1:30` is 90.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from replan.common.text import decoded
from replan.plans.spec.fields import MAX_DEPTH, quoted
from replan.plans.spec.problems import Location
from replan.plans.spec.task import MAX_NODES, MAX_TASK_BYTES
from replan.plans.spec.validation import TOO_MANY_NODES

TOO_DEEP = f"the task is nested more than {MAX_DEPTH} levels deep, which is the limit. Flatten it."
_QUOTE = "Put the value in quotes, or under | on lines of its own."
_VALUE_BYTES = 16
"""What a value weighs besides its text when an alias repeats it, so that a million empty ones are not free."""
_JSON_ONLY = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x7f-\x9f\u2028\u2029\ufffe\uffff\t]")
_UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")
_SLIPS = {
    r"(^[ -]*|:)[\xa0\u3000]": "the line has a no-break or wide space where YAML needs an ordinary one. Retype it.",
    r"^```": "the line is a Markdown fence, which is no part of a task. Remove it.",
    r"^\s*(//|/\*)": "a comment starts with #, not with a slash. Change or remove it.",
}


class Unreadable(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass(slots=True)
class Item:
    value: Any  # the text of a scalar, a list of items, or a dict of them
    line: int  # under a key, the key's line
    plain: bool = False  # a scalar with no quotes, which may stand for a number, a truth value or null

    def line_of(self, location: Location) -> int:
        """The line of what is at this location, or of the nearest thing above it."""
        item = self
        for part in location:
            # A step that leads nowhere is a key that is missing, or the [0] of an `a` that stands for `[a]`.
            with suppress(LookupError, TypeError):
                item = item if isinstance(item.value, str) else item.value[part]
        return item.line


def read(data: bytes) -> Item:
    """The one document in a file. Raises Unreadable."""
    try:
        text = decoded(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable(line, "the file is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    text = _json_as_yaml(text)
    if odd := _UNREADABLE.search(text):
        code = ord(odd.group())
        raise Unreadable(
            text.count("\n", 0, odd.start()) + 1,
            f"the file holds the control character U+{code:04X}. Remove it, or write \\u{code:04x} in double quotes.",
        )
    try:
        return _Builder().build(yaml.CBaseLoader(text))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None


def _json_as_yaml(text: str) -> str:
    """Respell, on the same lines, the little of JSON that libyaml refuses or misreads."""

    def respell(match: re.Match[str]) -> str:
        found = match.group()
        if found in ("\\\\", "\t"):
            return found.replace("\t", " ")
        char = found if len(found) == 1 else json.loads(f'"{found}"')
        return f"\\U{ord(char):08x}"

    if not text.lstrip().startswith("{") or not _JSON_ONLY.search(text):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _JSON_ONLY.sub(respell, text)


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> Unreadable:
    lines = text.splitlines() or [""]
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    line, problem = lines[index], error.problem or ""
    if "nesting depth" in problem:
        return Unreadable(index + 1, TOO_DEEP)
    if re.match("[ -]*\t", line):
        return Unreadable(index + 1, "the line is indented with a tab, which YAML forbids. Use spaces.")
    for near in (0, max(index - 1, 0), index):  # these come to light on the next line, or later for a heading
        for pattern, message in _SLIPS.items():
            if re.search(pattern, lines[near]):
                return Unreadable(near + 1, message)
    if "Unicode character escape" in problem:
        how = "A lone surrogate cannot be stored. Write the character itself."
    elif "escape" in problem or "hexdecimal" in problem:
        how = "A backslash is special in double quotes. Use single quotes, or double it."
    elif "mapping values" in problem:
        how = f'Check the indentation. Is there a ": " in a value? {_QUOTE}'
    else:
        how = "Check the indentation, brackets and quotes. A value that starts with punctuation needs quotes."
    begun = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
    return Unreadable(index + 1, f"this is not valid YAML or JSON: {problem}{begun}. {how}")


@dataclass(slots=True)
class _Open:
    """A list or a mapping whose end has not been reached."""

    item: Item
    anchor: str | None = None
    weight_before: int = 0
    height: int = 0
    key: Item | None = None


@dataclass
class _Builder:
    stack: list[_Open] = field(default_factory=lambda: [_Open(Item([], 1))])
    anchors: dict[str, tuple[Item, int, int]] = field(default_factory=dict)  # with its weight and height
    weight: int = 0  # of all that was read, with aliases expanded
    repeated: int = 0  # the aliases' share of that

    def build(self, parser: Any) -> Item:
        while (event := parser.get_event()) is not None:
            kind = type(event)
            if kind is yaml.ScalarEvent:
                self._scalar(event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._open(event, {} if kind is yaml.MappingStartEvent else [])
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                self._close()
            elif kind is yaml.AliasEvent:
                self._alias(event)
        documents: list[Item] = [item for item in self.stack[0].item.value if item.value != ""]
        if not documents:
            raise Unreadable(1, "the file is empty. A task needs at least a goal.")
        if len(documents) > 1:
            raise Unreadable(documents[1].line, "a second document starts here. Keep one task a file.")
        return documents[0]

    def _scalar(self, event: Any) -> None:
        item = Item(event.value, event.start_mark.line + 1, not event.style and event.tag is None)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _tagged(event)
        weight = len(event.value) + _VALUE_BYTES
        self.weight += weight
        if event.anchor:
            self.anchors[event.anchor] = item, weight, 0
        self._add(item)

    def _open(self, event: Any, empty: object) -> None:
        line = event.start_mark.line + 1
        if event.tag is not None:
            raise _tagged(event)
        if len(self.stack) > MAX_DEPTH:
            raise Unreadable(line, TOO_DEEP)
        self.anchors.pop(event.anchor, None)
        self.stack.append(_Open(Item(empty, line), event.anchor, self.weight))
        self.weight += _VALUE_BYTES

    def _close(self) -> None:
        done = self.stack.pop()
        if isinstance(done.item.value, dict) and "<<" in done.item.value:
            _merge(done.item.value)
        if done.anchor:
            self.anchors[done.anchor] = done.item, self.weight - done.weight_before, done.height + 1
        self._add(done.item, done.height + 1)
        if len(self.stack) == 3 and len(self.stack[2].item.value) > MAX_NODES:
            key = self.stack[1].key
            if key and key.value == "nodes":
                raise Unreadable(done.item.line, TOO_MANY_NODES)

    def _alias(self, event: Any) -> None:
        line = event.start_mark.line + 1
        if event.anchor not in self.anchors:
            name = quoted(f"*{event.anchor}")
            raise Unreadable(
                line, f"{name} is an alias of nothing that ends above it. If it is text, put it in quotes."
            )
        item, weight, height = self.anchors[event.anchor]
        self.weight += weight
        self.repeated += weight
        if self.repeated > MAX_TASK_BYTES:
            raise Unreadable(line, "aliases expand the task past 16 MB, which is the limit. Use fewer, or for_each.")
        if len(self.stack) - 1 + height > MAX_DEPTH:
            raise Unreadable(line, TOO_DEEP)
        self._add(Item(item.value, line, item.plain), height)

    def _add(self, item: Item, height: int = 0) -> None:
        parent = self.stack[-1]
        children = parent.item.value
        if height > parent.height:
            parent.height = height
        if type(children) is list:
            children.append(item)
        elif parent.key is not None:
            item.line = parent.key.line
            children[parent.key.value], parent.key = item, None
        elif type(item.value) is not str:
            raise Unreadable(item.line, f"a list or a mapping stands where a key should. Is it text? {_QUOTE}")
        elif item.value in children:
            first = children[item.value].line
            raise Unreadable(item.line, f"the key {quoted(item.value)} is repeated from line {first}. Keep one.")
        else:
            parent.key = item


def _merge(mapping: dict[str, Item]) -> None:
    """`<<: *defaults`. The mapping's own keys win, then the earlier source's."""
    merged = mapping.pop("<<")
    for source in merged.value if isinstance(merged.value, list) else [merged]:
        if not isinstance(source.value, dict):
            raise Unreadable(merged.line, "<< merges mappings, and this is not one. Give it an alias of a mapping.")
        for key, item in source.value.items():
            mapping.setdefault(key, item)


def _tagged(event: Any) -> Unreadable:
    # Left to YAML, `run: ! grep x` would lose its `!`, and the check would pass when it should fail.
    return Unreadable(event.start_mark.line + 1, f"YAML takes a leading ! for a tag, and tasks have no tags. {_QUOTE}")
