"""The tables of a run's plan, and of what has happened to its nodes.

Each row is written by the commit that changes it, except as `runs/lag.py` says. Only `edges` refers to `nodes`.
The other rows are history, which stays when a bridge takes their node out of the plan.
"""

from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from replan.plans.spec.nodes import Effect
from replan.plans.state.events import How
from replan.plans.state.lifecycle import CallStatus, EffectStatus, NodeState
from replan.plans.state.records import Author, CallPurpose, FailureKind
from replan.storage.schema.columns import Name, Time, metadata, one_of, record, run_id

nodes = sa.Table(
    "nodes",
    metadata,
    run_id(),
    sa.Column("id", Name, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),  # of its current action
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("started_at", Time),
    sa.Column("ended_at", Time),
    record(),
    sa.Column("position", sa.Integer, nullable=False),  # in the order in which nodes were added
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("copy_of", Name),  # the `for_each` node that it is a copy of
    sa.Column("serves", Name),  # the author's node that a bridge leads to
    record("definition"),
    sa.Column("data", JSONB, sa.Computed("record::jsonb")),  # for queries that need jsonb's operators
    one_of("nodes", "state", NodeState),
    one_of("nodes", "author", Author),
    one_of("nodes", "effect", Effect),
    sa.CheckConstraint("attempts >= 0", name="nodes_attempts_counted"),
    sa.Index("nodes_failed", "ended_at", postgresql_where=sa.text("state = 'failed'")),
)

edges = sa.Table(
    "edges",
    metadata,
    sa.Column("run_id", Name, primary_key=True),
    sa.Column("node", Name, primary_key=True),
    sa.Column("parent", Name, primary_key=True),
    sa.ForeignKeyConstraint(["run_id", "node"], [nodes.c.run_id, nodes.c.id], ondelete="CASCADE"),
    sa.ForeignKeyConstraint(["run_id", "parent"], [nodes.c.run_id, nodes.c.id], ondelete="CASCADE"),
    sa.CheckConstraint("node <> parent", name="edges_no_loop"),
    sa.Index("edges_by_parent", "run_id", "parent"),
)

revisions = sa.Table(
    "revisions",
    metadata,
    run_id(),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("node", Name, nullable=False),  # the one that had failed
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("approved", sa.Boolean, nullable=False),
    record(),
    sa.CheckConstraint("number >= 2", name="revisions_after_first"),
)

# Each verdict on a node. It is made from the event at `seq`.
attempts = sa.Table(
    "attempts",
    metadata,
    run_id(),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("node", Name, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),  # how often its action had been started by then
    sa.Column("author", sa.Text),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("started_at", Time),
    sa.Column("ended_at", Time, nullable=False),
    sa.Column("how", sa.Text),
    sa.Column("failure", sa.Text),
    sa.Column("summary", sa.Text),
    one_of("attempts", "author", Author),
    one_of("attempts", "outcome", Literal["verified", "failed"]),
    one_of("attempts", "how", How),
    one_of("attempts", "failure", FailureKind),
    sa.CheckConstraint("(outcome = 'failed') = (failure IS NOT NULL)", name="attempts_failure_given"),
    sa.Index("attempts_failed", "ended_at", postgresql_where=sa.text("outcome = 'failed'")),
)

effects = sa.Table(
    "effects",
    metadata,
    run_id(),
    sa.Column("node", Name, primary_key=True),
    sa.Column("effect", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("sent_at", Time, nullable=False),  # when it, or its undo, was last dispatched
    sa.Column("undo_due", sa.Boolean, nullable=False),
    record(),
    one_of("effects", "effect", Effect),
    one_of("effects", "status", EffectStatus),
)

quarantine = sa.Table(
    "quarantine",
    metadata,
    run_id(),
    sa.Column("signature", Name, primary_key=True),
    sa.Column("node", Name, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    record(),
    sa.CheckConstraint("length(signature) = 64", name="quarantine_signature_whole"),
)

# The amounts are what the budget was charged over all of a call's tries. A lost call counts with its most.
model_calls = sa.Table(
    "model_calls",
    metadata,
    run_id(),
    sa.Column("id", Name, primary_key=True),
    sa.Column("node", Name, nullable=False),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("model", sa.Text),
    sa.Column("sent_at", Time),
    sa.Column("ended_at", Time),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("tokens", sa.BigInteger, nullable=False),
    sa.Column("verifier_tokens", sa.BigInteger, nullable=False),
    sa.Column("usd", sa.Double, nullable=False),
    sa.Column("priced", sa.Boolean, nullable=False),  # false if `usd` goes by an assumed price
    record(),
    one_of("model_calls", "purpose", CallPurpose),
    one_of("model_calls", "status", CallStatus),
    sa.CheckConstraint("tokens >= 0 AND verifier_tokens >= 0 AND usd >= 0", name="model_calls_amounts_counted"),
)

candidates = sa.Table(
    "candidates",
    metadata,
    run_id(),
    sa.Column("id", Name, primary_key=True),
    sa.Column("node", Name, nullable=False),
    sa.Column("search", sa.BigInteger, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    record(),
)

# Outside events that no node has waited for yet, by their name.
messages = sa.Table("messages", metadata, run_id(), sa.Column("name", Name, primary_key=True), record())
