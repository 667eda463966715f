"""Filling a database with copies of a real run."""

import sqlalchemy as sa

from replan.storage import schema


async def multiply(client, run, times):
    """Add copies of all of a run's rows. Each copy is dated some hours back, within the last 30 days."""
    series = sa.func.generate_series(1, times).table_valued("number").render_derived()
    number = series.c.number
    age = (number * 7919 % 720) * sa.text("interval '1 hour'")
    for table in schema.metadata.sorted_tables:
        owner = schema.runs.c.id if table is schema.runs else table.c.get("run_id")
        if owner is None or table in (schema.outbox, schema.notices):
            continue
        columns = [column for column in table.c if not column.computed]
        changed = {column.name: column - age for column in columns if isinstance(column.type, sa.DateTime)}
        changed[owner.name] = sa.func.concat(owner, "-", number)
        if table is schema.escalations:
            changed["id"] = sa.func.concat(table.c.id, "-", number)
        copies = sa.select(*(changed.get(column.name, column) for column in columns)).where(owner == run)
        copies = copies.select_from(table.join(series, sa.true()))
        await client.store.database.rows(table.insert().from_select(columns, copies))
