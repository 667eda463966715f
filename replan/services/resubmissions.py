"""Telling a retry of a submission from another submission under the same id."""

from replan.common.files import Tree
from replan.common.text import some
from replan.plans.errors import Refused
from replan.plans.execution.submission import task_digest
from replan.plans.spec.task import ACCEPT
from replan.plans.state.records import Json, Setup
from replan.plans.state.run import Run
from replan.services.store import Store
from replan.storage.runs.loader import NoSuchRun

_NAMED_PATHS = 5


async def earlier_setup(store: Store, id: str, task: Json, params: Json, dated: tuple[str, ...]) -> Setup | None:
    """The setup of the run that has this id, if there is one. Refused if it has another task or other parameters.

    `dated` names the parameters that were left to a default such as `today`. A retry keeps the first try's date.
    """
    try:
        setup = await store.journal.read(id, lambda run: run.setup)
    except NoSuchRun:
        return None
    dates = {name: setup.params[name] for name in dated if name in setup.dated}
    if setup.digest != task_digest(task, params | dates):
        raise Refused(f'Run "{id}" exists, with another task or other parameters. Choose another id.')
    return setup


def _submitted_and_accepted(run: Run) -> tuple[Tree, Tree]:
    delta = run.nodes[ACCEPT].delta if run.header.status == "accepted" else None
    return run.setup.tree, delta.tree if delta else run.setup.tree


async def check_workspace(store: Store, id: str, tree: Tree) -> None:
    """Refuse a workspace unless each path is as the run was given it, or as the run's accepted result has it."""
    submitted, accepted = await store.journal.read(id, _submitted_and_accepted)
    changes = [change for change in await store.trees.diff(submitted, tree) if change.before != change.after]
    if not changes:
        return
    result = {(change.path, change.after) for change in await store.trees.diff(submitted, accepted)}
    paths = [repr(change.path.partition("/")[2]) for change in changes if (change.path, change.after) not in result]
    if paths:
        raise Refused(
            f'Run "{id}" exists, and the workspace differs from the one that it was given: '
            f"{some(paths, _NAMED_PATHS)}. Choose another id, or follow that run with `replan watch {id}`. "
            "A file that is no input, such as a log, belongs in .gitignore."
        )
