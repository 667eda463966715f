"""Turning candidates into what a model reads: tokens, and the places where its head gives a score."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replan.verifiers.loading import Kind, longest_input
from replan.verifiers.specs import ModelSpec, VerifierError

Tokens = NDArray[np.int64]

_CHARACTERS = 64
"""Text with more characters than this for each token allowed is over-long, and is not even tokenized."""


@dataclass(eq=False)
class Reading:
    ids: Tokens
    places: list[int]
    types: list[int] | None = None  # which of the two texts each token is from, for a model that is told


class Encoder:
    def __init__(self, kind: Kind, model: Any, tokenizer: Any, spec: ModelSpec) -> None:
        self._kind, self._tokenizer, self._spec = kind, tokenizer, spec
        self._padding = getattr(model.config, "pad_token_id", None)
        longest = longest_input(model, tokenizer)
        self.limit = min(longest, spec.max_length or longest)
        self._separator, self._question = map(self._marker, (spec.separator, spec.question))

    def _marker(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False)["input_ids"])

    def answers(self) -> list[int]:
        """The tokens for no and for yes."""
        no, yes = map(self._marker, (self._spec.no, self._spec.yes))
        if len(no) != 1 or len(yes) != 1 or no == yes:
            raise VerifierError(f"`yes` and `no` must be one token each, unlike {self._spec.yes!r}, {self._spec.no!r}.")
        return no + yes

    def encode(self, prompt: str, candidates: Sequence[str]) -> list[list[Reading]]:
        """The readings of each candidate. One that is over-long has none: nothing is ever cut."""
        texts = [text for text in dict.fromkeys(candidates) if len(prompt) + len(text) <= _CHARACTERS * self.limit]
        if not texts:
            return [[] for _ in candidates]
        encode = self._outcomes if self._kind == "outcome" else self._processes
        readings = dict(zip(texts, encode(prompt, texts), strict=True))
        return [readings.get(text, []) for text in candidates]

    def _outcomes(self, prompt: str, texts: list[str]) -> list[list[Reading]]:
        tokenizer, options = self._tokenizer, {"return_attention_mask": False, "verbose": False}
        if tokenizer.chat_template:
            chats = [[{"role": "user", "content": prompt}, {"role": "assistant", "content": text}] for text in texts]
            given = tokenizer(tokenizer.apply_chat_template(chats, tokenize=False), add_special_tokens=False, **options)
        else:
            given = tokenizer([prompt] * len(texts), texts, split_special_tokens=True, **options)
        types = given.get("token_type_ids") or [None] * len(texts)
        return [self._whole(*pair) for pair in zip(given["input_ids"], types, strict=True)]

    def _whole(self, ids: list[int], types: list[int] | None) -> list[Reading]:
        if not 0 < len(ids) <= self.limit:
            return []
        # As transformers does, a causal model is read at its last token that is not the padding token.
        last = next((place for place in reversed(range(len(ids))) if ids[place] != self._padding), 0)
        return [Reading(np.array(ids), [last], types)]

    def _processes(self, prompt: str, texts: list[str]) -> list[list[Reading]]:
        opening = self._tokenizer(prompt, split_special_tokens=True, verbose=False)["input_ids"]
        return [self._steps(opening + self._marker("\n"), text) for text in texts]

    def _steps(self, opening: list[int], text: str) -> list[Reading]:
        steps = [step for step in text.split(self._spec.split) if step.strip()]
        if not 0 < len(steps) <= self.limit:
            return []
        given = self._tokenizer(steps, add_special_tokens=False, split_special_tokens=True, verbose=False)
        pieces = [opening, *(ids + self._separator for ids in given["input_ids"])]
        ends = list(accumulate(map(len, pieces)))[1:]
        question = np.array(self._question if self._kind == "yes_no" else [], dtype=np.int64)
        if not ends[0] or ends[-1] + len(question) > self.limit:
            return []
        ids = np.array([token for piece in pieces for token in piece])
        if self._kind == "token_head":
            return [Reading(ids, [end - 1 for end in ends])]
        # Each question is a branch off the candidate, so that no step is judged with earlier questions in sight.
        return [Reading(np.concatenate([ids[:end], question]), [end + len(question) - 1]) for end in ends]
