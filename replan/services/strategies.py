"""The strategy that a node's `search` names. Users' own live on workers, which publish their names and options."""

import importlib
from collections.abc import Iterable, Mapping
from types import new_class
from typing import Any

from replan.plans.errors import Refused
from replan.plans.spec.actions import Search
from replan.plans.spec.fields import quoted
from replan.plans.spec.task import Task
from replan.search import registry
from replan.search.sampling import Single
from replan.search.strategy import Strategy

Kinds = Mapping[str, type[Strategy]]
LOGPROB, VISIBLE, JUDGE, VERIFIER = "logprob", "visible", "judge", "verifier"


def of_modules(names: Iterable[str]) -> Kinds:
    try:
        return registry.known(map(importlib.import_module, names))
    except ImportError as error:
        raise Refused(f"REPLAN_TOOLS names a module that cannot be imported: {error}") from None


def published(kinds: Kinds) -> dict[str, list[str]]:
    """The options that each user's strategy has, beyond those that all have."""
    return {
        name: [field for field in kind.__struct_encode_fields__ if field not in Strategy.__struct_fields__]
        for name, kind in kinds.items()
        if name not in registry.BUILT_IN
    }


def from_published(catalog: Mapping[str, list[str]]) -> Kinds:
    """Stand-ins, good for checking a task. The values of a strategy's own options are left to its worker."""
    return {name: _stand_in(options) for name, options in catalog.items()} | dict(registry.BUILT_IN)


def _stand_in(options: list[str]) -> type[Strategy]:
    """Not by `msgspec.defstruct`, which cannot extend a struct that has a metaclass of its own."""
    fields = {"__annotations__": dict.fromkeys(options, Any), **dict.fromkeys(options)}
    return new_class("Published", (Single,), {"kw_only": True}, lambda namespace: namespace.update(fields))


def build(search: Search, kinds: Kinds) -> Strategy:
    options = search.options
    if "ranker" in options and "rankers" not in options:
        options["rankers"] = options.pop("ranker")
    if isinstance(options.get("rankers"), str):
        options["rankers"] = [options["rankers"]]
    strategy = registry.build(search.strategy, options, kinds)
    for ranker in strategy.rankers:
        if ranker not in (VISIBLE, LOGPROB, JUDGE) and ranker.partition(":")[0] != VERIFIER:
            raise Refused(
                f"There is no ranker {quoted(ranker)}. There are: visible, logprob, judge, verifier and verifier:NAME."
            )
    return strategy


def has_users_own(task: Task) -> bool:
    return any(node.search and node.search.strategy not in registry.BUILT_IN for node in task.nodes)


def check(task: Task, kinds: Kinds) -> None:
    for node in task.nodes:
        if not node.search:
            continue
        try:
            build(node.search, kinds)
        except Refused as refusal:
            own = " One of your own must be in a module that REPLAN_TOOLS names, on a worker that has started."
            advice = "" if node.search.strategy in kinds else own
            raise Refused(f"Node {quoted(node.id)} has a search that cannot run. {refusal}{advice}") from None
