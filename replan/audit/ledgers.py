"""What a trail says of the plan, the actions, the effects, the quarantine and the spend, and how rows may differ."""

import hashlib
from collections.abc import Iterator, Sequence

import msgspec

from replan.plans.state.attestation import RUN
from replan.plans.state.records import Json

_decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_DIGESTED_IN_FORMAT_1 = ("definitions", "effects", "quarantine")

Difference = tuple[str, int | None]
"""What differs, and from which event."""


def _whose(id: str) -> str:
    return "The run's spend" if id == RUN else f'The spend of "{id}"'


class Ledgers:
    def __init__(self) -> None:
        self._commits: dict[int, str] = {}
        self._rows: dict[int, str] = {}  # the last event of a commit, to the digest of its rows
        self._accounts: dict[str, tuple[int, Json]] = {}
        self._jump: Difference | None = None  # the first account that moved with no event
        self._offered: dict[str, list[Json]] = {}  # the actions that were put in place of a node's own
        self._ran: dict[str, tuple[int, Json | None]] = {}  # of those nodes, the one that was last verified

    def take(self, event: Json) -> None:
        seq, kind, node = event["seq"], event["kind"], event["node"]
        if "commit" in event:
            self._commits[seq] = event["commit"]
        if "rows" in event:
            self._rows[seq] = event["rows"]
        if "accounts" in event:
            for id, (before, after) in event["accounts"].items():
                if before != self._accounts.get(id, (0, {}))[1]:
                    self._jump = self._jump or (_whose(id), seq)
                self._accounts[id] = seq, after
        if kind == "node.verified":
            if node in self._offered:
                self._ran[node] = seq, event.get("action")
        elif kind in ("node.repaired", "operator.revoked") and "action" in event:
            self._offered.setdefault(node, []).append(event["action"])
        elif kind == "escalation.closed" and event.get("decision") == "action":
            self._offered.setdefault(node, []).append(event["argument"])
        elif kind == "plan.inherited":
            self._offered = {id: [action] for id, (_, action) in event["actions"].items()}

    def commits(self, commits: Sequence[tuple[int, str]]) -> Iterator[Difference]:
        """Every version is compared, so a row that was changed and then built upon still shows."""
        what, told = "The plan, an effect or the quarantine ledger", dict(self._rows)
        for seq, text in commits:
            if seq in self._commits:
                if hashlib.sha256(text.encode()).hexdigest() != self._commits[seq]:
                    yield what, seq
                continue
            tables = _decode(text)
            part = {name: tables[name] for name in _DIGESTED_IN_FORMAT_1 if name in tables}
            if told.pop(seq, None) != (hashlib.sha256(msgspec.json.encode(part)).hexdigest() if part else None):
                yield what, seq
        yield from ((what, seq) for seq in told)

    def account(self, id: str, holder: Json) -> Difference | None:
        """`holder` is the run's header or a node's record."""
        seq, told = self._accounts.get(id, (None, {}))
        if holder.get("spent", {}) != told.get("spent", {}) or holder.get("granted", {}) != told.get("granted", {}):
            return _whose(id), seq
        return self._jump

    def action(self, id: str, record: Json) -> Difference | None:
        offered = self._offered.get(id, ())
        if any(record[key] not in offered for key in ("action", "ordered") if key in record):
            return f'The action of "{id}"', None
        if "action" in record and record.get("state") == "verified":
            seq, ran = self._ran.get(id, (None, None))
            if {key: value for key, value in record["action"].items() if value not in (None, {})} != ran:
                return f'The action of "{id}"', seq
        return None
