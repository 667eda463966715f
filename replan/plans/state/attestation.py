"""Putting into the trail what a commit does to the plan, the effects, the quarantine and the spend.

Events say what happened, and not every field that changed with it. So the last event of such a commit also has a digest
of those rows, and each amount before and after. An audit then needs no second copy of the rules to check them.
"""

import hashlib
from collections.abc import Mapping

import msgspec

from replan.plans.state.records import Header, Json, NodeRecord
from replan.plans.state.run import Run

TABLES = ("definitions", "effects", "quarantine")
RUN = ""
"""Stands for the run among the ids of those who spend."""


def digest_of(tables: Mapping[str, object]) -> str:
    """Of a commit's rows, as records or as the JSON that is stored."""
    return hashlib.sha256(msgspec.json.encode({name: tables[name] for name in TABLES if name in tables})).hexdigest()


def _account(holder: Header | NodeRecord | None) -> Json:
    amounts = {"spent": holder.spent, "granted": holder.granted} if holder else {}
    return {name: each for name, each in amounts.items() if each}


def attest(run: Run) -> None:
    """Most commits change none of this, and cost only the first look."""
    old, new = run.committed[0], run.header
    charged = old.spent is not new.spent or old.granted is not new.granted
    if not (charged or run.definitions.before or run.effects.before or run.quarantine.before):
        return
    tables = {name: run.tables[name].changes() for name in TABLES if run.tables[name].before}
    accounts = {RUN: (_account(old), _account(new))}
    if new.spent or new.granted:
        accounts |= {id: (_account(was), _account(run.nodes.get(id))) for id, was in run.nodes.before.items()}
    moved = {id: pair for id, pair in accounts.items() if pair[0] != pair[1]}
    if tables or moved:
        if not run.events:
            run.emit("ledgers.changed")
        run.amend(rows=digest_of(tables) if tables else None, accounts=moved or None)
