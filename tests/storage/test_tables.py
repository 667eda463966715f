"""What a user can ask of the tables in plain SQL."""

from replan import Client
from tests.audit.superuser import tamper
from tests.harness import repair
from tests.manual import blocks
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
    attempts = """SELECT number, author, outcome, started_at < ended_at FROM attempts
        WHERE run_id = :run AND node = 'build' ORDER BY seq"""
    assert await sql(database, attempts, run=mended.id) == [(1, "user", "failed", True), (2, "model", "verified", True)]


async def test_a_run_is_loaded_from_its_rows_and_not_from_its_history(engine):
    summary = await engine.run({"nodes": [{"id": "a", "run": "true"}]})
    await tamper(engine.client, "DELETE FROM commits")
    async with await Client.connect(engine.settings, worker=False) as other:
        assert await other.show(summary.id) == summary
