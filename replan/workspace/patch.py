"""A result as a patch that `git apply` takes.

libgit2 writes such patches too, but a few megabytes of repeated lines take it many seconds, with the GIL held.
"""

import asyncio
import base64
import bisect
import hashlib
import io
import os
import re
import string
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import Match, SequenceMatcher

from replan.common.files import Tree
from replan.workspace.content import BATCH_BYTES
from replan.workspace.entries import Entry
from replan.workspace.result_changes import git_changes, git_mode
from replan.workspace.trees import Difference, Trees

LARGEST = 50_000_000
"""A larger file is only named, so that `git apply` stops at it and does not pass it over."""

_NO_BLOB = "0" * 40  # git's id for the side on which a file does not exist
_FINE = 250_000  # the most pairs of lines to give to difflib, whose time grows with their number
_LENGTHS = (string.ascii_uppercase + string.ascii_lowercase).encode()  # how a binary line says that it has 1-52 bytes


async def patch(trees: Trees, before: Tree, after: Tree) -> bytes:
    """The patch is valid UTF-8: a file that is not goes in git's binary form, and odd names are quoted."""
    return b"".join(await file_patches(trees, await git_changes(trees, before, after)))


async def file_patches(trees: Trees, changes: Iterable[Difference]) -> list[bytes]:
    """One for each change. Small files share a round trip, and large ones are not all in memory at once."""
    patches = []
    for batch in _batches(changes):
        entries = [entry for _, old, new in batch for entry in _to_read(old, new)]
        chunks = [chunk async for some in trees.batches(entries, keep=False) for chunk in some]
        by_digest = dict(zip((digest for entry in entries for digest in entry.content), chunks, strict=True))
        patches += await asyncio.to_thread(_patches, batch, by_digest)
    return patches


def _steps(old: Entry | None, new: Entry | None) -> list[tuple[Entry | None, Entry | None]]:
    """Git has no change from a file to a link: one goes and the other comes."""
    return [(old, None), (None, new)] if old and new and old.kind != new.kind else [(old, new)]


def _only_mode_differs(old: Entry | None, new: Entry | None) -> bool:
    return bool(old and new and (old.content, old.target) == (new.content, new.target))


def _too_large(old: Entry | None, new: Entry | None) -> bool:
    return any(entry and entry.size > LARGEST for entry in (old, new))


def _to_read(old: Entry | None, new: Entry | None) -> list[Entry]:
    shown = [step for step in _steps(old, new) if not (_only_mode_differs(*step) or _too_large(*step))]
    return [entry for step in shown for entry in step if entry]


def _batches(changes: Iterable[Difference]) -> Iterator[list[Difference]]:
    batch, size = [], 0
    for path, old, new in changes:
        batch.append((path, old, new))
        size += sum(entry.size for entry in (old, new) if entry)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _patches(changes: list[Difference], chunks: Mapping[str, bytes]) -> list[bytes]:
    return [b"".join(_section(path, *step, chunks) for step in _steps(old, new)) for path, old, new in changes]


def _section(path: str, old: Entry | None, new: Entry | None, chunks: Mapping[str, bytes]) -> bytes:
    a, b = _quote(f"a/{path}"), _quote(f"b/{path}")
    head = f"diff --git {a} {b}\n"
    if old and new:
        if git_mode(old) != git_mode(new):
            head += f"old mode {git_mode(old)}\nnew mode {git_mode(new)}\n"
        if _only_mode_differs(old, new):
            return head.encode()
    elif only := old or new:
        head += f"{'new' if new else 'deleted'} file mode {git_mode(only)}\n"
    a = a if old else "/dev/null"
    b = b if new else "/dev/null"
    if _too_large(old, new):
        return f"{head}Binary files {a} and {b} differ\n".encode()
    was, now = _content(old, chunks), _content(new, chunks)
    mode = f" {git_mode(new)}" if old and new and git_mode(old) == git_mode(new) else ""
    head += f"index {_blob_id(was) if old else _NO_BLOB}..{_blob_id(now) if new else _NO_BLOB}{mode}\n"
    if not (_is_text(was) and _is_text(now)):
        return f"{head}GIT binary patch\n".encode() + _literal(now)
    if was == now:  # an empty file came or went
        return head.encode()
    return f"{head}--- {a}\n+++ {b}\n".encode() + b"".join(_hunks(was, now))


def _content(entry: Entry | None, chunks: Mapping[str, bytes]) -> bytes:
    if entry is None:
        return b""
    if entry.target is not None:
        return os.fsencode(entry.target)
    return b"".join(chunks[digest] for digest in entry.content)


def _quote(name: str) -> str:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], os.fsencode(name)).decode()
    return f'"{escaped}"' if escaped != name or " " in name else name


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def _is_text(data: bytes) -> bool:
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _literal(data: bytes) -> bytes:
    packed = zlib.compress(data)
    rows = (packed[start : start + len(_LENGTHS)] for start in range(0, len(packed), len(_LENGTHS)))
    body = b"".join(b"%c%s\n" % (_LENGTHS[len(row) - 1], base64.b85encode(row, pad=True)) for row in rows)
    return b"literal %d\n%s\n" % (len(data), body)


def _hunks(was: bytes, now: bytes) -> Iterator[bytes]:
    old, new = io.BytesIO(was).readlines(), io.BytesIO(now).readlines()  # unlike `splitlines`, only at \n
    for group in _Matcher(old, new).get_grouped_opcodes(3):
        yield b"@@ -%s +%s @@\n" % (_span(group[0][1], group[-1][2]), _span(group[0][3], group[-1][4]))
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_end])
            if tag != "equal":
                yield from _marked(b"+", new[new_start:new_end])


def _span(start: int, end: int) -> bytes:
    """A range of lines, counted from 1. An empty range is named by the line before it."""
    first = start + 1 if end > start else start
    return b"%d,%d" % (first, end - start)


def _marked(sign: bytes, lines: list[bytes]) -> Iterator[bytes]:
    return (sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n") for line in lines)


class _Matcher(SequenceMatcher[bytes]):
    """A patience diff, which stays quick on long files: lines that each side has once cut the job into small ones."""

    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        super().__init__(None, [], [])
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        i = j = 0
        for next_i, next_j in [*_anchors(self._old, self._new), (len(self._old), len(self._new))]:
            found = [Match(i + a, j + b, n) for a, b, n in _common(self._old[i:next_i], self._new[j:next_j])]
            if next_i < len(self._old):  # an anchor, and not the end of the file
                found.append(Match(next_i, next_j, 1))
            for block in found:
                if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == block[:2]:
                    blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + block.size)
                elif block.size:
                    blocks.append(block)
            i, j = next_i + 1, next_j + 1
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _anchors(old: list[bytes], new: list[bytes]) -> list[tuple[int, int]]:
    """Of the lines that each side has once, the longest run that is in the same order on both sides."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[int] = []  # for each length, the earliest place in `new` at which a run of that length ends
    ranks = []
    for _, j in pairs:
        ranks.append(rank := bisect.bisect(ends, j))
        ends[rank : rank + 1] = [j]
    run: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _common(old: list[bytes], new: list[bytes]) -> list[Match]:
    if not (old and new):
        return []
    if len(old) * len(new) <= _FINE:
        return SequenceMatcher(None, old, new).get_matching_blocks()
    start = _same_start(old, new)
    end = _same_start(old[start:][::-1], new[start:][::-1])
    return [Match(0, 0, start), Match(len(old) - end, len(new) - end, end)]


def _same_start(old: list[bytes], new: list[bytes]) -> int:
    shorter = min(len(old), len(new))
    return next((index for index in range(shorter) if old[index] != new[index]), shorter)
