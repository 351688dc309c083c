"""Token vectors from a Hugging Face encoder, such as BERT."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from zhuyi.errors import ZhuyiError, needs_extra
from zhuyi.text.units import unit_places

with needs_extra("hf"):
    import transformers

    from zhuyi.pretrained.any_model import load_pretrained

_WINDOW = 254  # Pieces that the encoder reads at once. A longer text is read in several windows.


class Encoder(nn.Module):
    def __init__(self, model: Any, tokenizer_json: str) -> None:
        super().__init__()
        self.model, self.width, self.tokenizer_json = model, model.config.hidden_size, tokenizer_json
        self.window = min(_WINDOW, getattr(model.config, "max_position_embeddings", 512) - 4)
        self.tokenizer = tokenizers.Tokenizer.from_str(tokenizer_json)
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        marked = self.tokenizer.encode("a")
        own = [place for place, is_mark in enumerate(marked.special_tokens_mask) if not is_mark]
        self.opening, self.closing = marked.ids[: own[0]], marked.ids[own[-1] + 1 :]
        # Most of the table is never seen in training, and would fall out of step with the rest.
        for unlearned in filter(None, (model.get_input_embeddings(), getattr(model, "pooler", None))):
            unlearned.requires_grad_(False)

    @classmethod
    def pretrained(cls, name: str) -> Encoder:
        model, tokenizer = load_pretrained(name)
        if getattr(model.config, "is_encoder_decoder", False) or not hasattr(tokenizer, "backend_tokenizer"):
            raise ZhuyiError(f"{name} is not a text encoder. Give one such as distilbert/distilbert-base-uncased.")
        return cls(model.base_model, tokenizer.backend_tokenizer.to_str())

    @classmethod
    def outline(cls, settings: dict[str, Any], tokenizer_json: str) -> Encoder:
        """With weights that are still to be loaded."""
        config = transformers.AutoConfig.for_model(**settings)
        return cls(transformers.AutoModel.from_config(config, trust_remote_code=False), tokenizer_json)

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in json.loads(self.model.config.to_json_string()).items() if name[0] != "_"}

    def pieces(self, texts: Sequence[str]) -> tuple[Tensor, ...]:
        """The arguments of `forward`."""
        windows: list[Tensor] = []
        firsts, of_windows = [], []
        for text in texts:
            encoded = self.tokenizer.encode(text, add_special_tokens=False)
            ends, starts = [end for _, end in encoded.offsets], [start for start, _ in unit_places(text)]
            first = torch.from_numpy(np.searchsorted(ends, starts, "right").clip(max=max(0, len(ends) - 1)))
            of_windows.append(len(windows) + first // self.window)
            firsts.append((len(self.opening) + first % self.window) * bool(ends))
            ids = encoded.ids or self.closing[:1] or [0]
            windows += [
                torch.tensor([*self.opening, *ids[start : start + self.window], *self.closing])
                for start in range(0, len(ids), self.window)
            ]
        masks = [torch.ones_like(window) for window in windows]
        return tuple(pad_sequence(each, batch_first=True) for each in (windows, masks, of_windows, firsts))

    def forward(self, windows: Tensor, mask: Tensor, window_of_unit: Tensor, place_of_unit: Tensor) -> Tensor:
        """The state at each unit's first piece."""
        return self.model(input_ids=windows, attention_mask=mask).last_hidden_state[window_of_unit, place_of_unit]
