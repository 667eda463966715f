"""Holding the tables of a run's plan to its log of commits and its events, column by column."""

import math
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

import msgspec
import sqlalchemy as sa

from replan.audit.commit_log import Log
from replan.audit.differences import Differs
from replan.common.text import canonical
from replan.plans.state.events import NodeFailed, NodeVerified
from replan.plans.state.records import Definition, Json, ModelCall, NodeRecord
from replan.storage import schema
from replan.storage.database import Database
from replan.storage.runs import raw_rows, record_rows
from replan.storage.runs.record_rows import Row

Expected = tuple[Row, int | None]
"""A row as it should be, and the event that says so."""

_TIME_SLACK = 1e-5  # Postgres keeps microseconds


def is_same_time(stored: Any, told: float | None) -> bool:
    if stored is None or told is None:
        return stored is told
    return math.isclose(stored.timestamp(), told, rel_tol=0, abs_tol=_TIME_SLACK)


def _is_same(column: sa.Column[Any], stored: Any, expected: Any) -> bool:
    if isinstance(column.type, sa.JSON):
        return canonical(msgspec.json.decode(stored, type=type(expected))) == canonical(expected)
    if isinstance(column.type, sa.DateTime):
        return is_same_time(stored, expected)
    return bool(stored == expected)


async def _compare(stored: AsyncIterator[Row], table: sa.Table, expected: Iterable[Expected]) -> None:
    columns, key_size = record_rows.columns_of(table), len(table.primary_key) - 1
    by_key = {row[:key_size]: (row, seq) for row, seq in expected}

    def name(key: Row) -> str:
        return f"row {', '.join(map(repr, key))} of {table.name}"

    async for found in stored:
        row, seq = by_key.pop(found[:key_size], (None, None))
        if row is None:
            raise Differs(f"The extra {name(found[:key_size])}")
        for column, value, wanted in zip(columns, found, row, strict=True):
            if not _is_same(column, value, wanted):
                raise Differs(f"The column {column.name} in {name(row[:key_size])}", seq)
    for key, (_, seq) in by_key.items():
        raise Differs(f"The lack of {name(key)}", seq)


class EventRows:
    """The rows that come from events: the attempts, and in format 1 a step's own model calls, which had no record."""

    def __init__(self) -> None:
        self.attempts: list[Expected] = []
        self.calls: dict[str, Json] = {}
        self._unsettled: dict[str, tuple[Json, Json]] = {}  # by node: its last call, and what that reserved

    def take(self, event: Json) -> None:
        kind, node = event["kind"], event["node"]
        if kind in ("node.verified", "node.failed"):
            verdict: NodeVerified | NodeFailed = msgspec.convert(event, NodeVerified | NodeFailed)
            self.attempts.append((record_rows.attempt(verdict), verdict.seq))
        elif "call" in event:
            return
        elif kind == "model.asked":
            call = {"node": node, "request": event.get("prompt"), "purpose": event["want"], "model": event.get("model")}
            call |= {"sent_at": event["at"], "status": "dropped", "spent": event["reserved"]}
            self.calls[f"{node}@{event['seq']}"] = call
            self._unsettled[node] = call, event["reserved"]
        elif node in self._unsettled:
            self._settle(event, *self._unsettled[node])

    def take_attempts_back_to(self, position: int) -> None:
        self.attempts = [(row, seq) for row, seq in self.attempts if seq and seq <= position]

    def _settle(self, event: Json, call: Json, reserved: Json) -> None:
        match event["kind"]:
            case "node.fault":  # it cost nothing, unless `model.lost` follows
                call |= {"status": "failed", "spent": {}}
            case "model.lost":
                call |= {"status": "dropped", "spent": reserved}
                del self._unsettled[event["node"]]
            case "model.answered":
                call |= {"status": "answered", "ended_at": event["at"], "reply": event.get("reply")}
                call["spent"] = event["used"] | {"model_calls": 1}
                del self._unsettled[event["node"]]


def _records(log: Log, kind: str, record: type) -> Iterator[tuple[str, Any, int]]:
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(record)
    for key, text in log.of(kind).items():
        yield key, decoder.decode(text), log.written_at[kind, key]


async def compare(database: Database, id: str, log: Log, told: EventRows) -> None:
    """Raises Differs for the first row that is not as the log and the trail have it."""
    definitions = {key: (definition, seq) for key, definition, seq in _records(log, "definitions", Definition)}
    expected: dict[sa.Table, Iterable[Expected]] = {
        schema.nodes: (
            (record_rows.node(key, definitions[key][0], record), seq)
            for key, record, seq in _records(log, "nodes", NodeRecord)
        ),
        schema.edges: (((key, need), seq) for key, (each, seq) in definitions.items() for need in each.needs),
        schema.attempts: told.attempts,
    }
    for kind, each in record_rows.TABLES.items():
        rows: list[Expected] = [(each.row(key, record), seq) for key, record, seq in _records(log, kind, each.record)]
        if kind == "calls":
            unlogged = told.calls.keys() - log.of(kind).keys()
            rows += [(each.row(key, msgspec.convert(told.calls[key], ModelCall)), None) for key in unlogged]
        expected[each.table] = rows
    for table, wanted in expected.items():
        await _compare(raw_rows.rows_of(database, id, table), table, wanted)
