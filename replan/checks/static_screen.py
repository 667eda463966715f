"""The static guards, applied to all the Python that a model-written action leaves in the workspace."""

import asyncio
from collections.abc import Sequence

from replan.checks import guards
from replan.checks.hidden_files import fits
from replan.common.files import WORKSPACE, Change, Tree
from replan.common.text import printable
from replan.plans.policy import protected
from replan.workspace.trees import Trees

_NOT_ITS_OWN = (*protected.INSTALLED, *protected.BUILT)


async def screen(trees: Trees, before: Tree, after: Tree, changes: Sequence[Change]) -> str | None:
    """Why these changes may not stay. Bad syntax may: the file could be a template, or for another Python."""
    moved = {change.before for change in changes if change.path.endswith(".py")}
    for change in changes:
        top, _, path = change.path.partition("/")
        if top != WORKSPACE or change.kind != "file" or not path.endswith(".py") or change.after is None:
            continue
        if change.after in moved or fits(_NOT_ITS_OWN, change.path):
            continue
        old, new = [await trees.read(tree, change.path, guards.MAX_BYTES + 1) for tree in (before, after)]
        refusal = await asyncio.to_thread(guards.refuse, printable(path), old, new or b"")
        if refusal and refusal[0] == "guard":
            return refusal[1]
    return None
