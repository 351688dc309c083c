"""Attention as PyTorch layers: bare, multi-head, self- and cross-."""

from typing import Literal, NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from zhuyi.attention.operation import AdditiveScore, Score, attend
from zhuyi.attention.positions import Positions, positions_or_count

ScoreName = Literal["scaled", "dot", "additive"]


def build_score(name: ScoreName, dim: int) -> Score:
    return AdditiveScore(dim) if name == "additive" else name


class Attention(nn.Module):
    """`attend` as a layer, with no projections. `record` watches layers of this class."""

    def __init__(self, score: Score = "scaled", hard: bool = False) -> None:
        super().__init__()
        self.score = score
        self.hard = hard

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        return attend(query, key, value, mask, score=self.score, bias=bias, hard=self.hard)


class KeysAndValues(NamedTuple):
    keys: Float[Tensor, "... heads keys head_dim"]
    values: Float[Tensor, "... heads keys head_dim"]


class Cache(NamedTuple):
    """Room for the keys and values of earlier decoding steps, so that each is computed once."""

    stored: KeysAndValues
    slots: Tensor  # Where this step's keys and values go.
    positions: Tensor  # The position that each slot stands for.


class _Heads(nn.Module):
    """Projects to several heads, attends in each, concatenates the results and mixes them."""

    def __init__(
        self,
        dim: int,
        heads: int = 1,
        *,
        head_dim: int | None = None,
        context_dim: int | None = None,
        score: ScoreName = "scaled",
        hard: bool = False,
        projection_bias: bool = False,
    ) -> None:
        super().__init__()
        if heads < 1 or (head_dim is None and dim % heads):
            raise ValueError(f"a width of {dim} does not divide into {heads} heads")
        self.heads = heads
        head_dim = head_dim or dim // heads
        self.query = nn.Linear(dim, heads * head_dim, bias=projection_bias)
        self.key = nn.Linear(context_dim or dim, heads * head_dim, bias=projection_bias)
        self.value = nn.Linear(context_dim or dim, heads * head_dim, bias=projection_bias)
        self.output = nn.Linear(heads * head_dim, dim, bias=projection_bias)
        self.attention = Attention(build_score(score, head_dim), hard)

    def project(self, key: Tensor, value: Tensor | None = None) -> KeysAndValues:
        """The keys and values of a sequence, split into heads."""
        return KeysAndValues(self._split(self.key(key)), self._split(self.value(key if value is None else value)))

    def _split(self, x: Float[Tensor, "... length dim"]) -> Float[Tensor, "... heads length head_dim"]:
        return x.unflatten(-1, (self.heads, -1)).transpose(-3, -2)

    def _read(self, queries: Tensor, context: KeysAndValues, mask: Tensor | None, bias: Tensor | None = None) -> Tensor:
        if mask is not None and 2 < mask.dim() < queries.dim():
            mask = mask.unsqueeze(-3)  # The same mask for every head.
        results = self.attention(queries, context.keys, context.values, mask, bias)
        return self.output(results.transpose(-3, -2).flatten(-2))


class MultiHeadAttention(_Heads):
    """`heads` attentions side by side on `[..., length, dim]`.

    Called with one sequence it is self-attention; with two, cross-attention; with three, the keys
    and the values come from different sequences. `mask` is true where a query may attend, and
    broadcasts to `[batch, queries, keys]` or, with four dimensions, `[batch, heads, queries, keys]`.
    """

    def forward(
        self,
        query: Float[Tensor, "... queries dim"],
        key: Float[Tensor, "... keys context_dim"] | None = None,
        value: Float[Tensor, "... keys context_dim"] | None = None,
        mask: Tensor | None = None,
    ) -> Float[Tensor, "... queries dim"]:
        context = self.project(query if key is None else key, value)
        return self._read(self._split(self.query(query)), context, mask)


class CrossAttention(_Heads):
    """Queries from `x`; keys and values from `context`, or from `project(context)` done once."""

    def forward(
        self, x: Float[Tensor, "... queries dim"], context: Tensor | KeysAndValues, mask: Tensor | None = None
    ) -> Float[Tensor, "... queries dim"]:
        projected = self.project(context) if isinstance(context, Tensor) else context
        return self._read(self._split(self.query(x)), projected, mask)


class SelfAttention(_Heads):
    """Queries, keys and values all from `x`, with the part of a position `scheme` that acts on them."""

    def forward(
        self,
        x: Float[Tensor, "... length dim"],
        mask: Tensor | None = None,
        scheme: Positions | None = None,
        positions: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Float[Tensor, "... length dim"]:
        queries, (keys, values), bias = self._split(self.query(x)), self.project(x), None
        if scheme is not None:
            positions = positions_or_count(x, positions)
            queries, keys = scheme.rotate(queries, positions), scheme.rotate(keys, positions)
            bias = scheme.score_bias(positions, positions if cache is None else cache.positions)
        if cache is not None:
            keys = cache.stored.keys.index_copy_(-2, cache.slots, keys)
            values = cache.stored.values.index_copy_(-2, cache.slots, values)
        return self._read(queries, KeysAndValues(keys, values), mask, bias)


def causal_mask(length: int, device: torch.device | None = None) -> Tensor:
    """The mask that lets each position attend to itself and to those before it."""
    return torch.ones(length, length, dtype=torch.bool, device=device).tril()
