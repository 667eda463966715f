"""All that a model may be told about a node. Every list in it is bounded, whatever the size of the plan."""

from typing import Any, Literal

from msgspec import Struct

from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Allow
from replan.plans.state.records import Probed


class Tried(Struct, frozen=True):
    """One failure of a node."""

    action: dict[str, Any] | None  # None where no action ran: a precondition or a goal's check was false
    summary: str  # one sentence that names the check or the exit status, and quotes no output
    output: str = ""  # trimmed; in a brief it is empty if the node could read private files
    withheld: bool = False  # whether it is empty for that reason


class Brief(Struct, frozen=True):
    want: Literal["repair", "bridge", "plan"]  # a plan is a bridge to a node that has no action of its own
    task_goal: str
    node: Node  # with its current action
    tried: list[Tried]  # oldest first
    frontier: list[Node]  # verified ancestors: the node's parents, and those whose outputs it takes
    below: list[Node]  # the nodes just below it
    replaceable: list[str]  # what `replaces` may name; the node itself is in it unless it is pinned
    writable: list[str]  # existing files that may be changed, in .gitignore syntax
    allow: Allow
    params: list[str]  # names
    probed: list[Probed]
    can_probe: bool
    refusals: list[str]  # why the last replies were refused
    hints: list[str]  # from an operator
