"""What a task may use when it arrives inline through Temporal, where anyone who can reach the server may send one."""

from collections.abc import Collection, Iterator

from replan.plans.core import tool_binding
from replan.plans.errors import Refused
from replan.plans.execution import submission
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Git, Task
from replan.workspace.git import is_remote


def _wanted(task: Task) -> Iterator[str]:
    """Each as REPLAN_INLINE_ALLOW spells it. `effect: none` is only the sender's word, so it counts for nothing."""
    for asker in (task.allow, *(use for use in tool_binding.uses_in(task) if isinstance(use, Node | Check))):
        yield from (f"secret:{name}" for name in asker.secrets)
        if asker.network:
            yield "network"
    yield from (f"tool:{name}" for name in submission.tools_named(task))
    if isinstance(task.workspace, Git) and is_remote(task.workspace.git):
        yield "git"


def admit(task: Task, allowed: Collection[str]) -> None:
    """Refuse a task that asks for more than the worker's setting gives."""
    if "all" in allowed:
        return
    refused = sorted(want for want in set(_wanted(task)) if not {want, f"{want.partition(':')[0]}:*"} & {*allowed})
    if refused:
        raise Refused(
            f"A task that is sent inline through Temporal may not use {', '.join(refused[:10])} on this worker. "
            "Submit it with `replan run`, send the reference that `replan store` prints, "
            "or add that to the worker's REPLAN_INLINE_ALLOW."
        )
