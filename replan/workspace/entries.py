"""What a tree holds at one path."""

import hashlib
import os
from typing import Literal

import msgspec
from msgspec import Struct

from replan.common.files import FOLDER, HOME, PREFIX, WORKSPACE
from replan.plans.errors import Refused

Kind = Literal["file", "link", "folder"]

TOPS = (HOME, PREFIX, WORKSPACE)
MOUNT = "/replan"
"""Where a command sees the top folders."""

MAX_DEPTH, MAX_NAME, MAX_PATH = 100, 255, 3000  # a checkout's own path must fit in the rest of PATH_MAX


class Entry(Struct, frozen=True):
    kind: Kind
    mode: int = 0o644  # permission bits only
    mtime_ns: int = 0
    size: int = 0
    content: tuple[str, ...] = ()  # the digests of a file's chunks
    target: str | None = None  # where a link points
    by_model: bool = False  # a model-written action created it, and no other action has changed it since

    @property
    def essence(self) -> tuple[object, ...]:
        """All that a digest covers."""
        if self.kind == "link":
            return self.kind, os.fsencode(self.target or "")
        return self.kind, self.mode, self.content

    @property
    def fingerprint(self) -> str:
        if self.kind == "folder":
            return FOLDER
        return hashlib.sha256(msgspec.msgpack.encode(self.essence)).hexdigest()[:32]


def alike(one: Entry | None, other: Entry | None) -> bool:
    """Whether two entries differ in nothing but time and origin."""
    return (one and one.essence) == (other and other.essence)


def is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def encode(path: str) -> bytes:
    try:
        return os.fsencode(path)
    except UnicodeEncodeError:
        raise Refused(f"{path!r} has a character that no file name can have. Rename it.") from None


def split(path: str) -> list[bytes]:
    """The names along a path that a tree can hold."""
    raw = encode(path)
    names = raw.split(b"/")
    if path.partition("/")[0] not in TOPS or b"\0" in raw or not {b"", b".", b".."}.isdisjoint(names):
        raise Refused(f"{path!r} is not a plain path under workspace/, home/ or prefix/.")
    if len(names) > MAX_DEPTH or len(raw) > MAX_PATH or max(map(len, names)) > MAX_NAME:
        raise Refused(
            f"{path[:100]!r}... is too long: a path may have {MAX_DEPTH} parts and {MAX_PATH} bytes, "
            f"and a name {MAX_NAME} bytes. Shorten it."
        )
    return names
