"""What the tests that run commands share."""

import asyncio
from contextlib import asynccontextmanager

import psutil

from replan.sandbox.sandbox import Sandbox
from replan.workspace.trees import Trees


class Shell:
    def __init__(self, sandbox, trees, empty, scratch):
        self.sandbox, self.trees, self.empty, self.scratch = sandbox, trees, empty, scratch

    async def run(self, command, view=None, **options):
        return await self.sandbox.run(view or self.empty, command, **{"env": {}, "timeout": 60, **options})

    async def step(self, command, view=None, **options):
        """The tree after a command that must succeed."""
        result = await self.run(command, view, capture=True, **options)
        assert (result.exit, result.stopped) == (0, None), result.log
        return result.tree

    async def say(self, command, view=None, **options):
        result = await self.run(command, view, **options)
        assert result.exit == 0, result.log
        return result.log.decode(errors="surrogateescape")

    async def changed(self, before, after):
        return {change.path: change.after and change.kind for change in await self.trees.diff(before, after)}


@asynccontextmanager
async def opened(blobs, bwrap, folder, **options):
    trees = Trees(blobs, folder / "cache")
    sandbox = Sandbox(trees, bwrap=bwrap, scratch=folder / "scratch", **options)
    await sandbox.self_test()
    try:
        yield Shell(sandbox, trees, await trees.empty(), folder / "scratch")
    finally:
        await sandbox.close()


def running(mark):
    """The host's processes with this in their arguments."""
    return [each for each in psutil.process_iter(["cmdline"]) if mark in " ".join(each.info["cmdline"] or ())]


async def until(condition, seconds=20):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)
