"""The terms of a comparison: which strategies meet, and what is the same for all of them."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from replan.plans.errors import Refused
from replan.plans.loading import parse
from replan.plans.spec.actions import Search
from replan.plans.spec.fields import quoted, suggestion
from replan.plans.spec.task import Task
from replan.plans.state.records import Json
from replan.services import strategies

_NO_MENDING = {"repairs": 0, "replans": 0, "probes": 0}
_CEILINGS = ("tokens", "usd", "time", "verifier_tokens", "sandbox_runs", "sealed_runs")


class Terms(Struct, frozen=True):
    suite: str
    strategies: dict[str, Json]  # each as it was typed, to a node's `search`
    name: str = "default"  # another name buys everything anew
    budget: Json = {}
    deadline: float = 60.0  # seconds; it stops nothing, and only decides what counts as in time


def _options(pairs: Iterable[str], where: str) -> Json:
    options: Json = {}
    for pair in pairs:
        name, sign, value = (part.strip() for part in pair.partition("="))
        if not (name and sign and value):
            raise Refused(f"{where}: write {quoted(pair)} as NAME=VALUE.")
        if name in options:
            raise Refused(f"{where}: {quoted(name)} is given twice. Keep one.")
        options[name] = value
        with suppress(msgspec.DecodeError):
            options[name] = msgspec.json.decode(value)
    return options


def _pairs(parts: list[str]) -> list[str]:
    """A part with no `=` belongs to the value before it, as in `ranker=verifier:mine`."""
    pairs: list[str] = []
    for part in parts:
        if pairs and "=" not in part:
            pairs[-1] += f":{part}"
        else:
            pairs.append(part)
    return pairs


def read_strategies(typed: str, candidates: int | None = None, modules: Iterable[str] = ()) -> dict[str, Json]:
    """From `single,best_of_n:n=4:max_open=1`. `candidates` is a ceiling for those that name none of their own."""
    found: dict[str, Json] = {}
    for label in (each.strip() for each in typed.split(",")):
        if label in found:
            raise Refused(f"--strategies names {quoted(label)} twice. Keep one.")
        name, *parts = label.split(":")
        shared = {} if candidates is None else {"max_candidates": candidates}
        found[label] = shared | _options(_pairs(parts), "--strategies") | {"strategy": name}
        search = Search.model_construct(**found[label])
        strategies.build(search, strategies.of_modules(modules))
    return found


def read_budget(typed: Iterable[str]) -> Json:
    budget = _options((pair for each in typed for pair in each.split(",")), "--budget")
    for name in budget:
        if name not in _CEILINGS:
            hint = suggestion(name, _CEILINGS) or f" There are: {', '.join(_CEILINGS)}."
            raise Refused(f"--budget has no ceiling {quoted(name)}.{hint}")
    parse({"goal": "A budget", "nodes": [{"id": "any", "run": "true"}], "budget": budget}, "--budget")
    return budget


def unmended(task: Json) -> Json:
    """The task with no repair, no bridge and no operator, so that a model is asked only by `generate` nodes."""
    nodes = [{key: value for key, value in node.items() if key != "repair"} for node in task["nodes"]]
    budget = task.get("budget", {}) | _NO_MENDING
    return task | {"nodes": nodes, "budget": budget, "repair": False, "on_escalation": "fail"}


def under(task: Task, terms: Terms, strategy: str) -> Task:
    """The task as this strategy meets it."""
    plain = task.plain()
    plain["budget"] = plain.get("budget", {}) | terms.budget
    for node in plain["nodes"]:
        if "generate" in node:
            node["search"] = terms.strategies[strategy]
    return parse(unmended(plain))
