"""Linear layers, dropout and the ReLU, forward and backward."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zhuyi.attention.layers import Attention
from zhuyi.devices import a_core_each
from zhuyi.models.network import Dropout
from zhuyi.models.transformer import FeedForward
from zhuyi.training.cpu.attention import SparseAttention
from zhuyi.training.cpu.loss import ByteArithmetic
from zhuyi.vectors.byte_product import Packed, pack_columns, packed_product, rough_product
from zhuyi.vectors.compiling import kernel


def put_kernels_in(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Linear):
            network.set_submodule(name, ByteLinear(module))
        elif isinstance(module, Attention) and module.score in ("scaled", "dot") and not module.hard:
            network.set_submodule(name, SparseAttention(module.score))
        elif isinstance(module, Dropout):
            network.set_submodule(name, HashedDropout(module))
        elif isinstance(module, FeedForward) and module.activation is torch.relu_:
            module.activation = _ReLU.apply


def pack_weights(copies: list[list[object]]) -> None:
    """For each copy's parts, after each change of the weights. The copies share those, and the cores this work."""

    def pack(twins: tuple[ByteLinear | ByteArithmetic, ...]) -> None:
        both_ways = pack_columns(twins[0].weight.T), pack_columns(twins[0].weight)
        for twin in twins:
            twin.packed = both_ways

    layers = ([part for part in parts if isinstance(part, ByteLinear | ByteArithmetic)] for parts in copies)
    with ThreadPoolExecutor(len(copies)) as threads:
        a_core_each(pack, list(zip(*layers, strict=True)), threads)


class ByteLinear(nn.Module):
    """Stands in for `nn.Linear`, on the same weights."""

    packed: tuple[Packed, Packed]
    """For the way forward and the way back, from `pack_weights`."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias, self.in_features = layer.weight, layer.bias, layer.in_features

    def forward(self, x: Tensor) -> Tensor:
        out = _Product.apply(x.flatten(0, -2), self.weight, self.bias, *self.packed)
        return out if x.dim() == 2 else out.unflatten(0, x.shape[:-1])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, ahead: Packed, back: Packed) -> Tensor:
        ctx.save_for_backward(x)
        ctx.back = back
        return packed_product(x, ahead, len(weight), bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,), gradient = ctx.saved_tensors, gradient.contiguous()
        of_bias = gradient.sum(0) if ctx.needs_input_grad[2] else None
        return packed_product(gradient, ctx.back, x.shape[1]), rough_product(gradient.T, x), of_bias, None, None


class HashedDropout(Dropout):
    """It draws one number, and hashes it with each element's place. So no mask is stored."""

    def __init__(self, layer: Dropout) -> None:
        super().__init__(layer.p)
        self.generator, self.training = layer.generator, layer.training

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        return _Drop.apply(input, self.p, int(torch.randint(2**32, (), generator=self.generator)))


class _Drop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, share: float, seed: int) -> Tensor:
        ctx.drawn = share, seed
        return _dropped(x, share, seed)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _dropped(gradient, *ctx.drawn), None, None


def _dropped(x: Tensor, share: float, seed: int) -> Tensor:
    out = torch.empty(x.shape)
    _drop(out.numpy().reshape(-1), x.detach().numpy().ravel(), share, seed)
    return out


@kernel
def _drop(out: np.ndarray, x: np.ndarray, share: float, seed: int) -> None:
    least, factor = np.uint32(share * 2**32), np.float32(1 / (1 - share))
    for index in range(len(x)):
        bits = np.uint32(index * 0x9E3779B1 + seed)
        for multiplier in (0x85EBCA6B, 0xC2B2AE35):  # Those of MurmurHash3.
            bits = np.uint32(np.uint32(bits ^ bits >> 15) * multiplier)
        out[index] = x[index] * factor * np.float32(bits >= least)


class _ReLU(torch.autograd.Function):
    """In place both ways: in a feed-forward layer, nothing else reads the gradient that it is given."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x.relu_())
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        gradient = gradient.contiguous()
        _keep_where_positive(gradient.numpy().reshape(-1), ctx.saved_tensors[0].detach().numpy().reshape(-1))
        return gradient


@kernel
def _keep_where_positive(gradient: np.ndarray, x: np.ndarray) -> None:
    for index in range(len(x)):
        gradient[index] *= np.float32(x[index] > 0)
