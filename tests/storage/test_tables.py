"""What a user can ask of the tables in plain SQL."""

import time

from replan import Client, Node, Task
from replan.plans.execution import attempts, lanes
from replan.plans.operator import controls
from replan.plans.state.records import Delta
from replan.storage.runs.journal import Journal
from replan.storage.runs.loader import catch_up
from tests.audit.superuser import bad, tamper
from tests.harness import eventually, repair
from tests.manual import blocks
from tests.plans.simulation.tasks import submit
from tests.storage.trails import sql

BROKEN = {"id": "build", "run": "false", "ensures": [{"file": "out", "contains": "ok"}]}


async def test_the_queries_in_the_docs_give_the_failures_and_the_spend_by_task(engine):
    engine.model.script(repair("echo ok > out"))
    mended = await engine.run({"goal": "Mended", "nodes": [BROKEN]})
    failed = await engine.run({"goal": "Failed", "nodes": [BROKEN], "on_escalation": "fail"})
    database = engine.client.store.database
    failed_nodes, failures, spend = [await sql(database, query) for query in blocks("docs/storage.md", "sql")]
    assert failed_nodes == [("Failed", "build", 1)]
    assert failures == [("Failed", "build", 1), ("Mended", "build", 1)]
    assert {goal: (calls, tokens) for goal, calls, tokens, _ in spend} == {
        run.goal: (run.spent.model_calls, run.spent.input_tokens + run.spent.output_tokens) for run in (mended, failed)
    }
    verdicts = """SELECT number, author, outcome, started_at < ended_at FROM attempts
        WHERE run_id = :run AND node = 'build' ORDER BY seq"""
    assert await sql(database, verdicts, run=mended.id) == [(1, "user", "failed", True), (2, "model", "verified", True)]


async def test_a_run_is_loaded_from_its_rows_and_not_from_its_history(engine):
    summary = await engine.run({"nodes": [{"id": "a", "run": "true"}]})
    await tamper(engine.client, "DELETE FROM commits")
    async with await Client.connect(engine.settings, worker=False) as other:
        assert await other.show(summary.id) == summary


async def test_the_rows_of_quick_nodes_lag_for_a_moment_and_no_reader_is_misled(database):
    async def rows():
        return dict(await sql(database, "SELECT id, state FROM nodes WHERE id <> 'accept'"))

    def finish_and_go_on(run):
        attempts.passed(run, job.claim, Delta(job.sources[0]))
        return lanes.absorb(run, job.claim, "worker")

    nodes = [Node(id="a", write="a", text=""), Node(id="b", needs=["a"], write="b", text="")]
    run, journal = submit(Task(goal="g", nodes=nodes), time.time()), Journal(database)
    await journal.create(run, "{}")
    follower = await catch_up(database.rows, run.id, None)
    [job] = await journal.apply(run.id, lambda run: lanes.take(run, 1, "worker"))
    await journal.apply(run.id, finish_and_go_on)
    await journal.close()  # as if the worker had died, so that the rows stay behind
    assert await rows() == {"a": "ready", "b": "pending"}
    for copy in (follower, None):
        loaded = await catch_up(database.rows, run.id, copy)
        assert (loaded.nodes["a"].state, loaded.nodes["b"].state, loaded.lag.nodes) == (
            "verified",
            "executing",
            {"a", "b"},
        )
    await Journal(database).apply(run.id, lambda run: controls.pause(run, True))
    assert await rows() == {"a": "verified", "b": "executing"}
    assert await sql(database, "SELECT node, outcome FROM attempts") == [("a", "verified")]


async def test_the_row_of_a_slow_quick_node_catches_up_by_itself(engines):
    await engines.start(tools=["benchmarks.engine_tools"])
    run = await engines.submit({"nodes": [{"id": "slow", "tool": "quick", "with": {"seconds": 60}}]})
    await engines.until(run, "slow", "executing")
    assert not bad(await engines.client.audit_verify(run))
    database = engines.client.store.database
    await eventually(lambda: sql(database, "SELECT 1 FROM nodes WHERE state = 'executing'"), 10)
    assert not bad(await engines.client.audit_verify(run))
    await engines.client.cancel(run)
