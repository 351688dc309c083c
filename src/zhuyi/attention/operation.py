"""Attention itself: score the query against each key, softmax, and sum the values."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

Score = Literal["scaled", "dot"] | Callable[[Tensor, Tensor], Tensor]


class AdditiveScore(nn.Module):
    """score(q, k) = v · tanh(q W_q + k W_k). Queries and keys may differ in width."""

    def __init__(self, query_dim: int, key_dim: int | None = None, hidden_dim: int | None = None) -> None:
        super().__init__()
        hidden_dim = hidden_dim or query_dim
        self.query = nn.Linear(query_dim, hidden_dim, bias=False)
        self.key = nn.Linear(key_dim or query_dim, hidden_dim, bias=False)
        self.vector = nn.Parameter(torch.randn(hidden_dim) / math.sqrt(hidden_dim))

    def forward(
        self, query: Float[Tensor, "... queries query_dim"], key: Float[Tensor, "... keys key_dim"]
    ) -> Float[Tensor, "... queries keys"]:
        every_pair = self.query(query).unsqueeze(-2) + self.key(key).unsqueeze(-3)
        return torch.tanh(every_pair) @ self.vector


def attention_scores(
    query: Float[Tensor, "... queries query_dim"],
    key: Float[Tensor, "... keys key_dim"],
    *,
    score: Score = "scaled",
    bias: Tensor | None = None,
) -> Float[Tensor, "... queries keys"]:
    """How well each query matches each key, before the mask and the softmax."""
    scores = score(query, key) if callable(score) else query * scale_for(score, query) @ key.mT
    return scores if bias is None else scores + bias


def attention_weights(
    query: Float[Tensor, "... queries query_dim"],
    key: Float[Tensor, "... keys key_dim"],
    mask: Tensor | None = None,
    *,
    score: Score = "scaled",
    bias: Tensor | None = None,
    hard: bool = False,
) -> Float[Tensor, "... queries keys"]:
    """The share of each query's attention that each key gets.

    Args:
        mask: True where a query may attend to a key; broadcasts to `[..., queries, keys]`.
            A query that may attend to nothing gets weights of zero.
        score: "scaled", "dot", or a function of query and key such as an `AdditiveScore`.
        bias: Added to the scores.
        hard: Give all the weight to the best key. The gradient is that of the soft weights.
    """
    scores = attention_scores(query, key, score=score, bias=bias)
    if mask is None:
        weights = scores.softmax(-1)
        return _select_best(weights) if hard else weights
    mask, sees_a_key = _open_empty_rows(mask)
    weights = torch.where(mask, scores, -math.inf).softmax(-1)
    return (_select_best(weights) if hard else weights) * sees_a_key


def attend(
    query: Float[Tensor, "... queries query_dim"],
    key: Float[Tensor, "... keys key_dim"],
    value: Float[Tensor, "... keys value_dim"],
    mask: Tensor | None = None,
    *,
    score: Score = "scaled",
    bias: Tensor | None = None,
    hard: bool = False,
) -> Float[Tensor, "... queries value_dim"]:
    """The sum of the values, weighted by `attention_weights`, which describes the arguments."""
    if isinstance(score, str) and not hard and bias is None and _fits_kernel(query, key, value, mask):
        return _attend_fused(query, key, value, mask, scale_for(score, query))
    return attention_weights(query, key, mask, score=score, bias=bias, hard=hard) @ value


def scale_for(score: str, query: Tensor) -> float:
    if score not in ("scaled", "dot"):
        raise ValueError(f"score must be 'scaled', 'dot' or a function such as AdditiveScore(dim), not {score!r}")
    return 1 / math.sqrt(query.shape[-1]) if score == "scaled" else 1.0


def _open_empty_rows(mask: Tensor) -> tuple[Tensor, Tensor]:
    """A softmax over no keys is NaN, so such a row sees every key and is zeroed afterwards."""
    if mask.is_floating_point():
        raise TypeError("mask must be boolean, true where a query may attend; pass added scores as bias=")
    mask = torch.atleast_2d(mask.bool())
    sees_a_key = mask.any(-1, keepdim=True)
    return mask | ~sees_a_key, sees_a_key


def _select_best(weights: Tensor) -> Tensor:
    if weights.shape[-1] == 0:
        return weights
    one_hot = torch.zeros_like(weights).scatter_(-1, weights.argmax(-1, keepdim=True), 1)
    # The bracket is zero but has the gradient of the soft weights ("straight through").
    return one_hot + (weights - weights.detach())


def _fits_kernel(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> bool:
    """PyTorch's fused kernels take `[batch, heads, length, dim]`, and broadcast only the mask."""
    mask_shape = () if mask is None else mask.shape[:-1]
    return (
        query.dim() == key.dim() == value.dim() == 4 > len(mask_shape)
        and query.shape[:2] == key.shape[:2] == value.shape[:2]
        and all(size in (1, wanted) for size, wanted in zip(mask_shape[::-1], query.shape[-2::-1], strict=False))
    )


def _attend_fused(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    if mask is None:
        return functional.scaled_dot_product_attention(query, key, value, scale=scale)
    mask, sees_a_key = _open_empty_rows(mask)
    return functional.scaled_dot_product_attention(query, key, value, mask, scale=scale) * sees_a_key
