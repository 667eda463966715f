"""The two doors for a task: the bytes of a file, and JSON that was already decoded."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from replan.common.gc_pause import uncollected
from replan.common.text import printable
from replan.plans.errors import Refused
from replan.plans.spec.actions import ACTIONS_BY_MODEL
from replan.plans.spec.documents import Unreadable, read
from replan.plans.spec.fields import quoted
from replan.plans.spec.node_rules import listed_items
from replan.plans.spec.nodes import Node
from replan.plans.spec.problems import Location, Problem, from_pydantic, refuse
from replan.plans.spec.task import MAX_NODES, MAX_TASK_BYTES, Task
from replan.plans.spec.validation import TOO_LARGE, TOO_MANY_NODES, problems
from replan.plans.spec.yaml_values import task_value


@uncollected()
def load(data: bytes, name: str) -> Task:
    """A valid task from YAML 1.2 or JSON. Raises Refused with `name:line: what. how`, one problem a line."""
    name = printable(name)
    if len(data) > MAX_TASK_BYTES:
        raise Refused(f"{name}: {TOO_LARGE}")
    try:
        document = read(data)
    except Unreadable as error:
        raise Refused(f"{name}:{error.line}: {error}") from None
    return _task(task_value(document), lambda location: f"{name}:{document.line_of(location)}")


@uncollected()
def parse(value: object, name: str = "task") -> Task:
    """A valid task from decoded JSON. Raises Refused as `load` does, less the line."""
    if isinstance(value, dict) and isinstance(nodes := value.get("nodes"), list) and len(nodes) > MAX_NODES:
        raise Refused(f"{name}: {TOO_MANY_NODES}")
    return _task(value, lambda _: name)


def validate(task: Task) -> None:
    """Raises Refused, one problem a line, unless the task can be submitted."""
    refuse(_problems(task), lambda _: "task")


def json_schema() -> dict[str, Any]:
    """The task file's JSON Schema, for editors. It takes the short forms too."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Task.model_json_schema()}


def _task(value: object, place: Callable[[Location], str]) -> Task:
    try:
        task = Task.model_validate(value, by_name=False)
    except ValidationError as error:
        found = from_pydantic(error, Task, value)
    else:
        is_large = len(task.model_dump_json(exclude_defaults=True).encode()) > MAX_TASK_BYTES  # aliases expand
        found = iter([Problem((), TOO_LARGE)]) if is_large else _problems(task)
    refuse(found, place)
    return task


def _problems(task: Task) -> Iterator[Problem]:
    is_sound = True
    for problem in problems(task):
        is_sound = False
        yield problem
    if is_sound:
        yield from _unjudged(task)


def _with_one_item(node: Node) -> Node:
    """One copy of a `for_each` node is judged as all of them are."""
    items = listed_items(node)
    return node.model_copy(update={"for_each": items[:1]}) if items else node


def _unjudged(task: Task) -> Iterator[Problem]:
    """The nodes whose model-written files no check is sure to see. The task must be valid in every other way."""
    places: dict[str, Location] = {
        node.id: ("nodes", index, node.kind)
        for index, node in enumerate(task.nodes)
        if node.kind in ACTIONS_BY_MODEL and node.typed_action.model_writes_files
    }
    if not places:
        return
    from replan.plans.core import judgement
    from replan.plans.execution import submission  # which most tasks need not wait for

    nodes = [_with_one_item(node) for node in task.nodes]
    for id in judgement.unjudged(submission.unstarted_run(task.model_copy(update={"nodes": nodes})), places):
        yield Problem(
            places[id],
            f"node {quoted(id)} has a model write a file, but no strong check at or below it is sure to judge that. "
            "Add cases, judge, pytest or run to its ensures, or to accept. A check does not count if it may never run, "
            "because of an optional node or a for_each list that may be empty.",
        )
