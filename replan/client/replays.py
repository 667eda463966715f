"""Doing a run again: as a fork that reuses what still holds, or as a recipe that needs no model."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from replan.client.base import Base
from replan.client.submissions import new_id
from replan.client.tasks import TaskSource, read_task
from replan.plans.errors import Refused
from replan.plans.execution.submission import task_digest
from replan.plans.operator import forks
from replan.plans.spec.values import bind_params
from replan.plans.state.records import Setup
from replan.plans.state.run import Run
from replan.reports.recipes import Recipe, recipe_of
from replan.runtime import telemetry
from replan.services import submissions
from replan.storage import retention
from replan.storage.runs import queries


def _workspace(setup: Setup) -> submissions.Workspace:
    return submissions.Workspace(setup.tree, setup.folder, setup.commit)


def _request(setup: Setup) -> tuple[str | None, ...]:
    return setup.digest, setup.tree.digest, setup.forked_from, setup.redone


def _accepted_recipe(run: Run) -> tuple[Recipe, Setup]:
    if run.header.status != "accepted":
        raise Refused(f"Run {run.id} is {run.header.status}. Only an accepted run has a recipe.")
    return recipe_of(run), run.setup


class Replays(Base):
    async def _held(self, run: str) -> str:
        """The run's id. It is not pruned before the new run, which is to refer to its trees, is stored."""
        id = await self.find(run)
        await retention.hold(self.store.database, id)
        return id

    async def fork(
        self,
        run: str,
        *,
        node: str | None = None,
        task: TaskSource | None = None,
        params: Mapping[str, Any] | None = None,
        id: str | None = None,
        text: bool = False,
        by: str | None = None,
        why: str | None = None,
    ) -> str:
        """Start a new run on the same submitted workspace, and give its id.

        Its plan is the old one as it was mended, or else `task` as it is written. It redoes `node` and whatever finds
        its circumstances changed. Other effect-free results are reused. `id` and `text` are as for `submit`.
        """
        is_chosen, id = bool(id), id or new_id()
        submissions.check_run_id(id)
        source = await self._read(await self._held(run), forks.source_of)
        given = await queries.submitted_task(self.store.database, source.id) if task is None else task
        valid, _ = await asyncio.to_thread(read_task, given)
        bound = bind_params(forks.with_given_params(source, valid), params or {}, text=text)
        origin: dict[str, Any] = {"forked_from": source.id, "redone": node, "standing": source.standing}
        origin |= {"dated": (), "execution": None}
        with telemetry.submitting(id):
            origin |= submissions.submitter(by) | {"why": self._who(by, why)["why"]}
        if task is None:
            plain = valid.plain()
            stored = submissions.checked_text(self.store, plain, bound)
            setup = replace(source.setup, digest=task_digest(plain, bound), params=bound, **origin)
            new = forks.as_mended(source, id, setup, time.time())
        else:
            origin["scheduled_at"] = source.setup.scheduled_at
            new, stored = await submissions.draft(self.store, id, valid, bound, _workspace(source.setup), **origin)
        forks.offer_results(source, new)

        temporal = await self.temporal()  # a server that cannot be reached is reported before anything is stored
        if is_chosen:
            await submissions.hold_if_reused(self.store, temporal, new)
        created = self.store.journal.create(new, stored)
        position = new.seq
        if await created:
            await self._deliver(id, position, new=True)
        elif await self.store.journal.read(id, lambda other: _request(other.setup)) != _request(new.setup):
            raise Refused(f'Run "{id}" exists, and is not this fork. Choose another id.')
        return id

    async def recipe(self, run: str) -> str:
        """An accepted run's mended plan, as a YAML task file that replays with no model."""
        from replan.reports.recipe_yaml import as_yaml

        recipe, _ = await self._read(run, _accepted_recipe)
        return await asyncio.to_thread(as_yaml, recipe)

    async def verify_recipe(self, run: str) -> str:
        """Start a run's recipe on the workspace that the run was given, reusing nothing, and give the new id."""
        from replan.plans.loading import load
        from replan.reports.recipe_yaml import as_yaml

        recipe, setup = await self._read(await self._held(run), _accepted_recipe)
        if recipe.effects:
            raise Refused(
                f'The recipe cannot be verified: "{recipe.effects[0]}" has an outside effect, which a replay would '
                "repeat. If you mean to repeat it, save the recipe and run it."
            )
        task = await asyncio.to_thread(lambda: load(as_yaml(recipe).encode(), "recipe"))
        id, workspace = new_id(), _workspace(setup)
        await self.temporal()
        position = await submissions.submit(
            self.store, id, task, setup.params, workspace, scheduled_at=setup.scheduled_at
        )
        await self._deliver(id, position, new=True)
        return id
