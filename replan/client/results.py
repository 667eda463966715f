"""Getting a run's result out."""

from pathlib import Path

from msgspec import Struct

from replan.client.base import Base
from replan.common.files import Tree
from replan.plans.errors import Refused
from replan.plans.state.lifecycle import RunStatus
from replan.plans.state.records import Setup
from replan.plans.state.run import Run
from replan.reports.result_trees import verified_part


class _Result(Struct, frozen=True):
    id: str
    status: RunStatus
    setup: Setup
    trees: list[Tree]


class Results(Base):
    async def _result(self, run: str, partial: bool | None) -> tuple[_Result, Tree]:
        """`partial` is None where the verified part is not on offer."""

        def look(state: Run) -> _Result:
            return _Result(state.id, state.header.status, state.setup, verified_part(state))

        result = await self._read(run, look)
        if result.status != "accepted" and not partial:
            how = "`replan diff --partial` shows" if partial is None else "Add --partial for"
            raise Refused(f"Run {result.id} is {result.status}, not accepted. {how} the part that is verified.")
        return result, await self.store.trees.join(result.trees)

    async def diff(self, run: str, *, partial: bool = False) -> bytes:
        """What the run changed, as a patch that `git apply` takes."""
        from replan.workspace.patch import patch

        result, tree = await self._result(run, partial)
        return await patch(self.store.trees, result.setup.tree, tree)

    async def export(self, run: str, folder: Path | str, *, partial: bool = False) -> None:
        """Write the resulting workspace into a new folder."""
        from replan.workspace.apply.application import export

        _, tree = await self._result(run, partial)
        await export(self.store.trees, tree, Path(folder))

    async def apply(self, run: str, *, folder: Path | str | None = None) -> list[str]:
        """Put an accepted run's changes into the folder that it came from, and give the paths that changed."""
        from replan.workspace.apply.application import apply

        result, tree = await self._result(run, None)
        return await apply(self.store.trees, result.setup.tree, tree, _target(result, folder))

    async def commit(self, run: str, branch: str, *, folder: Path | str | None = None) -> str:
        """Put an accepted run's changes on a new git branch, and give the commit. The work tree is not touched."""
        from replan.workspace import git

        result, tree = await self._result(run, None)
        message = f"{result.setup.task['goal']}\n\nReplan-Run: {result.id}"
        return await git.commit_branch(
            self.store.trees, result.setup.tree, tree, _target(result, folder), branch, message
        )


def _target(result: _Result, folder: Path | str | None) -> Path:
    target = folder or result.setup.folder
    if target is None:
        raise Refused(f"Run {result.id} did not come from a folder. Name one with --into, or use `replan export`.")
    return Path(target)
