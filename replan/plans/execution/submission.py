"""Turning a valid task into a run."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from msgspec import Raw
from msgspec.structs import replace

from replan.common.files import Tree
from replan.common.gc_pause import uncollected
from replan.common.text import digest
from replan.plans.core import for_each, tool_binding
from replan.plans.core.cascade import unlock
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT, INVARIANTS, Task
from replan.plans.state import events, node_transitions, run_transitions
from replan.plans.state.records import Header, Json, Setup, ToolSpec
from replan.plans.state.run import Run


def task_digest(plain_task: Json | Raw, params: Json) -> str:
    """The task may be given as its canonical JSON."""
    return digest([plain_task, params])


def tools_named(task: Task) -> Iterator[str]:
    yield from task.allow.tools
    yield from (use.tool for use in tool_binding.uses_in(task) if use.tool)


def tools_of(task: Task, catalog: tool_binding.Catalog) -> dict[str, ToolSpec]:
    """The tools that a run may call, as they are described now. A later change to a tool does not reach the run."""
    for name in task.allow.tools:
        tool_binding.find(name, catalog, "`allow.tools`")
    named = [catalog[name] for name in set(tools_named(task)) if name in catalog]
    named += [tool_binding.find(tool.undo, catalog, f'The tool "{tool.name}"') for tool in named if tool.undo]
    return {tool.name: tool for tool in named}


@uncollected()
def create(
    id: str, task: Task, setup: Setup, catalog: tool_binding.Catalog, now: float, plain: Sequence[Json] = ()
) -> Run:
    """A new run with its first nodes ready. Nothing of it is committed yet. `plain` has the nodes, as JSON values."""
    if task.nodes and task.writable is None:
        # A run keeps its task without the nodes, and in a task with none a model may change every file.
        setup = replace(setup, task=setup.task | {"writable": []})
    run = Run(id, setup, Header(now, len(task.nodes)))
    run.emit(events.RunSubmitted(setup))
    needed = {parent for node in task.nodes for parent in node.needs}
    last = [node.id for node in task.nodes if node.id not in needed]
    gate = Node(id=INVARIANTS, goal="The invariants hold at the start", ensures=task.invariants)
    accept = Node(id=ACCEPT, goal=task.goal, needs=last, ensures=task.accept)
    if task.invariants:
        run.add(tool_binding.bind(gate, catalog))
    for node, written in zip_longest([*task.nodes, accept], plain):
        bound = tool_binding.bind(node, catalog)
        run.add(bound, written if bound is node else None)
    if task.nodes:
        node_transitions.mark_planned(run, ACCEPT)  # by the author, so a model's plan is not the first
    for node in task.nodes:
        if isinstance(node.for_each, list):
            for_each.expand(run, node.id, for_each.draft(run, node.id, node.for_each))
    run_transitions.set_size(run, len(run.nodes.keys() - {ACCEPT, INVARIANTS}))
    unlock(run, list(run.nodes))
    return run


def unstarted_run(task: Task) -> Run:
    """A run that is never stored, to ask the engine's rules about a task before it is submitted."""
    # Only a worker knows its tools. These take any arguments, and leave the effect to the node.
    uses = tool_binding.uses_in(task)
    tools = {use.tool: ToolSpec(use.tool, {}, check=isinstance(use, Check)) for use in uses if use.tool}
    keys = task.model_copy(update={"nodes": []}).plain()
    return create("unstarted", task, Setup(keys, "", Tree("", ""), tools=tools), tools, 0)
