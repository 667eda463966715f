"""Real architectures with random weights, and a tokenizer for them: good for timing and arithmetic, and no more."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

WORDS = [f"w{number}" for number in range(500)]
_VOCABULARY = ["<pad>", "<unknown>", "\n", "Yes", "No", *WORDS]


def word_tokenizer():
    """Each word, and each line break, is one token."""
    words = Tokenizer(models.WordLevel({word: id for id, word in enumerate(_VOCABULARY)}, "<unknown>"))
    splits = [pre_tokenizers.Split(" ", "removed"), pre_tokenizers.Split("\n", "isolated")]
    words.pre_tokenizer = pre_tokenizers.Sequence(splits)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", model_input_names=["input_ids", "attention_mask"]
    )


def text(chance, tokens):
    return " ".join(chance.choices(WORDS, k=tokens))


def random_network(architecture, head="SequenceClassification", device="cpu", seed=0, **sizes):
    tokens = {"vocab_size": len(_VOCABULARY), "pad_token_id": 0, "bos_token_id": None, "eos_token_id": None}
    config = transformers.AutoConfig.for_model(architecture, **(tokens | sizes))
    config.use_cache = False
    torch.manual_seed(seed)
    with torch.device(device):
        return getattr(transformers, f"AutoModelFor{head}").from_config(config).eval()


def twin(network):
    """Another model over the very same tensors, as a verifier changes the attention of the one that it is given."""
    with torch.device("meta"):
        other = type(network)(type(network.config).from_dict(network.config.to_dict()))
    other.load_state_dict(network.state_dict(), assign=True)
    for name, buffer in network.named_buffers():
        owner, _, leaf = name.rpartition(".")
        setattr(other.get_submodule(owner), leaf, buffer)
    return other.eval()
