"""What the training loop needs of a network, and the parts that both translators share."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from zhuyi.models.config import NetworkConfig
from zhuyi.text.vocabulary import PAD


def padded(sentences: Sequence[Sequence[int]], device: torch.device, length: int = 0) -> Int[Tensor, "rows length"]:
    lengths = np.fromiter(map(len, sentences), np.int64)
    tokens = np.full((len(lengths), max(length, int(lengths.max()))), PAD)
    tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = list(chain.from_iterable(sentences))
    return torch.from_numpy(tokens).to(device)


class Rows(NamedTuple):
    """Sentences laid end to end in rows of one length, with padding after the last of each row."""

    tokens: Int[Tensor, "rows length"]
    sentence: Int[Tensor, "rows length"]  # Which sentence a token belongs to; 0 for padding.
    position: Int[Tensor, "rows length"]  # Its place in that sentence.

    @classmethod
    def one_per_row(cls, tokens: Tensor) -> Rows:
        position = torch.arange(tokens.shape[1], device=tokens.device).expand_as(tokens)
        return cls(tokens, (tokens != PAD).long(), position)

    @classmethod
    def padded(cls, sentences: Sequence[Sequence[int]], device: torch.device) -> Rows:
        return cls.one_per_row(padded(sentences, device))

    def may_see(self, other: Rows) -> Bool[Tensor, "rows length other_length"]:
        """The mask that keeps attention inside each sentence pair. Padding sees nothing."""
        return self.sentence.masked_fill(self.sentence == 0, -1).unsqueeze(-1) == other.sentence.unsqueeze(-2)


class Dropout(nn.Dropout):
    """On a CPU, PyTorch's dropout spends its time drawing numbers. This gets four from each draw."""

    generator: torch.Generator | None = None

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        draws = torch.empty(math.ceil(input.numel() / 4), dtype=torch.int64).random_(
            -(2**63), None, generator=self.generator
        )
        uniform = draws.view(torch.int16)[: input.numel()].view(input.shape)
        kept = uniform >= int(self.p * 2**16) - 2**15
        return input * kept.to(input.dtype).div_(1 - self.p)


class Network(nn.Module):
    """An encoder-decoder with one table of vectors for source pieces, target pieces and predictions.

    `forward(source, target)` gives the state that predicts each next piece, for training.
    `start` and `read` give the same states one at a time, for the search.
    """

    packs_sentences: ClassVar[bool]
    """Whether `forward` takes several sentences in a row."""
    output_bias: Tensor | None

    def __init__(self, config: NetworkConfig, embedding_width: int) -> None:
        super().__init__()
        self.target_vocab_size = config.target_vocab_size
        self.embedding = nn.Embedding(config.vocab_size, embedding_width)
        self.embedding_scale = math.sqrt(embedding_width)
        self.dropout = Dropout(config.dropout)
        self.register_buffer("output_bias", None)
        nn.init.normal_(self.embedding.weight, std=embedding_width**-0.5)

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    @property
    def output_weight(self) -> Float[Tensor, "target_vocab width"]:
        """Pieces of the source language alone are never written, so they are not scored."""
        return self.embedding.weight[: self.target_vocab_size]

    def embed(self, tokens: Int[Tensor, "*shape"]) -> Float[Tensor, "*shape width"]:
        return self.embedding(tokens.clamp(min=0)) * self.embedding_scale  # Any vector will do for padding.

    def logits(self, states: Float[Tensor, "*shape width"]) -> Float[Tensor, "*shape target_vocab"]:
        return nn.functional.linear(states, self.output_weight, self.output_bias)
