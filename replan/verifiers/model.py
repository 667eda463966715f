"""One learned model: the probability that it gives to each place of each reading."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import torch

from replan.verifiers import loading
from replan.verifiers.passes import Parcel, passes_for
from replan.verifiers.readings import Encoder, Reading
from replan.verifiers.specs import ModelSpec, VerifierError

Read = dict[Reading, list[float]]


class Opinion(NamedTuple):
    score: float
    steps: list[float]


def _is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)  # the CPU's has no class


class Model:
    def __init__(self, network: Any, tokenizer: Any, spec: ModelSpec) -> None:
        self.kind = loading.kind_of(type(network).__name__)
        self.encoder = Encoder(self.kind, network, tokenizer, spec)
        self.passes = passes_for(self.kind, network.eval())
        self._spec = spec
        self._answers = self.encoder.answers() if self.kind == "yes_no" else None
        if not self._answers and 1 < (labels := network.config.num_labels) <= spec.label:
            raise VerifierError(f"`label` is {spec.label}, but its classes are 0 to {labels - 1}.")

    @classmethod
    def load(cls, spec: ModelSpec, device: torch.device) -> Self:
        with loading.naming(spec.model):
            model = cls(*loading.load(spec.model, device), spec)
            # The first pass is slow, and shows whether the model works at all.
            model.read(model.passes.parcels(model.encoder.encode("Ready?", ["Yes."])[0]))
        return model

    def _probabilities(self, readings: Sequence[Reading]) -> torch.Tensor:
        logits = self.passes.logits(readings)
        if self._answers:
            return logits[:, self._answers].float().softmax(-1)[:, 1]
        if logits.shape[-1] == 1:
            return logits[:, 0].double().sigmoid()  # in float32, all rewards above 17 would tie at 1
        return logits.double().softmax(-1)[:, self._spec.label]

    def _read_batch(self, readings: Sequence[Reading]) -> Read:
        try:
            values = iter(self._probabilities(readings).tolist())
            return {reading: list(islice(values, len(reading.places))) for reading in readings}
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
        # Only out here has the traceback let go of the failed pass's tensors.
        half = len(readings) // 2
        return self._read_batch(readings[:half]) | self._read_batch(readings[half:]) if half else {}

    def read(self, parcels: Iterable[Parcel]) -> Read:
        """A reading that does not fit in memory even alone is left out."""
        read: Read = {}
        with torch.inference_mode():
            for batch in self.passes.batches(parcels):
                read |= self._read_batch(batch)
        return read

    def opinion(self, readings: Sequence[Reading], read: Read) -> Opinion | None:
        values = [value for reading in readings for value in read.get(reading, [math.nan])]
        if not values or not all(map(math.isfinite, values)):
            return None
        if self.kind == "outcome":
            return Opinion(values[0], [])
        combined = {"minimum": min(values), "product": math.prod(values), "last": values[-1]}
        return Opinion(combined[self._spec.combine], values)
