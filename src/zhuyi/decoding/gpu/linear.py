"""A linear layer together with the norm before it and the activation or the sum after it."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

ALIGNMENT = 16
_NO_OUTPUT = -6e4
_MOST_ROWS_IN_NARROW_TILES = 128


class Linear:
    """`activation(norm(x) @ weight.T + bias)`. Outputs are padded to `ALIGNMENT`, with numbers that never win.

    All of a norm but its division is linear, and goes into the weights. The division can wait until after the product.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, norm: Any = None, activation: str = ""
    ) -> None:
        bias = weight.new_zeros(len(weight)) if bias is None else bias
        self.norm = {nn.LayerNorm: "layer", nn.RMSNorm: "rms"}.get(type(norm), "")
        self.epsilon, self.activation = getattr(norm, "eps", 0.0), activation
        if self.norm == "layer":
            bias, weight = bias + weight @ norm.bias, weight * norm.weight
            weight = weight - weight.mean(1, keepdim=True)
        elif self.norm:
            weight = weight * norm.weight
        extra = -len(weight) % ALIGNMENT
        self.weight = nn.functional.pad(weight, (0, 0, 0, extra)).to(dtype).contiguous()
        self.bias = nn.functional.pad(bias, (0, extra), value=_NO_OUTPUT).float()

    @classmethod
    def of(cls, layers: Sequence[nn.Linear], dtype: torch.dtype, norm: Any = None, activation: str = "") -> Linear:
        """Layers that read the same input, with their outputs side by side."""
        bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
        return cls(torch.cat([layer.weight for layer in layers]), bias, dtype, norm, activation)

    def __call__(
        self,
        x: Tensor,
        tokens: Tensor,
        out: Tensor | None = None,
        combine: Literal["", "add", "multiply"] = "",
        step: Tensor | None = None,
    ) -> Tensor:
        """The result replaces what is in `out`, or is combined with it. With a `step`, it goes to `out[step]`."""
        rows, (outputs, inputs) = len(x), self.weight.shape
        out = self.weight.new_empty(rows, outputs) if out is None else out
        # With few rows, the time goes into fetching the weights, so as many cores as can be share that.
        high, wide, deep = (16, 16, 256) if rows <= _MOST_ROWS_IN_NARROW_TILES else (64, 128, 64)
        settings = (self.norm, self.activation, combine, high, wide, min(deep, inputs & -inputs))
        _linear[(triton.cdiv(rows, high) * triton.cdiv(outputs, wide),)](
            out, x, self.weight, self.bias, tokens, step, rows, self.epsilon, inputs, outputs, *settings, num_stages=3
        )
        return out


@triton.jit(do_not_specialize=["rows"])
def _linear(
    out: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    tokens: tl.tensor,
    step: tl.tensor,
    rows: tl.tensor,
    epsilon: tl.tensor,
    inputs: tl.constexpr,
    outputs: tl.constexpr,
    norm: tl.constexpr,
    activation: tl.constexpr,
    combine: tl.constexpr,
    high: tl.constexpr,
    wide: tl.constexpr,
    deep: tl.constexpr,
) -> None:
    across: tl.constexpr = (outputs + wide - 1) // wide
    row = (tl.program_id(0) // across).to(tl.int64) * high + tl.arange(0, high)
    column, depth = tl.program_id(0) % across * wide + tl.arange(0, wide), tl.arange(0, deep)
    is_row, is_column = row < rows, column < outputs
    if high > 16:  # Asking would take a narrow tile as long as its work.  # noqa: SIM102
        if tl.max(tl.load(tokens + row, is_row, -1)) < 0:
            return

    total = tl.zeros((high, wide), tl.float32)
    sums, squares = tl.zeros((high, deep), tl.float32), tl.zeros((high, deep), tl.float32)
    for start in range(0, inputs, deep):
        left = tl.load(x + row[:, None] * inputs + (start + depth)[None, :], is_row[:, None], 0.0)
        right = tl.load(weight + column[None, :] * inputs + (start + depth)[:, None], is_column[None, :], 0.0)
        total = tl.dot(left.to(right.dtype), right, total)
        if norm != "":
            exact = left.to(tl.float32)
            sums, squares = sums + exact, squares + exact * exact
    if norm != "":
        variance = tl.sum(squares, 1) / inputs
        if norm == "layer":
            mean = tl.sum(sums, 1) / inputs
            variance = tl.maximum(variance - mean * mean, 0.0)
        total *= tl.rsqrt(variance + epsilon)[:, None]
    total = _activate(total + tl.load(bias + column, is_column, 0.0)[None, :], activation)

    if step is not None:
        row += tl.load(step) * rows
    into, is_inside = out + row[:, None] * outputs + column[None, :], is_row[:, None] & is_column[None, :]
    if combine == "add":
        total += tl.load(into, is_inside, 0.0).to(tl.float32)
    elif combine == "multiply":
        total *= tl.load(into, is_inside, 0.0).to(tl.float32)
    tl.store(into, total, is_inside)


@triton.jit
def _activate(x: tl.tensor, activation: tl.constexpr) -> tl.tensor:
    if activation == "relu":
        x = tl.maximum(x, 0.0)
    elif activation == "gelu":
        x *= (1 + tl.erf(x * 0.5**0.5)) / 2
    elif activation == "gelu_tanh":
        x /= 1 + tl.exp(-1.5957691216 * x * (1 + 0.044715 * x * x))
    elif activation == "silu":
        x /= 1 + tl.exp(-x)
    return x
