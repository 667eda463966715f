"""What a worker has for one step of one node."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from msgspec.structs import replace
from temporalio.client import Client

from replan.checks.checker import Checker
from replan.checks.context import CheckContext, Finding
from replan.checks.runner import Runner
from replan.common.files import Tree
from replan.models.gateway import Gateway
from replan.plans.execution.assignments import Assignment
from replan.plans.state.records import Author, Failure, Json
from replan.plans.state.run import Run
from replan.search.strategy import Strategy
from replan.services.store import Store

T = TypeVar("T")
EndingRule = Callable[[Run], object]
"""The rule that ends a step. The lane commits it."""


@dataclass
class WorkerResources:
    """What a worker shares among all its steps."""

    store: Store
    runner: Runner
    checker: Checker
    gateway: Gateway
    programs: frozenset[str]  # on the sandbox's own PATH
    temporal: Client
    strategies: Mapping[str, type[Strategy]]


@dataclass(slots=True)
class Step:
    resources: WorkerResources
    work: Assignment
    report: Json  # what those who follow the run are shown

    def context(self, tree: Tree, outputs: Json | None = None) -> CheckContext:
        work = self.work
        env = work.node.env
        if work.setup.scheduled_at:
            env = env | {"REPLAN_SCHEDULED_AT": work.setup.scheduled_at}
        given = (work.setup.params, work.inputs, env, outputs, work.setup.tree, tuple(work.task.sealed))
        return CheckContext(work.run, work.node.id, work.key, tree, work.node.timeout, *given)

    async def seen_by(self, author: Author, tree: Tree) -> Tree:
        """What a model wrote never sees private or sealed files, or those made from private ones.

        The checker hides sealed files from others.
        """
        if author != "model":
            return tree
        work = self.work
        return await self.resources.checker.hider.for_model(
            work.run, tree, work.task, work.hidden_files, work.setup.tree
        )

    async def context_for(self, author: Author, tree: Tree, outputs: Json | None = None) -> CheckContext:
        """The context with only the files and inputs that this author's commands may have."""
        context = self.context(await self.seen_by(author, tree), outputs)
        return replace(context, inputs=self.inputs_for(author))

    def inputs_for(self, author: Author) -> Json:
        hidden = self.work.hidden_inputs if author == "model" else ()
        return {name: value for name, value in self.work.inputs.items() if name not in hidden}

    async def without_private(self, tree: Tree) -> Tree:
        """And without the sealed files."""
        tree = await self.without_sealed(tree)
        return await self.resources.checker.hider.without(self.work.run, tree, self.work.task.private)

    async def without_sealed(self, tree: Tree) -> Tree:
        return await self.resources.checker.hider.without(self.work.run, tree, self.work.task.sealed)

    @property
    def actor(self) -> Author:
        """Whose view the node's action has. A command that can read nothing private has a model's."""
        runs_command = self.work.node.typed_action.command is not None
        return "model" if runs_command and not self.work.reads_private else self.work.author

    def is_private(self, author: Author) -> bool:
        """Whether what this author's commands print must stay out of prompts."""
        return author != "model" and bool(self.work.task.private)

    def failure(
        self,
        kind: Literal["precondition", "postcondition", "invariant"],
        finding: Finding,
        by: Author,
        action: Json | None = None,
    ) -> Failure:
        summary = f"{finding.problem}".rstrip(".") + "."
        return Failure(kind, summary, finding.output, self.is_private(by), action, finding.log, sealed=finding.sealed)

    def commit(self, rule: Callable[[Run], T]) -> Awaitable[T]:
        return self.resources.store.journal.apply(self.work.run, rule)
