"""What a worker has for one step of one node."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from replan.activities.store import Store
from replan.checks.checker import Checker
from replan.checks.running import Runner
from replan.checks.scene import Finding, Scene
from replan.models.gateway import Gateway
from replan.plans.assignments import Assignment
from replan.plans.files import Tree
from replan.plans.records import Author, Failure, Json
from replan.plans.run import Run

T = TypeVar("T")
Outcome = Callable[[Run], object]
"""The rule that ends a step. The lane commits it."""


@dataclass
class Bench:
    """A worker's equipment."""

    store: Store
    runner: Runner
    checker: Checker
    gateway: Gateway
    programs: frozenset[str]  # on the sandbox's own PATH


@dataclass(slots=True)
class Step:
    bench: Bench
    work: Assignment
    report: Json  # what those who follow the run are shown

    def scene(self, tree: Tree, outputs: Json | None = None) -> Scene:
        work = self.work
        env = work.node.env
        if work.setup.scheduled_at:
            env = env | {"REPLAN_SCHEDULED_AT": work.setup.scheduled_at}
        return Scene(
            work.run, work.node.id, work.key, tree, work.node.timeout, work.setup.params, work.inputs, env, outputs
        )

    async def seen_by(self, author: Author, tree: Tree) -> Tree:
        """What a model wrote never sees private files."""
        if author != "model" or not self.work.task.private:
            return tree
        assert self.work.permissions
        return await self.bench.store.trees.without(tree, self.work.permissions.private)

    def failure(
        self,
        kind: Literal["precondition", "postcondition", "invariant"],
        finding: Finding,
        by: Author,
        action: Json | None = None,
    ) -> Failure:
        private = by != "model" and bool(self.work.task.private)
        return Failure(kind, f"{finding.problem}".rstrip(".") + ".", finding.output, private, action, finding.log)

    def commit(self, rule: Callable[[Run], T]) -> Awaitable[T]:
        return self.bench.store.journal.apply(self.work.run, rule)
