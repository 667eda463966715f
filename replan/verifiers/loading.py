"""Opening a model. Only settings, a vocabulary and safetensors are read: never a model's own code, nor a pickle."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from huggingface_hub import snapshot_download

from replan.verifiers.specs import VerifierError

Kind = Literal["outcome", "token_head", "yes_no"]

_CLASSES: dict[Kind, Any] = {
    "outcome": transformers.AutoModelForSequenceClassification,
    "token_head": transformers.AutoModelForTokenClassification,
    "yes_no": transformers.AutoModelForCausalLM,
}
_ENDINGS: dict[str, Kind] = {
    "ForSequenceClassification": "outcome",
    "ForTokenClassification": "token_head",
    "ForCausalLM": "yes_no",
    "LMHeadModel": "yes_no",
}
_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_dtype(device: torch.device) -> torch.dtype:
    has_bfloat16 = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.bfloat16 if has_bfloat16 else torch.float32


def kind_of(architecture: str) -> Kind:
    for ending, kind in _ENDINGS.items():
        if architecture.endswith(ending):
            return kind
    raise VerifierError(f"a {architecture} has no head that scores. `replan verifier train --base` can give it one.")


def longest_input(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or 8192
    padding = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", None)
    unusable = 0 if padding is None else padding + 1  # RoBERTa and its kin count positions from there
    return int(min(positions - unusable, tokenizer.model_max_length))


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Whatever is wrong with a model's files, from whichever library, becomes an error that names the model."""
    try:
        yield
    except Exception as error:
        raise VerifierError(f"The model {name} cannot be used: {error}") from error


def _folder(name: str) -> Path:
    if (path := Path(name).expanduser()).is_dir():
        return path
    if name.startswith(("/", ".", "~")):
        raise VerifierError("there is no such folder.")
    return Path(snapshot_download(name, allow_patterns=_FILES, ignore_patterns=["*/*"]))


def _config(folder: Path) -> Any:
    config: Any = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    weights = ["model.safetensors"]
    if (index := folder / "model.safetensors.index.json").exists():
        weights = list(json.loads(index.read_bytes())["weight_map"].values())
    is_plain = all(name.endswith(".safetensors") and (folder / name).exists() for name in weights)
    if not is_plain or hasattr(config, "transformers_weights") or (folder / "adapter_config.json").exists():
        raise VerifierError("its weights are not in model.safetensors or shards of it. A pickle is never loaded.")
    if hasattr(config, "quantization_config"):
        raise VerifierError("it is quantized. Name its unquantized weights.")
    # Either could name a kernel on the hub, which is code.
    config._attn_implementation = config._experts_implementation = None
    config.use_cache = False
    return config


def _open(folder: Path, kind: Kind, config: Any, **options: Any) -> tuple[Any, Any, set[str]]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model, report = _CLASSES[kind].from_pretrained(
        folder, config=config, trust_remote_code=False, use_safetensors=True, output_loading_info=True, **options
    )
    return model, tokenizer, set(report["missing_keys"])


def load(name: str, device: torch.device) -> tuple[Any, Any]:
    """A model that scores as it is, and its tokenizer."""
    config = _config(folder := _folder(name))
    kind = kind_of((config.architectures or ["model of no stated architecture"])[0])
    model, tokenizer, missing = _open(folder, kind, config, dtype=best_dtype(device))
    if missing:
        raise VerifierError(f"its files lack weights, such as {min(missing)}, so its scores would be random.")
    return model.to(device), tokenizer


def load_to_train(name: str, device: torch.device) -> tuple[Any, Any]:
    """Any model, under a head with one output, which is new unless the model had such a head."""
    config = _config(folder := _folder(name))
    config.num_labels = 1
    model, tokenizer, _ = _open(folder, "outcome", config, dtype=torch.float32, ignore_mismatched_sizes=True)
    return model.to(device), tokenizer
