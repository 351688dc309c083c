"""Opening any text model through `transformers`, for the explainer and for a classifier's token vectors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from zhuyi.errors import ZhuyiError
from zhuyi.models.model import without_memory
from zhuyi.models.unread import numbers
from zhuyi.pretrained.hub import fetch_text_model
from zhuyi.pretrained.legacy_checkpoint import is_legacy_checkpoint
from zhuyi.pretrained.weight_files import list_weight_files
from zhuyi.pretrained.weights import read_weights


def load_pretrained(name: str) -> tuple[Any, Any]:
    """Return the model and the tokenizer of a directory or a Hub name. No code from their files is run."""
    model_directory = Path(name) if Path(name).is_dir() else fetch_text_model(name)
    with quietly():
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory, trust_remote_code=False)
            if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
                raise OSError("it has no tokenizer files")
            model = _load_model(model_directory)
        except (OSError, ValueError) as error:
            raise ZhuyiError(f"Could not load {name} as a text model: {str(error).strip().splitlines()[0]}") from error
    model.name_or_path = name  # The page's title, in place of the cache directory.
    return model, tokenizer


def _load_model(model_directory: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(model_directory, trust_remote_code=False)
    auto_class: Any = transformers.AutoModel
    if getattr(config, "is_encoder_decoder", False):
        auto_class = transformers.AutoModelForSeq2SeqLM
    elif any(name.endswith(("CausalLM", "LMHeadModel")) for name in config.architectures or []):
        auto_class = transformers.AutoModelForCausalLM
    if not any(map(is_legacy_checkpoint, list_weight_files(model_directory))):
        return auto_class.from_pretrained(model_directory, dtype=torch.float32, trust_remote_code=False)
    # transformers cannot read this format safely, and an auto class does not accept a state dict.
    with without_memory():
        model_class = type(auto_class.from_config(config, trust_remote_code=False))
    state_dict = {name: numbers(tensor) for name, tensor in read_weights(model_directory, torch.float32).items()}
    return model_class.from_pretrained(None, config=config, state_dict=state_dict, dtype=torch.float32)


@contextmanager
def quietly() -> Iterator[None]:
    """The library warns of unused heads and of settings that it cannot change. Neither matters here."""
    before = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        transformers.logging.set_verbosity(before)
