"""Every kind of event in a run's trail. They are a stored format: a kind and its keys never change their names.

An event is stored as JSON with sorted keys. A field that has its default is left out.
"""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, field

from replan.common.files import Blob, Tree
from replan.plans.spec.nodes import Effect
from replan.plans.state.lifecycle import EffectStatus, RunStatus
from replan.plans.state.records import (
    Amounts,
    Author,
    Definition,
    Failure,
    Json,
    Reason,
    Revision,
    Setup,
    StepKind,
    Verdict,
)

How = Literal["reused", "reconciled", "override"]
"""How a node came to be verified, if not by its action and then its checks."""


class Event(Struct, tag_field="kind", kw_only=True, omit_defaults=True, gc=False):
    """What all events have. `Run.emit` fills in `seq` and `at`, and `attestation` the rest."""

    seq: int = 0  # its position in the trail, from 1
    at: float = -1  # Unix time
    commit: str | None = None  # on a commit's last event: the SHA-256 of the records that the commit stores
    accounts: dict[str, tuple[Json, Json]] | None = None  # and each spend that it changes, before and after

    if TYPE_CHECKING:

        @property
        def node(self) -> str | None: ...

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class RunEvent(Event, kw_only=True):
    node: None = field(default_factory=lambda: None)  # a factory, so that the key is not left out


class NodeEvent(Event):
    node: str


# The run


class RunSubmitted(RunEvent, tag="run.submitted"):
    setup: Setup


class RunIdReused(RunEvent, tag="run.id_reused"):
    """A run that the database no longer has may have had this id."""


class RunDispatched(RunEvent, tag="run.dispatched"):
    """The only event of a commit that just hands out work."""

    issued: int


class RecordsChanged(RunEvent, tag="ledgers.changed"):
    """The only event of any other commit in which nothing else happened."""


class TrailDoubted(RunEvent, tag="trail.doubted"):
    """The run was restored, or its trail does not continue the one that was seen before."""


class StatusChanged(RunEvent):
    reason: str | None = None
    tree: Tree | None = None  # the result of an accepted run


class RunRunning(StatusChanged, tag="run.running"): ...


class RunWaiting(StatusChanged, tag="run.waiting"): ...


class RunPaused(StatusChanged, tag="run.paused"): ...


class RunAccepted(StatusChanged, tag="run.accepted"): ...


class RunFailed(StatusChanged, tag="run.failed"): ...


class RunCancelled(StatusChanged, tag="run.cancelled"): ...


OF_RUN_STATUS: dict[RunStatus, type[StatusChanged]] = {
    "running": RunRunning,
    "waiting": RunWaiting,
    "paused": RunPaused,
    "accepted": RunAccepted,
    "failed": RunFailed,
    "cancelled": RunCancelled,
}

# The plan


class PlanInherited(RunEvent, tag="plan.inherited"):
    """The plan that a fork starts with."""

    definitions: dict[str, Definition]
    actions: dict[str, tuple[Author | None, Json]]  # those that replace a node's own


class PlanExpanded(NodeEvent, tag="plan.expanded"):
    copies: int


class PlanRevised(NodeEvent, tag="plan.revised"):
    revision: Revision
    nodes: list[Json]


class NodesInvalidated(NodeEvent, tag="nodes.invalidated"):
    nodes: list[str]


class NodesRestored(RunEvent, tag="nodes.restored"):
    nodes: list[str]


# A node


class NodeClaimed(NodeEvent, tag="node.claimed"):
    step: StepKind | None
    worker: str


class NodeStarted(NodeEvent, tag="node.started"):
    attempt: int
    author: Author
    action: Json | None = None
    worker: str | None = None


class NodeWaiting(NodeEvent, tag="node.waiting"):
    event: str | None = None
    until: float | None = None


class NodeVerified(NodeEvent, tag="node.verified"):
    attempt: int
    author: Author
    tree: Tree
    view: Tree | None = None
    action: Json | None = None
    outputs: Json | None = None
    evidence: tuple[Verdict, ...] | None = None
    log: Blob | None = None
    notes: str | None = None
    how: How | None = None
    started_at: float | None = None


class NodeFailed(NodeEvent, tag="node.failed"):
    attempt: int
    failure: Failure
    author: Author | None = None
    quarantined: str | None = None  # the signature under which its action was
    started_at: float | None = None  # None if its action had not started


class NodeSkipped(NodeEvent, tag="node.skipped"):
    why: str


class NodeRetried(NodeEvent, tag="node.retried"): ...


class NodeDiagnosed(NodeEvent, tag="node.diagnosed"):
    pinned: bool


class NodeProbed(NodeEvent, tag="node.probed"):
    command: str
    log: Blob | None = None


class NodeRepaired(NodeEvent, tag="node.repaired"):
    action: Json
    reason: str


class NodeStopped(NodeEvent, tag="node.stopped"):
    """Its worker gave it back unfinished."""


class NodeFault(NodeEvent, tag="node.fault"):
    message: str


class WorkerLost(NodeEvent, tag="worker.lost"):
    worker: str | None = None


# An outside effect


class EffectIntended(NodeEvent, tag="effect.intended"):
    effect: Effect
    key: str
    watched: tuple[int, ...]


class EffectReturned(NodeEvent, tag="effect.returned"):
    """Its action has succeeded, and its checks are next."""

    tree: Tree
    outputs: Json | None = None
    log: Blob | None = None


class EffectNotSent(NodeEvent, tag="effect.not_sent"): ...


class EffectLeft(NodeEvent, tag="effect.left"):
    """It was to be undone, and is left standing."""


class UndoEnded(NodeEvent, tag="node.undo_ended"):
    failure: Failure | None = None
    log: Blob | None = None


class EffectDone(NodeEvent, tag="effect.done"): ...


class EffectFailed(NodeEvent, tag="effect.failed"): ...


class EffectUnknown(NodeEvent, tag="effect.unknown"): ...


class EffectAbsent(NodeEvent, tag="effect.absent"): ...


class EffectUndoing(NodeEvent, tag="effect.undoing"): ...


class EffectUndone(NodeEvent, tag="effect.undone"): ...


OF_EFFECT_STATUS: dict[EffectStatus, type[NodeEvent]] = {
    "done": EffectDone,
    "failed": EffectFailed,
    "unknown": EffectUnknown,
    "absent": EffectAbsent,
    "undoing": EffectUndoing,
    "undone": EffectUndone,
}

# A model. `call` is the key of a search's call; a step's own call has none here.


class ModelAsked(NodeEvent, tag="model.asked"):
    want: Literal["repair", "bridge", "candidate", "score"]
    reserved: Amounts
    model: str | None = None
    prompt: Blob | None = None
    call: str | None = None


class ModelAnswered(NodeEvent, tag="model.answered"):
    used: Amounts
    cut_off: bool | None = None
    reply: Blob | None = None  # its text
    stored: Blob | None = None  # of a search's call: the whole reply, as JSON
    call: str | None = None


class ModelLost(NodeEvent, tag="model.lost"):
    """No reply came, so all that was reserved counts as spent."""

    reserved: Amounts
    call: str | None = None


class ModelRefused(NodeEvent, tag="model.refused"):
    """The call was not made."""

    call: str
    why: str


class ModelGaveUp(NodeEvent, tag="model.gave_up"):
    reason: str


class ReplyRefused(NodeEvent, tag="reply.refused"):
    why: str
    stale: bool = False  # the plan had changed since the call


# A search


class SearchStarted(NodeEvent, tag="search.started"):
    search: int
    want: Literal["file", "repair", "bridge"]
    strategy: str


class SearchResumed(NodeEvent, tag="search.resumed"):
    search: int


class SearchCandidate(NodeEvent, tag="search.candidate"):
    search: int
    number: int
    status: str
    text: Blob | None = None
    why: str | None = None
    log: Blob | None = None


class SearchCharged(NodeEvent, tag="search.charged"):
    number: int
    sandbox_runs: float
    sealed_runs: float | None = None


class SearchScored(NodeEvent, tag="search.scored"):
    verifier_tokens: int


class SearchNoted(NodeEvent, tag="search.noted"):
    note: str


class SearchStopped(NodeEvent, tag="search.stopped"):
    search: int
    reason: str
    candidates: int


# People


class EscalationOpened(Event, tag="escalation.opened"):
    node: str | None
    escalation: str
    reason: Reason
    message: str
    proposal: Json | None = None


class PersonsEvent(Event, kw_only=True):
    by: str | None = None  # a token, a login or a user of the machine
    why: str | None = None


class EscalationClosed(PersonsEvent, tag="escalation.closed"):
    node: str | None
    escalation: str
    outcome: str
    decision: str | None = None  # unless the engine closed it
    argument: Any = None


class OperatorRevoked(PersonsEvent, tag="operator.revoked"):
    node: str
    action: Json | None = None


class OperatorPaused(PersonsEvent, tag="operator.paused"):
    node: None


class OperatorResumed(PersonsEvent, tag="operator.resumed"):
    node: None


class OperatorCancelled(PersonsEvent, tag="operator.cancelled"):
    node: None
    reason: str
    escalation: str | None = None


class EventReceived(PersonsEvent, tag="event.received"):
    node: None
    event: str
    payload: Json


def _kinds(base: type[Event]) -> dict[str, type[Event]]:
    found = {}
    for each in base.__subclasses__():
        if "." in (tag := str(each.__struct_config__.tag)):  # a base class is tagged with its own name
            found[tag] = each
        found |= _kinds(each)
    return found


KINDS = _kinds(Event)
