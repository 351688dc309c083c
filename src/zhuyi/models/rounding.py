"""Weights as 8-bit integers: a quarter of the space, on disk and in the processor's caches."""

import torch
from torch import Tensor


@torch.no_grad()
def to_int8(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Integers and a scale for each row, whose product is near `matrix`."""
    scale = torch.maximum(matrix.amax(1, keepdim=True), -matrix.amin(1, keepdim=True)).clamp(min=1e-12) / 127
    return (matrix / scale).round_().to(torch.int8), scale
