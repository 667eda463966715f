"""The `tool` decorator. Users' modules import this, so it loads nothing slow."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar, get_args, overload

from msgspec import Struct

from replan.plans.errors import Refused

Function = TypeVar("Function", bound=Callable[..., Any])
Effect = Literal["none", "undoable", "irreversible"]

_NAME = re.compile(r"\w[\w.-]{0,127}")
_LIST = "__replan_tools__"
"""Each module keeps its own tools, so importing one offers nothing until the settings name it."""


class ToolContext(Struct, frozen=True):
    """What a tool may know of the node that calls it. A parameter with this annotation receives it."""

    run: str
    node: str
    key: str  # the idempotency key
    params: Mapping[str, Any] = {}
    inputs: Mapping[str, Any] = {}
    secrets: Mapping[str, str] = {}
    outputs: Mapping[str, Any] = {}  # the action's, for an undo or a check

    def __repr__(self) -> str:
        """Leaves the values out, so that printing a context shows no secret."""
        return f"ToolContext(run={self.run!r}, node={self.node!r}, key={self.key!r}, ...)"


class Registration(Struct, frozen=True, eq=False):
    function: Callable[..., Any]
    name: str
    where: str
    effect: Effect
    undo: "Registration | None"
    queue: str | None
    quick: bool
    check: bool

    def refusal(self, problem: str) -> Refused:
        return Refused(f'{self.where}: the tool "{self.name}" {problem}')


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *,
    name: str | None = None,
    effect: Effect | None = None,
    undo: Callable[..., Any] | None = None,
    queue: str | None = None,
    quick: bool = False,
    check: bool = False,
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    effect: Effect | None = None,
    undo: Callable[..., Any] | None = None,
    queue: str | None = None,
    quick: bool = False,
    check: bool = False,
) -> Any:
    """Offer a typed function to plans, as an action or, with `check`, as a predicate. It is returned unchanged.

    An action that states no effect is `irreversible`, unless it is `quick` (none) or has an `undo` (undoable).
    """
    caller = sys._getframe(1)
    namespace, where = caller.f_globals, f"{caller.f_code.co_filename}:{caller.f_lineno}"
    if effect is None:
        if undo:
            effect = "undoable"
        elif quick or check:
            effect = "none"
        else:
            effect = "irreversible"

    def register(function: Function) -> Function:
        if not (inspect.isfunction(function) or inspect.ismethod(function) or hasattr(function, "__wrapped__")):
            raise Refused(f'{where}: @tool takes a function. Give its options by name, as in @tool(name="send").')
        entry = Registration(
            function,
            function.__name__ if name is None else name,
            where,
            effect,
            next(iter(of_function(undo, namespace)), None),
            queue,
            bool(quick),
            bool(check),
        )
        if undo is not None and (entry.undo is None or entry.undo.check):
            raise entry.refusal("has an undo that is not an action. Give it a function that is itself under @tool.")
        _vet_options(entry)
        _vet_signature(entry)
        namespace.setdefault(_LIST, []).append(entry)
        return function

    return register if function is None else register(function)


def of_module(module: object) -> Iterable[Registration]:
    return getattr(module, "__dict__", {}).get(_LIST, ())  # type: ignore[no-any-return]  # the list made above


def of_function(function: object, namespace: Mapping[str, Any]) -> list[Registration]:
    """How a function was registered, in a namespace or in the module that defines it."""
    if not inspect.isroutine(function):
        return []
    home = sys.modules.get(getattr(function, "__module__", ""))
    return [entry for entry in (*namespace.get(_LIST, ()), *of_module(home)) if entry.function == function]


def _vet_options(entry: Registration) -> None:
    if not (isinstance(entry.name, str) and _NAME.fullmatch(entry.name)):
        raise entry.refusal("needs a name of up to 128 letters, digits, dots, dashes and underscores. Give it name=.")
    if entry.effect not in get_args(Effect):
        raise entry.refusal(f'has effect={entry.effect!r}. Use "none", "undoable" or "irreversible".')
    if entry.queue is not None and not (isinstance(entry.queue, str) and entry.queue.strip()):
        raise entry.refusal('needs a name for its queue, as in queue="gpu".')
    if entry.undo and entry.effect != "undoable":
        raise entry.refusal(f'has an undo, yet effect="{entry.effect}". Use effect="undoable", or drop the undo.')
    if entry.effect != "none" and entry.check:
        raise entry.refusal("is a check, which may be called at any time, so it cannot have an outside effect.")
    if entry.effect != "none" and entry.quick:
        raise entry.refusal("has an outside effect, so it cannot be quick: a crash may repeat a quick tool.")


def _vet_signature(entry: Registration) -> None:
    if inspect.isgeneratorfunction(entry.function) or inspect.isasyncgenfunction(entry.function):
        raise entry.refusal("is a generator. Return its result instead of yielding it.")
    for name, parameter in inspect.signature(entry.function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise entry.refusal(f"takes {parameter}, which has no schema. Name each parameter, or take a list or dict.")
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise entry.refusal(f'takes "{name}" by position only, but arguments are passed by name. Remove the "/".')
        if parameter.annotation is parameter.empty:
            raise entry.refusal(f'has no type for its parameter "{name}". Annotate it, as in "{name}: str".')
