"""The tables.

A commit is one row of `commits`, which holds the records of `plans.records` that it changed, and a row of `events` for
each thing that happened. `seq` is a position in the run's trail, so a process catches up on a run by reading only the
newer commits. Attempts and deltas are events, so the hash chain covers them. For people who ask in SQL, the migrations
also define the views `nodes` and `edges`.
"""

from typing import Any, get_args

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from replan.plans.state.lifecycle import RunStatus

metadata = sa.MetaData()

# Byte order, not a language's: it is faster, and lets an index serve a search by prefix.
Name = sa.Text(collation="C")


def _now(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now())


def _held_at() -> sa.Column[Any]:
    """When it was last asked for by someone who was about to refer to its blobs. Retention spares it for a while."""
    return sa.Column("held_at", sa.DateTime(timezone=True))


def _run_id() -> sa.Column[str]:
    return sa.Column("run_id", Name, primary_key=True)


runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("head", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("data", JSONB, nullable=False),
    _now("created_at"),
    _now("updated_at"),
    _held_at(),
    sa.CheckConstraint(sa.column("status").in_(get_args(RunStatus)), name="runs_status_known"),
    sa.Index("runs_by_age", "created_at"),
    sa.Index("runs_by_status", "status", "created_at"),
)

tasks = sa.Table(
    "tasks",
    metadata,
    _run_id(),
    sa.Column("goal", sa.Text, nullable=False),
    sa.Column("setup", JSONB, nullable=False),
    sa.Column("task", sa.Text, nullable=False),  # as submitted, in canonical JSON
)

# One row for a whole commit, as a row for each record would cost a wide plan several times as much.
commits = sa.Table(
    "commits",
    metadata,
    _run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("revision", sa.Integer, nullable=False),
    sa.Column("records", sa.Text, nullable=False),  # JSON: kind to id to record, or to null once it is removed
)

# The only records that are searched across runs.
escalations = sa.Table(
    "escalations",
    metadata,
    _run_id(),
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
    _run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("node", Name),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
)

heads = sa.Table(
    "heads",
    metadata,
    _run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("signed", sa.Text, nullable=False),
)

outbox = sa.Table("outbox", metadata, _run_id(), sa.Column("seq", sa.BigInteger, primary_key=True), _now("created_at"))

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("digest", Name, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
    _now("used_at"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("holding", JSONB, nullable=False),  # run to ticket to what it is doing
    _now("seen_at"),
)

tools = sa.Table("tools", metadata, sa.Column("name", Name, primary_key=True), sa.Column("data", JSONB, nullable=False))

strategies = sa.Table(
    "strategies", metadata, sa.Column("name", Name, primary_key=True), sa.Column("data", JSONB, nullable=False)
)

stored_tasks = sa.Table(
    "stored_tasks", metadata, sa.Column("digest", Name, primary_key=True), _now("stored_at"), _held_at()
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", Name, primary_key=True),
    sa.Column("name", Name, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    _now("created_at"),
)

# A browser's login, or the one-time link that becomes one.
logins = sa.Table(
    "logins",
    metadata,
    sa.Column("digest", Name, primary_key=True),
    sa.Column("name", Name, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("token", Name, sa.ForeignKey("tokens.digest", ondelete="CASCADE")),
    sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
)

# What the database was at each start of its server, and after each restore. `identity` explains it.
identities = sa.Table(
    "identities",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("mark", sa.Text, nullable=False),
    sa.Column("facts", JSONB, nullable=False),
    sa.Column("restored_at", sa.Double, nullable=False),
    sa.Column("ids_unknown_until", sa.Double, nullable=False),
)

# The ids of pruned runs that may have had an outside effect.
pruned_ids = sa.Table("pruned_ids", metadata, sa.Column("id", Name, primary_key=True))

# An event that the webhook has not been told of yet.
notices = sa.Table(
    "notices",
    metadata,
    _run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("tries", sa.Integer, nullable=False, server_default="0"),
    _now("due_at"),
    _now("created_at"),
)
