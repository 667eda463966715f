"""Many readings as one row of tokens, with no padding, in which a prefix that they share appears once.

In a causal model a token's state depends only on those before it. So the readings are sorted, and each adds to the
row only what follows its common prefix with the one before. Every layer but attention treats tokens one by one and
needs no change. In attention, a reading's own tokens attend to its whole path: the prefix, and then themselves.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from replan.verifiers.readings import Reading, Tokens

ATTENTION = "replan_forest"
ARCHITECTURES = ("gpt2", "llama", "mistral", "olmo2", "qwen2", "qwen3", "smollm3")
"""Those in which tokens meet only in causal attention. A test holds each to what transformers itself computes."""


def suits(config: Any) -> bool:
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    is_causal = getattr(config, "is_causal", True)
    return config.model_type in ARCHITECTURES and is_causal and rope not in ("dynamic", "longrope")


def common_length(one: Tokens, other: Tokens) -> int:
    length = min(len(one), len(other))
    differing = np.flatnonzero(one[:length] != other[:length])
    return int(differing[0]) if len(differing) else length


def in_order(readings: Iterable[Reading]) -> Iterator[tuple[Reading, int]]:
    """Each with the length of the prefix that it shares with the one before it."""
    before: Tokens = np.empty(0, dtype=np.int64)
    for reading in sorted(readings, key=lambda each: each.ids.tobytes()):
        yield reading, common_length(before, reading.ids)
        before = reading.ids


@dataclass
class Forest:
    ids: Tensor
    positions: Tensor
    places: Tensor  # where in the row each reading's scores are, in the order that the readings were given
    paths: Tensor  # for each branch in turn, where in the row every token of its reading is
    query_ends: list[int]  # where each branch ends in the row, after a 0
    path_ends: list[int]  # and in `paths`
    ends: Tensor  # both again, on the device


def plant(readings: Sequence[Reading], device: torch.device) -> Forest:
    ids, positions, paths, places = [], [], [], {}
    path: Tokens = np.empty(0, dtype=np.int64)
    size = 0
    for reading, shared in in_order(readings):
        if added := len(reading.ids) - shared:
            path = np.concatenate([path[:shared], np.arange(size, size + added)])
            size += added
            ids.append(reading.ids[shared:])
            positions.append(np.arange(shared, len(reading.ids)))
            paths.append(path)
        places[reading] = path[reading.places]

    def joined(arrays: Sequence[Tokens]) -> Tensor:
        return torch.from_numpy(np.concatenate(arrays)).to(device)

    query_ends, path_ends = ([0, *accumulate(map(len, arrays))] for arrays in (ids, paths))
    ends = torch.tensor([query_ends, path_ends], dtype=torch.int32).to(device)
    wanted = joined([places[reading] for reading in readings])
    return Forest(joined(ids)[None], joined(positions)[None], wanted, joined(paths), query_ends, path_ends, ends)


def _longest(ends: list[int]) -> int:
    return max(end - start for start, end in pairwise(ends))


def _in_one_kernel(query: Tensor, key: Tensor, value: Tensor, forest: Forest, scale: Any, window: Any) -> Tensor:
    """FlashAttention over sequences of many lengths. It aligns the causal mask to the end of each path."""
    if len(forest.paths) > len(key):
        key, value = key.index_select(0, forest.paths), value.index_select(0, forest.paths)
    longest = _longest(forest.query_ends), _longest(forest.path_ends)
    sides = {"window_size_left": window - 1, "window_size_right": 0} if window else {}
    output: Tensor = torch.ops.aten._flash_attention_forward(
        query, key, value, *forest.ends, *longest, 0.0, True, False, scale=scale, **sides
    )[0]
    return output


def _branch_by_branch(query: Tensor, key: Tensor, value: Tensor, forest: Forest, scale: Any, window: Any) -> Tensor:
    output = torch.empty_like(query)
    groups = query.shape[1] // key.shape[1]
    key, value = key.repeat_interleave(groups, 1), value.repeat_interleave(groups, 1)
    for (start, end), (first, last) in zip(pairwise(forest.query_ends), pairwise(forest.path_ends), strict=True):
        path, mask = forest.paths[first:last], None
        if (shared := len(path) - (end - start)) or window:
            mask = torch.ones(end - start, len(path), dtype=torch.bool, device=query.device).tril(shared)
            mask = mask.triu(shared - window + 1) if window else mask
        parts = (part.transpose(0, 1)[None] for part in (query[start:end], key[path], value[path]))
        own, keys, values = parts
        attended = scaled_dot_product_attention(own, keys, values, mask, is_causal=mask is None, scale=scale)
        output[start:end] = attended[0].transpose(0, 1)
    return output


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, *, forest: Forest, **options: Any
) -> tuple[Tensor, None]:
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))  # token, head, channel
    is_fused = query.is_cuda and query.dtype == torch.bfloat16 and query.shape[-1] in range(8, 257, 8)
    attend = _in_one_kernel if is_fused else _branch_by_branch
    return attend(query, key, value, forest, options.get("scaling"), options.get("sliding_window"))[None], None


AttentionInterface.register(ATTENTION, _attend)


def states(model: Any, readings: Sequence[Reading]) -> Tensor:
    """The last layer's state at each place of each reading. The model's attention must be set to `ATTENTION`."""
    forest = plant(readings, model.device)
    output = model.base_model(input_ids=forest.ids, position_ids=forest.positions, use_cache=False, forest=forest)
    chosen: Tensor = output.last_hidden_state[0, forest.places]
    return chosen
