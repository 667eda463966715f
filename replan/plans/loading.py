"""The two doors for a task: the bytes of a file, and JSON that was already decoded."""

import re
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from replan.plans.collector import uncollected
from replan.plans.documents import Item, Unreadable, read
from replan.plans.errors import Refused
from replan.plans.problems import Location, Problem, from_pydantic, refuse
from replan.plans.task import MAX_NODES, MAX_TASK_BYTES, Task
from replan.plans.text import printable
from replan.plans.validation import TOO_LARGE, TOO_MANY_NODES, problems

_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<whole>[-+]?[0-9]{1,300})|(?P<based>0o[0-7]{1,300}|0x[0-9a-fA-F]{1,200})"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]++(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<odd>[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
)
_NUMBERS: dict[str | None, Callable[[str], float]] = {
    "whole": int,
    "based": lambda text: int(text, 0),
    "real": float,
    "odd": lambda text: float(text.replace(".", "")),
}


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
    return _task(_value(document, _shape(Task)), lambda location: f"{name}:{document.line_of(location)}")


@uncollected()
def parse(value: object, name: str = "task") -> Task:
    """A valid task from decoded JSON. Raises Refused as `load` does, less the line."""
    if isinstance(value, dict) and isinstance(nodes := value.get("nodes"), list) and len(nodes) > MAX_NODES:
        raise Refused(f"{name}: {TOO_MANY_NODES}")
    return _task(value, lambda _: name)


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
        found = iter([Problem((), TOO_LARGE)]) if is_large else problems(task)
    refuse(found, place)
    return task


class _Shape(NamedTuple):
    """What the task's types expect at one place, which decides whether `no` and `1.10` there are text."""

    text: bool = False
    nullable: bool = False
    blank: Callable[[], object] = NoneType  # what a key with nothing after it stands for
    keys: "dict[str, _Shape] | None" = None
    inside: "_Shape | None" = None  # of a list's items, or a dict's values
    exact: bool = False  # a number that would be printed otherwise than it was typed stays text


_ANY = _Shape()


@cache
def _shape(model: type[BaseModel]) -> _Shape:
    keys = {field.alias or name: _shape_of(field.annotation) for name, field in model.model_fields.items()}
    if "for_each" in keys:  # `for_each: [3.9, 3.10]` does not mean 3.1
        keys["for_each"] = keys["for_each"]._replace(inside=_Shape(exact=True))
    return _Shape(blank=dict, keys=keys)


def _shape_of(annotation: Any) -> _Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape_of(arguments[0])
    if origin in (Union, UnionType):
        sides = [_shape_of(side) for side in arguments if side is not NoneType]
        whole = next((side for side in sides if side.keys or side.inside), sides[0])
        if len(sides) > 1:
            whole = whole._replace(text=any(side.text for side in sides), blank=str)
        return whole._replace(nullable=NoneType in arguments)
    if origin in (list, dict):
        inside = _shape_of(arguments[-1])
        return _Shape(text=origin is list and inside.text, blank=origin, inside=inside)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _shape(annotation)
    return _ANY if annotation is Any else _Shape(text=annotation is str or origin is Literal, blank=str)


def _value(item: Item, shape: _Shape) -> Any:
    content = item.value
    if type(content) is str:
        return _scalar(content, shape) if item.plain else content
    if type(content) is list:
        return [_value(child, shape.inside or _ANY) for child in content]
    if shape.blank is list and shape.inside:  # one check, written for a list of one
        shape = shape.inside
    keys, other = shape.keys or {}, shape.inside or _ANY
    return {key: _value(child, keys.get(key, other)) for key, child in content.items()}


def _scalar(typed: str, shape: _Shape) -> Any:
    """YAML 1.2's core schema, except where text is wanted."""
    if not typed:
        return shape.blank()
    if typed in _WORDS:
        meaning = _WORDS[typed]
        return typed if shape.text and not (meaning is None and shape.nullable) else meaning
    if shape.text or not (match := _NUMBER.fullmatch(typed)):
        return typed
    number = _NUMBERS[match.lastgroup](typed)
    return typed if shape.exact and str(number) != typed else number
