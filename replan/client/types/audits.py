"""What a run's trail says, and what checking it finds."""

from typing import Literal

from replan.client.types.base import TypedResult, field, optional
from replan.plans.state.lifecycle import RunStatus
from replan.plans.state.records import Author, Json, Level


class AuditDecision(TypedResult):
    """Something that a person or a token did to a run."""

    seq: int = field("Its event's place in the trail.")
    at: float = field("When it was made.")
    node: str | None = field("The node that it is about, or None if it is about the whole run.")
    decision: str = field("What was decided, such as `approve` or `paused`.")
    by: str = field("Who made it.")
    why: str | None = field("Their reason.")


class AuditCheck(TypedResult):
    """A check that a delta passed."""

    check: str = field("The check, in words.")
    level: Level = field("How strong the evidence is.")
    sealed: bool = field("Whether it is sealed.")
    digest: str | None = field("The digest of the check as it was written.")
    files: str | None = field("The digest of the check's own files.")


class TreeDigests(TypedResult):
    """The names of one state of the files."""

    address: str = field("Where it is stored. This covers the files' times too.")
    digest: str = field("The digest of the paths, content, modes and links.")


class AuditDelta(TypedResult):
    """One verified result of a node."""

    seq: int = field("Its event's place in the trail.")
    at: float = field("When it was verified.")
    node: str = field("The node's id.")
    attempt: int | None = field("The attempt that made it.")
    author: Author = field("Who wrote the action.")
    action: Json | None = field("The action.")
    how: str | None = field("How it came to be verified, if not by running: `reused`, `override` and so on.")
    level: Level | Literal["none", "override"] = field("The level of its strongest check.")
    checks: list[AuditCheck] = field("The checks that it passed. An override has none.")
    decided: AuditDecision | None = field("The last decision on its node.")
    view: TreeDigests | None = optional("The files that it started from.")
    tree: TreeDigests = field("The files as it left them.")
    outputs: Json = field("Its outputs.")
    stands: bool = field("False once it has been revoked or replaced.")


class SignedHead(TypedResult):
    """The last event that a worker has signed, as it is stored. `audit_verify` checks the signature."""

    type: str = field("The format of what was signed.")
    run: str = field("The run's id.")
    seq: int = field("The event's place in the trail.")
    hash: str = field("The chain's hash at that event.")
    status: RunStatus = field("The run's status then.")
    at: float = field("When it was signed.")
    adopted: int = field("How many events were stored before a worker first saw the run.")
    key: str = field("The id of the key.")


class Audit(TypedResult):
    """Each verified delta and each decision of a run, as its trail has them."""

    id: str = field("The run's id.")
    goal: str | None = field("The task's goal.")
    status: RunStatus = field("The run's status.")
    submitted_by: str | None = field("Who submitted it.")
    task: str | None = field("The digest of the task and its parameters.")
    events: int = field("How many events the trail has.")
    deltas: list[AuditDelta] = field("The verified results, oldest first.")
    decisions: list[AuditDecision] = field("The decisions, oldest first.")
    signed: SignedHead | None = field("The latest signature, if there is one.")


class VerifiedPart(TypedResult):
    """One of the things that are verified."""

    name: Literal["chain", "signature", "temporal", "content", "rows"] = field("Which one.")
    result: Literal["ok", "bad", "unchecked"] = field("What was found.")
    detail: str = field("A sentence on that.")
    event: int | None = field("The `seq` of the event that is at fault.")


class Verification(TypedResult):
    """Whether a trail is intact."""

    id: str = field("The run's id.")
    ok: bool = field("Whether no part is bad.")
    complete: bool = field("Whether the run has ended, and every part is ok.")
    status: RunStatus = field("The run's status, by the trail.")
    events: int = field("How many events were read.")
    head: str = field("The chain's hash at the last of them.")
    first_bad: int | None = field("The `seq` of the first event in doubt.")
    parts: list[VerifiedPart] = field("What was verified.")


class AuditExport(TypedResult):
    """A trail that has been written to a file."""

    id: str = field("The run's id.")
    file: str = field("The file's absolute path.")
    bytes: int = field("The file's size.")


class RecheckedCheck(TypedResult):
    """A check that was to run again."""

    check: str = field("The check, in words. A sealed check's text is left out.")
    sealed: bool = field("Whether it is sealed.")
    result: Literal["passed", "failed", "not_run"] = field("What it found.")
    detail: str = field("Why it failed, or was not run. This quotes no output.")


class RecheckedNode(TypedResult):
    """A verified node whose checks were run again."""

    node: str = field("The node's id.")
    view: Literal["same", "differs"] = field("Whether the deltas before it make the view that it ran on.")
    checks: list[RecheckedCheck] = field("Its checks.")


class Recheck(TypedResult):
    """What running a run's checks again found."""

    id: str = field("The run's id.")
    ok: bool = field("Whether the trail is intact, every view is the same, and no check failed.")
    problems: list[str] = field("What is wrong with the trail itself. If anything is, nothing was run.")
    nodes: list[RecheckedNode] = field("The verified nodes.")


class FileWriter(AuditDelta):
    """A delta that wrote a file."""

    change: Literal["created", "changed", "deleted"] = field("What it did to the file.")
    in_result: bool = field("Whether the result has the file as this delta left it.")


class FileHistory(TypedResult):
    """Which nodes wrote a file, and on what evidence."""

    id: str = field("The run's id.")
    path: str = field("The file's path in the workspace.")
    submitted: bool = field("Whether it was in the submitted workspace.")
    exists: bool = field("Whether it is in the verified result.")
    writers: list[FileWriter] = field("The deltas that wrote it and still stand, oldest first.")
