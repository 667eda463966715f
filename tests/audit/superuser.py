"""What someone with every right on a test's own database can do to a trail."""

import hashlib

import sqlalchemy as sa

from replan.storage.runs import queries
from replan.storage.schema import metadata

OF_RUNS = [table for table in metadata.sorted_tables if "run_id" in table.c or table.name == "runs"]


async def tamper(client, *statements, **parameters):
    async with client.store.database.transaction() as query:
        await query(sa.text("SET LOCAL session_replication_role = replica"))  # which turns the trigger off
        for statement in statements:
            await query(sa.text(statement), **parameters)


async def keep_copy(client, tables):
    await tamper(client, *(f"CREATE TABLE kept_{table.name} AS TABLE {table.name}" for table in tables))


async def put_back(client, tables):
    """Return these tables to what `keep_copy` found."""
    for table in tables:
        columns = ", ".join(column.name for column in table.c if not column.computed)
        refill = f"INSERT INTO {table.name} ({columns}) SELECT {columns} FROM kept_{table.name}"
        await tamper(client, f"DELETE FROM {table.name}", refill)


async def rewrite(client, run, change):
    """Change events' text, and make every hash and the run's head fit. Gives the first event that changed."""
    head, first = run, None
    for event in [event async for event in queries.trail(client.store.database, run)]:
        body = change(event.body)
        head = hashlib.sha256(f"{head}\n{body}".encode()).hexdigest()
        if head != event.hash:
            first = first or event.seq
            update = "UPDATE events SET body = :body, hash = :head WHERE run_id = :run AND seq = :seq"
            await tamper(client, update, body=body, head=head, run=run, seq=event.seq)
    await tamper(client, "UPDATE runs SET head = :head WHERE id = :run", head=head, run=run)
    return first


def results(report):
    return {part["name"]: part["result"] for part in report["parts"]}


def bad(report):
    assert report["ok"] == ("bad" not in results(report).values())
    return {name for name, result in results(report).items() if result == "bad"}
