"""A check, as a task file states it."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from replan.common.text import canonical
from replan.plans.spec import fields
from replan.plans.spec.base import GivenSchema, Model, key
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

_CHECK_OPTIONS = {
    "exit": (),
    "file": ("min_bytes", "contains", "sha256", "schema_", "absent"),
    "run": ("network", "secrets"),
    "pytest": (),
    "cases": ("function",),
    "judge": ("function",),
    "tool": ("with_",),
    "operator": (),
}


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
        kinds = [kind for kind in _CHECK_OPTIONS if getattr(self, kind) is not None]
        if len(kinds) > 1:
            raise ValueError(f"has both {kinds[0]} and {kinds[1]}. Make each a check of its own, starting with a dash.")
        if not kinds:
            raise ValueError("checks nothing. Give it one of exit, file, run, pytest, cases, judge, tool and operator.")
        if self.judged and self.function is None:
            raise ValueError(f"has {kinds[0]}, but nothing to judge. Add function: module:name.")
        for name in sorted(self.model_fields_set - {kinds[0], "timeout", "sealed"}):
            if getattr(self, name) == Check.model_fields[name].get_default(call_default_factory=True):
                continue
            if name not in _CHECK_OPTIONS[kinds[0]]:
                owner = " or ".join(kind for kind, options in _CHECK_OPTIONS.items() if name in options)
                raise ValueError(f"has {name.rstrip('_')}, which only a {owner} check takes. Remove it.")
            if self.absent and name != "absent":
                raise ValueError(f"has both absent and {name.rstrip('_')}, which cannot both hold. Remove one.")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _CHECK_OPTIONS if getattr(self, kind) is not None)

    @property
    def strong(self) -> bool:
        """Whether it can judge a model's work. An exit code and a file's existence, absence or size cannot."""
        if self.file is not None:
            return self.contains is not None or self.sha256 is not None or self.schema_ is not None
        return self.exit is None

    @property
    def judged(self) -> bool:
        """Whether the code under test runs apart from the verdict."""
        return self.cases is not None or self.judge is not None

    @property
    def path(self) -> str | None:
        """The file or folder that it names."""
        return self.file or self.cases or self.judge or (self.pytest and self.pytest.partition("::")[0])

    @property
    def outside(self) -> bool:
        """Whether it looks at the world beyond the view."""
        return self.tool is not None or self.network

    def describe(self) -> str:
        """What must hold, for a person or a model."""
        if self.exit is not None:
            return f"the action exits {' or '.join(map(str, self.exit))}"
        if self.run is not None:
            return f"`{self.run.strip()}` exits 0"
        if self.pytest is not None:
            return f"the tests in {self.pytest} pass"
        if self.judged:
            return f"{self.function} passes the {self.kind} in {self.path}"
        if self.tool is not None:
            return f"tool {self.tool} holds" + (f" for {canonical(self.with_).decode()}" if self.with_ else "")
        if self.operator is not None:
            return f"an operator confirms: {self.operator}"
        demands = [
            self.absent and "is absent",
            self.min_bytes is not None and f"has at least {self.min_bytes} bytes",
            self.contains is not None and f"contains {canonical(self.contains).decode()}",
            self.sha256 is not None and f"has the SHA-256 {self.sha256}",
            self.schema_ is not None and f"is JSON that fits {canonical(self.schema_).decode()}",
        ]
        return f"file {self.file} {' and '.join(demand for demand in demands if demand) or 'exists'}"


Checks = Annotated[list[Check], one_or_many(Check)]
