"""Attention and its gradients for the pairs that the mask allows. In a row of several sentences, those are few."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from zhuyi.attention.layers import Attention
from zhuyi.attention.operation import scale_for
from zhuyi.vectors.attention import Sight, attend, attend_backward
from zhuyi.vectors.building import LANES
from zhuyi.vectors.compiling import kernel

_LONGEST_ROW = 128  # In longer rows a query sees so many keys that whole products are faster.


class SparseAttention(Attention):
    """Stands in for `Attention` in a Transformer's heads."""

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        width = query.shape[-1]
        if query.dim() != 4 or mask is None or bias is not None or width % LANES or key.shape[-2] > _LONGEST_ROW:
            return super().forward(query, key, value, mask, bias)
        by_place = (each.transpose(1, 2).contiguous() for each in (query, key, value))
        scale = scale_for(cast(str, self.score), query)
        return _Attend.apply(*by_place, mask[:, 0], scale).transpose(1, 2)


class _Attend(torch.autograd.Function):
    """On `[rows, length, heads, width]`."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scale: float) -> Tensor:
        (heads, width), sight = query.shape[2:], _visible(mask.contiguous().numpy())
        queries, keys, values = (each.detach().numpy().reshape(-1, heads * width) for each in (query, key, value))
        noted, no_bias = np.empty((len(queries), heads, sight[2].max()), np.float32), np.empty((0, 0), np.float32)
        ctx.kept = queries, keys, values, sight, scale, noted
        out = attend(queries, sight[1], keys, values, sight, (heads, width), scale, no_bias, noted)
        return torch.from_numpy(out).view(query.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        found = attend_backward(gradient.contiguous().numpy().reshape(ctx.kept[0].shape), *ctx.kept)
        del ctx.kept
        return *(torch.from_numpy(each).view(len(gradient), -1, *gradient.shape[2:]) for each in found), None, None


@kernel
def _visible(mask: np.ndarray) -> Sight:
    rows, queries, keys = mask.shape
    starts, seen, count = np.zeros(rows * queries + 1, np.int64), np.empty(mask.size + 1, np.int64), 0
    for row in range(rows):
        for query in range(queries):
            for key in range(keys):
                seen[count] = row * keys + key
                count += mask[row, query, key]
            starts[row * queries + query + 1] = count
    return seen, starts[:-1], starts[1:] - starts[:-1]
