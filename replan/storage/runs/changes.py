"""The rows that one run's commit adds, changes and deletes."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from replan.plans.state import attestation
from replan.plans.state.run import Run
from replan.storage import schema
from replan.storage.runs import lag, notices, record_rows
from replan.storage.runs.record_rows import Row, columns_of

_FORMAT = 2


@dataclass(frozen=True, eq=False)
class Write:
    """One thing that a commit may do to a table. A row to update or delete is found by its run and primary key."""

    name: str
    how: Literal["insert", "update", "delete"]
    table: sa.Table
    columns: list[sa.Column[Any]]
    is_single: bool = False  # a run has at most one row for it


def _insert(table: sa.Table, *, is_single: bool = False) -> Write:
    return Write(f"new_{table.name}", "insert", table, columns_of(table), is_single)


def _update(table: sa.Table) -> Write:
    return Write(f"changed_{table.name}", "update", table, columns_of(table))


def _delete(table: sa.Table) -> Write:
    return Write(f"gone_{table.name}", "delete", table, list(table.primary_key.columns)[1:])


TASK, _COMMIT, _WAKE = (_insert(table, is_single=True) for table in (schema.tasks, schema.commits, schema.outbox))
_EVENTS, _ATTEMPTS, _NOTICES = map(_insert, (schema.events, schema.attempts, schema.notices))
_NEW_ESCALATIONS, _CHANGED_ESCALATIONS = _insert(schema.escalations), _update(schema.escalations)
_NEW_NODES, _REDEFINED_NODES, _GONE_NODES = _insert(schema.nodes), _update(schema.nodes), _delete(schema.nodes)
_MOVED_NODES = Write("moved_nodes", "update", schema.nodes, columns_of(schema.nodes)[:7])
_NEW_EDGES, _GONE_EDGES = _insert(schema.edges), _delete(schema.edges)
_OF_RECORDS = {
    kind: (_insert(each.table), _update(each.table), _delete(each.table)) for kind, each in record_rows.TABLES.items()
}

Rows = defaultdict[Write, list[Row]]


@dataclass(slots=True)
class Changes:
    """`run` is the row for `commit_statement.RUN_COLUMNS`."""

    run: Row
    rows: Rows


def of(run: Run, *, wake: bool = False, task: str | None = None, lags: bool = False) -> Changes:
    """What a run awaits to have stored.

    `wake` adds a row to the outbox, `task` makes it a new run, and `lags` leaves its nodes and attempts for later.
    """
    rows: Rows = defaultdict(list)
    rows[_COMMIT] = [(run.seq, run.header.revision, attestation.attest(run), _FORMAT)]
    rows[_EVENTS] = [(event.seq, event.kind, event.node, event.body, event.hash) for event in run.events]
    nodes_seq = None
    if lags:
        nodes_seq = run.lag.seq if run.lag else run.committed.seq
    else:
        _add_nodes(run, rows)
        _add_edges(run, rows)
        if verdicts := [*(run.lag.verdicts if run.lag else ()), *lag.verdicts(run)]:
            rows[_ATTEMPTS] = list(map(record_rows.attempt, verdicts))
    _add_records(run, rows)
    for position in notices.in_commit(run):
        rows[_NOTICES].append((position,))
    if wake:
        rows[_WAKE] = [(run.seq,)]
    if task is not None:
        rows[TASK] = [(run.setup.task["goal"], run.setup, task)]
    header, base = run.header, run.committed
    data = None if header is base.header and task is None else header
    last_event_at = run.typed_events[-1].at
    own = run.id, run.seq, run.head, header.status, data, header.created_at, last_event_at, nodes_seq
    return Changes((*own, base.head, header.restored_at), rows)


def _add_nodes(run: Run, rows: Rows) -> None:
    redefined = run.definitions.before
    for id, before in redefined.items():
        if id in run.definitions:
            row = record_rows.node(id, run.definitions[id], run.nodes[id])
            rows[_REDEFINED_NODES if before else _NEW_NODES].append(row)
        elif before:
            rows[_GONE_NODES].append((id,))
    for id in run.lag.nodes.union(run.nodes.before) if run.lag else run.nodes.before:
        if id not in redefined and id in run.nodes:
            rows[_MOVED_NODES].append(record_rows.node_state(id, run.definitions[id], run.nodes[id]))


def _add_edges(run: Run, rows: Rows) -> None:
    for id, before in run.definitions.before.items():
        old = set(before.needs) if before else set()
        new = set(run.definitions[id].needs) if id in run.definitions else set()
        for parent in new - old:
            rows[_NEW_EDGES].append((id, parent))
        for parent in old - new:
            rows[_GONE_EDGES].append((id, parent))


def _add_records(run: Run, rows: Rows) -> None:
    for id, was in run.escalations.before.items():
        escalation = run.escalations[id]
        rows[_CHANGED_ESCALATIONS if was else _NEW_ESCALATIONS].append((id, run.seq, escalation, escalation.open))
    for kind, (new, changed, gone) in _OF_RECORDS.items():
        records = run.tables[kind]
        for key, before in records.before.items():
            if key in records:
                rows[changed if before else new].append(record_rows.TABLES[kind].row(key, records[key]))
            elif before:
                rows[gone].append((key,))
