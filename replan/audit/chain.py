"""The part of verifying that is the same for a stored run and an exported file: the chain, and its signatures."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import msgspec

from replan.audit.story import MALFORMED, Impossible, TrailState
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json, SignedHead
from replan.plans.state.run import link
from replan.runtime import signing
from replan.runtime.signing import Keys

_decode = msgspec.json.Decoder(dict).decode


class PartResult(NamedTuple):
    """One of the things that are verified."""

    result: Literal["ok", "bad", "unchecked"]
    detail: str
    event: int | None = None


class Chain:
    """Takes events in order, and stops at the first that is bad."""

    def __init__(self, id: str, marks: Collection[int]) -> None:
        """The hashes at `marks` are kept, to compare with heads."""
        self.id, self.seq, self.head, self.story = id, 0, id, TrailState()
        self.broken: PartResult | None = None
        self._marks = marks
        self._marked: dict[int, str] = {}
        self._agreed = 0  # the last event that a head has vouched for

    def refuse(self, why: str) -> None:
        self.broken = PartResult("bad", f"Event {self.seq + 1} {why}.", self.seq + 1)

    def take(self, seq: int, body: str, hash: str) -> Json | None:
        """The event, unless it is bad."""
        if seq != self.seq + 1:
            self.refuse(f"is missing: the next one is event {seq}")
        elif link(self.head, body) != hash:
            self.refuse("was changed or moved: its hash does not follow from its text and the event before")
        elif event := self._read(seq, body):
            self.seq, self.head = seq, hash
            if seq in self._marks:
                self._marked[seq] = hash
            return event
        return None

    def _read(self, seq: int, body: str) -> Json | None:
        try:
            event: Json = _decode(body)
            if event["seq"] != seq:
                raise Impossible(f"it calls itself event {event['seq']}")
            self.story.take(event)
            return event
        except Impossible as error:
            self.refuse(f"is not the engine's: {error}")
        except MALFORMED:
            self.refuse("is not an event that this version of Replan can read")
        return None

    def part(self) -> PartResult:
        if not self.seq and not self.broken:
            self.refuse("is missing: the trail is empty")
        return self.broken or PartResult("ok", f"Each of {self.seq:,} events follows from the one before.")

    def against(self, seq: int, hash: str, whose: str) -> PartResult | None:
        """What is wrong, if the chain does not pass through a head."""
        if seq > self.seq and self.broken:
            return PartResult("unchecked", f"{whose} is at event {seq}, beyond the break in the chain.")
        if seq > self.seq:
            return PartResult(
                "bad", f"The trail was cut off after event {self.seq}. {whose} is at event {seq}.", self.seq + 1
            )
        if self._marked.get(seq) != hash:
            first = self._agreed + 1 if self._agreed < seq else 1
            return PartResult(
                "bad", f"{whose} differs: the trail was rewritten somewhere in events {first} to {seq}.", first
            )
        self._agreed = max(self._agreed, seq)
        return None


def marks_of(heads: Sequence[SignedHead], keys: Keys) -> set[int]:
    return {signed.head["seq"] for signed in heads if signing.is_genuine(signed, keys)}


def _forged(signed: SignedHead, id: str, keys: Keys) -> PartResult | None:
    if signed.key and signed.key not in keys:
        how = "If it is a worker's, give its public key with --key or REPLAN_TRUSTED_KEYS."
        return PartResult("bad", f"The trail is signed by the key {signed.key[:32]}, which is not trusted. {how}")
    if not signing.is_genuine(signed, keys):
        return PartResult("bad", "A signature does not fit the head that it is stored with.")
    return (
        None if signed.head["run"] == id else PartResult("bad", f"A signature is of another run, {signed.head['run']}.")
    )


def _misattested(last: SignedHead, story: TrailState, keys: Keys) -> bool:
    if last.head["status"] != "accepted":
        return last.envelope is not None
    expected = signing.statement(last.head, story.setup["digest"], story.setup["tree"], story.result or ("", ""))
    return signing.attested(last, keys) != expected


def signatures(chain: Chain, heads: Sequence[SignedHead], keys: Keys) -> PartResult:
    for signed in heads:
        wrong = _forged(signed, chain.id, keys)
        if wrong := wrong or chain.against(signed.head["seq"], signed.head["hash"], "A signed head"):
            return wrong
    if chain.broken:
        return PartResult("unchecked", "No signature covers the break in the chain.")
    story, last = chain.story, max(heads, key=lambda signed: signed.head["seq"], default=None)
    covered = last.head["seq"] if last else 0
    if story.status in ENDED and covered < story.status_at:
        why = "No worker has run since, or it refused to sign, or the signature was deleted."
        return PartResult("bad", f"The run is {story.status}, but its end is not signed. {why}", covered + 1)
    if last and _misattested(last, story, keys):
        return PartResult("bad", "The in-toto statement is missing, forged, or not about this trail's result.")
    if last is None or covered < chain.seq:
        return PartResult(
            "unchecked", f"The run is {story.status}. Events {covered + 1} to {chain.seq} are not signed yet."
        )
    if 0 < story.first_verified <= (adopted := last.head["adopted"]):
        why = "the worker that took the run up found no earlier head, in Temporal or signed, to hold them to"
        return PartResult("unchecked", f"The head is signed, but nothing vouches for events 1 to {adopted}: {why}.")
    return PartResult("ok", f"The key {last.key} signed the run as {last.head['status']} at event {covered}.")


def report(chain: Chain, /, **parts: PartResult) -> Json:
    """The shape of `Client.audit_verify`."""
    bad = [part for part in parts.values() if part.result == "bad"]
    return {
        "id": chain.id,
        "ok": not bad,
        "complete": chain.story.status in ENDED and all(part.result == "ok" for part in parts.values()),
        "status": chain.story.status,
        "events": chain.seq,
        "head": chain.head,
        "first_bad": next((part.event for part in bad if part.event), None),
        "parts": [{"name": name, **part._asdict()} for name, part in parts.items()],
    }
