"""A node, as a task file states it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from replan.plans.spec.actions import ACTION_FIELDS, ACTION_KINDS, Action, NodeAction
from replan.plans.spec.base import COLLECTION, EITHER, SCALAR, Model, Schemas, key
from replan.plans.spec.checks import Checks
from replan.plans.spec.fields import (
    DISTINCT,
    JSON,
    Count,
    Dollars,
    Duration,
    Filled,
    Name,
    Reference,
    Secrets,
    Text,
    Variable,
    Words,
)

Effect = Literal["none", "undoable", "irreversible"]

_ONLY_OF_NODES = ACTION_KINDS.keys() - Action.model_fields.keys()


class NodeBudget(Model):
    """Ceilings for mending one node."""

    repairs: Count | None = key("Local repairs of its action.")
    replans: Count | None = key("Bridges to it.")
    probes: Count | None = key("Commands that the model may run to look around.")
    tokens: Count | None = key("Model tokens, in and out.")
    usd: Dollars | None = key("Dollars spent on the model.")
    verifier_tokens: Count | None = key("Tokens that rankers read and write.")
    sandbox_runs: Count | None = key("Sandboxes started to check a search's candidates.")
    sealed_runs: Count | None = key("Candidates put to its sealed checks.")


class _Heading(Action):
    """A node's first keys. They are a class of their own only so that they are written before `NodeAction`'s."""

    id: Filled = Field(description="Its name, unique in the plan.")
    goal: Text = key("What it is for. The model reads this when it mends the node.", "")
    needs: Words = key("The ids of the nodes that it comes after, and whose files it sees.", list)


class Node(NodeAction, _Heading):
    """One step of the plan. With no action it is a goal, and the model plans a way to its checks."""

    requires: Checks = key("Checks before the action.", list)
    ensures: Checks = key("Checks after the action.", list)
    outputs: Schemas = key("Name to JSON Schema. A command writes one JSON object to $REPLAN_OUTPUT.", dict)
    inputs: Annotated[dict[Name, Reference], DISTINCT] = key("Name to node.output of an ancestor: $INPUT_NAME.", dict)
    for_each: Annotated[Annotated[list[Any], JSON, COLLECTION] | Annotated[Reference, SCALAR], EITHER] | None = key(
        "A list, or a node.output that is one. One copy runs per item: $INPUT_ITEM, and {item} in paths and the goal."
    )
    timeout: Duration = key("How long the action may take.", 3600.0)
    retries: Count = key("How often a failed action is run again as it is.", 0)
    queue: Filled | None = key("The task queue of the workers that run it. Left out, any worker does.")
    env: dict[Variable, Text] = key("Environment variables.", dict)
    secrets: Secrets = key("Secrets that it gets as environment variables.", list)
    network: bool = key("Whether it may use the network. It must then state its effect.", False)
    sees_private: bool = key("Whether its action sees the task's private files.", True)
    budget: NodeBudget = key("Ceilings for mending this node, beside the task's.", NodeBudget())
    effect: Effect | None = key("What it does to the outside world. Left out, it is none, or the tool's.")
    undo: Action | None = key("The action that takes back an undoable effect.")
    repair: bool | None = key("True lets a model rewrite it even with no strong check; false keeps the model away.")
    replaceable: bool = key("Whether a bridge may remove it.", False)
    optional: bool = key("Whether it is skipped where another node would escalate.", False)
    idempotent: bool = key("Whether its effect is safe to repeat with the same $REPLAN_IDEMPOTENCY_KEY.", False)
    unattended: bool = key("Whether it may follow model-written work with no approval.", False)
    expires: Duration | None = key("How long it waits for an approval or an event. Left out, for ever.")

    @model_validator(mode="after")
    def _states_its_effect(self) -> Self:
        left_to_tool = self.effect is None and self.tool is not None
        if self.network and self.effect is None and not left_to_tool:
            raise ValueError(
                "has network: true but no effect. Add effect: none if it only reads, else undoable or irreversible."
            )
        if self.undo is None:
            if self.effect == "undoable":
                raise ValueError("is undoable but has no undo. Add undo: {run: ...}, or say effect: irreversible.")
        elif not self.undo.typed_action.can_have_effect:
            raise ValueError("has an undo with no action on the outside world. Give it run or tool.")
        elif self.effect != "undoable" and not left_to_tool:
            raise ValueError("has undo, which goes with effect: undoable. Add that, or remove undo.")
        if self.retries and not self.idempotent and (self.outside or self.undo):
            raise ValueError(
                "has retries, which could repeat its outside effect. Add idempotent: true if that is safe."
            )
        if (self.replaceable or self.repair) and (self.outside or self.undo or self.typed_action.waits):
            raise ValueError(
                f"has {'replaceable' if self.replaceable else 'repair'}: true, but a model never rewrites or removes "
                "an approval, a wait or an outside effect. Remove that key."
            )
        return self

    @property
    def outside(self) -> bool:
        """Whether it has an effect that cannot be thrown away with its files."""
        return self.effect in ("undoable", "irreversible")

    def with_action(self, action: dict[str, Any] | None) -> "Node":
        """The same contract with another action, or with none. Raises pydantic's ValidationError for a bad one."""
        keys = action or {}
        if len(keys) == 1 and keys.keys() <= _ONLY_OF_NODES:
            given: Action = Node.model_validate({**keys, "id": self.id})
        else:
            given = Action.model_validate(keys)
        update = {name: getattr(given, name, None) for name in ACTION_FIELDS}
        return self.model_copy(update=update | {"context": self.context if given.typed_action.takes_context else []})
