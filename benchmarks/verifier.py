"""A verifier beside plain padded batches in transformers: the same weights, device, precision and texts.

Both sides are timed from text to scores. The baseline is tried at several batch sizes, and its fastest counts.
The weights are random, so this says nothing of how well a model ranks. The last line is JSON.
"""

import argparse
import asyncio
import json
import random
import statistics
import time

import torch
import transformers

from benchmarks.random_models import random_network, text, twin, word_tokenizer
from replan.verifiers.loading import best_device, best_dtype
from replan.verifiers.model import Model
from replan.verifiers.service import Service
from replan.verifiers.specs import ModelSpec
from replan.verifiers.verifier import Request, Verifier

SIZES = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
SHAPES = {"llama-8b": (32, 4096, 14336, 32, 8), "llama-1b": (16, 2048, 8192, 32, 8), "llama-7m": (4, 384, 1024, 6, 2)}
BATCH_SIZES = (1, 2, 4, 8, 16, 32)


def workloads(scale):
    """Lengths are drawn evenly on a log scale: most texts are short, and a few are long."""
    chance = random.Random(0)

    def some(least, most):
        return text(chance, round(scale * least * (most / least) ** chance.random()))

    many = round(32 * scale)
    return {
        "shared_prefix": [Request(some(2048, 2048), [some(64, 256) for _ in range(16)])],
        "mixed": [Request(some(64, 2048), [some(32, 512) for _ in range(chance.randint(1, 8))]) for _ in range(many)],
        "unshared": [Request(some(64, 2048), [some(32, 512)]) for _ in range(4 * many)],
    }


@torch.inference_mode()
def plain(network, tokenizer, requests, size):
    """Candidates in the order of their arrival, across requests, each batch padded to its longest."""
    pairs = [(request.prompt, candidate) for request in requests for candidate in request.candidates]
    scores = []
    for start in range(0, len(pairs), size):
        inputs = tokenizer(pairs[start : start + size], padding=True, return_tensors="pt").to(network.device)
        scores.append(network(**inputs).logits[:, 0].float().sigmoid())
    return torch.cat(scores).tolist()


def served(service, requests, runner):
    async def all_at_once():
        return await asyncio.gather(*(service.score(None, request) for request in requests))

    return [score for answer in runner.run(all_at_once()) for score in answer.scores]


def seconds(repeats, work, *arguments):
    """The median, after a warm-up. Both sides end by reading their scores back, which waits for the device."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def largest_difference(these, those):
    return (torch.tensor(these) - torch.tensor(those)).abs().max().item()


def service_over(network, tokenizer):
    return Service({"default": Verifier([Model(twin(network), tokenizer, ModelSpec("random"))])})


def fitting_shape(device):
    gigabytes = torch.cuda.mem_get_info()[0] / 2**30 if device.type == "cuda" else 0
    return "llama-1b" if gigabytes > 14 else "llama-7m"


def measure(shape, device, repeats, runner):
    sizes = dict(zip(SIZES, SHAPES[shape], strict=True))
    network = random_network("llama", device=device, num_labels=1, max_position_embeddings=8192, **sizes)
    tokenizer, loads = word_tokenizer(), workloads(1 if device.type == "cuda" else 0.25)

    sample = [*loads["shared_prefix"], *loads["mixed"][:6]]
    exact = plain(network, tokenizer, sample, 4)
    error = largest_difference(exact, served(service_over(network, tokenizer), sample, runner))
    print(f"float32 scores run from {min(exact):.3f} to {max(exact):.3f}, and differ by at most {error:.1e}")

    for weights in network.parameters():  # as when a model is loaded, its rotary frequencies stay in float32
        weights.data = weights.data.to(best_dtype(device))
    service, result = service_over(network, tokenizer), {"max_score_error": error}
    result["timed_score_error"] = largest_difference(exact, served(service, sample, runner))
    result["timed_baseline_score_error"] = largest_difference(exact, plain(network, tokenizer, sample, 4))
    for name, requests in loads.items():
        baselines = {size: seconds(repeats, plain, network, tokenizer, requests, size) for size in BATCH_SIZES}
        ours = seconds(repeats, served, service, requests, runner)
        result[f"{name}_speedup"] = round(min(baselines.values()) / ours, 2)
        padded = ", ".join(f"{1000 * each:.0f} ms by {size}" for size, each in baselines.items())
        count = sum(len(request.candidates) for request in requests)
        print(f"{name}, {count} candidates: verifier {1000 * ours:.0f} ms; padded {padded}", flush=True)
    return result


def main():
    device = best_device()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default=fitting_shape(device))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with asyncio.Runner() as runner:
        result = measure(options.shape, device, options.repeats, runner)
    setting = {
        "model": f"{options.shape}, random weights",
        "device": torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        "precision": str(best_dtype(device)).removeprefix("torch."),
        "torch": torch.__version__,
        "transformers": transformers.__version__,
    }
    print(json.dumps(result | setting))


if __name__ == "__main__":
    main()
