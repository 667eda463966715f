"""Checks. Each kind is a class that states how the engine treats it, and `Check` is how a task file writes one."""

import shlex
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self, final, get_args

from pydantic import BeforeValidator, Field, model_validator

from replan.common.text import canonical
from replan.plans.spec import fields
from replan.plans.spec.base import GivenSchema, Model, Schema, key
from replan.plans.spec.fields import (
    Arguments,
    Duration,
    ExitCode,
    Filled,
    Function,
    Path,
    Secrets,
    Size,
    one_or_many,
)
from replan.plans.spec.kinds import Kind, PathKeys, in_words, kinds_that_take

Place = Literal["requires", "ensures", "invariants", "accept"]
_ANYWHERE: tuple[Place, ...] = get_args(Place)


class CheckKind(Kind, frozen=True):
    """What every kind of check must state."""

    @property
    @abstractmethod
    def strong(self) -> bool:
        """Whether it can judge a model's work."""

    @property
    @abstractmethod
    def outside(self) -> bool:
        """Whether it looks at the world beyond the node's files."""

    @property
    @abstractmethod
    def sandboxes(self) -> int:
        """How many sandboxes it starts. A search pays for each, and a node with none can be quick."""

    @property
    @abstractmethod
    def level(self) -> Literal["static", "visible", "judged", "operator"]:
        """The level of its evidence, unless it is sealed."""

    @property
    @abstractmethod
    def places(self) -> tuple[Place, ...]:
        """The lists of checks in which it may stand."""

    @property
    @abstractmethod
    def is_about_exit(self) -> bool:
        """Whether it says how the node's command may exit, so that running the command decides it."""

    @property
    @abstractmethod
    def question(self) -> str | None:
        """What a person is asked, if a person decides it."""

    @property
    @abstractmethod
    def protected_command(self) -> str | None:
        """A command that runs the same files as the check does. A model may not change those files."""

    @property
    @abstractmethod
    def checked_file(self) -> str | None:
        """The file that it is about. A model that mends the node may write that file."""

    @property
    @abstractmethod
    def named_paths(self) -> tuple[str, ...]:
        """The files and folders that it names. If one is sealed, so is the check. A folder ends in a slash."""

    @abstractmethod
    def describe(self) -> str:
        """What must hold, for a person or a model."""


@final
class ExitCheck(CheckKind, frozen=True):
    exit: list[int]

    strong = False
    outside = False
    sandboxes = 0
    level = "visible"
    places = ("ensures",)
    is_about_exit = True
    question = None
    protected_command = None
    checked_file = None
    named_paths = ()
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = True

    def describe(self) -> str:
        return f"the action exits {' or '.join(map(str, self.exit))}"


@final
class FileCheck(CheckKind, frozen=True):
    file: str
    min_bytes: int | None
    contains: str | None
    sha256: str | None
    schema_: Schema | None
    absent: bool

    outside = False
    sandboxes = 0
    level = "static"
    places = _ANYWHERE
    is_about_exit = False
    question = None
    protected_command = None
    path_keys: ClassVar[PathKeys] = {"file": fields.workspace_path}
    model_may_propose = True

    @property
    def strong(self) -> bool:
        """A file's content can judge a model's work. Its existence, absence or size cannot."""
        return self.contains is not None or self.sha256 is not None or self.schema_ is not None

    @property
    def checked_file(self) -> str:
        return self.file

    @property
    def named_paths(self) -> tuple[str, ...]:
        return (self.file,)

    def describe(self) -> str:
        demands = []
        if self.absent:
            demands.append("is absent")
        if self.min_bytes is not None:
            demands.append(f"has at least {self.min_bytes} bytes")
        if self.contains is not None:
            demands.append(f"contains {canonical(self.contains).decode()}")
        if self.sha256 is not None:
            demands.append(f"has the SHA-256 {self.sha256}")
        if self.schema_ is not None:
            demands.append(f"is JSON that fits {canonical(self.schema_).decode()}")
        return f"file {self.file} {' and '.join(demands) or 'exists'}"


@final
class RunCheck(CheckKind, frozen=True):
    run: str
    network: bool
    secrets: list[str]

    strong = True
    sandboxes = 1
    level = "visible"
    places = _ANYWHERE
    is_about_exit = False
    question = None
    checked_file = None
    named_paths = ()
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = True

    @property
    def outside(self) -> bool:
        return self.network

    @property
    def protected_command(self) -> str:
        return self.run

    def describe(self) -> str:
        return f"`{self.run.strip()}` exits 0"


def _running(program: str, path: str) -> str:
    """A command that runs this path, for any item."""
    return f"{program} ./{shlex.quote(path).replace('{item}', '*')}"


@final
class PytestCheck(CheckKind, frozen=True):
    pytest: str

    strong = True
    outside = False
    sandboxes = 1
    level = "visible"
    places = _ANYWHERE
    is_about_exit = False
    question = None
    checked_file = None
    path_keys: ClassVar[PathKeys] = {"pytest": fields.tests_path}
    model_may_propose = False

    @property
    def path(self) -> str:
        """The file or folder, without the name of a test."""
        return self.pytest.partition("::")[0]

    @property
    def protected_command(self) -> str:
        return _running("pytest", self.path)

    @property
    def named_paths(self) -> tuple[str, ...]:
        return self.path, f"{self.path}/"

    def describe(self) -> str:
        return f"the tests in {self.pytest} pass"


@final
class CasesCheck(CheckKind, frozen=True):
    cases: str
    function: str

    strong = True
    outside = False
    sandboxes = 1
    level = "judged"
    places = _ANYWHERE
    is_about_exit = False
    question = None
    checked_file = None
    path_keys: ClassVar[PathKeys] = {"cases": fields.workspace_path, "function": fields.function_name}
    model_may_propose = False

    @property
    def protected_command(self) -> str:
        return _running("python3", self.cases)

    @property
    def named_paths(self) -> tuple[str, ...]:
        return (self.cases,)

    def describe(self) -> str:
        return f"{self.function} passes the cases in {self.cases}"


@final
class JudgeCheck(CheckKind, frozen=True):
    judge: str
    function: str

    strong = True
    outside = False
    sandboxes = 2  # one for the judge, and one for the function
    level = "judged"
    places = _ANYWHERE
    is_about_exit = False
    question = None
    checked_file = None
    path_keys: ClassVar[PathKeys] = {"judge": fields.workspace_path, "function": fields.function_name}
    model_may_propose = False

    @property
    def protected_command(self) -> str:
        return _running("python3", self.judge)

    @property
    def named_paths(self) -> tuple[str, ...]:
        return (self.judge,)

    def describe(self) -> str:
        return f"{self.function} passes the judge in {self.judge}"


@final
class ToolCheck(CheckKind, frozen=True):
    tool: str
    with_: dict[str, Any]

    strong = True
    outside = True
    sandboxes = 0
    level = "visible"
    places = _ANYWHERE
    is_about_exit = False
    question = None
    protected_command = None
    checked_file = None
    named_paths = ()
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = True

    def describe(self) -> str:
        if self.with_:
            return f"tool {self.tool} holds for {canonical(self.with_).decode()}"
        return f"tool {self.tool} holds"


@final
class OperatorCheck(CheckKind, frozen=True):
    operator: str

    strong = True
    outside = False
    sandboxes = 0
    level = "operator"
    places = ("requires", "ensures", "accept")
    is_about_exit = False
    protected_command = None
    checked_file = None
    named_paths = ()
    path_keys: ClassVar[PathKeys] = {}
    model_may_propose = False

    @property
    def question(self) -> str:
        return self.operator

    def describe(self) -> str:
        return f"an operator confirms: {self.operator}"


TypedCheck = ExitCheck | FileCheck | RunCheck | PytestCheck | CasesCheck | JudgeCheck | ToolCheck | OperatorCheck
CHECK_KINDS: dict[str, type[TypedCheck]] = {kind.keys()[0]: kind for kind in get_args(TypedCheck)}


def _digest(value: object) -> str:
    digits = fields.text(value).lower()
    if len(digits) != 64 or digits.strip("0123456789abcdef"):
        raise ValueError("must be 64 hexadecimal digits, as sha256sum prints them.")
    return digits


class Check(Model):
    """One thing that must hold. It has exactly one of exit, file, run, pytest, cases, judge, tool and operator."""

    exit: Annotated[list[ExitCode], Field(min_length=1), one_or_many(ExitCode)] | None = key(
        "The exit codes of the action that are fine."
    )
    file: Path | None = key("A path in the workspace that must exist.")
    min_bytes: Size | None = key("The file's least size.")
    contains: Filled | None = key("Text that the file must hold.")
    sha256: Annotated[str, BeforeValidator(_digest)] | None = key("The file's SHA-256 digest.")
    schema_: GivenSchema | None = Field(
        default=None, alias="schema", description="A JSON Schema that the file must fit."
    )
    absent: bool = key("The file must not exist.", False)
    run: Filled | None = key("A command that must exit 0. What it writes is thrown away.")
    network: bool = key("Whether the command may use the network.", False)
    secrets: Secrets = key("Secrets that the command gets as environment variables.", list)
    pytest: fields.Tests | None = key("A file or folder of tests. All must pass, and none may go or become skipped.")
    cases: Path | None = key('A JSON Lines file of {"args": [...], "returns": ...} for the function.')
    judge: Path | None = key("A Python file that defines check(candidate), and is given the function.")
    function: Function | None = key("What is judged, as module:name. It runs in a sandbox of its own.")
    tool: Filled | None = key("A registered predicate on the outside world.")
    with_: Arguments = Field(default_factory=dict, alias="with", description="The tool's arguments.")
    operator: Filled | None = key("A question that a person must answer with yes.")
    timeout: Duration | None = key("How long the check may take.")
    sealed: bool = key("It sees the sealed files, and a model learns only whether it held.", False)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [kind for kind in CHECK_KINDS if getattr(self, kind) is not None]
        if len(kinds) > 1:
            raise ValueError(f"has both {kinds[0]} and {kinds[1]}. Make each a check of its own, starting with a dash.")
        if not kinds:
            raise ValueError(f"checks nothing. Give it one of {in_words(list(CHECK_KINDS), 'and')}.")
        own_keys = CHECK_KINDS[kinds[0]].__struct_fields__
        if "function" in own_keys and self.function is None:
            raise ValueError(f"has {kinds[0]}, but nothing to judge. Add function: module:name.")
        for name in sorted(self.model_fields_set - {kinds[0], "timeout", "sealed"}):
            if getattr(self, name) == Check.model_fields[name].get_default(call_default_factory=True):
                continue
            if name not in own_keys:
                owner = kinds_that_take(name, CHECK_KINDS)
                raise ValueError(f"has {name.rstrip('_')}, which only a {owner} check takes. Remove it.")
            if self.absent and name != "absent":
                raise ValueError(f"has both absent and {name.rstrip('_')}, which cannot both hold. Remove one.")
        return self

    @property
    def kind(self) -> str:
        """The key that names its kind."""
        return next(kind for kind in CHECK_KINDS if getattr(self, kind) is not None)

    @property
    def typed(self) -> TypedCheck:
        """The check as the class of its kind. The engine asks that, and never tests which key is set."""
        return CHECK_KINDS[self.kind].of(self.__dict__)

    @property
    def strong(self) -> bool:
        """Whether it can judge a model's work."""
        return self.typed.strong

    def describe(self) -> str:
        """What must hold, for a person or a model."""
        return self.typed.describe()


def questions_in(checks: list[Check]) -> list[str]:
    """What these checks ask of a person."""
    return [question for check in checks if (question := check.typed.question)]


Checks = Annotated[list[Check], one_or_many(Check)]
