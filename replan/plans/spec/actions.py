"""Actions. Each kind is a class that states how the engine treats it, and `Action` is how a task file writes one."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, final, get_args

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from replan.plans.spec import fields
from replan.plans.spec.base import COLLECTION, EITHER, SCALAR, Model, key
from replan.plans.spec.fields import Arguments, Duration, Filled, Path, Paths, Text
from replan.plans.spec.kinds import Kind, PathKeys


class OutsideEvent(Model):
    """An outside event, whose payload becomes the node's outputs."""

    event: Filled = Field(description="Its name, as given to `replan send`.")


class ActionKind(Kind, frozen=True):
    """What every kind of action must state."""

    @property
    @abstractmethod
    def can_have_effect(self) -> bool:
        """Whether it can reach the outside world. Only then can it have an effect, use secrets, or be an undo."""

    @property
    @abstractmethod
    def gives_outputs(self) -> bool:
        """Whether its node may declare outputs."""

    @property
    @abstractmethod
    def quick(self) -> bool:
        """Whether it needs no sandbox and no model, so that it can share a lane. A tool must be quick too."""

    @property
    @abstractmethod
    def reusable(self) -> bool:
        """Whether its result may be used again after a revoke or a fork, if nothing that it saw has changed."""

    @property
    @abstractmethod
    def by_model(self) -> bool:
        """Whether a model does the work. The node's goal is then an instruction, and private data is kept from it.

        It is a constant of the class.
        """

    @property
    @abstractmethod
    def model_writes_files(self) -> bool:
        """Whether a model changes files until the node's checks hold. A strong check must be sure to judge that."""

    @property
    @abstractmethod
    def reads(self) -> Literal["files", "inputs", "item", "nothing"]:
        """The most that private data can reach it through: the node's files, its inputs, or its `for_each` item."""

    @property
    @abstractmethod
    def command(self) -> str | None:
        """The shell command that it runs in a sandbox."""

    @property
    @abstractmethod
    def written_file(self) -> str | None:
        """The one file that it writes, if that is known beforehand."""

    @property
    @abstractmethod
    def question(self) -> str | None:
        """What it asks an operator, if it waits for an answer."""

    @property
    @abstractmethod
    def awaits(self) -> float | OutsideEvent | None:
        """The seconds or the event that it waits for."""

    @property
    def waits(self) -> bool:
        """Whether it waits, which holds no worker. No model ever rewrites or removes such a node."""
        return self.question is not None or self.awaits is not None

    @property
    def generated_file(self) -> str | None:
        """The one file that a model writes."""
        return self.written_file if self.by_model else None

    @property
    def takes_context(self) -> bool:
        return "context" in self.__struct_fields__


@final
class RunAction(ActionKind, frozen=True):
    run: str

    can_have_effect = True
    gives_outputs = True
    quick = False
    reusable = True
    by_model = False
    model_writes_files = False
    reads = "files"
    written_file = None
    question = None
    awaits = None
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = True

    @property
    def command(self) -> str:
        return self.run


@final
class WriteAction(ActionKind, frozen=True):
    write: str
    text: str

    can_have_effect = False
    gives_outputs = False
    quick = True
    reusable = True
    by_model = False
    model_writes_files = False
    reads = "item"
    command = None
    question = None
    awaits = None
    path_keys: ClassVar[PathKeys] = {"write": fields.workspace_path}
    model_may_propose = True

    @property
    def written_file(self) -> str:
        return self.write


@final
class GenerateAction(ActionKind, frozen=True):
    generate: str
    context: list[str]

    can_have_effect = False
    gives_outputs = False
    quick = False
    reusable = True
    by_model = True
    model_writes_files = True
    reads = "nothing"
    command = None
    question = None
    awaits = None
    path_keys: ClassVar[PathKeys] = {"generate": fields.workspace_path, "context": fields.workspace_path}
    model_may_propose = False

    @property
    def written_file(self) -> str:
        return self.generate


@final
class ToolAction(ActionKind, frozen=True):
    tool: str
    with_: dict[str, Any]

    can_have_effect = True
    gives_outputs = True
    quick = True
    reusable = True
    by_model = False
    model_writes_files = False
    reads = "inputs"
    command = None
    written_file = None
    question = None
    awaits = None
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = True


@final
class ApproveAction(ActionKind, frozen=True):
    approve: str

    can_have_effect = False
    gives_outputs = False
    quick = True
    reusable = False
    by_model = False
    model_writes_files = False
    reads = "nothing"
    command = None
    written_file = None
    awaits = None
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = False

    @property
    def question(self) -> str:
        return self.approve


@final
class WaitAction(ActionKind, frozen=True):
    wait: float | OutsideEvent

    can_have_effect = False
    quick = True
    reusable = False
    by_model = False
    model_writes_files = False
    reads = "nothing"
    command = None
    written_file = None
    question = None
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = False

    @property
    def gives_outputs(self) -> bool:
        return isinstance(self.wait, OutsideEvent)

    @property
    def awaits(self) -> float | OutsideEvent:
        return self.wait


@final
class Goal(ActionKind, frozen=True):
    """No action. The nodes of a bridge do its work, and give its outputs."""

    can_have_effect = False
    gives_outputs = True
    quick = True
    reusable = False
    by_model = False
    model_writes_files = False
    reads = "nothing"
    command = None
    written_file = None
    question = None
    awaits = None
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = False


TypedAction = RunAction | WriteAction | GenerateAction | ToolAction | ApproveAction | WaitAction | Goal
ACTION_KINDS: dict[str, type[TypedAction]] = {
    kind.keys()[0]: kind for kind in get_args(TypedAction) if kind is not Goal
}
ACTION_FIELDS = {name for kind in ACTION_KINDS.values() for name in kind.__struct_fields__} - {"context"}
"""What is replaced with an action, and stored as it. `context` stays with the node, as its goal does."""
ACTIONS_BY_MODEL = frozenset(name for name, kind in ACTION_KINDS.items() if kind.by_model)
_GOAL = Goal()


class Action(Model):
    """What is done: at most one of run, write and tool."""

    run: Filled | None = key("A command for bash, with -e and -o pipefail, in the sandbox.")
    write: Path | None = key("A file in the workspace to write.")
    text: Text | None = key("What to write in the file.")
    tool: Filled | None = key("A registered Python function or an MCP tool.")
    with_: Arguments = Field(default_factory=dict, alias="with", description="The tool's arguments.")

    # Every step of a node asks for its typed action, so that is kept. A slot is left out of copies, dumps and equality.
    __slots__ = ("_typed",)
    if TYPE_CHECKING:
        _typed: TypedAction = PrivateAttr()

    @model_validator(mode="after")
    def _is_one_action(self) -> Self:
        typed = self._find_typed()
        if (self.write is None) != (self.text is None):
            raise ValueError("has only one of write and text. Give the path as write, and the content as text.")
        if self.with_ and not isinstance(typed, ToolAction):
            raise ValueError("has with, but no tool to take those arguments. Add tool, or remove with.")
        return self

    def _find_typed(self) -> TypedAction:
        values, found = self.__dict__, None
        for kind in ACTION_KINDS:
            if values.get(kind) is not None:
                if found:
                    raise ValueError(f"has two actions, {found} and {kind}. Keep one, and give the other its own node.")
                found = kind
        typed = ACTION_KINDS[found].of(values) if found else _GOAL
        object.__setattr__(self, "_typed", typed)
        return typed

    @property
    def typed_action(self) -> TypedAction:
        """The action as the class of its kind. The engine asks that, and never tests which key is set."""
        try:
            return self._typed
        except AttributeError:  # a copy, which may have another action
            return self._find_typed()

    @property
    def kind(self) -> str | None:
        """The key that says what is done, or None for a goal."""
        names = self.typed_action.__struct_fields__
        return names[0] if names else None

    @property
    def action(self) -> dict[str, Any] | None:
        """Just the action's keys, as in a task file."""
        typed, action = self.typed_action, {}
        for name in typed.__struct_fields__:
            value = getattr(typed, name)
            if value is not None and value != {} and name in ACTION_FIELDS:
                action[name.rstrip("_")] = value.plain() if type(value) is OutsideEvent else value
        return action or None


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


class NodeAction(Action):
    """Adds the actions that only a node of a plan can have. None of them can be an undo or a repair."""

    generate: Path | None = key("A file that the model writes or rewrites, given the goal and the context.")
    context: Paths = key("Files that the model is shown when it generates.", list)
    search: _Search | None = key("A strategy's name, or {strategy: NAME, ...} with its options.")
    approve: Filled | None = key("Wait for an operator to answer this question.")
    wait: Annotated[Annotated[Duration, SCALAR] | Annotated[OutsideEvent, COLLECTION], EITHER] | None = key(
        "Wait for a duration, or for {event: NAME}."
    )
