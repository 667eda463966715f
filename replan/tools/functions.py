"""Registered Python functions: finding them, describing them and calling them."""

import asyncio
import importlib
import inspect
import sys
import traceback
from collections.abc import Awaitable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any, get_type_hints

import msgspec
from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from replan.plans.errors import Refused
from replan.plans.spec.fields import json_value
from replan.plans.state.records import Json, ToolSpec
from replan.tools.outcomes import BAD_ARGUMENTS, Failed
from replan.tools.registry import Registration, ToolContext, of_function, of_module
from replan.tools.threads import Threads

_CONTEXT = (ToolContext, ToolContext | None)
_decode_context = msgspec.json.Decoder(ToolContext).decode


class FunctionTool:
    def __init__(self, entry: Registration, threads: Threads) -> None:
        self.where = entry.where
        self.ends_with_call = inspect.iscoroutinefunction(entry.function)
        self._function = entry.function
        self._threads = threads
        try:
            parameters = _typed_parameters(entry)
            self._contexts = [each.name for each in parameters if each.annotation in _CONTEXT]
            adapter = _adapter(entry.name, [each for each in parameters if each.name not in self._contexts])
            schema = json_value(adapter.json_schema())
        except Exception as error:  # annotations are the user's code, and may raise anything
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise entry.refusal(
                f"has a parameter with no JSON Schema ({cause}). Use JSON's types, dataclasses or pydantic models, "
                "defined or imported at the top of the module."
            ) from None
        self._validate = adapter.validator.validate_json
        description = inspect.getdoc(entry.function) or ""
        undo = entry.undo.name if entry.undo else None
        self.spec = ToolSpec(entry.name, schema, description, entry.check, entry.effect, undo, entry.queue, entry.quick)

    async def call(self, arguments: Json, context: ToolContext, deadline: float) -> Any:
        try:
            # By way of JSON, so that a tool which changes an argument changes only its own copy.
            given = self._validate(msgspec.json.encode(arguments))
        except ValidationError as error:
            raise Failed(BAD_ARGUMENTS, str(error)) from None
        for name in self._contexts:
            given[name] = _copy(context)
        if self.ends_with_call:
            value = self._function(**given)
        else:
            value = _unpack(*await self._threads.run(partial(self._function, **given)))
        if inspect.iscoroutine(value):  # also true of an async function under a plain decorator
            # A task of its own keeps a tool's cancel scopes and context variables from the caller's, at some cost.
            value = await value if self.spec.quick else _unpack(*await asyncio.create_task(_caught(value)))
        return None if value is None else _plain(value)


def load(modules: Sequence[str], threads: Threads) -> list[FunctionTool]:
    """The tools that the modules register or import by name, those of their loaded submodules, and every undo."""
    found: list[Registration] = []
    for name in modules:
        namespace = _import(name)
        for loaded, module in list(sys.modules.items()):
            if loaded == name or loaded.startswith(f"{name}."):
                found += of_module(module)
        found += [entry for value in list(namespace.values()) for entry in of_function(value, namespace)]
    for entry in found:
        if entry.undo:
            found.append(entry.undo)
    tools = {entry: FunctionTool(entry, threads) for entry in dict.fromkeys(found)}
    for entry, tool in tools.items():
        if entry.undo:
            _vet_undo(entry, tool.spec.parameters, tools[entry.undo].spec)
    return list(tools.values())


def _import(name: str) -> dict[str, Any]:
    try:
        return vars(importlib.import_module(name))
    except Refused:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        raise Refused(
            f'REPLAN_TOOLS names the module "{name}", whose import failed{place} with {type(error).__name__}: {error}. '
            "Mend it, or take it out of REPLAN_TOOLS."
        ) from None


def _vet_undo(entry: Registration, action: Json, undo: ToolSpec) -> None:
    """Otherwise this would come to light only when the effect stands and its undo is needed."""
    start = f'has the undo "{undo.name}", which is called with the same arguments'
    for name in action["properties"]:
        if name not in undo.parameters["properties"]:
            raise entry.refusal(f'{start} but does not take "{name}". Add that parameter to it.')
    for name in undo.parameters.get("required", ()):
        if name not in action.get("required", ()):
            raise entry.refusal(f'{start} but also needs "{name}". Give that a default, or read a ToolContext.')


def _typed_parameters(entry: Registration) -> list[inspect.Parameter]:
    """With their annotations evaluated. The return type is left alone, so it may be for type checkers only."""
    parameters = inspect.signature(entry.function).parameters.values()
    written = SimpleNamespace(__annotations__={each.name: each.annotation for each in parameters})
    types = get_type_hints(written, getattr(inspect.unwrap(entry.function), "__globals__", {}), include_extras=True)
    return [each.replace(kind=each.KEYWORD_ONLY, annotation=types[each.name]) for each in parameters]


def _adapter(name: str, parameters: list[inspect.Parameter]) -> TypeAdapter[Json]:
    """Checks arguments as a call would. A model would not do, as it reserves some names for itself."""

    def collect(**arguments: Any) -> Json:
        return arguments

    collect.__name__ = name
    collect.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(collect)["__signature__"] = inspect.Signature(parameters)
    # Pydantic shortens the values that it quotes, and half a secret can no longer be masked.
    config = ConfigDict(hide_input_in_errors=True)
    return TypeAdapter(collect, config=config)  # type: ignore[arg-type]  # it takes functions too


def _copy(context: ToolContext) -> ToolContext:
    """The run's own parameters and outputs are not the tool's to change."""
    return _decode_context(msgspec.json.encode(context))


async def _caught(call: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """A SystemExit that left its task would stop the event loop."""
    try:
        return await call, None
    except BaseException as error:
        return None, error


def _unpack(value: Any, error: BaseException | None) -> Any:
    if isinstance(error, StopIteration):  # which Python would pass on as a RuntimeError
        raise Failed("raised StopIteration", "".join(traceback.format_exception(error)))
    if error is not None:
        raise error
    return value


def _plain(value: object) -> Any:
    try:
        return to_jsonable_python(value, inf_nan_mode="constants")
    except ValueError as error:
        raise Failed("returned a result that is not JSON", str(error)) from None
