"""The `file` check. It reads the stored tree, so it needs no sandbox."""

import asyncio
import hashlib
import json

from replan.common.files import WORKSPACE, Tree
from replan.plans.spec.base import Schema
from replan.plans.spec.checks import FileCheck
from replan.plans.spec.schemas import mismatch
from replan.workspace.entries import Entry
from replan.workspace.trees import Trees

MAX_JSON_BYTES = 64 << 20

Problem = tuple[str, str]
"""What is wrong, and details that may quote the file."""


async def _exists(trees: Trees, tree: Tree, path: str) -> bool:
    """A link counts, wherever it leads."""
    folder, _, name = path.rpartition("/")
    parent = await trees.resolve(tree, folder)
    return parent is not None and await trees.lookup(tree, f"{parent}/{name}") is not None


async def _contains(trees: Trees, entry: Entry, needle: bytes) -> bool:
    carried = b""
    async for chunk in trees.chunks(entry):
        if needle in (window := carried + chunk):
            return True
        carried = window[-len(needle) :]
    return not needle


async def _sha256(trees: Trees, entry: Entry) -> str:
    hasher = hashlib.sha256()
    async for chunk in trees.chunks(entry):
        hasher.update(chunk)
    return hasher.hexdigest()


def _against_schema(schema: Schema, content: bytes) -> Problem | None:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError) as error:
        return "it is not JSON", str(error)
    wrong = mismatch(schema, value)
    return ("it does not fit the schema", wrong) if wrong else None


async def check_file(trees: Trees, tree: Tree, check: FileCheck) -> Problem | None:
    path = f"{WORKSPACE}/{check.file}"
    if check.absent:
        return ("it exists", "") if await _exists(trees, tree, path) else None
    real = await trees.resolve(tree, path)
    entry = await trees.lookup(tree, real) if real else None
    if entry is None:
        is_link = await _exists(trees, tree, path)
        return "it is a link that leads nowhere in the workspace" if is_link else "it does not exist", ""
    if entry.kind != "file":
        return ("it is a folder", "") if check.strong or check.min_bytes else None
    if check.min_bytes and entry.size < check.min_bytes:
        return f"it has {entry.size:,} bytes", ""
    if check.contains is not None and not await _contains(trees, entry, check.contains.encode()):
        return "it does not contain that text", ""
    if check.sha256 and (found := await _sha256(trees, entry)) != check.sha256.lower():
        return "it has another SHA-256", found
    if check.schema_ is None:
        return None
    if entry.size > MAX_JSON_BYTES:
        return f"it is larger than {MAX_JSON_BYTES >> 20} MB, the limit for `schema`", ""
    content = b"".join([chunk async for chunk in trees.chunks(entry)])
    return await asyncio.to_thread(_against_schema, check.schema_, content)
