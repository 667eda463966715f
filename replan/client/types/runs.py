"""A run: its summary, its events and its logs."""

from collections.abc import Sequence
from typing import Any, Literal

from replan.client.types.base import TypedResult, field, optional
from replan.client.types.escalations import EscalationSummary
from replan.client.types.searches import SearchSummary
from replan.plans.spec.nodes import Effect
from replan.plans.state.lifecycle import NodeState, RunStatus
from replan.plans.state.records import Author, Json, StepKind


class NodeSummary(TypedResult):
    """Where one node stands."""

    id: str = field("The node's id.")
    state: NodeState = field("Its place in the lifecycle.")
    attempts: int = field("How often its action was started.")
    author: Author = field("Who wrote its action.")
    outputs: Json = field("Its outputs. Empty unless it is verified.")
    needs: list[str] = field("The ids of its parents.")
    item: Any = optional("For a copy of a `for_each` node: its item.")
    goal: str | None = optional("What it is for.")
    action: Json | None = optional("Its action, if a model or an operator wrote that.")
    doing: StepKind | None = optional("What a worker is doing for it now.")
    started_at: float | None = optional("When its latest attempt started.")
    ended_at: float | None = optional("When its latest attempt ended.")
    note: str | None = optional("Why it is not moving.")
    failure: str | None = optional("Its last failure, if it is failed or skipped.")
    warnings: str | None = optional("What its action wrote to stderr, if it is verified.")
    search: SearchSummary | None = optional("Its latest search.")


class Spent(TypedResult):
    """What a run has spent. Calls in flight are not counted."""

    repairs: int = field("Repairs of an action.")
    replans: int = field("Bridges.")
    probes: int = field("Commands that a model ran to look around.")
    model_calls: int = field("Calls to the model.")
    input_tokens: int = field("Tokens sent to the model.")
    output_tokens: int = field("Tokens that the model wrote.")
    lost_tokens: int = field("Tokens reserved by calls whose end is unknown.")
    verifier_tokens: int = field("Tokens spent on ranking candidates.")
    sandbox_runs: int = field("Runs of checks on candidates.")
    sealed_runs: int = field("Candidates put to sealed checks.")
    usd: float | None = field("Dollars, or None if the model has no known price.")
    verifier_usd: float | None = field("The part of `usd` that was spent on ranking.")


class StandingEffect(TypedResult):
    """An outside effect that may have happened, and has not been undone."""

    node: str = field("The node that has it.")
    effect: Effect = field("Whether it can be undone.")
    status: Literal["intended", "done", "failed", "unknown", "undoing"] = field("What is known of it.")


class QuarantinedAction(TypedResult):
    """An action that failed, and is not tried again in the same circumstances."""

    node: str = field("The node that tried it.")
    signature: str = field("A digest of the action and its circumstances.")
    action: Json = field("The action.")


class Revision(TypedResult):
    """What one splice changed in the plan."""

    number: int = field("The revision that it made. The submitted plan is 1.")
    node: str = field("The node that it was made for.")
    reason: str = field("The model's reason.")
    added: Sequence[str] = field("The ids of the new nodes.")
    removed: Sequence[str] = field("The ids of the nodes that left the plan.")
    changed: dict[str, str] = field("What changed in other nodes, in words, by id.")
    approved: bool | None = optional("True if an operator approved it.")


class Summary(TypedResult):
    """A run as a whole. `replan show --json` prints it, and its workflow returns it."""

    id: str = field("The run's id.")
    goal: str = field("The task's goal.")
    status: RunStatus = field("It is `waiting` when an escalation is open and nothing else can move.")
    reason: str | None = field("Why it ended as it did, where that needs saying.")
    revision: int = field("The plan's version, from 1.")
    forked_from: str | None = field("The id of the run that it is a fork of.")
    from_folder: bool = field("Whether it came from a folder, to which `apply` can write.")
    created_at: float = field("When it was submitted.")
    spent: Spent = field("What it has spent.")
    churn: float = field("How much splices have changed the plan, as a share of its first size.")
    skipped: list[str] = field("The ids of the skipped nodes.")
    model_written: list[str] = field("The ids of the nodes whose action a model wrote.")
    effects: list[StandingEffect] = field("The outside effects that still stand.")
    quarantine: Sequence[QuarantinedAction] = field("The actions that failed.")
    escalations: Sequence[EscalationSummary] = field("The questions for an operator, open or closed, oldest first.")
    revisions: list[Revision] = field("What each splice changed.")
    nodes: Sequence[NodeSummary] = field("The plan's nodes. The last is `accept`.")


class ListedRun(TypedResult):
    """A run in a list of runs."""

    id: str = field("The run's id.")
    status: RunStatus = field("Its status.")
    goal: str = field("The task's goal.")
    created_at: float = field("When it was submitted.")
    updated_at: float = field("When it last changed.")


class Event(TypedResult):
    """One event of a run's trail. Each kind has more keys of its own, which are read by key."""

    seq: int = field("Its place in the trail, from 1.")
    at: float = field("When it happened.")
    kind: str = field("What happened, such as `node.verified`.")
    node: str | None = field("The node that it is about, or None if it is about the whole run.")


class LogEntry(TypedResult):
    """What one attempt, check, probe or model call printed."""

    at: float = field("When it ended.")
    title: str = field("What it was, and how it ended.")
    text: str = field("What it printed.")
    live: bool | None = optional("True if it is still running. Then `text` is only the latest output.")


class WorkerReport(TypedResult):
    """What a worker says of work that takes long, such as a download or a model call."""

    text: str = field("What it is doing.")
    fraction: float | None = optional("How far it has come, from 0 to 1, if that is known.")
    logs: dict[str, str] | None = optional("The latest output of running actions, by node.")
