"""The task file, as types. Rules that span nodes, or that bind authors but not the engine, are in validation.py."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from replan.plans.spec import fields
from replan.plans.spec.base import COLLECTION, EITHER, SCALAR, Model, Schemas, key
from replan.plans.spec.checks import Check, Checks
from replan.plans.spec.fields import (
    Count,
    Dollars,
    Duration,
    Filled,
    Patterns,
    Positive,
    Secrets,
    Words,
)
from replan.plans.spec.nodes import Node

ACCEPT, INVARIANTS = "accept", "invariants"
"""The ids of the two nodes that the engine adds to every plan."""
MAX_NODES = 50_000
MAX_TASK_BYTES = 16 * 2**20


class Budget(Model):
    """Ceilings for the run."""

    repairs: Count = key("Local repairs for each node.", 2)
    replans: Count = key("Bridges in the whole run.", 3)
    probes: Count = key("Commands that the model may run to look around.", 10)
    tokens: Count = key("Model tokens, in and out.", 200_000)
    usd: Dollars = key("Dollars spent on the model.", 5.0)
    time: Duration | None = key("How long the run may take.")
    verifier_tokens: Count = key("Tokens that rankers read and write.", 1_000_000)
    sandbox_runs: Count = key("Sandboxes started to check the candidates of searches.", 1000)
    sealed_runs: Count = key("Candidates put to sealed checks, for each node.", 20)


class Allow(Model):
    """What model-written actions get."""

    network: bool = key("The network, to install what is missing.", False)
    tools: Words = key("The tools that they may call.", list)
    secrets: Secrets = key("The secrets that they may use.", list)


class Git(Model):
    """A workspace taken from a git repository."""

    git: Filled = Field(description="The repository's URL.")
    ref: Filled | None = key("A branch, tag or commit.")


class Task(Model):
    """A goal, a plan for it, and the checks that accept the result."""

    goal: Filled = Field(description="What the run is for.")
    nodes: list[Node] = key("The plan. Left out, the model writes it.", list)
    params: Schemas = key("Name to JSON Schema, with a default or given by --param: $PARAM_NAME.", dict)
    workspace: Annotated[Annotated[Filled, SCALAR] | Annotated[Git, COLLECTION], EITHER] | None = key(
        "A folder, relative to this file, or {git: URL, ref: REF}. Left out, it is empty."
    )
    invariants: Checks = key("Checks that must hold throughout.", list)
    accept: Checks = key("Checks that must hold at the end.", list)
    writable: Patterns | None = key("Existing files that a model may change. Left out: none, or all with no nodes.")
    sealed: Patterns = key("Files that only sealed checks see, in .gitignore syntax.", list)
    private: Patterns = key("Files that only the author's actions and checks see, in .gitignore syntax.", list)
    public: Patterns = key("Files and node.output values that a model may see, though made from private files.", list)
    include: Patterns = key("Files to submit although .gitignore lists them, in .gitignore syntax.", list)
    allow: Allow = key("What model-written actions get.", Allow())
    budget: Budget = key("Ceilings for the run.", Budget())
    concurrency: Positive | None = key("The most nodes that execute at once. Left out, there is no limit.")
    on_escalation: Literal["wait", "fail"] = key("Wait for an operator, or fail the run.", "wait")
    on_failure: Literal["keep", "undo"] = key("Keep or undo the effects of a failed or cancelled run.", "keep")
    repair: bool | None = key("The default of repair for its nodes.")

    @property
    def includes_git(self) -> bool:
        """Whether `.git` is submitted. Its history may hold any file, even a private or a sealed one."""
        return bool(self.include) and fields.matcher(tuple(self.include))(".git/HEAD")

    @model_validator(mode="after")
    def _seals_the_checks_of_sealed_files(self) -> Self:
        if not self.sealed:
            return self
        is_sealed = fields.matcher(tuple(self.sealed))

        def marked(check: Check) -> Check:
            names_one = any(map(is_sealed, check.typed.named_paths))
            return check.model_copy(update={"sealed": True}) if names_one else check

        def checks(owner: Model, *keys: str) -> dict[str, list[Check]]:
            return {name: list(map(marked, getattr(owner, name))) for name in keys}

        nodes = [node.model_copy(update=checks(node, "requires", "ensures")) for node in self.nodes]
        self.__dict__.update(checks(self, "invariants", "accept"), nodes=nodes)  # it is frozen, but not yet handed out
        return self
