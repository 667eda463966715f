"""What the verifiers are, as REPLAN_VERIFIERS says it, and how one is trained. This module does not need torch."""

import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any


class VerifierError(Exception):
    """A setting, a model or training data cannot be used. The message is for people."""


@dataclass(frozen=True)
class ModelSpec:
    model: str
    max_length: int | None = None  # left out, it is the model's own
    label: int = 1  # the class that means "good", of a head with several
    combine: str = "minimum"
    split: str = "\n"  # what a candidate is cut into steps at
    separator: str = "\n"  # what the model reads after each step
    question: str = "Is the work so far correct? Answer Yes or No.\nAnswer:"
    yes: str = " Yes"
    no: str = " No"


@dataclass(frozen=True)
class EnsembleSpec:
    members: list[str]
    combine: str = "minimum"
    penalty: float = 1.0  # standard deviations taken off the mean


@dataclass(frozen=True)
class Options:
    """How a ranker is trained."""

    base: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The model to start from, by name or folder (a small MiniLM)."""
    epochs: int = 6
    """Passes over the data, of which the best is kept (6)."""
    learning_rate: float = 1e-4
    """At its peak (0.0001)."""
    batch: int = 32
    """Candidates in one step (32)."""
    seed: int = 0
    """For the split, the order and the new head (0)."""


Spec = ModelSpec | EnsembleSpec
_COMBINE = {ModelSpec: ("minimum", "product", "last"), EnsembleSpec: ("minimum", "mean")}


def _is_valid(key: str, value: object) -> bool:
    match key:
        case "max_length":
            return type(value) is int and value > 0
        case "label":
            return type(value) is int and value >= 0
        case "penalty":
            return isinstance(value, int | float) and 0 <= value <= 100
        case "members":
            return isinstance(value, list) and bool(value) and all(isinstance(name, str) for name in value)
    return isinstance(value, str) and bool(value)


def _spec(where: str, table: Any, earlier: dict[str, Spec]) -> Spec:
    if not isinstance(table, dict) or ("model" in table) == ("members" in table):
        raise VerifierError(f"{where} must be a table with either `model` or `members`.")
    kind: type[Spec] = ModelSpec if "model" in table else EnsembleSpec
    keys = [field.name for field in fields(kind)]
    for key, value in table.items():
        if key not in keys:
            raise VerifierError(f"{where} has the unknown key {key!r}. Its keys are {', '.join(keys)}.")
        if not _is_valid(key, value):
            raise VerifierError(f"{where}: {key} cannot be {value!r}. See docs/verifiers.md.")
    spec = kind(**table)
    if spec.combine not in _COMBINE[kind]:
        raise VerifierError(f"{where}: combine must be one of {', '.join(_COMBINE[kind])}.")
    for name in table.get("members", ()):
        if not isinstance(earlier.get(name), ModelSpec):
            raise VerifierError(f"{where}: its member {name!r} must be a model that is defined above it.")
    return spec


def _from_file(path: Path) -> dict[str, Spec]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise VerifierError(f"{path} cannot be read: {error}") from None
    specs: dict[str, Spec] = {}
    for name, table in tables.items():
        specs[name] = _spec(f"{path}: [{name}]", table, specs)
    if not specs:
        raise VerifierError(f'{path} defines no verifier. Add a table such as [mine] with model = "NAME".')
    return specs


def parse(setting: str) -> dict[str, Spec]:
    """A model, a list of NAME=MODEL, or a TOML file."""
    if setting.endswith(".toml"):
        return _from_file(Path(setting).expanduser())
    if "=" not in setting and "," not in setting:
        return {"default": ModelSpec(setting.strip())}
    pairs = [[word.strip() for word in part.split("=", 1)] for part in setting.split(",")]
    specs: dict[str, Spec] = {pair[0]: ModelSpec(pair[1]) for pair in pairs if len(pair) == 2 and all(pair)}
    if len(specs) != len(pairs):
        raise VerifierError("write several as NAME=MODEL, each name once, with commas between.")
    return specs
