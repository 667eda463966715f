import asyncio
import re
import time

import pytest
import sqlalchemy as sa
import structlog
from msgspec.structs import replace

from replan.plans.execution import lanes
from replan.plans.spec.task import Task
from replan.plans.state import events, node_transitions, run_transitions
from replan.storage import identity
from replan.storage.blobs import Blobs
from replan.storage.runs import changes, commit_statement, outbox, queries
from replan.storage.runs.journal import Journal
from replan.storage.runs.loader import catch_up, load
from replan.storage.schema import metadata
from tests.plans.driver import Driver, node
from tests.plans.simulation.tasks import submit
from tests.storage.trails import assert_chained, sql

COUNTING = Task.model_validate({"goal": "Count", "nodes": [node("a"), node("b", "a")]})


def new_run():
    return submit(COUNTING)


def count(run):
    run.nodes.put("b", replace(run.nodes["b"], attempts=run.nodes["b"].attempts + 1))
    run.emit(events.NodeRetried("b"))
    return run.nodes["b"].attempts


def state(run):
    indexes = {name: set(getattr(run, name)) for name in ("tickets", "running", "open", "due")}
    children = {parent: set(below) for parent, below in run.children.items() if below}
    tables = {name: dict(table.items()) for name, table in run.tables.items()}
    return run.setup, run.header, run.seq, run.head, tables, indexes, children


async def store(database, document):
    statement, parameters = commit_statement.statement([document], again=True)
    return await database.rows(statement, **parameters)


@pytest.fixture
async def id(database):
    run = new_run()
    assert await Journal(database).create(run, "{}")
    return run.id


class Recording(Driver):
    """Keeps each commit as storage would be given it, with the run as it then was."""

    def __init__(self, *nodes):
        self.commits = []
        super().__init__(*nodes)

    def commit(self, rule, *arguments):
        def recorded(run):
            result = rule(run, *arguments)
            lanes.settle(run)
            if run.changed:
                self.commits.append((changes.of(run, task=None if self.commits else "{}"), state(run)))
            return result

        return super().commit(recorded)


async def test_a_run_read_from_rows_is_the_run_in_memory_whole_or_by_its_changes(database):
    plan = Recording(node("a"), node("b", "a", replaceable=True), node("z"), node("c", "z", "b"))
    plan.passes("a", writes={"workspace/a": "1"})
    plan.fails("b")
    assert plan.replies("b", nodes=[node("x"), node("y", "x")], replaces=["b"]) is None
    plan.passes("x", "z")
    plan.fails("y")
    assert (plan.run.header.revision, "b" in plan.run.nodes) == (2, False)
    id, followers = plan.run.id, {}
    for position, (document, expected) in enumerate(plan.commits):
        assert await store(database, document) == [(id,)]
        assert state(await catch_up(database.rows, id, None)) == expected
        for stride in (1, 2, 5):
            if position % stride == 0:
                followers[stride] = await catch_up(database.rows, id, followers.get(stride))
                assert state(followers[stride]) == expected
    await assert_chained(database, id)
    nodes = await sql(database, "SELECT id, state FROM nodes WHERE run_id = :id", id=id)
    assert dict(nodes) == {key: record.state for key, record in plan.run.nodes.items()}
    edges = await sql(database, "SELECT node, parent FROM edges WHERE run_id = :id", id=id)
    assert set(edges) == {(key, need) for key, each in plan.run.definitions.items() for need in each.needs}


async def test_two_journals_that_contend_for_a_run_lose_no_commit(database, id):
    async def write(journal):
        return [await journal.apply(id, count) for _ in range(20)]

    results = await asyncio.gather(*map(write, [Journal(database), Journal(database)] * 3))
    assert sorted(number for numbers in results for number in numbers) == list(range(1, 121))
    assert (await catch_up(database.rows, id, None)).nodes["b"].attempts == 120
    await assert_chained(database, id)


async def test_a_rule_that_raises_leaves_no_trace_among_a_batch(database, id):
    def spoil(run):
        count(run)
        run_transitions.set_paused(run, True)
        run.emit(events.OperatorPaused(None))
        raise ValueError("half-way")

    journal = Journal(database)
    for done in (0, 2):  # first with no copy of the run, then with one
        batch = [journal.apply(id, count), journal.apply(id, spoil, wake=True), journal.apply(id, count)]
        first, error, second = await asyncio.gather(*batch, return_exceptions=True)
        assert (first, str(error), second) == (done + 1, "half-way", done + 2)
    stored = await catch_up(database.rows, id, None)
    assert (stored.nodes["b"].attempts, stored.header.paused) == (4, False)
    assert await journal.read(id, state) == state(stored)
    assert await sql(database, "SELECT count(*) FROM outbox") == [(1,)]  # of its creation
    assert await sql(database, "SELECT FROM events WHERE kind = 'spoiled'") == []
    await assert_chained(database, id)


async def test_a_record_that_cannot_be_stored_fails_only_its_own_commit(database, id):
    journal, other = Journal(database), new_run()
    other.id = other.head = "other"
    other.committed = other.committed._replace(head="other")
    await journal.apply(id, count)
    batch = journal.apply(id, lambda run: node_transitions.delay(run, "a", None, "\ud800")), journal.create(other, "{}")
    error, created = await asyncio.wait_for(asyncio.gather(*batch, return_exceptions=True), 30)
    assert (type(error), created, await journal.apply(id, count)) == (UnicodeEncodeError, True, 2)


async def test_the_error_of_a_group_commit_is_logged_even_if_each_run_is_then_stored_alone(database, id):
    journal = Journal(database)
    await journal.apply(id, count)
    await sql(database, "CREATE SEQUENCE tries")
    await sql(database, "ALTER TABLE commits ADD CONSTRAINT not_at_first CHECK (nextval('tries') > 1) NOT VALID")
    with structlog.testing.capture_logs() as logged:
        assert await journal.apply(id, count) == 2
    assert [(line["runs"], "not_at_first" in line["error"]) for line in logged] == [([id], True)]


async def test_a_statement_sent_twice_stores_once_and_a_stale_one_not_at_all(database):
    run = new_run()
    documents = [changes.of(run, wake=True, task="{}")]
    run.mark_committed()
    run.emit(events.NodeStopped("b"))
    stale = changes.of(run)
    run.roll_back()
    count(run)
    documents.append(changes.of(run, wake=True))
    for document in documents * 2:
        assert await store(database, document) == await store(database, document) == [(run.id,)]
    assert await store(database, stale) == []
    assert state(await catch_up(database.rows, run.id, None)) == state(run)
    assert await sql(database, "SELECT count(*) FROM outbox") == [(2,)]
    await assert_chained(database, run.id)


async def fill(database):
    """Five thousand ended runs, with a row in each table."""
    values = {"runs.status": "'accepted'", "effects.status": "'done'", "status": "'answered'", "number": "n + 1"}
    values |= {"state": "'verified'", "author": "'user'", "effect": "'none'", "purpose": "'search'", "records": "'{}'"}
    values |= {"outcome": "'verified'", "how": "NULL", "failure": "NULL", "signature": "md5('') || md5(n::text)"}
    values |= {"parent": "md5('')", "nodes_seq": "NULL"}
    by_type = {
        sa.Text: "md5(n::text)",
        sa.Integer: "1",
        sa.Double: "0",
        sa.Boolean: "false",
        sa.JSON: "'{}'",
        sa.LargeBinary: "''",
        sa.DateTime: "now() - n * interval '1 s'",
    }

    def value(column):
        given = values.get(str(column)) or values.get(column.name)
        return given or next(text for kind, text in by_type.items() if isinstance(column.type, kind))

    async with database.transaction() as query:
        await query(sa.text("SET LOCAL session_replication_role = replica"))  # the edges lead nowhere
        for table in metadata.tables.values():
            row = {f'"{column.name}"': value(column) for column in table.c if not column.computed}
            rows = f"SELECT {', '.join(row.values())} FROM generate_series(1, 5000) n"
            await query(sa.text(f"INSERT INTO {table} ({', '.join(row)}) {rows}"))
    await identity.current(database)  # once for each start of the server, so not a hot statement
    await sql(database, "ANALYZE")


async def test_the_hot_statements_use_indexes_when_the_tables_are_large(database, monkeypatch):
    await fill(database)
    sent, journal, blobs, run = {}, Journal(database), Blobs(database), new_run()

    def note(connection, cursor, statement, parameters, *_):
        sent[statement] = parameters

    async def once(statement, parameters, send=database.once):
        text, defaults = statement.compiled
        sent[text] = tuple(parameters.get(*each) for each in defaults)
        return await send(statement, parameters)

    monkeypatch.setattr(database, "once", once)
    sa.event.listen(database.engine.sync_engine, "before_cursor_execute", note)
    await journal.create(run, "{}")
    await journal.apply(run.id, count, wake=True)
    await Journal(database).apply(run.id, count)
    await journal.apply(run.id, count)  # from an old copy, so under the lock
    await blobs.missing([digest := await blobs.store(b"content")])
    await blobs.load(digest)
    await outbox.acknowledge(database, run.id, 1)
    await queries.find_run(database, run.id)
    await queries.positions(database, [run.id])
    await queries.live_runs(database)
    await queries.open_escalations(database)
    for status in (None, "waiting"):
        await queries.list_runs(database, status=status, limit=50)
    assert [event async for event in queries.trail(database, run.id, node="b")]
    sa.event.remove(database.engine.sync_engine, "before_cursor_execute", note)

    assert len(sent) >= 15
    async with database.engine.connect() as connection:
        for statement, parameters in sent.items():
            plan = "\n".join((await connection.exec_driver_sql(f"EXPLAIN {statement}", parameters)).scalars())
            assert not re.search("Seq Scan", plan), f"{statement}\n{plan}"


@pytest.mark.parametrize(("at_work", "loads"), [(True, 0), (False, 6)])
async def test_a_full_cache_lets_go_of_runs_but_not_of_those_at_work(database, monkeypatch, at_work, loads):
    cold, journal = [], Journal(database)

    async def counted(query, id, run):
        cold.extend([id] * (run is None))
        return await load(query, id, run)

    monkeypatch.setattr("replan.storage.runs.journal._CACHED_NODES", 1)
    monkeypatch.setattr("replan.storage.runs.journal._AT_WORK_SECONDS", 3600)
    monkeypatch.setattr("replan.storage.runs.journal.load", counted)
    runs = [submit(COUNTING, time.time(), id) for id in ("one", "two")]
    for run in runs:
        run_transitions.set_paused(run, not at_work)
        await journal.create(run, "{}")
    for run in runs * 3:
        await journal.apply(run.id, count)
    assert len(cold) == loads
