"""Questions for an operator, with their proofs, and what an answer would do."""

from collections.abc import Sequence
from typing import Literal

from replan.client.types.base import TypedResult, field, optional
from replan.plans.state.lifecycle import RunStatus
from replan.plans.state.records import Author, Json, Reason


class Failure(TypedResult):
    """Why an attempt did not verify."""

    kind: Literal["precondition", "postcondition", "invariant", "quarantined"] = field("What did not hold.")
    summary: str = field("One sentence, which quotes no output.")
    output: str | None = optional("The end of what was printed.")
    private: bool | None = optional("True if what wrote the output could read private files.")
    action: Json | None = optional("The action that was tried.")
    log: str | None = optional("The digest of the whole output.")
    action_log: str | None = optional("The digest of the action's output, where `log` is a check's.")
    sealed: bool | None = optional("True if a sealed check failed.")


class VerifiedAncestor(TypedResult):
    """A verified node above the one that an escalation is about."""

    node: str = field("Its id.")
    author: Author = field("Who wrote its action.")
    digest: str = field("The digest of the files as it left them.")


class Proof(TypedResult):
    """What an operator needs in order to answer an escalation."""

    spent: dict[str, float] = field("What the run had spent, by meter.")
    verified: list[VerifiedAncestor] | None = optional("The nearest verified nodes above the node.")
    tried: Sequence[Failure] | None = optional("The node's failures, oldest first.")
    inputs: Json | None = optional("For an approval: the inputs that the node will get.")
    action: Json | None = optional("For an approval: the action that will run.")
    outputs: Json | None = optional("For a sign-off: the node's outputs.")
    model_written: Json | None = optional("For either: the actions of a model's that it rests on, by node.")


class Proposal(TypedResult):
    """A bridge that a model wrote, and that waits for approval."""

    reason: str = field("The model's reason.")
    nodes: list[Json] = field("The nodes to add, as in a task file.")
    replaces: Sequence[str] = field("The ids of the nodes to remove.")


class EscalationSummary(TypedResult):
    """A question for an operator."""

    id: str = field("Its id, which `resolve` takes.")
    node: str | None = field("The node that it is about, or None if it is about the whole run.")
    reason: Reason = field("Why it was opened.")
    open: bool = field("Whether it still waits for an answer.")
    message: str = field("The question.")
    at: float = field("When it was opened.")
    decisions: list[str] = field("The answers that it takes. Empty once it is closed.")
    proposal: Proposal | None = field("What the model proposes, if anything.")
    outcome: str | None = field("How it was closed.")


class OpenEscalation(EscalationSummary):
    """An escalation in the inbox."""

    run: str = field("Its run's id.")
    goal: str = field("Its run's goal.")
    proof: Proof = field("What was verified, tried and spent.")


class Preview(TypedResult):
    """What a decision would do."""

    nodes: dict[str, list[str]] = field(
        "The ids of the nodes that it affects, under what becomes of them: `runs`, `reused`, `follows`, `mended`, "
        "`asks`, `verified`, `skipped`, `undone`, `added` or `removed`."
    )
    kept: int = field("How many verified nodes stay as they are.")
    effects: list[str] = field("The nodes with an outside effect that would run.")
    asks: list[str] = field("The messages of the escalations that it would open.")
    status: RunStatus = field("The status that the run would have, or end with.")
