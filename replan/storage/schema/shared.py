"""The tables that belong to no run."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from replan.storage.schema.columns import Name, Time, held_at, metadata, now

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("digest", Name, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
    now("used_at"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Name, primary_key=True),
    sa.Column("holding", JSONB, nullable=False),  # run to ticket to what it is doing
    now("seen_at"),
)

tools = sa.Table("tools", metadata, sa.Column("name", Name, primary_key=True), sa.Column("data", JSONB, nullable=False))

strategies = sa.Table(
    "strategies", metadata, sa.Column("name", Name, primary_key=True), sa.Column("data", JSONB, nullable=False)
)

stored_tasks = sa.Table(
    "stored_tasks", metadata, sa.Column("digest", Name, primary_key=True), now("stored_at"), held_at()
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", Name, primary_key=True),
    sa.Column("name", Name, nullable=False, unique=True),
    sa.Column("role", sa.Text, nullable=False),
    now("created_at"),
)

# A browser's login, or the one-time link that becomes one.
logins = sa.Table(
    "logins",
    metadata,
    sa.Column("digest", Name, primary_key=True),
    sa.Column("name", Name, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("token", Name, sa.ForeignKey("tokens.digest", ondelete="CASCADE")),
    sa.Column("expires_at", Time, nullable=False),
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
