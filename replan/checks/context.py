"""What a command or a check runs on and with, and what came of it."""

from typing import Any

from msgspec import Struct

from replan.common.files import Tree
from replan.plans.spec.values import variables
from replan.plans.state.records import Json


class CheckContext(Struct, frozen=True):
    run: str
    node: str
    key: str
    tree: Tree
    timeout: float
    params: Json
    inputs: Json = {}
    env: dict[str, str] = {}
    outputs: Json | None = None  # the action's, for its checks and its undo
    submitted: Tree | None = None  # the run's workspace as it came; None if that is `tree`
    sealed: tuple[str, ...] = ()  # the task's patterns. The checker applies them; the runner does not.

    def variables(self) -> dict[str, str]:
        given: dict[str, Any] = variables("PARAM", self.params) | variables("INPUT", self.inputs)
        return self.env | given | {"REPLAN_IDEMPOTENCY_KEY": self.key}


class Finding(Struct, frozen=True):
    """The outcome of a command, a tool or a check. All of it is masked."""

    problem: str | None = None  # a clause that quotes no output, or None if all went well
    output: str = ""  # trimmed, for a person or a prompt
    log: str | None = None  # the blob with all of it
    # The rest is for checks.
    sealed: bool = False  # so the output is for operators alone
    score: float | None = None  # the share of its cases or tests that passed; never of a sealed check
    behaviour: str | None = None  # a digest of the answers, or of which tests passed; never of a sealed check
    tree: str | None = None  # a digest of what was checked
    files: str | None = None  # a digest of the files that it was checked with, where those are known
    seconds: float = 0
