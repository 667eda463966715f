"""Commands that could send something away if they ran a model's file.

A command is *exposed* if it has the network, and also a secret or files that a model may not have. Once a model's work
is in its view, it waits for approval, be it an action or a check.
"""

from collections.abc import Iterable

from replan.plans.core import privacy
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT, Task
from replan.plans.state.run import Run


def _secret(task: Task, names: list[str]) -> str | None:
    beyond = [name for name in names if name not in task.allow.secrets]
    return f"the secret {beyond[0]}" if beyond else None


def _at_stake(task: Task, check: Check) -> str | None:
    """What an author's check could send away."""
    if not check.network:
        return None
    if secret := _secret(task, check.secrets):
        return "a secret" if check.sealed else secret
    if task.private:
        return "the private files"
    return "the sealed files" if check.sealed and task.sealed else None


def safe_checks(task: Task, checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if not _at_stake(task, check)]


def is_guarded(run: Run, id: str) -> bool:
    """Whether a node's exposed commands wait. What a model wrote has nothing to give away."""
    return run.definitions[id].author != "model" and not run.planned(id).unattended


def exposed_checks(run: Run, id: str, checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if _at_stake(run.task, check)] if is_guarded(run, id) else []


def of_checks(run: Run, id: str, checks: Iterable[Check]) -> str | None:
    """What the first exposed one of a node's checks has, in words."""
    exposed = exposed_checks(run, id, checks)
    return f"a check with the network and {_at_stake(run.task, exposed[0])}" if exposed else None


def of_action(run: Run, id: str, node: Node) -> str | None:
    """What a node's action has, in words, if it is exposed."""
    if not (node.network and node.typed_action.command and is_guarded(run, id)) or run.author(id) == "model":
        return None
    if secret := _secret(run.task, node.secrets):
        return f"the network and {secret}"
    return "the network and the private files" if privacy.reads_private(run, id) else None


def at_start(run: Run, id: str, node: Node) -> str | None:
    """Why a node must wait for approval before it starts, in words.

    The `ensures` of a `generate` node wait later, when there is a file for the operator to read.
    """
    is_below_model = run.nodes[id].tainted
    if not is_below_model and run.author(id) != "model":
        return None
    checks = [] if node.typed_action.model_writes_files else list(node.ensures)
    if is_below_model:
        checks += node.requires
    if id == ACCEPT:
        checks += run.task.invariants
    return of_action(run, id, node) or of_checks(run, id, checks)


def without_exposed_checks(run: Run, id: str, node: Node) -> Node:
    """The node as it may be tried before any approval, as on a search's candidates."""
    if not exposed_checks(run, id, [*node.requires, *node.ensures]):
        return node
    checks = {"requires": safe_checks(run.task, node.requires), "ensures": safe_checks(run.task, node.ensures)}
    return node.model_copy(update=checks)
