"""The row that each of a run's records is stored as. Commits write these rows, and audits compare them.

A row is a tuple in the order of its table's columns, without `run_id`. A time is Unix time, and a JSON column has the
record itself.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa

from replan.plans.state.events import NodeFailed, NodeVerified
from replan.plans.state.records import (
    CandidateRecord,
    Definition,
    EffectRecord,
    Message,
    ModelCall,
    NodeRecord,
    Quarantined,
    Revision,
)
from replan.plans.state.run import author_of
from replan.storage import schema

Row = tuple[Any, ...]


def columns_of(table: sa.Table) -> list[sa.Column[Any]]:
    """The columns that a row has values for."""
    return [column for column in table.c if column.name != "run_id" and column.server_default is None]


def node_state(id: str, definition: Definition, record: NodeRecord) -> Row:
    """The first part of a node's row, which changes as the node runs."""
    return id, record.state, author_of(definition, record), record.attempts, record.started_at, record.ended_at, record


def node(id: str, definition: Definition, record: NodeRecord) -> Row:
    effect = definition.spec.get("effect", "none")
    place = definition.position, effect, definition.copy_of, definition.serves, definition
    return node_state(id, definition, record) + place


def attempt(event: NodeVerified | NodeFailed) -> Row:
    start = event.seq, event.node, event.attempt, event.author
    if isinstance(event, NodeVerified):
        return (*start, "verified", event.started_at, event.at, event.how, None, None)
    return (*start, "failed", event.started_at, event.at, None, event.failure.kind, event.failure.summary)


def _revision(_: str, revision: Revision) -> Row:
    return revision.number, revision.node, revision.reason, revision.approved, revision


def _effect(node: str, effect: EffectRecord) -> Row:
    return node, effect.effect, effect.status, effect.at, effect.undo_due, effect


def _quarantined(signature: str, entry: Quarantined) -> Row:
    return signature, entry.node, entry.summary, entry


def _call(id: str, call: ModelCall) -> Row:
    about = id, call.node, call.purpose, call.status, call.tries, call.model, call.sent_at or None, call.ended_at
    tokens = (int(call.spent.get(name, 0)) for name in ("input_tokens", "output_tokens", "tokens", "verifier_tokens"))
    return (*about, *tokens, call.spent.get("usd", 0), not call.spent.get("unpriced"), call)


def _candidate(id: str, candidate: CandidateRecord) -> Row:
    return id, candidate.node, candidate.search, candidate.status, candidate


def _message(name: str, message: Message) -> Row:
    return name, message


class RecordTable(NamedTuple):
    """A table with one row for each record of a kind. Its first column is the record's key."""

    table: sa.Table
    record: type
    row: Callable[[str, Any], Row]


TABLES = {
    "revisions": RecordTable(schema.revisions, Revision, _revision),
    "effects": RecordTable(schema.effects, EffectRecord, _effect),
    "quarantine": RecordTable(schema.quarantine, Quarantined, _quarantined),
    "calls": RecordTable(schema.model_calls, ModelCall, _call),
    "candidates": RecordTable(schema.candidates, CandidateRecord, _candidate),
    "messages": RecordTable(schema.messages, Message, _message),
}
"""By the kind of record. A node's two records share a row of `nodes`, and escalations have a table of their own."""
