"""What is stored of a run.

These are a stored format, which a test holds to what each release declared. Give a new field a default. To rename one,
keep its stored key with `msgspec.field(name=...)`. Any other change needs a migration.
"""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from replan.common.files import Blob, Tree
from replan.plans.spec.nodes import Effect
from replan.plans.state.lifecycle import CallStatus, EffectStatus, NodeState, RunStatus

Json = dict[str, Any]
Amounts = dict[str, float]
Author = Literal["user", "model", "operator"]
StepKind = Literal["run", "diagnose", "ask", "probe", "reconcile", "undo"]
FailureKind = Literal["precondition", "postcondition", "invariant", "quarantined"]
CallPurpose = Literal["search", "repair", "bridge", "score"]  # all but the first are a step's own call
Level = Literal["static", "visible", "sealed", "judged", "operator"]
Reason = Literal[
    "budget",
    "churn",
    "invariant",
    "gave_up",
    "not_repairable",
    "approval",
    "effect_failed",
    "outcome_unknown",
    "undo_failed",
    "fault",
]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Plain data, which is in no cycle, so the collector need not walk it."""


class ToolSpec(Record, frozen=True):
    """A tool, as the workers that have it describe it."""

    name: str
    parameters: Json  # a JSON Schema for its arguments
    description: str = ""
    check: bool = False  # a predicate, not an action
    effect: Effect = "none"
    undo: str | None = None  # the tool that undoes it, given the same arguments
    queue: str | None = None
    quick: bool = False


class Setup(Record, frozen=True):
    """All that is fixed at submission, but the nodes."""

    task: Json
    digest: str  # of the whole task and its parameters
    tree: Tree
    params: Json = {}
    tools: dict[str, ToolSpec] = {}
    folder: str | None = None  # where `apply` writes
    commit: str | None = None  # of a git workspace
    scheduled_at: str | None = None
    submitted_by: str | None = None  # a token or login, a user of the machine, or `temporal`
    trace: str | None = None  # the W3C traceparent of its submission
    forked_from: str | None = None
    why: str | None = None  # it was forked
    redone: str | None = None  # the node whose old result a fork does not reuse
    standing: tuple[str, ...] = ()  # outside effects of the runs that it was forked from, in words
    dated: tuple[str, ...] = ()  # the parameters that were left to a default such as `today`
    execution: str | None = None  # Temporal's run id of the workflow that submitted it, if one did


class Header(Record, frozen=True):
    """The part of a run that belongs to no node."""

    created_at: float
    size: int  # the plan's initial nodes, for churn
    status: RunStatus = "running"
    revision: int = 1
    churned: int = 0
    issued: int = 0  # the highest ticket
    spent: Amounts = {}
    granted: Amounts = {}
    paused: bool = False
    doomed: str | None = None  # why it will fail once nothing else can move
    doubted: bool = False  # it was restored, or its stored history is not the one that was seen before
    restored_at: float = 0  # the database's latest restore, as of the run's latest commit
    base: int = 0  # where its tickets and reported positions count from since it was last doubted
    in_flight_at_restore: tuple[str, ...] = ()  # effects and undos that have been in flight since then
    id_reused: bool = False  # a run that the database no longer has may have had its id
    ending: RunStatus | None = None  # how it ends, once its effects have stopped and been undone
    reason: str | None = None


class Definition(Record, frozen=True):
    """A node's place and contract in the plan. Every version is kept."""

    position: int
    spec: Json  # as in the task file, without `id` and `needs`
    needs: tuple[str, ...] = ()
    author: Author = "user"
    serves: str | None = None  # of a model-written node: the author's node that its bridge leads to
    supplied: dict[str, str] = {}  # outputs that a bridge gives in its stead, as `node.output`
    copy_of: str | None = None
    given: Json = {}  # inputs that come from no node: a copy's item


class Failure(Record, frozen=True):
    """Why an attempt did not verify."""

    kind: FailureKind
    summary: str  # quotes no output, so it may always go into a prompt
    output: str = ""
    private: bool = False  # whatever wrote the output could read private files
    action: Json | None = None
    log: Blob | None = None
    action_log: Blob | None = None  # where `log` is a check's
    sealed: bool = False  # `log` is a sealed check's, and for operators alone

    def with_private_cause(self) -> "Failure":
        """Move the summary into the private output, as it names a file or a value that was made from private data."""
        output = f"{self.summary}\n{self.output}".strip()
        return replace(self, summary="what it made cannot be kept, as its output says.", output=output, private=True)


class Verdict(Record, frozen=True):
    check: str
    passed: bool
    level: Level = "visible"
    digest: str | None = None  # of the check as it was written
    log: Blob | None = None
    tree: str | None = None  # the digest of what was checked
    files: str | None = None  # a digest of the check's own files
    sealed: bool = False  # its log is for operators alone


class Delta(Record, frozen=True):
    """What an attempt made. The files are the difference between the node's view and `tree`."""

    tree: Tree
    outputs: Json = {}
    writes: dict[str, str] = {}  # path to fingerprint, to find conflicts
    evidence: tuple[Verdict, ...] = ()
    log: Blob | None = None
    notes: str = ""
    written: str | None = None  # the text of a model's file, unless its action has exactly that
    encoding: str = "utf-8"  # of that file


class ReusableResult(Record, frozen=True):
    """A revoked result, which stands again if its circumstances come out the same."""

    signature: str
    view: Tree
    delta: Delta


class Probed(Record, frozen=True):
    """A command that a model ran to look around, and what it printed."""

    command: str
    output: str


class Mending(Record, frozen=True):
    """A node's conversation with the model."""

    want: Literal["repair", "bridge"]
    refusals: tuple[str, ...] = ()
    probed: tuple[Probed, ...] = ()
    probe: str | None = None  # asked for, and not yet run
    revision: int = 0  # that the call was made against


class SearchRecord(Record, frozen=True):
    """A node's latest search. Its candidates and calls are rows of their own."""

    id: int  # the trail position at which it began
    want: Literal["file", "repair", "bridge"]
    strategy: str
    circumstances: str  # it is resumed only while these are the same
    started_at: float
    ceilings: Amounts = {}  # its own, within the budget's
    size: int = 0  # how many candidates it has
    stopped: str | None = None  # why
    stopped_at: float | None = None
    effective: float = 0  # how many independent candidates they are worth
    notes: tuple[str, ...] = ()

    @property
    def resumable(self) -> bool:
        """It is under way, or lacks only what an operator can give."""
        return self.stopped in (None, "budget", "no_model")


class CandidateRecord(Record, frozen=True):
    node: str
    search: int
    entry: Json  # all that a strategy sees of it
    text: Blob | None = None
    form: str | None = None  # a digest of its canonical form
    why: str = ""  # it was stopped; this may always go into a prompt
    output: str = ""  # of the check that stopped it, if a model may see that
    log: Blob | None = None
    delta: Delta | None = None  # with the evidence so far

    @property
    def status(self) -> str:
        return str(self.entry.get("status", "pending"))


class ModelCall(Record, frozen=True):
    """One reply that is bought from a model. A search's call that brought none may be tried again."""

    node: str
    request: Blob | None = None  # a learned verifier's is not kept
    meter: Literal["tokens", "verifier_tokens"] = "tokens"
    purpose: CallPurpose = "search"
    status: CallStatus = "due"
    model: str | None = None
    tries: int = 1
    worker: str | None = None
    sent_at: float = 0
    ended_at: float | None = None
    most: Amounts = {}  # while it is in flight
    spent: Amounts = {}  # over all of its tries
    reply: Blob | None = None
    refusal: str | None = None  # which ceiling, or `no_model`
    why: str = ""  # it failed, or was refused
    curable: bool = True
    retry_after: float | None = None


class NodeRecord(Record, frozen=True):
    """Where a node stands."""

    state: NodeState = "pending"
    attempts: int = 0
    # The work that a worker is to do next, and the claim on it.
    step: StepKind | None = None
    quick: bool = False
    ticket: int = 0
    take: int = 0  # how many workers have taken the ticket
    since: int = 0  # the trail position at which it was last claimed
    worker: str | None = None
    void: bool = False  # an effect in flight that was told to stop, and has not yet
    # What it waits for.
    until: float | None = None
    event: str | None = None
    escalation: str | None = None
    note: str | None = None
    revoked: bool = False
    through: tuple[str, ...] | None = None  # of a skipped node: a few ancestors whose results make up its view
    # Its latest attempt.
    view: Tree | None = None
    delta: Delta | None = None
    layers: dict[str, int] = {}  # for each path that it rewrote, how many different contents came before
    started_at: float | None = None
    ended_at: float | None = None
    tainted: bool = False  # it, or an ancestor, is model-written
    effects: int = 0  # the trail position of the latest outside effect among its ancestors
    approved: bool = False
    unapproved: bool = False  # an approval that it asked for was rejected, or expired
    answer: Json | None = None  # what ended its wait
    forced: bool = False  # may run although quarantined
    kept: ReusableResult | None = None
    # Recovery.
    action: Json | None = None  # in place of the plan's
    author: Author | None = None  # of that action
    ordered: Json | None = None  # an operator's action, which a repair that fails falls back to
    failures: tuple[Failure, ...] = ()
    retried: int = 0
    faults: int = 0
    deaths: int = 0
    pinned: bool | None = None  # None until it has been looked into
    planned: bool = False
    mending: Mending | None = None
    search: SearchRecord | None = None
    reserved: dict[str, Amounts] = {}  # for each call in flight
    hints: tuple[str, ...] = ()
    spent: Amounts = {}
    granted: Amounts = {}

    def without_repair(self) -> "NodeRecord":
        return replace(self, action=self.ordered, author="operator" if self.ordered else None)


class EffectRecord(Record, frozen=True):
    """A node's effect on the outside world, from the commit of its intent."""

    status: EffectStatus
    effect: Effect
    position: int  # in the trail; undo goes by it, in reverse
    at: float  # when it, or its undo, was last dispatched
    worker: str
    view: Tree
    inputs: Json = {}
    outputs: Json = {}
    epoch: int = 0  # how many times it has been undone
    watched: tuple[int, ...] = ()  # which `ensures` on the outside world were false beforehand
    over: bool = False  # nothing of the last dispatch can still be running
    undo_due: bool = False
    undo_asked: bool = False  # an operator has been asked about its undo, and no restore has followed
    result: Delta | None = None  # of an action that succeeded, whatever its checks then said

    @property
    def stands(self) -> bool:
        """Whether the world may have been changed, and has not been changed back."""
        return self.status not in ("absent", "undone")


class Escalation(Record, frozen=True):
    node: str | None
    reason: Reason
    message: str
    at: float
    decisions: tuple[str, ...]
    open: bool = True
    halts: bool = False
    resume: StepKind | None = None  # what `retry` does, if not to run the action
    proposal: Json | None = None
    proof: Json = {}
    outcome: str | None = None
    position: int = 0  # in the trail


class Quarantined(Record, frozen=True):
    node: str
    action: Json
    summary: str


class Revision(Record, frozen=True):
    number: int
    node: str
    reason: str
    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: dict[str, str]  # node to what changed, in words
    approved: bool = False  # an operator has read the nodes that it adds


class Message(Record, frozen=True):
    """Outside events of one name that no node has waited for yet."""

    payloads: tuple[Json, ...]


class SignedHead(Record, frozen=True):
    """A worker's word on the head of a trail."""

    head: Json  # what was signed, in the form of RFC 8785
    key: str  # the id of an Ed25519 key
    signature: str
    envelope: Json | None = None  # of an accepted run: an in-toto statement of its result, in DSSE


class StoredEvent(Record, frozen=True):
    seq: int
    kind: str
    node: str | None
    body: str
    hash: str
