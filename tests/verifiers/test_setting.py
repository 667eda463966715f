"""REPLAN_VERIFIERS, and the models that it may and may not name."""

import json

import pytest
import torch

from replan.verifiers.specs import EnsembleSpec, ModelSpec, VerifierError, parse
from replan.verifiers.verifier import Request, load_verifiers
from tests.verifiers.tiny import HEADS, QUESTION, TOKENIZER, largest_error, requests, tiny

CPU = torch.device("cpu")


def save(network, folder, **config):
    network.save_pretrained(folder)
    TOKENIZER.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | config))
    return str(folder)


def test_the_setting_is_a_model_or_pairs_or_a_file(tmp_path):
    assert parse("owner/model") == {"default": ModelSpec("owner/model")}
    assert parse("a=x, b=./y") == {"a": ModelSpec("x"), "b": ModelSpec("./y")}
    (file := tmp_path / "v.toml").write_text('[a]\nmodel="x"\ncombine="last"\n[b]\nmembers=["a"]\ncombine="mean"')
    assert parse(str(file)) == {"a": ModelSpec("x", combine="last"), "b": EnsembleSpec(["a"], "mean")}
    for setting in ("x,y", "a=x,a=y", "a=", "missing.toml"):
        with pytest.raises(VerifierError):
            parse(setting)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "defines no verifier"),
        ("[a", "cannot be read"),
        ('model="x"', "must be a table"),
        ('[a]\nmodel="x"\ntrust_remote_code=true', "unknown key"),
        ('[a]\nmodel="x"\nmax_length=0', "max_length cannot be 0"),
        ('[a]\nmodel="x"\ncombine="mean"', "minimum, product, last"),
        ('[a]\nmembers=["a"]', "defined above"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (file := tmp_path / "v.toml").write_text(text)
    with pytest.raises(VerifierError, match=cause):
        parse(str(file))


@pytest.mark.parametrize("head", HEADS)
def test_a_folder_is_served_as_the_kind_that_its_head_is(tmp_path, head):
    network = tiny(head=head)
    verifiers = load_verifiers({"mine": ModelSpec(save(network, tmp_path), question=QUESTION)}, CPU)
    assert largest_error(network, verifiers["mine"], requests(0, 1)) < 1e-4


def test_a_model_with_no_trained_head_is_refused(tmp_path):
    folder = save(tiny(head="CausalLM"), tmp_path, architectures=["LlamaForSequenceClassification"])
    with pytest.raises(VerifierError, match="scores would be random"):
        load_verifiers(parse(folder), CPU)


def test_pickled_weights_are_refused(tmp_path):
    folder = save(network := tiny(), tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(VerifierError, match="pickle"):
        load_verifiers(parse(folder), CPU)
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"score.weight": "pytorch_model.bin"}}')
    with pytest.raises(VerifierError, match="pickle"):
        load_verifiers(parse(folder), CPU)


def test_a_models_own_code_and_kernels_are_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    with pytest.raises(VerifierError, match="custom code"):
        load_verifiers(parse(save(tiny(), tmp_path, auto_map=code, model_type="own")), CPU)
    folder = save(tiny(), tmp_path, auto_map=code, attn_implementation="not-an-implementation")
    assert load_verifiers(parse(folder), CPU)["default"].score([Request("w1", ["w2"])])[0].scores[0]
    assert not (tmp_path / "ran").exists()
