"""Fitting an outcome model to labelled candidates."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from replan.verifiers import loading
from replan.verifiers.examples import Example, auc, auc_within_tasks, by_task, split
from replan.verifiers.model import Model
from replan.verifiers.passes import padded_logits
from replan.verifiers.readings import Encoder, Reading
from replan.verifiers.specs import ModelSpec, Options, VerifierError
from replan.verifiers.verifier import Request, Verifier

_VALIDATION = 0.12


@dataclass(frozen=True)
class Fit:
    examples: int
    tasks: int
    over_long: int
    epoch: int  # the one that was kept
    validation_auc: float | None


def _batches(examples: Sequence[Example], size: int, chance: random.Random) -> list[list[Example]]:
    """A task's candidates stay side by side, so that they can be compared."""
    tasks = [chance.sample(each, len(each)) for each in by_task(examples).values()]
    row = [example for task in chance.sample(tasks, len(tasks)) for example in task]
    return [row[start : start + size] for start in range(0, len(row), size)]


def _loss(logits: Tensor, batch: list[Example]) -> Tensor:
    """Mostly, put each task's right candidates above its wrong ones. Labels alone teach which tasks are hard."""
    labels = logits.new_tensor([example.label for example in batch])
    pairs = [[one.task == other.task and one.label > other.label for other in batch] for one in batch]
    ordered = softplus(logits[None, :] - logits[:, None]) * logits.new_tensor(pairs)
    return ordered.sum() / max(1, sum(map(sum, pairs))) + 0.1 * binary_cross_entropy_with_logits(logits, labels)


class _Trainer:
    def __init__(self, examples: Sequence[Example], options: Options, device: torch.device) -> None:
        torch.manual_seed(options.seed)
        with loading.naming(options.base):
            self.network, self.tokenizer = loading.load_to_train(options.base, device)
        if getattr(config := self.network.config, "pad_token_id", None) is None:
            config.pad_token_id = self.tokenizer.eos_token_id
        encoder = Encoder("outcome", self.network, self.tokenizer, ModelSpec(options.base))
        self.limit, self._options, self._device = encoder.limit, options, device
        self.readings: dict[Example, Reading] = {
            each: reading for each in examples for reading in encoder.encode(each.prompt, [each.candidate])[0]
        }

    def _logits(self, batch: Sequence[Example]) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=loading.best_dtype(self._device) == torch.bfloat16):
            return padded_logits([self.readings[example] for example in batch], self.network)[:, 0].float()

    def _validate(self, examples: Sequence[Example]) -> float | None:
        self.network.eval()
        batches = _batches(examples, self._options.batch, random.Random(0))
        with torch.inference_mode():
            scored = [pair for batch in batches for pair in zip(batch, self._logits(batch).tolist(), strict=True)]
        within = auc_within_tasks(scored)
        return auc(scored) if within is None else within

    def fit(
        self, training: Sequence[Example], validation: Sequence[Example], say: Callable[[str], object]
    ) -> tuple[int, float | None]:
        """Leave the network as it was after its best epoch, and give that epoch with its AUC."""
        options, chance = self._options, random.Random(self._options.seed)
        steps = options.epochs * math.ceil(len(training) / options.batch)
        optimizer = torch.optim.AdamW(self.network.parameters(), options.learning_rate, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda at: min(10 * (at + 1) / steps, 1 - at / steps))
        best: tuple[int, float | None] = (0, None)
        weights: dict[str, Any] = {}
        for epoch in range(1, options.epochs + 1):
            self.network.train()
            for batch in _batches(training, options.batch, chance):
                torch.autograd.backward(_loss(self._logits(batch), batch))
                if not torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
                    raise VerifierError("Training diverged. Lower the learning rate.")
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
            value = self._validate(validation)
            say(f"Epoch {epoch} of {options.epochs}" + ("." if value is None else f": validation AUC {value:.3f}."))
            if (value or 0) >= (best[1] or 0):
                best, weights = (epoch, value), {name: each.clone() for name, each in self.network.state_dict().items()}
        self.network.load_state_dict(weights)
        return best


def train(
    examples: Sequence[Example],
    folder: Path,
    options: Options,
    device: torch.device,
    say: Callable[[str], object] = lambda _: None,
) -> Fit:
    """Save a ranker in the folder. Some of the tasks are set aside, to choose the epoch by."""
    trainer = _Trainer(examples, options, device)
    usable = [example for example in examples if example in trainer.readings]
    training, validation = split(usable, _VALIDATION, options.seed)
    if len({example.label for example in training}) < 2:
        raise VerifierError(
            f"Training needs both right and wrong candidates. It was left with {len(training)} of one kind or none, "
            f"after {len(examples) - len(usable)} were found longer than the model's {trainer.limit} tokens."
        )
    try:
        epoch, value = trainer.fit(training, validation, say)
    except torch.OutOfMemoryError:
        raise VerifierError("Training ran out of memory. Lower the batch size, or choose a smaller base.") from None
    trainer.network.save_pretrained(folder)
    trainer.tokenizer.save_pretrained(folder)
    return Fit(len(usable), len(by_task(usable)), len(examples) - len(usable), epoch, value)


def judge(examples: Sequence[Example], folder: Path, device: torch.device) -> list[tuple[Example, float]]:
    """The scores that a worker would give with the saved ranker. Over-long candidates are left out."""
    verifier = Verifier([Model.load(ModelSpec(str(folder)), device)])
    answers = verifier.score([Request(example.prompt, [example.candidate]) for example in examples])
    pairs = zip(examples, answers, strict=True)
    return [(example, score) for example, answer in pairs for score in answer.scores if score is not None]
