"""The tables of a run as a whole: its status, its task, its log of commits and its trail.

`seq` is always a position in the run's trail.
"""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from replan.plans.state.lifecycle import RunStatus
from replan.storage.schema.columns import Name, Time, held_at, metadata, now, one_of, run_id

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("head", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("data", JSONB, nullable=False),
    now("created_at"),  # as its first event has it
    now("updated_at"),  # by the database's own clock
    held_at(),
    sa.Column("last_event_at", Time, nullable=False),
    sa.Column("nodes_seq", sa.BigInteger),  # if `nodes` and `attempts` lag: the position that they are at
    sa.CheckConstraint("nodes_seq IS NULL OR status = 'running'", name="runs_nodes_exact_at_rest"),
    one_of("runs", "status", RunStatus),
    sa.Index("runs_by_age", "created_at"),
    sa.Index("runs_by_status", "status", "created_at"),
)

tasks = sa.Table(
    "tasks",
    metadata,
    run_id(),
    sa.Column("goal", sa.Text, nullable=False),
    sa.Column("setup", JSONB, nullable=False),
    sa.Column("task", sa.Text, nullable=False),  # as submitted, in canonical JSON
)

# The log. A process catches up on a run by reading the newer commits, and an audit holds the other tables to it.
commits = sa.Table(
    "commits",
    metadata,
    run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("records", sa.Text, nullable=False),  # JSON: kind to id to record, or to null once it is removed
    sa.Column("format", sa.SmallInteger, nullable=False),  # the first release gives none, and so cannot commit here
    sa.CheckConstraint("json_typeof(records::json) = 'object'", name="commits_records_json"),
)

escalations = sa.Table(
    "escalations",
    metadata,
    run_id(),
    sa.Column("id", Name, primary_key=True),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("data", JSONB, nullable=False),
    sa.Column("open", sa.Boolean, nullable=False),
    sa.Index("escalations_by_id", "id"),
    sa.Index("escalations_open", "run_id", postgresql_where=sa.text("open")),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("run_id", Name, primary_key=True),  # no foreign key: a trail is evidence even if its run's row is gone
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("node", Name),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
)

heads = sa.Table(
    "heads",
    metadata,
    run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("signed", sa.Text, nullable=False),
)

outbox = sa.Table("outbox", metadata, run_id(), sa.Column("seq", sa.BigInteger, primary_key=True), now("created_at"))

# An event that the webhook has not been told of yet.
notices = sa.Table(
    "notices",
    metadata,
    run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("tries", sa.Integer, nullable=False, server_default="0"),
    now("due_at"),
    now("created_at"),
)
