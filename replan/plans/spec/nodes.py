"""A node and its action, as a task file states them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from replan.plans.spec import fields
from replan.plans.spec.base import COLLECTION, EITHER, SCALAR, Model, Schemas, key
from replan.plans.spec.checks import Checks
from replan.plans.spec.fields import (
    DISTINCT,
    JSON,
    Arguments,
    Count,
    Dollars,
    Duration,
    Filled,
    Name,
    Path,
    Paths,
    Reference,
    Secrets,
    Text,
    Variable,
    Words,
)

Effect = Literal["none", "undoable", "irreversible"]

_ACTIONS = ("run", "write", "generate", "tool", "approve", "wait")
_ACTION_FIELDS = {*_ACTIONS, "text", "with_"}


class OutsideEvent(Model):
    """An outside event, whose payload becomes the node's outputs."""

    event: Filled = Field(description="Its name, as given to `replan send`.")


class Action(Model):
    """What is done: at most one of run, write and tool."""

    run: Filled | None = key("A command for bash, with -e and -o pipefail, in the sandbox.")
    write: Path | None = key("A file in the workspace to write.")
    text: Text | None = key("What to write in the file.")
    tool: Filled | None = key("A registered Python function or an MCP tool.")
    with_: Arguments = Field(default_factory=dict, alias="with", description="The tool's arguments.")

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        kinds = [kind for kind in _ACTIONS if self.__dict__.get(kind) is not None]
        if len(kinds) > 1:
            raise ValueError(f"has two actions, {kinds[0]} and {kinds[1]}. Keep one, and give the other its own node.")
        if (self.write is None) != (self.text is None):
            raise ValueError("has only one of write and text. Give the path as write, and the content as text.")
        if self.with_ and self.tool is None:
            raise ValueError("has with, but no tool to take those arguments. Add tool, or remove with.")
        return self

    @property
    def kind(self) -> str | None:
        """The key that says what is done, or None for a goal."""
        values = self.__dict__
        for kind in _ACTIONS:
            if values.get(kind) is not None:
                return kind
        return None

    @property
    def action(self) -> dict[str, Any] | None:
        """Just the action's keys, as in a task file."""
        kind, values = self.kind, self.__dict__
        if kind is None:
            return None
        action = {kind: values[kind].plain() if isinstance(values[kind], OutsideEvent) else values[kind]}
        if kind == "write":
            action["text"] = self.text
        if self.with_:
            action["with"] = self.with_
        return action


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


class Search(Model):
    """How the model's proposals are bought and chosen. Every other key is an option of the strategy."""

    model_config = ConfigDict(extra="allow")

    strategy: Filled = key("The strategy's name.", "adaptive")

    @model_validator(mode="after")
    def _is_json(self) -> Self:
        fields.json_value(self.options)
        return self

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


def _named_strategy(value: object) -> object:
    return {"strategy": value} if isinstance(value, str) else value


_Search = Annotated[Search, BeforeValidator(_named_strategy, json_schema_input_type=Search | str)]


class Node(Action):
    """One step of the plan. With no action it is a goal, and the model plans a way to its checks."""

    id: Filled = Field(description="Its name, unique in the plan.")
    goal: Text = key("What it is for. The model reads this when it mends the node.", "")
    needs: Words = key("The ids of the nodes that it comes after, and whose files it sees.", list)
    generate: Path | None = key("A file that the model writes or rewrites, given the goal and the context.")
    context: Paths = key("Files that the model is shown when it generates.", list)
    search: _Search | None = key("A strategy's name, or {strategy: NAME, ...} with its options.")
    approve: Filled | None = key("Wait for an operator to answer this question.")
    wait: Annotated[Annotated[Duration, SCALAR] | Annotated[OutsideEvent, COLLECTION], EITHER] | None = key(
        "Wait for a duration, or for {event: NAME}."
    )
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
        elif self.undo.kind not in ("run", "tool"):
            raise ValueError("has an undo with no action on the outside world. Give it run or tool.")
        elif self.effect != "undoable" and not left_to_tool:
            raise ValueError("has undo, which goes with effect: undoable. Add that, or remove undo.")
        if self.retries and not self.idempotent and (self.outside or self.undo):
            raise ValueError(
                "has retries, which could repeat its outside effect. Add idempotent: true if that is safe."
            )
        if (self.replaceable or self.repair) and (self.outside or self.undo or self.approve or self.wait):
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
        of_node = keys.keys() in ({"approve"}, {"wait"}, {"generate"})
        given = Node.model_validate({**keys, "id": self.id}) if of_node else Action.model_validate(keys)
        update = {name: getattr(given, name, None) for name in _ACTION_FIELDS}
        return self.model_copy(update=update | {"context": self.context if "generate" in keys else []})
