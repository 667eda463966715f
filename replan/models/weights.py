"""Which model is the local one, where its prepared weights are kept, and what its process says to the worker."""

from pathlib import Path

from msgspec import Struct

from replan.models.calls import Reply

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
NAME = REPOSITORY.split("/")[1]
QUANTISATION = "Q4K"
DOWNLOAD_BYTES = 6_170_000_000
PREPARED_BYTES = 1_820_000_000


def prepared(cache: Path) -> Path:
    """The folder of the quantised model. It appears whole or not at all."""
    return cache / "models" / f"{NAME}-{QUANTISATION}"


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


class LoadingStatus(Struct, frozen=True, tag=True):
    text: str
    fraction: float | None = None
    done: bool = False


class Answer(Struct, frozen=True, tag=True):
    reply: Reply


class Failed(Struct, frozen=True, tag=True):
    text: str
    curable: bool
