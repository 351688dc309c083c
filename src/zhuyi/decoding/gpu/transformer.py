"""A Transformer's `start` and `step` in eight kernels a layer."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
import triton
import triton.language as tl
from jaxtyping import Float, Int
from torch import Tensor, nn

from zhuyi.decoding.gpu.attention import attend
from zhuyi.decoding.gpu.linear import ALIGNMENT, Linear
from zhuyi.decoding.tables import bias_by_distance, position_table
from zhuyi.models.config import TransformerConfig
from zhuyi.models.transformer import Transformer
from zhuyi.text.vocabulary import PAD


@dataclass
class FusedState:
    """The cache is never reordered. A beam's path says which beam held its ancestor at each step."""

    source: Float[Tensor, "sentences source_length layers keys_and_values"]
    lengths: Int[Tensor, " sentences"]
    cache: Float[Tensor, "layers steps sentences beam queries_keys_and_values"]
    paths: Int[Tensor, "sentences beam steps"]

    def follow(self, parents: Tensor) -> None:
        self.paths.copy_(self.paths.gather(1, parents.unsqueeze(-1).expand_as(self.paths)))

    def keep(self, sentences: Tensor) -> FusedState:
        cache = self.cache.index_select(2, sentences)
        return FusedState(self.source[sentences], self.lengths[sentences], cache, self.paths[sentences])

    def reserve(self, steps: int) -> FusedState:
        layers, filled, *rest = self.cache.shape
        cache = self.cache.new_empty(layers, steps, *rest)
        cache[:, :filled] = self.cache
        return replace(self, cache=cache, paths=nn.functional.pad(self.paths, (0, steps - filled)))


class FusedTransformer:
    """A decoder for the search."""

    @staticmethod
    def fits(config: TransformerConfig) -> bool:
        head_width = config.width_per_head
        is_aligned = all(width % ALIGNMENT == 0 for width in (config.width, config.feed_forward, head_width))
        return is_aligned and head_width.bit_count() == 1 and config.positions not in ("rotary", "custom")

    @torch.no_grad()
    def __init__(self, network: Transformer, config: TransformerConfig, dtype: torch.dtype) -> None:
        # bfloat16 has too few digits for the sum of all the layers.
        self.sum_dtype = torch.float32 if dtype == torch.bfloat16 else dtype
        self.embedding, self.embedding_scale = network.embedding.weight.detach(), network.embedding_scale
        self.encoder, self.decoder = (
            [_Layer(layer, config, dtype, self.sum_dtype) for layer in stack]
            for stack in (network.encoder, network.decoder)
        )
        schemes = (network.source_positions, network.target_positions)
        self.source_table, self.target_table = (position_table(each, config, network.device) for each in schemes)
        self.source_bias, self.target_bias = (bias_by_distance(each, config, network.device) for each in schemes)
        crosses: list[Any] = [layer.cross_attention for layer in network.decoder]
        projections = [each for cross in crosses for each in (cross.key, cross.value)]
        self.project = Linear.of(projections, dtype, network.encoder_norm)
        output = network.output_weight * network.output_scale
        self.logits = Linear(output, network.output_bias, dtype, network.decoder_norm)
        self.bytes_per_slot = len(self.decoder) * self.decoder[0].own.weight[:, 0].nbytes

    def start(self, source: Tensor, beam: int) -> FusedState:
        x, lengths = self._embed(source, self.source_table), (source != PAD).sum(1)
        for layer in self.encoder:
            projected = layer.own(x, source).unflatten(0, source.shape)
            found = attend(projected, layer.keys(projected), source, layer.shape, self.source_bias, lengths=lengths)
            x = layer.feed_forward(layer.add(0, x, found, source), source)
        projected = self.project(x, source).view(*source.shape, len(self.decoder), -1)
        cache = projected.new_empty(len(self.decoder), 0, len(source), beam, len(self.decoder[0].own.weight))
        return FusedState(projected, lengths, cache, source.new_empty(len(source), beam, 0, dtype=torch.int16))

    def step(self, state: FusedState, tokens: Tensor, position: Tensor) -> Tensor:
        x = self._embed(tokens, self.target_table, position, state.paths)
        for layer, cache, source in zip(self.decoder, state.cache.flatten(2, 3), state.source.unbind(2), strict=True):
            layer.own(x, tokens, cache, step=position)
            found = attend(
                cache, layer.keys(cache), tokens, layer.shape, self.target_bias, step=position, paths=state.paths
            )
            x = layer.add(0, x, found, tokens)
            found = attend(layer.query(x, tokens), source, tokens, layer.shape, None, lengths=state.lengths)
            x = layer.feed_forward(layer.add(1, x, found, tokens), tokens)
        out = x.new_empty(*tokens.shape, len(self.logits.weight), dtype=torch.float16)
        return self.logits(x, tokens, out)

    def _embed(self, tokens: Tensor, table: Tensor, step: Tensor | None = None, paths: Tensor | None = None) -> Tensor:
        width, room = self.embedding.shape[1], 0 if paths is None else paths.shape[2]
        x = self.embedding.new_empty(tokens.numel(), width, dtype=self.sum_dtype)
        sizes = (tokens.shape[1], room, width, triton.next_power_of_2(width))
        _embed[(len(x),)](x, tokens, self.embedding, table, step, paths, self.embedding_scale, *sizes, num_warps=1)
        return x


class _Layer:
    def __init__(self, layer: Any, config: TransformerConfig, dtype: torch.dtype, sum_dtype: torch.dtype) -> None:
        own, cross, ahead = layer.self_attention, getattr(layer, "cross_attention", None), layer.feed_forward
        self.shape = (config.heads, config.width_per_head, config.score_scale)
        norms = [residual.norm for residual in layer.residuals]
        before = norms if config.norm_first else [None] * len(norms)
        self.after = None if config.norm_first else [deepcopy(norm).to(sum_dtype) for norm in norms]
        self.own = Linear.of([own.query, own.key, own.value], dtype, before[0])
        if cross:
            self.query = Linear.of([cross.query], dtype, before[1])
        self.expand = Linear.of([ahead.expand], dtype, before[-1], config.activation)
        self.gated = ahead.gated and Linear.of([ahead.gated], dtype, before[-1])
        self.outputs = [Linear.of([each.output], dtype) for each in (own, cross, ahead) if each]

    def keys(self, projected: Tensor) -> Tensor:
        return projected[..., projected.shape[-1] // 3 :]

    def add(self, sublayer: int, x: Tensor, found: Tensor, tokens: Tensor) -> Tensor:
        self.outputs[sublayer](found, tokens, x, "add")
        return self.after[sublayer](x) if self.after else x

    def feed_forward(self, x: Tensor, tokens: Tensor) -> Tensor:
        hidden = self.expand(x, tokens, self.gated(x, tokens), "multiply") if self.gated else self.expand(x, tokens)
        return self.add(-1, x, hidden, tokens)


@triton.jit(do_not_specialize=["places", "room"])
def _embed(
    x: tl.tensor,
    tokens: tl.tensor,
    embedding: tl.tensor,
    table: tl.tensor,
    step: tl.tensor,
    paths: tl.tensor,
    scale: tl.tensor,
    places: tl.tensor,
    room: tl.tensor,
    width: tl.constexpr,
    padded_width: tl.constexpr,
) -> None:
    """Each token's vector plus its position's. At a `step`, each beam also joins its own path."""
    row, column = tl.program_id(0).to(tl.int64), tl.arange(0, padded_width)
    token, position = tl.load(tokens + row), (tl.program_id(0) % places).to(tl.int64)
    if step is not None:
        tl.store(paths + row * room + tl.load(step), position, token >= 0)
        position = tl.load(step)
    is_read = column < tl.where(token >= 0, width, 0)
    vector = scale * tl.load(embedding + token * width + column, is_read, 0.0)
    tl.store(
        x + row * width + column, vector + tl.load(table + position * width + column, is_read, 0.0), column < width
    )
