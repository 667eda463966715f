"""Files as the plan sees them: by digest, never by content."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

WORKSPACE, HOME, PREFIX = "workspace", "home", "prefix"
"""The three top folders of every tree. A path in a tree starts with one of them, as in `workspace/src/a.py`."""

Blob = Annotated[str, Meta(extra={"blob": True})]
"""The SHA-256 of stored content, such as a log. In a record or an event, it keeps that content from being pruned."""


class Tree(Struct, frozen=True, array_like=True, gc=False):
    """A whole view. Equal digests mean equal paths, content, modes and links; the address also covers times."""

    address: str
    digest: str


class Change(Struct, frozen=True):
    """What a delta does to one path."""

    path: str  # as `os.fsdecode` gives it, so it may hold lone surrogates
    before: str | None  # a fingerprint, or None where nothing was
    after: str | None  # None for a deletion. Every folder has the fingerprint FOLDER.
    kind: Literal["file", "link", "folder"]  # what is there afterwards, or what was deleted
    by_model: bool = False  # whether a model-written action created what was there before
    target: str | None = None  # where a link points afterwards


FOLDER, GONE = "folder", "gone"
"""What a delta's `writes` has for a folder, and for a path that it deletes."""
