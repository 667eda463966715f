"""The pool of read-only folders that overlays stand on: a base for each workspace, and layers that are moved about."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from replan.common.files import Tree
from replan.plans.errors import Fault
from replan.sandbox.checkout import Checkout
from replan.sandbox.limits import GB
from replan.sandbox.scratch import Scratch, in_thread, remove
from replan.workspace.trees import Trees

MAX_IDLE, MAX_IDLE_BYTES = 128, 8 * GB
MAX_LAYERS = 16  # for one base, beyond those in use
_NEAR = 32  # so few differences that looking for a nearer layer would cost more
_FAR = 2000
_FEW = 128  # so few paths that a base of their own costs little
_KIN = 4  # how many of the latest bases a new workspace is compared with


@dataclass(eq=False)
class _Folder:
    path: Path
    goal: Tree
    base: "_Folder | None" = None
    origins: set[bytes | None] = field(default_factory=set)  # the workspaces that a base serves
    holds: Tree | None = None  # None until it is filled, and after a failure half-way
    weight: int = 0
    users: int = 0
    retired: bool = False
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


def _remove_all(folders: list[_Folder]) -> None:
    for folder in folders:
        remove(folder.path)


class Views:
    def __init__(self, trees: Trees, scratch: Scratch) -> None:
        self._trees, self._scratch = trees, scratch
        self._pool: list[_Folder] = []  # the last used comes last, and a base after its layers

    @asynccontextmanager
    async def lowers(self, view: Tree) -> AsyncIterator[list[Path]]:
        """Folders that show the view when stacked, lowest first. They do not change while they are held."""
        origin = await self._trees.origin(view)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._trim)
            try:
                paths = await self._show(stack, view, origin, share=True)
            except Fault:  # the pool may hold the trees of a run that has been pruned, which can no longer be read
                for folder in self._pool:
                    folder.retired |= origin in folder.origins
                paths = await self._show(stack, view, origin, share=False)
            yield paths

    async def _show(self, stack: AsyncExitStack, view: Tree, origin: bytes | None, share: bool) -> list[Path]:
        base = self._hold(stack, await self._base(view, origin, share))
        base.origins.add(origin)
        await self._fill(base)
        if view == base.goal:
            return [base.path]
        async with base.lock:
            layer = await self._layer(base, view) or _Folder(self._scratch.fresh("layer"), view, base)
            self._hold(stack, layer).goal = view
        await self._fill(layer)
        return [base.path, layer.path]

    def _bases(self) -> list[_Folder]:
        return [each for each in reversed(self._pool) if not (each.base or each.retired)]

    async def _base(self, view: Tree, origin: bytes | None, share: bool) -> _Folder:
        """A folder that is submitted again with a few changes is a new workspace, but can stand on the old base."""
        kin = None
        if share and not any(origin in each.origins for each in self._bases()):
            kin = await self._kin(view)
        bases = self._bases()  # others may have added or dropped one meanwhile
        found = next((each for each in bases if origin in each.origins), kin if kin in bases else None)
        return found or _Folder(self._scratch.fresh("base"), view)

    async def _kin(self, view: Tree) -> _Folder | None:
        """A base that differs from the view in a small part of its paths."""
        if await self._distance(None, view, _FEW) < _FEW:
            return None
        for base in self._bases()[:_KIN]:
            with suppress(Fault):  # its tree may have been pruned
                distance = await self._distance(base.goal, view, _FAR)
                if distance < _FAR and await self._distance(None, view, 4 * distance) >= 4 * distance:
                    return base
        return None

    def _hold(self, stack: AsyncExitStack, folder: _Folder) -> _Folder:
        def release() -> None:
            folder.users -= 1
            self._pool.remove(folder)
            self._pool.append(folder)

        if folder not in self._pool:
            self._pool.append(folder)
        folder.users += 1
        stack.callback(release)
        return folder

    async def _layer(self, base: _Folder, view: Tree) -> _Folder | None:
        """The layer that is cheapest to move to the view, or None if a new one is."""
        layers = [each for each in reversed(self._pool) if each.base is base]
        if same := next((each for each in layers if each.goal == view), None):
            return same
        idle = [each for each in layers if not each.users]
        for layer in idle:  # first, so that the distance to far ones is not walked for every node
            if await self._distance(layer.holds or base.goal, view, _NEAR + 1) <= _NEAR:
                return layer if layer in self._pool else None
        best, least = None, _FAR
        for layer in idle:
            distance = await self._distance(layer.holds or base.goal, view, least)
            if best is None or distance < least:
                best, least = layer, distance
        # Taking a distant layer would make the branch that it serves take it back.
        if len(idle) < MAX_LAYERS and await self._distance(base.goal, view, least) < least:
            return None
        return best if best in self._pool else None  # it may have been dropped meanwhile

    async def _distance(self, one: Tree | None, other: Tree, enough: int) -> int:
        count = 0
        async for _ in self._trees.differences(one, other):
            count += 1
            if count >= enough:
                break
        return count

    async def _fill(self, folder: _Folder) -> None:
        async with folder.lock:
            if folder.holds == folder.goal:
                return
            base = folder.base.goal if folder.base else None
            before, folder.holds = folder.holds, None
            if before is None:
                folder.weight = 0
                await in_thread(remove, folder.path)
            checkout = Checkout(self._trees, folder.path, base)
            grown = await checkout.move(before or base, folder.goal, keep=base is not None)  # a base is its own cache
            folder.holds, folder.weight = folder.goal, max(0, folder.weight + grown)

    async def _trim(self) -> None:
        """Drop what was used longest ago, but never the last base and layer, however large."""
        idle = [each for each in self._pool if not each.users]
        weight = sum(each.weight for each in idle)
        dropped = []
        while len(idle) > 2 and (len(idle) > MAX_IDLE or weight > MAX_IDLE_BYTES):
            dropped.append(idle.pop(0))
            weight -= dropped[-1].weight
            self._pool.remove(dropped[-1])
        if dropped:
            await in_thread(_remove_all, dropped)
