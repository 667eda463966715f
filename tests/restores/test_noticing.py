"""Which changes to a Postgres server count as a restore. No Temporal takes part."""

import asyncio
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.rig import crash
from replan.plans.errors import Fault
from replan.plans.spec.task import Task
from replan.plans.state import events
from replan.stack.postgres import Postgres
from replan.storage.database import Database
from replan.storage.runs.journal import Journal
from tests.plans.simulation.tasks import submit
from tests.restores.backups import call, dump, load
from tests.storage.trails import sql

RELEASED = Path(__file__).parents[1] / "upgrades" / "format-1" / "database.sql"


class Process:
    """A process of Replan's that stays up, and keeps its copy of each run."""

    def __init__(self, database):
        self.database, self.journal, self._count = database, Journal(database), 0

    async def new_run(self):
        self._count += 1
        run = submit(Task(goal="Wait", nodes=[{"id": "a", "wait": 60}]), time.time(), f"run-{self._count}")
        assert await self.journal.create(run, "{}")
        return run.id

    async def is_held(self, id):
        """As the next commit finds it."""
        return await self.journal.apply(id, lambda run: run.emit(events.RecordsChanged()) or run.header.doubted)


@pytest.fixture
async def connect():
    opened = []

    async def connect(url):
        opened.append(await Database.open(url, patience=30))
        return Process(opened[-1])

    yield connect
    for database in opened:
        await database.close()


@pytest.fixture(scope="module")
def server(programs, tmp_path_factory):
    server = Postgres(tmp_path_factory.mktemp("home"), programs)
    try:
        server.start()
        yield server
    finally:
        server.stop()


async def database_of(programs, server, name, *, superuser=False):
    """The URL of a new database, for an owner who has no other rights unless `superuser`."""
    rights = "SUPERUSER" if superuser else ""
    statements = [f"CREATE ROLE {name} LOGIN {rights}", f"CREATE DATABASE {name} OWNER {name}"]
    await call(programs, "psql", server.url, *(f"--command={statement}" for statement in statements))
    return server.url_of(name).replace("replan@", f"{name}@")


async def as_released(process):
    """Take away what the released version did not have, in place."""
    graph = "nodes, edges, revisions, attempts, effects, quarantine, model_calls, candidates, messages"
    keyed = ("tasks", "commits", "escalations", "heads", "outbox", "notices")
    for statement in (
        f"DROP TABLE identities, pruned_ids, {graph}",
        *(f"ALTER TABLE {table} DROP CONSTRAINT {table}_run_id_fkey" for table in keyed),
        "ALTER TABLE commits DROP CONSTRAINT commits_records_json, DROP COLUMN format",
        "ALTER TABLE runs DROP COLUMN last_event_at, DROP COLUMN nodes_seq",
        *(f"CREATE VIEW {view} AS SELECT 1" for view in ("nodes", "edges")),
        "UPDATE alembic_version SET version_num = '0001'",
    ):
        await sql(process.database, statement)


async def test_a_copy_of_the_files_is_a_restore_and_a_restart_is_not(server, programs, connect, tmp_path):
    process = await connect(await database_of(programs, server, "copied", superuser=True))
    old = await connect(old_url := await database_of(programs, server, "copied_old", superuser=True))
    run, old_run = await process.new_run(), await old.new_run()
    await as_released(old)
    await sql(process.database, "VACUUM (FULL, FREEZE)")
    crash(server)
    server.start()
    assert not await process.is_held(run)
    server.stop()
    data = server.folder / "postgres"
    await asyncio.sleep(1)  # Postgres gives a file's time in whole seconds
    subprocess.run(["cp", "-a", data, tmp_path / "copy"], check=True)
    server.start()
    assert not await process.is_held(run)

    server.stop()
    subprocess.run(["cp", "-aT", tmp_path / "copy", data], check=True)  # over the same files
    server.start()
    assert await process.is_held(run)
    assert not await process.is_held(await process.new_run())
    assert await (await connect(old_url)).is_held(old_run)


@pytest.mark.parametrize("signal", ["recovery.signal", "standby.signal"])
async def test_a_recovery_and_a_promotion_are_restores_to_an_ordinary_user(server, programs, connect, tmp_path, signal):
    process = await connect(await database_of(programs, server, signal.partition(".")[0]))
    run = await process.new_run()
    await call(programs, "pg_basebackup", "-d", server.url, "-D", tmp_path / "base", "--checkpoint=fast", "--no-sync")
    server.stop()
    data = server.folder / "postgres"
    shutil.rmtree(data)
    (tmp_path / "base").rename(data)
    (data / "postgresql.auto.conf").write_text("restore_command = 'false'\n")
    (data / signal).touch()
    if signal == "standby.signal":
        starting = asyncio.create_task(asyncio.to_thread(server.start))
        await sql((await connect(server.url_of("standby"))).database, "SELECT pg_promote()")
        await starting
    else:
        server.start()
    assert await process.is_held(run)


async def test_every_start_counts_as_a_restore_if_the_timeline_may_not_be_read(server, programs, connect):
    url = await database_of(programs, server, "blind")
    revoke = "--command=REVOKE EXECUTE ON FUNCTION pg_control_checkpoint FROM PUBLIC"
    await call(programs, "psql", server.url_of("blind"), revoke)
    process = await connect(url)
    run = await process.new_run()
    assert not await process.is_held(run)
    server.stop()
    server.start()
    assert await process.is_held(run)


async def test_a_dump_and_a_cloned_database_are_restores_to_an_ordinary_user(server, programs, connect, tmp_path):
    process = await connect(url := await database_of(programs, server, "dumped"))
    run = await process.new_run()
    await load(programs, url, await dump(programs, url, tmp_path / "backup"))
    assert await process.is_held(run)

    run = await process.new_run()
    await process.database.close()
    await call(programs, "psql", server.url, "--command=CREATE DATABASE clone TEMPLATE dumped")
    assert await (await connect(url.replace("/dumped?", "/clone?"))).is_held(run)
    assert not await (await connect(url)).is_held(run)


async def test_nothing_is_committed_until_a_dump_is_loaded_whole(database_url, programs, connect, tmp_path):
    process = await connect(database_url)
    run = await process.new_run()
    backup = await dump(programs, database_url, tmp_path / "backup")
    await load(programs, database_url, backup)
    await sql(process.database, "DROP TRIGGER runs_announce_status ON runs")  # which is loaded last
    with pytest.raises(Fault, match="being restored"):
        await process.is_held(run)


async def test_an_upgrade_in_place_is_no_restore(database_url, connect):
    old = await connect(database_url)
    run = await old.new_run()
    await old.is_held(run)
    await as_released(old)
    await sql(old.database, "VACUUM (FULL, FREEZE)")
    assert not await (await connect(database_url)).is_held(run)


@pytest.mark.parametrize("options", [[], ["--single-transaction"]], ids=["table by table", "at once"])
async def test_a_dump_of_the_released_version_is_a_restore(database_url, programs, connect, options):
    await call(programs, "psql", "-Xq", *options, database_url, "-f", RELEASED)
    assert await (await connect(database_url)).is_held("waiting")
