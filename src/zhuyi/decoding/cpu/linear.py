"""A linear layer with 8-bit weights. Inputs keep about 16 bits, and sums are exact integers."""

import numpy as np
import torch
from torch import Tensor, nn

from zhuyi.decoding.cpu.tiles import TILE_ROWS, UNROLLED, sparse_row, tile
from zhuyi.models.rounding import to_int8
from zhuyi.models.unread import numbers
from zhuyi.vectors.building import PANEL
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.scanning import places_above

_WEIGHT_BYTES_IN_CACHE = 2**17
_NO_OUTPUT = -1e30
_DENSEST_SHARE = 0.4

Matrix = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Weights in panels, scales and bias. Outputs are padded to whole panels, with numbers that never win."""


def pack(weight: Tensor, bias: Tensor | None) -> Matrix:
    outputs, inputs = weight.shape
    extra, (rounded, scales) = -outputs % PANEL, to_int8(weight)
    # Seen as 16 bits, each pair of weights moves as one.
    pairs = (
        nn.functional.pad(rounded, (0, -inputs % (2 * UNROLLED), 0, extra))
        .contiguous()
        .view(torch.int16)
        .unflatten(0, (-1, PANEL))
    )
    offsets = torch.zeros(outputs) if bias is None else bias.detach()
    return (
        pairs.transpose(1, 2).contiguous().numpy().view(np.int8),
        np.pad(scales.numpy().ravel(), (0, extra)),
        np.pad(offsets.numpy(), (0, extra), constant_values=_NO_OUTPUT),
    )


def pack_layers(*layers: nn.Linear) -> Matrix:
    """Layers that read the same input, with their outputs side by side."""
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return pack(torch.cat([numbers(layer.weight) for layer in layers]), bias)


def by_input(matrix: Matrix) -> np.ndarray:
    """The weights with a row for each pair of inputs, for `product_of_relu`."""
    return np.concatenate(matrix[0], axis=1)


class Int8Linear(nn.Module):
    """Stands in for `nn.Linear`."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.matrix, self.in_features, self.out_features = pack_layers(layer), layer.in_features, layer.out_features

    def forward(self, x: Tensor) -> Tensor:
        out = product(np.ascontiguousarray(x.numpy()).reshape(-1, self.in_features), self.matrix)
        return torch.from_numpy(out.reshape(*x.shape[:-1], -1)[..., : self.out_features])


@kernel
def product(x: np.ndarray, matrix: Matrix) -> np.ndarray:
    """`x @ weight.T + bias`."""
    return _dense_product(_to_int16(x, 2 * matrix[0].shape[1], np.bool_(False)), matrix)


@kernel
def product_of_relu(x: np.ndarray, matrix: Matrix, weights: np.ndarray) -> np.ndarray:
    """`product(relu(x), matrix)`, which skips the zeros if most are. `weights` is `by_input(matrix)`."""
    pairs, steps = _to_int16(x, 2 * len(weights), np.bool_(True))
    flat, filled = pairs.reshape(-1), np.int32(0)
    for index in range(len(flat)):
        filled = np.int32(filled + (flat[index] > 0))
    if filled > _DENSEST_SHARE * len(flat):
        return _dense_product((pairs, steps), matrix)
    out, places = np.empty((len(x), len(matrix[1])), np.float32), np.empty(len(weights), np.int64)
    for row in range(len(x)):
        count = places_above(pairs[row], np.int32(0), places)
        sparse_row(pairs, steps, weights, matrix[1], matrix[2], out, places, count, row)
    return out


@kernel
def _dense_product(inputs: tuple[np.ndarray, np.ndarray], matrix: Matrix) -> np.ndarray:
    (pairs, steps), (weights, scales, bias) = inputs, matrix
    out = np.empty((len(pairs), len(scales)), np.float32)
    at_once = max(2, _WEIGHT_BYTES_IN_CACHE // (2 * PANEL * weights.shape[1]))
    for start in range(0, len(weights), at_once):
        for first in range(0, len(out), TILE_ROWS):
            for panel in range(start, min(start + at_once, len(weights))):
                tile(pairs, steps, weights, scales, bias, out, first, min(TILE_ROWS, len(out) - first), panel)
    return out


@kernel
def _to_int16(x: np.ndarray, width: int, drops_negatives: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each row in its own unit, as large as leaves a sum of products within 32 bits."""
    largest = np.float32(min(2**15 - 1, (2**31 - 1) // (127 * width)))
    rounded, steps = np.zeros((len(x), width), np.int16), np.empty(len(x), np.float32)
    bits = x.view(np.int32)  # Without their signs, floats are ordered as their bits are, and those vectorise.
    counted, lowest = (np.int32(-1), np.float32(0)) if drops_negatives else (np.int32(0x7FFFFFFF), -largest)
    for row in range(len(x)):
        peak = np.int32(1 << 23)
        for column in range(x.shape[1]):
            peak = max(peak, np.int32(bits[row, column] & counted))
        steps[row] = max(np.int32(peak).view(np.float32) / largest, np.float32(1e-30))
        per_step = np.float32(1) / steps[row]
        for column in range(x.shape[1]):
            rounded[row, column] = np.int32(np.rint(max(x[row, column] * per_step, lowest)))
    return rounded.view(np.int32), steps
