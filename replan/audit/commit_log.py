"""Holding a run's log of commits to the digests in its trail."""

import hashlib
from dataclasses import dataclass, field

import msgspec

from replan.audit.differences import Differs
from replan.plans.state.records import Json
from replan.storage.runs.loader import Records, decode_records

_DIGESTED_IN_FORMAT_1 = ("definitions", "effects", "quarantine")
_REMOVED = msgspec.Raw(b"null")


@dataclass
class Log:
    """The latest version of each record, and the commit that wrote it."""

    records: Records = field(default_factory=dict)
    written_at: dict[tuple[str, str], int] = field(default_factory=dict)

    def of(self, kind: str) -> dict[str, msgspec.Raw]:
        return self.records.setdefault(kind, {})

    def add(self, seq: int, records: Records) -> None:
        for kind, changed in records.items():
            for key, record in changed.items():
                self.written_at[kind, key] = seq
                if record == _REMOVED:
                    self.of(kind).pop(key, None)
                else:
                    self.of(kind)[key] = record

    def take_nodes_back_to(self, position: int, commits: list[tuple[int, int, str]]) -> None:
        """Have the nodes' records as their rows do, which lag while a lane of quick nodes runs."""
        self.records["nodes"] = {}
        for seq, _, text in commits:
            records = decode_records(text)
            if seq <= position:
                self.add(seq, {"nodes": records.get("nodes", {})})
            elif "definitions" in records:  # a commit that changes the plan always writes the rows
                raise Differs("The position of the nodes' rows", seq)


class Digests:
    """What a trail says of its commits, each by the position of its last event."""

    def __init__(self) -> None:
        self._whole: dict[int, str] = {}
        self._partial: dict[int, str] = {}  # in format 1, of the plan, the effects and the quarantine alone

    def take(self, event: Json) -> None:
        if "commit" in event:
            self._whole[event["seq"]] = event["commit"]
        if "rows" in event:
            self._partial[event["seq"]] = event["rows"]

    def check(self, commits: list[tuple[int, int, str]]) -> Log:
        """Every version is compared, so a record that was changed and then built upon still shows."""
        whole, partial, log, revision = dict(self._whole), dict(self._partial), Log(), 1
        format_2_from = min(whole, default=None)
        for seq, stored_revision, text in commits:
            records = decode_records(text)
            if self._partial and (format_2_from is None or seq < format_2_from):
                agrees = partial.pop(seq, None) == _partial_digest(records)
            else:
                agrees = whole.pop(seq, None) == hashlib.sha256(text.encode()).hexdigest()
            revision = max([revision, *map(int, records.get("revisions", ()))])
            if not agrees or stored_revision != revision:
                raise Differs("A commit", seq)
            log.add(seq, records)
        if lacking := [*whole, *partial]:
            raise Differs("The lack of a commit", min(lacking))
        return log


def _partial_digest(records: Records) -> str | None:
    part = {kind: records[kind] for kind in _DIGESTED_IN_FORMAT_1 if kind in records}
    return hashlib.sha256(msgspec.json.encode(part)).hexdigest() if part else None
