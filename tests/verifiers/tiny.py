"""Tiny models with random weights, and what plain transformers makes of one text at a time."""

import random

import torch

from benchmarks.random_models import random_network, text, twin, word_tokenizer
from replan.verifiers.model import Model
from replan.verifiers.specs import ModelSpec
from replan.verifiers.verifier import Request

TOKENIZER = word_tokenizer()
QUESTION = "w1 w2 w3"
HEADS = ("SequenceClassification", "TokenClassification", "CausalLM")


def tiny(architecture="llama", head="SequenceClassification", **changes):
    sizes = {"num_hidden_layers": 2, "hidden_size": 32, "num_attention_heads": 4, "max_position_embeddings": 256}
    labels = {"num_labels": 1 if head == "SequenceClassification" else 2}
    wide = {"intermediate_size": 64, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.2}
    return random_network(architecture, head, **(sizes | labels | wide | changes))


def model_over(network, **spec):
    return Model(twin(network), TOKENIZER, ModelSpec("tiny", question=QUESTION, **spec))


def requests(seed, count=3):
    """They share prompts and steps, and have repeats and candidates that are prefixes of others."""
    chance = random.Random(seed)
    prompts = [text(chance, chance.randint(1, 30)) for _ in range(2)]
    steps = [text(chance, chance.randint(1, 9)) for _ in range(3)]
    return [
        Request(chance.choice(prompts), ["\n".join(chance.choices(steps, k=chance.randint(1, 3))) for _ in range(4)])
        for _ in range(count)
    ]


@torch.inference_mode()
def plain_values(network, prompt, candidate):
    """One value for an outcome model, and else one for each step, each from a pass of its own."""

    def logits(*texts):
        return network(TOKENIZER(*texts, return_tensors="pt")["input_ids"].to(network.device)).logits[0].float()

    name, steps = type(network).__name__, candidate.split("\n")
    if name.endswith("SequenceClassification"):
        return [logits(prompt, candidate)[0].sigmoid().item()]
    so_far = ["\n".join([prompt, *steps[: count + 1], ""]) for count in range(len(steps))]
    if name.endswith("TokenClassification"):
        return [logits(so_far[-1])[len(TOKENIZER(each)["input_ids"]) - 1].softmax(-1)[1].item() for each in so_far]
    answers = TOKENIZER.convert_tokens_to_ids(["No", "Yes"])
    return [logits(each + QUESTION)[-1, answers].softmax(-1)[1].item() for each in so_far]


def largest_error(network, verifier, asked):
    errors = []
    for request, answer in zip(asked, verifier.score(asked), strict=True):
        for index, candidate in enumerate(request.candidates):
            given = answer.steps[index] if answer.steps else [answer.scores[index]]
            errors += [a - b for a, b in zip(given, plain_values(network, request.prompt, candidate), strict=True)]
    return torch.tensor(errors).abs().max().item()
