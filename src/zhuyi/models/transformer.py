"""The Transformer: an encoder and a decoder made of attention, with no recurrence."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import cast

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from zhuyi.attention.layers import Cache, CrossAttention, KeysAndValues, SelfAttention, causal_mask
from zhuyi.attention.positions import (
    LearnedPositions,
    Positions,
    RelativePositions,
    RotaryPositions,
    SinusoidalPositions,
)
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import TransformerConfig
from zhuyi.models.network import Dropout, Network, Rows
from zhuyi.text.vocabulary import PAD

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": nn.functional.gelu,
    "gelu_tanh": partial(nn.functional.gelu, approximate="tanh"),
    "silu": nn.functional.silu,
}


def _build_norm(config: TransformerConfig) -> nn.Module:
    return (nn.RMSNorm if config.norm == "rms" else nn.LayerNorm)(config.width, eps=config.norm_epsilon)


def _build_heads[Heads: (SelfAttention, CrossAttention)](kind: type[Heads], config: TransformerConfig) -> Heads:
    return kind(config.width, config.heads, head_dim=config.head_width, score=config.score, projection_bias=config.bias)


class Residual(nn.Module):
    """A sublayer adds to what is there, and does not replace it."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.norm, self.norm_first = _build_norm(config), config.norm_first
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.norm_first:
            return x + self.dropout(sublayer(self.norm(x)))
        return self.norm(x + self.dropout(sublayer(x)))


class FeedForward(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.expand = nn.Linear(config.width, config.feed_forward, bias=config.bias)
        self.gated = nn.Linear(config.width, config.feed_forward, bias=config.bias) if config.gated else None
        self.output = nn.Linear(config.feed_forward, config.width, bias=config.bias)
        self.activation = _ACTIVATIONS[config.activation]

    def forward(self, x: Tensor) -> Tensor:
        flat = x.flatten(0, -2)  # Changing a view in place would make autograd copy the whole gradient.
        hidden = self.activation(self.expand(flat))
        return self.output(hidden if self.gated is None else hidden * self.gated(flat)).view(x.shape)


class EncoderLayer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.self_attention = _build_heads(SelfAttention, config)
        self.feed_forward = FeedForward(config)
        self.residuals = nn.ModuleList(Residual(config) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor, scheme: Positions | None, positions: Tensor) -> Tensor:
        x = self.residuals[0](x, lambda x: self.self_attention(x, mask, scheme, positions))
        return self.residuals[1](x, self.feed_forward)


class DecoderLayer(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.self_attention = _build_heads(SelfAttention, config)
        self.cross_attention = _build_heads(CrossAttention, config)
        self.feed_forward = FeedForward(config)
        self.residuals = nn.ModuleList(Residual(config) for _ in range(3))

    def forward(
        self,
        x: Tensor,
        mask: Tensor,
        scheme: Positions | None,
        positions: Tensor,
        source: Tensor | KeysAndValues,
        source_mask: Tensor,
        cache: Cache | None = None,
    ) -> Tensor:
        x = self.residuals[0](x, lambda x: self.self_attention(x, mask, scheme, positions, cache))
        x = self.residuals[1](x, lambda x: self.cross_attention(x, source, source_mask))
        return self.residuals[2](x, self.feed_forward)


@dataclass
class TransformerState:
    """What decoding remembers. A sentence's beams are its query positions, and share its keys.

    Step t of beam b fills slot `t * beam + b` of the cache. When the search reorders the beams the
    cache stays as it is, and only `ancestry`, the mask of the slots on each beam's path, moves.
    """

    source: list[KeysAndValues]
    source_mask: Bool[Tensor, "sentences 1 source_length"]
    cache: list[KeysAndValues]
    ancestry: Bool[Tensor, "sentences beam slots"]

    def __post_init__(self) -> None:
        _, beam, slots = self.ancestry.shape
        self.first_slots = torch.arange(beam, device=self.ancestry.device)
        self.slot_positions = torch.arange(slots, device=self.ancestry.device) // beam

    def follow(self, parents: Int[Tensor, "sentences beam"]) -> None:
        self.ancestry.copy_(self.ancestry.gather(1, parents.unsqueeze(-1).expand_as(self.ancestry)))

    def keep(self, sentences: Tensor) -> TransformerState:
        def select(layers: list[KeysAndValues]) -> list[KeysAndValues]:
            return [KeysAndValues(*(each.index_select(0, sentences) for each in layer)) for layer in layers]

        return TransformerState(
            select(self.source), self.source_mask[sentences], select(self.cache), self.ancestry[sentences]
        )

    def reserve(self, steps: int) -> TransformerState:
        def extend(tensor: Tensor, dim: int) -> Tensor:
            shape = list(tensor.shape)
            shape[dim] = steps * self.ancestry.shape[1]
            extended = tensor.new_zeros(shape)
            extended.narrow(dim, 0, tensor.shape[dim]).copy_(tensor)
            return extended

        cache = [KeysAndValues(extend(keys, -2), extend(values, -2)) for keys, values in self.cache]
        return TransformerState(self.source, self.source_mask, cache, extend(self.ancestry, -1))


class Transformer(Network):
    """`positions` is your own scheme, for a config whose `positions` is "custom"."""

    packs_sentences = True

    def __init__(self, config: TransformerConfig, positions: nn.Module | None = None) -> None:
        super().__init__(config, config.width)
        self.source_positions = _position_scheme(config, positions, bidirectional=True)
        self.target_positions = _position_scheme(config, positions, bidirectional=False)
        self.encoder = nn.ModuleList(EncoderLayer(config) for _ in range(config.encoder_layers))
        self.decoder = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.encoder_norm, self.decoder_norm = (
            _build_norm(config) if config.norm_first else nn.Identity() for _ in range(2)
        )
        self.embedding_scale = self.embedding_scale if config.scale_embedding else 1.0
        self.last_position = config.max_length - 1  # A replayed search may take a few idle steps past it.
        self.output_scale = config.width**-0.5 if config.scale_output else 1.0
        self.untied_output = None if config.tied_output else nn.Embedding(config.target_vocab_size, config.width)
        self.output_bias = torch.zeros(config.target_vocab_size) if config.output_bias else None
        if self.device.type != "meta":  # There, weights are about to be loaded.
            self._initialize()

    @property
    def output_weight(self) -> Float[Tensor, "target_vocab width"]:
        return super().output_weight if self.untied_output is None else self.untied_output.weight

    def _initialize(self) -> None:
        for module in self.modules():
            # Each layer starts by adding nothing, which lets training start at a high rate.
            if isinstance(module, SelfAttention | CrossAttention | FeedForward):
                nn.init.zeros_(module.output.weight)
        # The last state is then still the input piece's own vector, so the decoder would start out
        # sure of repeating it. Flipping half the signs removes that likeness.
        if isinstance(self.decoder_norm, nn.LayerNorm):
            gain = self.decoder_norm.weight.data
            gain[torch.randperm(len(gain))[: len(gain) // 2]] = -1

    def encode(self, source: Rows) -> Float[Tensor, "rows source_length width"]:
        x = self.dropout(self.source_positions(self.embed(source.tokens), source.position))
        mask = source.may_see(source)
        for layer in self.encoder:
            x = layer(x, mask, _inside_attention(self.source_positions), source.position)
        return self.encoder_norm(x)

    def forward(self, source: Rows, target: Rows) -> Float[Tensor, "rows target_length width"]:
        encoded, source_mask = self.encode(source), target.may_see(source)
        x = self.dropout(self.target_positions(self.embed(target.tokens), target.position))
        mask = target.may_see(target) & causal_mask(x.shape[1], x.device)
        for layer in self.decoder:
            x = layer(x, mask, _inside_attention(self.target_positions), target.position, encoded, source_mask)
        return self.decoder_norm(x) * self.output_scale

    def start(self, source: Int[Tensor, "sentences source_length"], beam: int) -> TransformerState:
        encoded = self.encode(Rows.one_per_row(source))
        projected = [cast(DecoderLayer, layer).cross_attention.project(encoded) for layer in self.decoder]
        empty = [KeysAndValues(keys[:, :, :0], values[:, :, :0]) for keys, values in projected]
        ancestry = source.new_zeros(len(source), beam, 0, dtype=torch.bool)
        return TransformerState(projected, (source != PAD).unsqueeze(1), empty, ancestry)

    def read(
        self, state: TransformerState, tokens: Int[Tensor, "sentences beam"], position: Int[Tensor, ""]
    ) -> Float[Tensor, "sentences beam width"]:
        beam, alive = tokens.shape[1], (tokens != PAD).unsqueeze(-1)
        slots, positions = (
            state.first_slots.add(position, alpha=beam),
            position.clamp(max=self.last_position).expand(1, beam),
        )
        mask = state.ancestry.scatter_(2, slots.view(1, beam, 1).expand_as(alive), True).logical_and_(alive)
        x, scheme = self.target_positions(self.embed(tokens), positions), _inside_attention(self.target_positions)
        for layer, source, stored in zip(self.decoder, state.source, state.cache, strict=True):
            x = layer(x, mask, scheme, positions, source, state.source_mask, Cache(stored, slots, state.slot_positions))
        return self.decoder_norm(x) * self.output_scale


def _position_scheme(config: TransformerConfig, custom: nn.Module | None, bidirectional: bool) -> nn.Module:
    if (config.positions == "custom") != (custom is not None):
        raise ZhuyiError("Custom positions need your module, and other schemes take none: see positions= in Python.")
    match config.positions:
        case "sinusoidal":
            return SinusoidalPositions(
                config.width,
                config.position_base,
                interleaved=config.interleaved_sinusoids,
                first=config.first_position,
            )
        case "learned":
            return LearnedPositions(config.width, config.max_length)
        case "rotary":
            return RotaryPositions(config.width // config.heads, config.position_base)
        case "relative":
            return RelativePositions(config.heads, config.relative_buckets, config.relative_distance, bidirectional)
    return Positions() if custom is None else deepcopy(custom)


def _inside_attention(scheme: nn.Module) -> Positions | None:
    """A module that is no `Positions` only adds to the input."""
    return scheme if isinstance(scheme, Positions) else None
