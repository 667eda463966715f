"""Strategies by name: the built-in ones, and those that users' modules add with `@strategy`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import msgspec

from replan.plans.errors import Refused
from replan.search import sampling
from replan.search.strategy import Strategy

Kind = TypeVar("Kind", bound=type[Strategy])

DEFAULT = "adaptive"
BUILT_IN: Mapping[str, type[Strategy]] = {"single": sampling.Single, "adaptive": sampling.Single}

_OWN = "__replan_strategies__"
"""Each module keeps its own strategies, so importing one offers nothing until the settings name it."""


def strategy(name: str) -> Callable[[Kind], Kind]:
    """Offer a subclass of `Strategy` to tasks, under this name."""
    namespace = sys._getframe(1).f_globals

    def register(kind: Kind) -> Kind:
        namespace.setdefault(_OWN, {})[name] = kind
        return kind

    return register


def known(modules: Iterable[object] = ()) -> dict[str, type[Strategy]]:
    """The built-in strategies, and those of the modules that REPLAN_TOOLS names."""
    found = dict(BUILT_IN)
    for module in modules:
        found |= getattr(module, _OWN, {})
    return found


def build(name: str, options: Mapping[str, object], kinds: Mapping[str, type[Strategy]] = BUILT_IN) -> Strategy:
    """`options` is a task's `search` without its `strategy` key, and `kinds` comes from `known`."""
    if name not in kinds:
        raise Refused(f'There is no strategy "{name}".')
    try:
        return msgspec.convert(dict(options), kinds[name])
    except msgspec.ValidationError as error:
        raise Refused(str(error)) from None
