"""A document's scalars as values. The task's types decide whether `no` and `1.10` are text."""

import re
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel

from replan.plans.spec.documents import Item
from replan.plans.spec.task import Task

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


def task_value(document: Item) -> object:
    """The document as the plain values that `Task` validates."""
    return _value(document, _shape(Task))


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
