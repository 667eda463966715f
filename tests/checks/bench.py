"""A checker on a real sandbox, with no engine around it."""

import json
import uuid
from contextlib import asynccontextmanager

from replan.checks.checker import Checker
from replan.checks.context import CheckContext
from replan.checks.runner import Runner
from replan.plans.spec.checks import Check
from replan.runtime.masking import Mask
from tests.sandbox import commands


def cases(*pairs):
    """JSON Lines, from pairs of one argument and what must be returned."""
    return "\n".join(json.dumps({"args": [given], "returns": wanted}) for given, wanted in pairs)


class Bench:
    def __init__(self, shell, blobs):
        self.trees, self.blobs, self._empty = shell.trees, blobs, shell.empty
        self.checker = Checker(Runner(shell.sandbox, None, blobs, Mask({}), {}), shell.trees)

    async def tree(self, files, base=None):
        """None for a file's text removes it."""
        edits = {
            f"workspace/{path}": None if text is None else await self.trees.store_bytes(text.encode())
            for path, text in files.items()
        }
        return await self.trees.edit(base or self._empty, edits)

    async def check(self, check, submitted, changes=None, patterns=()):
        base = await self.tree(submitted)
        return await self.on(check, await self.tree(changes or {}, base), base, patterns)

    async def on(self, check, tree, base, patterns=()):
        scene = CheckContext(uuid.uuid4().hex, "node", "key", tree, 60, {}, submitted=base, sealed=tuple(patterns))
        return await self.checker.evaluate(Check.model_validate(check), scene)


@asynccontextmanager
async def opened(blobs, bwrap, folder):
    async with commands.opened(blobs, bwrap, folder) as shell:
        yield Bench(shell, blobs)
