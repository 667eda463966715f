"""Tying a commit's records to the trail.

Events say what happened, and not every field that changed with it. So the last event of each commit also has a digest
of all the records that the commit stores. An audit then needs no second copy of the rules to check them.
"""

import hashlib

import msgspec
from msgspec.structs import replace

from replan.plans.state.records import Header, Json, NodeRecord
from replan.plans.state.run import Run

HEADER = "header"
"""The kind of record that a run's header is in a commit."""
RUN = ""
"""The id of that record. It also stands for the run among the ids of those who spend."""

_encode = msgspec.json.Encoder().encode


def logged(header: Header) -> Header:
    """The header as a commit has it. When the database was restored is no part of the run's history."""
    return replace(header, restored_at=0) if header.restored_at else header


def _account(holder: Header | NodeRecord | None) -> Json:
    amounts = {"spent": holder.spent, "granted": holder.granted} if holder else {}
    return {name: each for name, each in amounts.items() if each}


def _moved_accounts(run: Run) -> dict[str, tuple[Json, Json]]:
    """Each spend that the commit changes, before and after. With these, an exported trail shows what was spent."""
    old, new = run.committed.header, run.header
    if not (new.spent or new.granted):
        return {}
    accounts = {RUN: (_account(old), _account(new))}
    accounts |= {id: (_account(was), _account(run.nodes.get(id))) for id, was in run.nodes.before.items()}
    return {id: pair for id, pair in accounts.items() if pair[0] != pair[1]}


def attest(run: Run) -> str:
    """Give the records that await their commit as JSON, and put its digest into the commit's last event."""
    records = {kind: table.changes() for kind, table in run.tables.items() if table.before}
    if run.header is not run.committed.header or not run.committed.seq:
        records[HEADER] = {RUN: logged(run.header)}
    text = _encode(records)
    run.amend_last_event(hashlib.sha256(text).hexdigest(), _moved_accounts(run) or None)
    return text.decode()
