"""Strategies by name: the built-in ones, and those that users' modules add with `@strategy`."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from replan.common.text import printable
from replan.plans.errors import Refused
from replan.plans.spec.fields import quoted, seconds_in, suggestion
from replan.search.adaptive import Adaptive
from replan.search.refining import Depth, Feedback, Graph
from replan.search.sampling import BestOfN, Single, Vote
from replan.search.strategy import Strategy
from replan.search.trees import Beam, Mcts

Kind = TypeVar("Kind", bound=type[Strategy])

BUILT_IN: Mapping[str, type[Strategy]] = {
    "single": Single,
    "depth": Depth,
    "best_of_n": BestOfN,
    "vote": Vote,
    "feedback": Feedback,
    "beam": Beam,
    "mcts": Mcts,
    "graph": Graph,
    "adaptive": Adaptive,
}

_NAME = re.compile(r"\w[\w.-]{0,63}")
_OWN = "__replan_strategies__"
"""Each module keeps its own strategies, so importing one offers nothing until the settings name it."""


def strategy(name: str) -> Callable[[Kind], Kind]:
    """Offer a subclass of `Strategy` to tasks, under this name."""
    caller = sys._getframe(1)
    namespace, where = caller.f_globals, f"{caller.f_code.co_filename}:{caller.f_lineno}"
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise Refused(f'{where}: @strategy takes a name of up to 64 letters, digits or ._-, as in @strategy("mine").')

    def register(kind: Kind) -> Kind:
        if not (isinstance(kind, type) and issubclass(kind, Strategy)):
            raise Refused(f'{where}: the strategy "{name}" must be a subclass of replan.search.strategy.Strategy.')
        if missing := sorted(kind.__abstractmethods__):
            raise Refused(f'{where}: the strategy "{name}" is incomplete. Define its method `{missing[0]}`.')
        if name in BUILT_IN or name in namespace.setdefault(_OWN, {}):
            raise Refused(f'{where}: there is already a strategy "{name}". Give this one another name.')
        namespace[_OWN][name] = kind
        return kind

    return register


def known(modules: Iterable[object] = ()) -> dict[str, type[Strategy]]:
    """The built-in strategies, and those of the modules that REPLAN_TOOLS names."""
    found = dict(BUILT_IN)
    for module in modules:
        for name, kind in getattr(module, _OWN, {}).items():
            if (first := found.setdefault(name, kind)) is not kind:
                raise Refused(f'{first.__module__} and {kind.__module__} both have a strategy "{name}". Rename one.')
    return found


def build(name: str, options: Mapping[str, object], kinds: Mapping[str, type[Strategy]] = BUILT_IN) -> Strategy:
    """`options` is a task's `search` without its `strategy` key, and `kinds` comes from `known`."""
    if name not in kinds:
        raise Refused(f"There is no strategy {quoted(name)}.{_hint(name, kinds)}")
    types = {field.encode_name: field.type for field in msgspec.structs.fields(kinds[name])}
    subject, values = f"The strategy {quoted(name)}", {}
    for key, value in options.items():
        if key not in types:
            raise Refused(f"{subject} has no option {quoted(key)}.{_hint(str(key), types)}")
        try:
            values[key] = _seconds(value) if key == "max_time" and value is not None else value
            msgspec.convert(values[key], types[key])
        except ValueError as error:
            raise Refused(f'{subject} cannot take {quoted(value)} for "{key}". {_cure(error, types[key])}') from None
    try:
        return msgspec.convert(values, kinds[name])
    except msgspec.ValidationError as error:  # a missing option, or the strategy's own `__post_init__`
        raise Refused(f"{subject} cannot take these options: {printable(str(error))}") from None


def _seconds(value: object) -> float:
    try:
        return seconds_in(value)
    except ValueError as error:
        raise ValueError(f"It {error}") from None


def _cure(error: ValueError, kind: Any) -> str:
    choices = [word for part in (kind, *get_args(kind)) if get_origin(part) is Literal for word in get_args(part)]
    return f"Use one of: {', '.join(map(str, choices))}." if choices else f"{printable(str(error)).rstrip('.')}."


def _hint(word: str, names: Iterable[str]) -> str:
    return suggestion(word, names) or f" There are: {', '.join(sorted(names))}."
