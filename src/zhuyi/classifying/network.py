"""The classifier: one learned query attends over a text's units, whose values are scores for the labels."""

from typing import NamedTuple, cast

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn.functional import embedding, one_hot, relu

from zhuyi.attention.layers import Attention
from zhuyi.classifying.features import FEATURES
from zhuyi.models.config import ClassifierConfig

COMMON_UNITS = 300
"""So many have a vector of their own. They are the ones that give context."""
_SMOOTHING = 2.0
_GATE_RANGE, _FIRST_GATE = 0.3, 0.15
_FEATURE_DROPOUT = 0.5  # Unless dropout is off.


class Inputs(NamedTuple):
    rows: Int[Tensor, "texts units features"]
    """Each feature's row in the network's tables; 0 for one it does not know."""
    written: Float[Tensor, "texts units labels"]
    """The lexicon's values."""
    factor: Float[Tensor, "texts units"]
    focus: Float[Tensor, "texts units"]
    real: Bool[Tensor, "texts units"]
    pieces: tuple[Tensor, ...] = ()
    """For an encoder: see `Encoder.forward`."""


class Evidence(NamedTuple):
    """What is attended to."""

    query: Float[Tensor, "1 width"]
    keys: Float[Tensor, "texts units width"]
    values: Float[Tensor, "texts units labels"]
    bias: Float[Tensor, "texts units"]
    real: Bool[Tensor, "texts units"]

    def arguments(self) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """For an `Attention` layer with the dot score."""
        return self.query, self.keys, self.values, self.real.unsqueeze(1), self.bias.unsqueeze(1)


class ClassifierNetwork(nn.Module):
    """A unit's value comes from counts: how much more often its features occur with each label than with the others.

    A small network reads the context. It gives each unit a key, and decides how far to trust each count.
    It never sees which label a count favours, so it cannot smuggle a verdict from one unit to another.
    """

    hashes: Tensor
    counts: Tensor
    common: Tensor
    label_shares: Tensor

    def __init__(self, config: ClassifierConfig, encoder: nn.Module | None = None) -> None:
        super().__init__()
        labels, width, rows = len(config.labels), config.width, config.features + 1
        self.register_buffer("hashes", torch.zeros(config.features, dtype=torch.int64))
        self.register_buffer("counts", torch.zeros(rows, labels))
        self.register_buffer("common", torch.zeros(rows, dtype=torch.int32))
        self.register_buffer("label_shares", torch.zeros(labels))
        self.corrections = nn.Parameter(torch.zeros(rows, labels))
        self.embedding = nn.Embedding(COMMON_UNITS + 1, width)
        self.from_evidence = nn.Linear(2 * FEATURES + 5, width)
        self.neighbours = nn.Conv1d(width, width, 5, padding=2)
        self.gates = nn.Linear(width, FEATURES + 2)
        self.query = nn.Parameter(torch.zeros(1, width))
        self.attention, self.dropout, self.encoder = Attention("dot"), nn.Dropout(config.dropout), encoder
        nn.init.normal_(self.embedding.weight, std=0.1)
        starting_at_zero = [self.gates]
        if encoder:
            self.from_encoder = nn.Linear(cast(int, encoder.width), width + labels)
            starting_at_zero.append(self.from_encoder)
        for weight in nn.ModuleList(starting_at_zero).parameters():
            nn.init.zeros_(weight)

    def forward(self, inputs: Inputs, labels: Tensor | None = None) -> Float[Tensor, "texts labels"]:
        """The logits: the weighted sum of the values, and nothing else."""
        return self.attention(*self.evidence(inputs, labels).arguments()).squeeze(1)

    def evidence(self, inputs: Inputs, labels: Tensor | None = None) -> Evidence:
        """Give the `labels` of texts that were counted. Each is taken out of the counts, and is then as good as new."""
        rows, written, factor, focus, real, pieces = inputs
        counts = self.counts[rows]
        if labels is not None:
            counts = (counts - one_hot(labels, counts.shape[-1])[:, None, None]).clamp(min=0)
        leaning = (counts / self.label_shares + _SMOOTHING).log()
        leaning = leaning - leaning.mean(-1, keepdim=True)
        seen, strength = counts.sum(-1), leaning.abs().amax(-1)
        length = real.sum(1, keepdim=True).clamp(min=1)
        agreement = (2 * written * leaning[:, :, 0]).sum(-1).tanh()
        cues = torch.stack([2 * written.abs().amax(-1), factor, focus, real.cumsum(1) / length, agreement], -1)

        keys = self.from_evidence(torch.cat([seen.log1p() / 4, strength, cues], -1))
        keys, values = keys + self.embedding(self.common[rows[..., 0]].long()), torch.zeros_like(written)
        if self.encoder:
            added, values = self.from_encoder(self.dropout(self.encoder(*pieces))).split(
                [keys.shape[-1], values.shape[-1]], -1
            )
            keys = keys + added
        keys = relu(keys) * real.unsqueeze(-1)
        keys = self.dropout(keys + relu(self.neighbours(self.dropout(keys).mT).mT))

        trust, as_written, as_read = (_GATE_RANGE * self.gates(keys)).split([FEATURES, 1, 1], -1)
        correction_size = nn.functional.dropout(
            strength.clamp(max=2) * (seen > 0), _FEATURE_DROPOUT, self.training and self.dropout.p > 0
        )
        values = values + ((trust + _FIRST_GATE).unsqueeze(-1) * leaning).sum(2)
        values = values + (correction_size.unsqueeze(-1) * embedding(rows, self.corrections)).sum(2)
        values = values + (as_written + (as_read + 0.5) * factor.unsqueeze(-1)) * written
        # A weighted sum is a mean. Scaled so, a long text gives a surer verdict than a short one.
        return Evidence(_GATE_RANGE * self.query, keys, values * length.sqrt().unsqueeze(-1), focus.log() / 2, real)
