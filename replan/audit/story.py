"""What a trail says of its run, gathered one event at a time. It grows with the plan, not with the trail."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any, NamedTuple, get_args

from replan.audit.node_history import NodeHistory
from replan.common.text import canonical
from replan.plans.errors import ReplanError
from replan.plans.state.lifecycle import ENDED, RunStatus
from replan.plans.state.records import Json

_STATUSES = {f"run.{status}": status for status in get_args(RunStatus)}
_SHAPING = ("run.", "plan.", "nodes.", "operator.", "escalation.", "node.verified", "node.skipped")
"""No event of these kinds follows a run's end. Others may, as when a call that was cancelled is written off."""

MALFORMED = (KeyError, TypeError, ValueError, AttributeError, RecursionError)
"""What reading an event or a row of the wrong shape may raise."""


class Impossible(ValueError):
    """An event that the engine would not have written at this place."""


@contextmanager
def readable(id: str, seq: int) -> Iterator[None]:
    """For those who read a trail without verifying it."""
    try:
        yield
    except MALFORMED:
        raise ReplanError(f"Event {seq} of run {id} makes no sense. `replan audit verify {id}` says more.") from None


class Verified(NamedTuple):
    seq: int
    essence: bytes
    author: str


def as_jsonb(value: Any) -> Any:
    """Postgres gives 1e20 back as a whole number, so rows and events are compared in a form that ignores that."""
    if isinstance(value, dict):
        return {key: as_jsonb(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_jsonb(item) for item in value]
    return int(Decimal(repr(value))) if isinstance(value, float) and value.is_integer() else value


def essence(view: object, delta: Json) -> bytes:
    """A digest of a result, which is the same for its event and for its row."""
    outputs = as_jsonb(delta["outputs"]) if "outputs" in delta else None
    parts = [view, delta.get("tree"), outputs, delta.get("evidence"), delta.get("log"), delta.get("notes")]
    return hashlib.sha256(canonical(parts)).digest()


class TrailState:
    def __init__(self) -> None:
        self.seq, self.status, self.status_at = 0, "running", 1
        self.setup: Json = {}
        self.created_at: float | None = None
        self.last_event_at: float | None = None
        self.reason: str | None = None
        self.result: list[str] | None = None  # the accepted tree
        self.first_verified = 0
        self.verified: dict[str, Verified] = {}
        self.skipped: dict[str, int] = {}
        self.model_written: set[str] = set()
        self.revisions: dict[str, tuple[int, Json]] = {}
        self.escalations: dict[str, tuple[int, Json]] = {}
        self.history = NodeHistory()

    def take(self, event: Json) -> None:
        self.seq, kind, node = event["seq"], event["kind"], event["node"]
        if self.status in ENDED and kind.startswith(_SHAPING):
            raise Impossible(f"it is a {kind}, but the run had ended at event {self.status_at}")
        self.history.take(event)
        self.last_event_at = event["at"]
        if kind == "node.verified":
            self.verified[node] = Verified(self.seq, essence(event.get("view"), event), event["author"])
            self.first_verified = self.first_verified or self.seq
        elif kind in _STATUSES:
            self.status, self.status_at = _STATUSES[kind], self.seq
            self.reason, self.result = event.get("reason"), event.get("tree")
        elif kind.startswith(_SHAPING):
            self._shape(kind, node, event)

    def _shape(self, kind: str, node: str, event: Json) -> None:
        match kind:
            case "run.submitted" if self.seq == 1:
                self.setup, self.created_at = event["setup"], event["at"]
            case "node.skipped":
                self.verified.pop(node, None)
                self.skipped[node] = self.seq
            case "nodes.invalidated":
                self._forget(event["nodes"])
            case "plan.revised":
                revision = event["revision"]
                self._forget(revision["removed"])
                self.model_written.update(revision["added"])
                self.revisions[str(revision["number"])] = self.seq, revision
            case "plan.inherited":
                plan = event["definitions"]
                self.model_written.update(id for id in plan if plan[id].get("author") == "model")
            case "escalation.opened":
                facts = {key: event.get(key) for key in ("node", "reason", "message", "proposal", "outcome")}
                self.escalations[event["escalation"]] = self.seq, facts
            case "escalation.closed":
                facts = self.escalations[event["escalation"]][1] | {"outcome": event["outcome"]}
                self.escalations[event["escalation"]] = self.seq, facts

    def _forget(self, ids: list[str]) -> None:
        for id in ids:
            self.verified.pop(id, None)
            self.skipped.pop(id, None)
