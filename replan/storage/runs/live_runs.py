"""What the runs that have not ended need from a worker, for whoever is about to stop or replace it."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

from replan.plans.state.run import Run
from replan.storage import workers
from replan.storage.database import Database
from replan.storage.runs import queries
from replan.storage.runs.journal import Journal
from replan.storage.runs.loader import NoSuchRun
from replan.storage.schema import runs, tasks

# A task is stored as canonical JSON, in which a quote inside a string is escaped. So these match only keys.
_SECRETS = r'"secrets":(\[(?:"\w+",?)*\])'
_STRATEGY = r'"strategy":("(?:[^"\\]|\\.)*")'


@dataclass
class Needs:
    """Each name, with one of the runs that need it."""

    secrets: dict[str, str] = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    strategies: dict[str, str] = field(default_factory=dict)  # only users' own


async def needs(database: Database) -> Needs:
    async def of_live_runs(column: sa.ColumnElement[str]) -> dict[str, str]:
        live = sa.select(runs.c.id).where(runs.c.status.in_(queries.LIVE))
        return dict(await database.rows(sa.select(column, tasks.c.run_id).where(tasks.c.run_id.in_(live)).distinct()))

    async def in_tasks(pattern: str) -> dict[str, str]:
        matches = sa.func.regexp_matches(tasks.c.task, pattern, "g")
        return await of_live_runs(sa.func.array_to_string(matches, ""))

    own = await workers.strategy_catalog(database)
    strategies = {json.loads(name): run for name, run in (await in_tasks(_STRATEGY)).items()}
    return Needs(
        {name: run for names, run in (await in_tasks(_SECRETS)).items() for name in json.loads(names)},
        await of_live_runs(sa.func.jsonb_object_keys(tasks.c.setup["tools"])),
        {name: run for name, run in strategies.items() if name in own},
    )


def _in_flight(worker: str, run: Run) -> list[str]:
    return [node for node in run.in_flight if run.nodes[node].worker == worker]


async def effects_in_flight(database: Database, worker: str, among: Collection[str] | None) -> set[tuple[str, str]]:
    """The run and the node of each outside effect or undo that a worker has begun and not ended."""
    if among is None:
        # The worker's report may lag, so all running runs are looked at too.
        running = await database.rows(sa.select(runs.c.id).where(runs.c.status == "running"))
        among = {id for (id,) in running} | await workers.runs_of(database, worker)
    journal, found = Journal(database), set[tuple[str, str]]()
    try:
        for run in among:
            with suppress(NoSuchRun):  # it has ended, and was pruned
                found.update((run, node) for node in await journal.read(run, partial(_in_flight, worker)))
    finally:
        await journal.close()
    return found
