"""These need only torch, transformers and pytest: `pytest --noconftest tests/verifiers/test_cuda.py`."""

import random

import pytest
import torch

from benchmarks.random_models import text
from replan.verifiers import forest
from replan.verifiers.loading import best_device
from replan.verifiers.specs import parse
from replan.verifiers.verifier import Request, Verifier, load_verifiers
from tests.verifiers.tiny import HEADS, TOKENIZER, largest_error, model_over, requests, tiny

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gpt_neox"])
def test_float32_scores_are_those_of_plain_transformers(architecture, head):
    network = tiny(architecture, head, device="cuda")
    assert largest_error(network, Verifier([model_over(network)]), requests(0)) < 1e-4


@pytest.mark.parametrize("window", [None, 1, 7])
@pytest.mark.parametrize("seed", range(5))
def test_the_fused_kernel_attends_as_the_plain_one_does(seed, window):
    encoder = model_over(tiny(head="CausalLM")).encoder
    encoded = [each for request in requests(seed) for each in encoder.encode(request.prompt, request.candidates)]
    planted = forest.plant([reading for each in encoded for reading in each], torch.device("cuda"))
    torch.manual_seed(seed)
    parts = [torch.randn(planted.ids.shape[1], heads, 64, device="cuda").bfloat16() for heads in (8, 2, 2)]
    exact = forest._branch_by_branch(*(part.float() for part in parts), planted, 0.1, window)
    assert (forest._in_one_kernel(*parts, planted, 0.1, window) - exact).abs().max() < 0.03


@pytest.mark.parametrize("architecture", [*forest.ARCHITECTURES, "bert"])
def test_a_saved_model_is_served_in_bfloat16(architecture, tmp_path):
    network = tiny(architecture, device="cuda")
    network.save_pretrained(tmp_path)
    TOKENIZER.save_pretrained(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "PreTrainedTokenizerFast"}')
    verifier = load_verifiers(parse(str(tmp_path)), best_device())["default"]
    served = verifier._models[0].passes._model
    assert (served.dtype, served.device.type) == (torch.bfloat16, "cuda")
    if architecture != "qwen2":  # whose tokenizer transformers replaces with its own
        assert largest_error(network, verifier, requests(1)) < 0.05


def test_running_out_of_gpu_memory_splits_the_batch():
    chance = random.Random(0)
    verifier = Verifier([model_over(tiny(device="cuda", intermediate_size=32768, initializer_range=0.02))])
    asked = [Request(text(chance, 100), [text(chance, 100) for _ in range(100)])]
    (whole,) = verifier.score(asked)
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**29) / torch.cuda.mem_get_info()[1])
    try:
        (answer,) = verifier.score(asked)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert answer.scores == pytest.approx(whole.scores, abs=1e-4)
