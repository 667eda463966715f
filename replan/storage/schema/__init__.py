"""The tables, as SQLAlchemy declares them. A test holds the migrations to exactly this."""

from replan.storage.schema.columns import Name, metadata
from replan.storage.schema.graph import (
    attempts,
    candidates,
    edges,
    effects,
    messages,
    model_calls,
    nodes,
    quarantine,
    revisions,
)
from replan.storage.schema.history import commits, escalations, events, heads, notices, outbox, runs, tasks
from replan.storage.schema.shared import (
    blobs,
    identities,
    logins,
    pruned_ids,
    stored_tasks,
    strategies,
    tokens,
    tools,
    workers,
)

__all__ = [
    "Name",
    "attempts",
    "blobs",
    "candidates",
    "commits",
    "edges",
    "effects",
    "escalations",
    "events",
    "heads",
    "identities",
    "logins",
    "messages",
    "metadata",
    "model_calls",
    "nodes",
    "notices",
    "outbox",
    "pruned_ids",
    "quarantine",
    "revisions",
    "runs",
    "stored_tasks",
    "strategies",
    "tasks",
    "tokens",
    "tools",
    "workers",
]
