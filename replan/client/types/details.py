"""The closer looks at a run that the console's pages take."""

from collections.abc import Sequence
from typing import Literal

from replan.client.types.base import TypedResult, field, optional
from replan.client.types.escalations import EscalationSummary, Failure, Proof
from replan.client.types.runs import NodeSummary, QuarantinedAction, Summary
from replan.plans.spec.nodes import Effect
from replan.plans.state.lifecycle import RunStatus
from replan.plans.state.records import Json, Level


class Meter(TypedResult):
    """How much of one budget is used."""

    name: str = field("The budget's name, such as `tokens`.")
    used: float = field("What is used, with the calls in flight.")
    limit: float = field("The ceiling, with what operators have granted.")


class OverviewNode(NodeSummary):
    """A node in an overview."""

    remark: str = field("What it does, waits for or is for.")
    copy_of: str | None = field("The `for_each` node that it is a copy of.")
    failed: Failure | None = optional("Its last failure in full, if it is failed or skipped.")


class OverviewEscalation(EscalationSummary):
    """An escalation in an overview."""

    run: str | None = optional("If it is open: its run's id.")
    goal: str | None = optional("If it is open: its run's goal.")
    proof: Proof | None = optional("If it is open: what was verified, tried and spent.")


class OverviewQuarantinedAction(QuarantinedAction):
    """A quarantined action in an overview."""

    summary: str = field("How it failed.")


class Overview(Summary):
    """A run's summary, with all else that its page in the console shows."""

    nodes: Sequence[OverviewNode] = field("The plan's nodes, each with a remark.")
    escalations: Sequence[OverviewEscalation] = field("The questions for an operator, the open ones with their proofs.")
    quarantine: Sequence[OverviewQuarantinedAction] = field("The actions that failed, and how.")
    seq: int = field("How far the trail has come.")
    paused: bool = field("Whether an operator has paused it.")
    ending: RunStatus | None = field("How it will end, once its effects have stopped and been undone.")
    meters: list[Meter] = field("Its budgets.")
    deadline: float | None = field("When its time runs out, if it has a limit.")


class DescribedCheck(TypedResult):
    """One of a node's checks."""

    check: str = field("The check, in words.")
    sealed: bool = field("Whether it is sealed.")


class Verdict(TypedResult):
    """What one check found."""

    check: str = field("The check, in words.")
    passed: bool = field("Whether it held.")
    level: Level | None = optional("How strong the evidence is. Absent for `visible`.")
    digest: str | None = optional("The digest of the check as it was written.")
    log: str | None = optional("The digest of what it printed.")
    tree: str | None = optional("The digest of the files that were checked.")
    files: str | None = optional("The digest of the check's own files.")
    sealed: bool | None = optional("True if it is sealed.")


class NodeDetail(NodeSummary):
    """One node's contract, state and evidence."""

    remark: str = field("What it does, waits for or is for.")
    action: Json | None = field("Its action as it is now.")
    planned_action: Json | None = field("Its action as the plan has it.")
    requires: list[DescribedCheck] = field("What must hold before it runs.")
    ensures: list[DescribedCheck] = field("What must hold after it has run.")
    inputs: dict[str, str] = field("Where each input comes from, as `node.output`.")
    declared: Json = field("The schema of each output.")
    effect: Effect | None = field("Its outside effect, if it has one.")
    undo: Json | None = field("The action that undoes that effect.")
    hints: list[str] = field("What operators have told the model.")
    repairs: Meter = field("Its budget of repairs.")
    evidence: Sequence[Verdict] = field("What the checks found on its latest result.")
    tree: str | None = field("The digest of the files as it left them.")


class Exchange(TypedResult):
    """One call to the model."""

    at: float = field("When it was made.")
    want: str = field("What was asked for, such as `repair`.")
    prompt: Json = field("The request, with its `system` and `user` texts.")
    reply: str | None = field("The reply, if one came.")


class FileChange(TypedResult):
    """What happened to one file."""

    path: str = field("Its path in the workspace.")
    change: Literal["added", "changed", "removed"] = field("What happened to it.")
    patch: str | None = field("The patch, or None if the file is larger than 1 MB.")


class Changes(TypedResult):
    """The files that a node or a run changed."""

    files: list[FileChange] = field("The first 100.")
    total: int = field("How many there are.")


class RevisionNode(TypedResult):
    """A node of the plan at one revision."""

    id: str = field("The node's id.")
    needs: list[str] = field("The ids of its parents.")
    state: Literal["added", "changed", "removed", "unchanged"] = field("What the splice did to it.")
