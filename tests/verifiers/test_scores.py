import asyncio
import math
import random
from statistics import fmean, pstdev

import pytest
import torch

from benchmarks.random_models import text, twin, word_tokenizer
from replan.verifiers import forest
from replan.verifiers.model import Model
from replan.verifiers.passes import Bucketed, Packed
from replan.verifiers.service import Service
from replan.verifiers.specs import ModelSpec, VerifierError
from replan.verifiers.verifier import Request, Verifier
from tests.verifiers.tiny import HEADS, largest_error, model_over, plain_values, requests, tiny


def watch(model):
    """The number of readings in each pass."""
    sizes, logits = [], model.passes.logits
    model.passes.logits = lambda readings: sizes.append(len(readings)) or logits(readings)
    return sizes


@pytest.mark.parametrize("architecture", forest.ARCHITECTURES)
def test_packed_scores_are_those_of_plain_transformers(architecture):
    for seed, head in enumerate(HEADS[::2] if architecture == "olmo2" else HEADS):
        network = tiny(architecture, head)
        model = model_over(network)
        assert isinstance(model.passes, Packed)
        assert largest_error(network, Verifier([model]), requests(seed, 2)) < 1e-4


def test_packing_keeps_to_a_sliding_window():
    network = tiny("mistral", sliding_window=5)
    assert largest_error(network, Verifier([model_over(network)]), requests(0)) < 1e-4


@pytest.mark.parametrize(("architecture", "head"), [("bert", HEADS[0]), ("bert", HEADS[1]), ("gpt_neox", HEADS[2])])
def test_other_architectures_are_bucketed_and_score_the_same(architecture, head):
    network = tiny(architecture, head)
    model = model_over(network)
    assert isinstance(model.passes, Bucketed)
    assert largest_error(network, Verifier([model]), requests(1)) < 1e-4


def test_a_chat_template_is_used_where_the_model_has_one():
    network, tokenizer = tiny(), word_tokenizer()
    tokenizer.chat_template = "{% for each in messages %}w7 {{ each.content }} w8 {% endfor %}<pad>"
    (answer,) = Verifier([Model(twin(network), tokenizer, ModelSpec("tiny"))]).score([Request("w1", ["w2"])])
    assert answer.scores == pytest.approx(plain_values(network, "w7 w1 w8", "w7 w2 w8 <pad>"), abs=1e-5)


@pytest.mark.parametrize(("name", "combine"), [("minimum", min), ("product", math.prod), ("last", lambda s: s[-1])])
def test_steps_combine_as_asked(name, combine):
    (answer,) = Verifier([model_over(tiny(head=HEADS[1]), combine=name)]).score(requests(2, 1))
    assert answer.scores == [combine(steps) for steps in answer.steps]


def test_an_ensemble_takes_the_minimum_or_the_mean_less_disagreement():
    models, asked = (
        [model_over(tiny(seed=1)), model_over(tiny("bert")), model_over(tiny(head=HEADS[1]))],
        requests(3, 1),
    )
    alone = [Verifier([model]).score(asked)[0] for model in models]
    opinions = list(zip(*(answer.scores for answer in alone), strict=True))
    (least,), (mean,) = Verifier(models).score(asked), Verifier(models, "mean", 0.5).score(asked)
    assert least.scores == [min(each) for each in opinions]
    assert mean.scores == pytest.approx([fmean(each) - 0.5 * pstdev(each) for each in opinions])
    assert (least.steps, least.tokens) == (alone[2].steps, sum(answer.tokens for answer in alone))


def test_a_prompt_and_every_step_are_read_once_in_one_pass():
    model = model_over(tiny(head="CausalLM"))
    passes = watch(model)
    (answer,) = Verifier([model]).score([Request(text(random.Random(0), 100), ["w10\nw11\nw12", "w20\nw21"])])
    assert answer.tokens == 101 + 5 * 2 + 5 * 3  # the prompt's line, five lines of steps, and five questions
    assert passes == [5]


@pytest.mark.parametrize("architecture", ["llama", "gpt_neox"])
def test_no_more_than_max_tokens_is_ever_read(architecture):
    network, chance, read = tiny(architecture, "CausalLM"), random.Random(0), []
    model = model_over(network)
    model.passes._size = 48  # so small that one request takes several passes
    embeddings = model.passes._model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, given: read.append(int((given[0] != 0).sum())))
    counts = set()
    for seed in range(25):
        (request,), most = requests(seed, 1), chance.randint(0, 250)
        read.clear()
        (answer,) = Verifier([model]).score([Request(request.prompt, request.candidates, most)])
        assert sum(read) <= answer.tokens <= most
        counts.add(paid := sum(score is not None for score in answer.scores))
        assert answer.unscored == dict.fromkeys(range(paid, 4), "past max_tokens")
    assert counts >= {0, 1, 4}


@pytest.mark.parametrize("head", HEADS)
def test_over_long_input_gets_no_score_and_spoils_no_other(head):
    candidates = ["w1 " * 30, "w1 w2", "w3 " * 1_000_000]
    (answer,) = Verifier([model_over(tiny(head=head), max_length=30)]).score([Request("w1", candidates)])
    assert [score is None for score in answer.scores] == [True, False, True]
    assert answer.unscored == {0: "over-long or empty", 2: "over-long or empty"}


def test_out_of_memory_splits_the_batch_and_gives_up_only_what_cannot_fit():
    model, request = model_over(tiny()), Request("w1", ["w2", "w3", "w4 " * 50, "w5", "w6"])
    (whole,), logits = Verifier([model]).score([request]), model.passes.logits

    def cramped(readings):
        torch.empty(2**60 if sum(len(reading.ids) for reading in readings) > 4 else 1, dtype=torch.uint8)
        return logits(readings)

    model.passes.logits = cramped
    (answer,) = Verifier([model]).score([request])
    assert answer.scores == pytest.approx([*whole.scores[:2], None, *whole.scores[3:]], abs=1e-5)


def ask_at_once(service, asked):
    async def gather():
        return await asyncio.gather(*(service.score(*pair) for pair in asked), return_exceptions=True)

    return asyncio.run(gather())


def test_concurrent_requests_share_a_pass_and_get_their_own_answers():
    models, asked = {"one": model_over(tiny()), "two": model_over(tiny(seed=1))}, requests(4, 6)
    verifiers = {name: Verifier([model]) for name, model in models.items()}
    alone = [verifiers[name].score([each])[0] for name, each in zip(["one", "two"] * 3, asked, strict=True)]
    passes = [watch(model) for model in models.values()]
    answers = ask_at_once(Service(verifiers), zip(["one", None] * 3, asked, strict=True))
    assert [len(each) for each in passes] == [1, 1]
    for answer, expected in zip(answers, alone, strict=True):
        assert (answer.scores, answer.tokens) == (pytest.approx(expected.scores, abs=1e-5), expected.tokens)


def test_a_bad_request_fails_alone():
    service, good = Service({"one": Verifier([model_over(tiny())])}), Request("w1", ["w2"])
    asked = [(None, Request("w1", ["\ud800"])), ("other", good), (None, good), (None, Request("w1", []))]
    broken, unknown, answer, empty = ask_at_once(service, asked)
    assert isinstance(broken, Exception)
    assert isinstance(unknown, VerifierError)
    assert 0 < answer.scores[0] < 1
    assert (empty.scores, empty.tokens) == ([], 0)
