"""What is wrong with a task, worded as where, what and how to mend it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError

from replan.plans.errors import Refused
from replan.plans.spec.actions import Action
from replan.plans.spec.checks import Check
from replan.plans.spec.fields import quoted, suggestion
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task

Location = tuple[str | int, ...]
SHOWN = 10

_MODELS: dict[str, type[BaseModel]] = {"Task": Task, "Node": Node, "Action": Action, "Check": Check}
_HABITS = {
    **dict.fromkeys(("steps", "tasks", "jobs"), "nodes"),
    **dict.fromkeys(("depends_on", "depends", "after", "deps"), "needs"),
    **dict.fromkeys(("command", "cmd", "script", "shell"), "run"),
    "name": "id",
    "description": "goal",
    "content": "text",
    "path": "file",
    "args": "with",
    "checks": "ensures",
}
"""What other tools call our keys."""
_WORDING = {
    "missing": "is missing. Add it.",
    "list_type": "must be a list.",
    "too_short": "is empty. Give it a value.",
    "literal_error": "must be {expected}.",
    "greater_than_equal": "must be at least {ge}.",
    "less_than_equal": "must be at most {le}.",
    "string_unicode": "holds a lone surrogate, which cannot be stored. Remove it.",
    **dict.fromkeys(("model_type", "dict_type"), "must be a mapping, written as key: value."),
    **dict.fromkeys(("bool_type", "bool_parsing"), "must be true or false."),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "must be a whole number."),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "must be a number."),
}


class Problem(NamedTuple):
    location: Location
    message: str


def refuse(problems: Iterable[Problem], place: Callable[[Location], str]) -> None:
    """Raises Refused with the first few problems, one a line, if there are any. The rest are never worked out."""
    if text := _lines(f"{place(location)}: {message}" for location, message in problems):
        raise Refused(text)


def explain(error: ValidationError) -> str:
    """Pydantic's findings in plain words, one a line."""
    model = _MODELS.get(error.title)
    return _lines(problem.message for problem in from_pydantic(error, model))


def from_pydantic(error: ValidationError, model: type[BaseModel] | None, value: object = None) -> Iterator[Problem]:
    """`value` is what was validated: with it, a node is called by its id."""
    for found in error.errors(include_url=False):
        location = tuple(part for part in found["loc"] if part not in ("[key]", "<scalar>", "<collection>"))
        whole = f"the {model.__name__.lower()}" if model else "it"
        if found["type"] == "extra_forbidden":
            what = _unknown_key(str(location[-1]), _keys(model, location[:-1]))
            yield Problem(location, f"{_subject(location[:-1], value) or whole} {what}")
            continue
        if found["type"] == "value_error":
            what = str(found["ctx"]["error"])
        elif found["type"] == "model_type" and isinstance(found["input"], str) and "run" in _keys(model, location):
            what = f"must be a mapping. For a command, write run: {quoted(found['input'])}."
        elif found["type"] == "model_type" and isinstance(found["input"], str) and model is Task and not location:
            what = "must be a mapping, but is one string. Give the task itself, not its text or its file's name."
        elif found["type"] in _WORDING:
            what = _WORDING[found["type"]].format_map(found.get("ctx", {}))
        else:
            what = f"is not valid: {found['msg']}."
        yield Problem(location, f"{_subject(location, value) or whole} {what}")


def _lines(messages: Iterable[str]) -> str:
    lines = list(islice(messages, SHOWN + 1))
    if len(lines) > SHOWN:
        lines[SHOWN] = "There are more problems than these."
    return "\n".join(lines)


def _unknown_key(key: str, known: list[str]) -> str:
    hint = suggestion(_HABITS[key] if _HABITS.get(key) in known else key, known)
    return f"has the unknown key {quoted(key)}." + (
        hint or (f" It takes {', '.join(known)}." if known else " Remove it.")
    )


def _subject(location: Location, value: Any) -> str:
    """Such as `"ensures[0].file" of node "clean"`."""
    node = ""
    if location[:1] == ("nodes",) and len(location) > 1 and isinstance(index := location[1], int):
        try:
            node = f"node {quoted(value['nodes'][index]['id'])}"
        except (LookupError, TypeError):
            node = f"node {index + 1}"
        location = location[2:]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
    return " of ".join(filter(None, (key and quoted(key), node)))


def _keys(model: type[BaseModel] | None, location: Location) -> list[str]:
    """The keys that the mapping at this location takes."""
    if model is None:
        return []
    types = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    if not location:
        return list(types)
    rest = location[2:] if location[1:] and isinstance(location[1], int) else location[1:]
    return _keys(_model_in(types.get(str(location[0]))), rest)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
