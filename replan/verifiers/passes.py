"""How readings go through a model: packed where the architecture allows it, and else padded in buckets of length."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from replan.verifiers import forest
from replan.verifiers.loading import Kind
from replan.verifiers.readings import Reading

_PATHS = 16
"""Attention copies a shared prefix's keys for each branch. A pass may hold this many times its tokens in copies."""
_FULL = 0.8
"""A bucket's shortest reading is at least this share of its longest, unless the bucket is still small."""


class Parcel(NamedTuple):
    """Readings of one request that stay in one pass, so that their cost is known before any of them is read."""

    readings: list[Reading]
    tokens: int
    paths: int


def _padded(readings: Sequence[Reading], model: Any) -> dict[str, Tensor]:
    shape = len(readings), max(len(reading.ids) for reading in readings)
    ids = np.full(shape, getattr(model.config, "pad_token_id", None) or 0)
    inputs = {"input_ids": ids, "attention_mask": np.zeros_like(ids)}
    if readings[0].types:
        inputs["token_type_ids"] = np.zeros_like(ids)
    for row, reading in enumerate(readings):
        for array, values in zip(inputs.values(), (reading.ids, 1, reading.types), strict=False):
            array[row, : len(reading.ids)] = values
    return {name: torch.from_numpy(array).to(model.device) for name, array in inputs.items()}


def padded_logits(readings: Sequence[Reading], model: Any) -> Tensor:
    # Not cuDNN's attention, which compiles anew for each shape: hardly two batches have the same.
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        return model(**_padded(readings, model)).logits


class Packed:
    def __init__(self, kind: Kind, model: Any, size: int) -> None:
        model.config._attn_implementation = forest.ATTENTION
        self._model, self._size = model, size
        self._head = next(getattr(model, name) for name in ("score", "classifier", "lm_head") if hasattr(model, name))

    def _fits(self, parcel: Parcel, tokens: int, paths: int) -> bool:
        # A prefix that is longer than a pass is still worth sharing.
        size = max(self._size, 2 * len(parcel.readings[0].ids))
        return parcel.tokens + tokens <= size and parcel.paths + paths <= _PATHS * size

    def parcels(self, readings: Iterable[Reading]) -> list[Parcel]:
        parcels: list[Parcel] = []
        for reading, shared in forest.in_order(readings):
            length = len(reading.ids)
            if parcels and self._fits(last := parcels[-1], length - shared, length):
                last.readings.append(reading)
                parcels[-1] = Parcel(last.readings, last.tokens + length - shared, last.paths + length)
            else:
                parcels.append(Parcel([reading], length, length))
        return parcels

    def batches(self, parcels: Iterable[Parcel]) -> list[list[Reading]]:
        full: list[Parcel] = []
        for readings, tokens, paths in parcels:
            if full and self._fits(last := full[-1], tokens, paths):
                last.readings.extend(readings)
                full[-1] = Parcel(last.readings, last.tokens + tokens, last.paths + paths)
            else:
                full.append(Parcel(list(readings), tokens, paths))
        return [parcel.readings for parcel in full]

    def logits(self, readings: Sequence[Reading]) -> Tensor:
        logits: Tensor = self._head(forest.states(self._model, readings))
        return logits


class Bucketed:
    def __init__(self, kind: Kind, model: Any, size: int) -> None:
        self._kind, self._model, self._size = kind, model, size
        # Without a padding token, transformers cannot tell where each row of a classifier's batch ends.
        self._is_alone = kind == "outcome" and getattr(model.config, "pad_token_id", None) is None

    def parcels(self, readings: Iterable[Reading]) -> list[Parcel]:
        return [Parcel([reading], len(reading.ids), 0) for reading in readings]

    def _fits(self, batch: list[Reading], reading: Reading) -> bool:
        longest = len(batch[0].ids)
        size = longest * (len(batch) + 1)
        is_like = len(reading.ids) >= _FULL * longest or size <= self._size // 4
        return is_like and size <= self._size and not self._is_alone

    def batches(self, parcels: Iterable[Parcel]) -> list[list[Reading]]:
        batches: list[list[Reading]] = []
        for (reading,), _, _ in sorted(parcels, key=lambda parcel: -parcel.tokens):
            if batches and self._fits(batches[-1], reading):
                batches[-1].append(reading)
            else:
                batches.append([reading])
        return batches

    def logits(self, readings: Sequence[Reading]) -> Tensor:
        logits = padded_logits(readings, self._model)
        if self._kind == "outcome":
            return logits
        return torch.cat([row[reading.places] for row, reading in zip(logits, readings, strict=True)])


def passes_for(kind: Kind, model: Any) -> Packed | Bucketed:
    size = 16384 if model.device.type == "cuda" else 2048  # tokens in a pass: enough to keep the device busy
    return (Packed if forest.suits(model.config) else Bucketed)(kind, model, size)
