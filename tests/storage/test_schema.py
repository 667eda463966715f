import asyncio
import sys

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from replan import Node, Task
from replan.plans.errors import Fault, ReplanError
from replan.storage.blobs import Blobs
from replan.storage.database import REVISION, Database
from replan.storage.runs.journal import Journal
from replan.storage.schema import metadata
from replan.storage.upgrade import configuration
from tests.plans.simulation.tasks import submit
from tests.storage.trails import sql

CATALOG = [
    """SELECT table_name, column_name, udt_name, collation_name, is_nullable, column_default,
       generation_expression       FROM information_schema.columns WHERE table_schema = 'public'""",
    """SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid)
       FROM pg_constraint WHERE connamespace = 'public'::regnamespace""",
    "SELECT tablename, indexdef FROM pg_indexes WHERE schemaname = 'public'",
]


async def catalog(database):
    others = ("alembic_version", "records")  # the last is a view
    return {tuple(row) for query in CATALOG for row in await sql(database, query) if row[0] not in others}


async def test_the_migrations_produce_exactly_the_declared_schema(database, new_database):
    declared = Database(new_database())
    async with declared.engine.connect() as connection:
        await connection.run_sync(metadata.create_all)
    expected = await catalog(declared)
    await declared.close()
    assert {row[0] for row in expected} == set(metadata.tables)
    assert await catalog(database) == expected


def test_the_revision_that_a_start_compares_with_is_the_newest():
    assert ScriptDirectory.from_config(configuration()).get_heads() == [REVISION]


async def test_two_processes_may_migrate_at_once(database_url):
    program = (
        "import asyncio, sys, replan.storage.upgrade; from replan.storage.database import Database\n"
        "async def main(): await (await Database.open(sys.argv[1])).close()\n"
        "print(flush=True); input(); asyncio.run(main())"
    )
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
    both = [await asyncio.create_subprocess_exec(sys.executable, "-c", program, database_url, **pipes) for _ in "ab"]
    for process in both:
        await process.stdout.readline()
    await asyncio.gather(*(process.communicate(b"\n") for process in both))
    assert [process.returncode for process in both] == [0, 0]
    database = Database(database_url)
    assert await sql(database, "SELECT * FROM alembic_version") == [(REVISION,)]
    await database.close()


async def test_a_newer_database_is_refused_and_left_as_it_is(database, database_url):
    await sql(database, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ReplanError, match=r"written by a newer Replan.*9999.*Upgrade Replan"):
        await Database.open(database_url)
    assert await sql(database, "SELECT * FROM alembic_version") == [("9999",)]


async def test_events_are_append_only_and_retention_may_only_delete(database):
    await sql(database, "INSERT INTO events VALUES ('run', 1, 'kind', NULL, 'body', 'hash')")
    update, delete, truncate = "UPDATE events SET body = ''", "DELETE FROM events", "TRUNCATE events"
    for setting, statements in {"off": [update, delete, truncate], "on": [update, truncate]}.items():
        for statement in statements:
            with pytest.raises(sa.exc.DBAPIError, match="append-only"):
                async with database.transaction() as query:
                    await query(sa.text(f"SET LOCAL replan.retention = '{setting}'"))
                    await query(sa.text(statement))
    with pytest.raises(sa.exc.DBAPIError, match="append-only"):
        await sql(database, delete)
    assert await sql(database, "SELECT body FROM events") == [("body",)]


async def test_an_altered_or_missing_blob_is_noticed(database):
    blobs = Blobs(database)
    digest = await blobs.store(b"as it was")
    await sql(database, "UPDATE blobs SET content = 'as it is'")
    with pytest.raises(Fault, match="was altered"):
        await blobs.load(digest)
    await sql(database, "DELETE FROM blobs")
    with pytest.raises(Fault, match="is missing"):
        await blobs.load(digest)


@pytest.mark.parametrize(
    ("statement", "constraint"),
    [
        ("INSERT INTO commits VALUES (:run, 99, 1, '{}')", 'column "format"'),  # as the first release would
        ("INSERT INTO commits VALUES ('none', 1, 1, '{}', 2)", "commits_run_id_fkey"),
        ("INSERT INTO commits VALUES (:run, 99, 1, 'not json', 2)", "invalid input syntax for type json"),
        ("INSERT INTO commits VALUES (:run, 99, 1, '[]', 2)", "commits_records_json"),
        ("UPDATE nodes SET state = 'lost' WHERE run_id = :run", "nodes_state_known"),
        ("UPDATE nodes SET run_id = 'none' WHERE run_id = :run", "_fkey"),
        ("INSERT INTO edges VALUES (:run, 'a', 'nowhere')", "edges_run_id_parent_fkey"),
        ("INSERT INTO edges VALUES (:run, 'a', 'a')", "edges_no_loop"),
        ("INSERT INTO effects VALUES (:run, 'a', 'undoable', 'maybe', now(), false, '{}')", "effects_status_known"),
    ],
)
async def test_the_database_refuses_what_no_run_can_hold(database, statement, constraint):
    run = submit(Task(goal="g", nodes=[Node(id="a", run="true")]))
    assert await Journal(database).create(run, "{}")
    with pytest.raises(sa.exc.DBAPIError, match=constraint):
        await sql(database, statement, run=run.id)
