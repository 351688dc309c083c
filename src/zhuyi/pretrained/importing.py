"""From a Hugging Face folder to a model, and the weights back under their old names."""

from pathlib import Path

import torch
from torch import Tensor

from zhuyi.errors import ZhuyiError
from zhuyi.models.config import ModelConfig, TransformerConfig, parse
from zhuyi.models.layout import CONFIG, read_json
from zhuyi.models.model import Model, network_with, weight_names
from zhuyi.models.unread import numbers
from zhuyi.pretrained.families import FAMILIES, Family, Settings, family_of
from zhuyi.pretrained.weights import read_weights
from zhuyi.text.imported_tokenizers import read_imported_tokenizer

# These models accept 512 pieces, but learned from single sentences and skip parts of longer texts.
_LONGEST_SOURCE = 96


def import_model(folder: Path, dtype: torch.dtype = torch.float32) -> Model:
    theirs = read_json(folder / CONFIG)
    name = family_of(theirs, str(folder))
    family = FAMILIES[name]
    try:
        settings = family.settings(theirs) | {
            "vocab_size": theirs["vocab_size"],
            "target_vocab_size": theirs["vocab_size"],
        }
    except (KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise ZhuyiError(f"{folder / CONFIG} lacks a setting, or has one of the wrong kind: {error}") from error
    network = parse(TransformerConfig, settings, str(folder / CONFIG))
    tokenizer = read_imported_tokenizer(folder, name)
    stored = _complete(read_weights(folder, dtype), family, network)
    network = network.model_copy(update={"tied_output": _is_output_tied(theirs, stored, family)})
    try:
        weights = {ours: stored[family.name_of(ours, network)] for ours in weight_names(network)}
        built = network_with(weights, network)
    except (KeyError, RuntimeError) as error:
        raise ZhuyiError(
            f"The weights in {folder} do not fit its {CONFIG}: {str(error).splitlines()[-1].strip()}"
        ) from error
    source, target = tokenizer.languages
    longest = min(_LONGEST_SOURCE, network.max_length // 2)
    fields = {"family": name, "source": source, "target": target, "longest_source": longest, "network": network}
    return Model(parse(ModelConfig, fields), tokenizer, built)


def original_weights(model: Model) -> dict[str, Tensor]:
    """The weights of an imported model under its family's names."""
    network = model.config.network
    assert model.config.family
    assert isinstance(network, TransformerConfig)
    return {
        FAMILIES[model.config.family].name_of(ours, network): tensor.unsqueeze(0) if ours == "output_bias" else tensor
        for ours, tensor in model.network.state_dict().items()
    }


def _is_output_tied(config: Settings, stored: dict[str, Tensor], family: Family) -> bool:
    """Some Marian checkpoints tie the output layer in their config, yet hold an untrained `lm_head.weight`."""
    # transformers 5 writes tie_word_embeddings=True for every T5, and marks an untied one by scale_decoder_outputs.
    if config.get("tie_word_embeddings", True) and config.get("scale_decoder_outputs", True):
        return True
    embedding = stored.get(f"{family.prefix}shared.weight")
    output = stored.get("lm_head.weight")
    return output is None or embedding is None or output is embedding or numbers(output).equal(numbers(embedding))


def _complete(stored: dict[str, Tensor], family: Family, network: TransformerConfig) -> dict[str, Tensor]:
    """Files keep only one of the names of a shared table, and not always the same one."""
    names = [f"{family.prefix}{name}.weight" for name in ("shared", "encoder.embed_tokens", "decoder.embed_tokens")]
    if found := next((name for name in (*names, "lm_head.weight") if name in stored), None):
        stored[names[0]] = stored[found]
        no_bias = torch.zeros(network.vocab_size, dtype=stored[found].dtype)
        stored["final_logits_bias"] = numbers(stored.get("final_logits_bias", no_bias)).flatten()
    return stored
