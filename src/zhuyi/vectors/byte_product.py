"""Matrix products in 8 bits: a few times as fast as float32, and off by about 1.5%."""

import numpy as np
import torch
from torch import Tensor

from zhuyi.vectors.building import HAS_VNNI, LANES, PANEL
from zhuyi.vectors.byte_tiles import (
    BLOCK,
    CORRECTION,
    INPUT_LENGTH,
    SCALE,
    STORED_WORDS,
    TILE_ROWS,
    TINY,
    WEIGHT_LENGTH,
    WORDS,
    round_block,
    tile,
)
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.lanes import copy

_WEIGHT_BYTES_IN_CACHE = 2**17

Packed = tuple[np.ndarray, np.ndarray]
"""The right side of a product: its columns in panels, and the scale of each."""


def rough_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for float32 matrices, on one core."""
    return packed_product(left, pack_columns(right), right.shape[1])


def packed_product(left: Tensor, right: Packed, columns: int, bias: Tensor | None = None) -> Tensor:
    left = left.detach()
    inputs = round_rows(left.numpy()) if left.is_contiguous() else _round_columns(left.T.contiguous().numpy())
    out = torch.empty(len(left) * columns + PANEL).resize_(len(left), columns)
    offsets = np.zeros(columns + PANEL, np.float32)
    if bias is not None:
        offsets[:columns] = bias.detach().numpy()
    multiply_bytes(out.numpy(), inputs, right, offsets)
    return out


def pack_columns(matrix: Tensor) -> Packed:
    matrix = matrix.detach()
    return _pack_columns(matrix.numpy() if matrix.is_contiguous() else _transposed(matrix.T.contiguous().numpy()))


@kernel
def _transposed(x: np.ndarray) -> np.ndarray:
    """In strips, which is several times as fast as PyTorch's."""
    out = np.empty(x.shape[::-1], np.float32)
    for start in range(0, len(x), LANES):
        strip = x[start : start + LANES]
        for column in range(x.shape[1]):
            into = out[column, start:]
            for row in range(len(strip)):
                into[row] = strip[row, column]
    return out


@kernel
def round_rows(x: np.ndarray) -> np.ndarray:
    rows, depth = x.shape
    blocks, rest = -(-depth // BLOCK), np.zeros(BLOCK, np.float32)
    out = np.empty((rows, blocks, STORED_WORDS), np.int32)
    for row in range(rows):
        for block in range(depth // BLOCK):
            round_block(out, (row * blocks + block) * STORED_WORDS, x, row * depth + block * BLOCK)
        if depth % BLOCK:
            for place in range(depth % BLOCK):
                rest[place] = x[row, depth - depth % BLOCK + place]
            round_block(out, ((row + 1) * blocks - 1) * STORED_WORDS, rest, 0)
    return out


@kernel
def _round_columns(x: np.ndarray) -> np.ndarray:
    """`round_rows(x.T)`, with all the columns side by side in the vectors."""
    depth, columns = x.shape
    out = np.empty((columns, -(-depth // BLOCK), STORED_WORDS), np.int32)
    words, sums = np.empty((WORDS, columns), np.int32), np.empty(columns, np.int32)
    for block in range(out.shape[1]):
        rows = _block_of(x, block)
        steps = _half_lengths(rows) / np.float32(INPUT_LENGTH)
        sums[:] = 0
        _to_words(words, sums, rows, np.float32(1) / (steps + np.float32(TINY)), 0)
        for column, step in enumerate(steps.view(np.int32)):
            for word in range(WORDS):
                out[column, block, word] = words[word, column]
            low = np.int16(sums[column])
            high = sums[column] - low
            correction = -128 * (low + (high >> 16)) if HAS_VNNI else (-128 * low) & 0xFFFF | -128 * high
            out[column, block, CORRECTION] = correction
            out[column, block, SCALE] = step
    return out


@kernel
def _pack_columns(x: np.ndarray) -> Packed:
    depth, columns = x.shape
    blocks, panels = -(-depth // BLOCK), -(-columns // PANEL)
    scales = np.zeros(panels * PANEL, np.float32)
    for block in range(blocks):
        rows = _block_of(x, block)
        lengths = _half_lengths(rows)
        for column in range(columns):
            scales[column] = max(scales[column], lengths[column] / np.float32(WEIGHT_LENGTH))
        for row in range(0, BLOCK, 4):
            a, b, c, d = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
            for column in range(columns):
                peak = max(max(abs(a[column]), abs(b[column])), max(abs(c[column]), abs(d[column])))
                scales[column] = max(scales[column], peak / np.float32(127))
    out, per_step = np.empty((panels, blocks * WORDS, PANEL), np.int32), np.float32(1) / (scales + np.float32(TINY))
    words, sums = np.zeros((WORDS, len(scales)), np.int32), np.zeros(columns, np.int32)
    for block in range(blocks):
        _to_words(words, sums, _block_of(x, block), per_step, 0x80808080)  # Adds 128 to each byte.
        for panel in range(panels):
            for word in range(WORDS):
                into = ((panel * blocks + block) * WORDS + word) * PANEL
                copy(out, into, words, word * len(scales) + panel * PANEL, PANEL)
    return out, scales


@kernel
def _block_of(x: np.ndarray, block: int) -> np.ndarray:
    rows = x[block * BLOCK : (block + 1) * BLOCK]
    if len(rows) == BLOCK:
        return rows
    padded = np.zeros((BLOCK, x.shape[1]), np.float32)
    for row in range(len(rows)):
        for column in range(x.shape[1]):
            padded[row, column] = rows[row, column]
    return padded


@kernel
def _half_lengths(rows: np.ndarray) -> np.ndarray:
    """Of the longer half of each column of a block."""
    squares = np.zeros((2, rows.shape[1]), np.float32)
    for pair in range(BLOCK // 2):
        total, first, second = squares[pair % 2], rows[2 * pair], rows[2 * pair + 1]
        for column in range(len(total)):
            total[column] += first[column] * first[column] + second[column] * second[column]
    lengths = squares[0]
    for column in range(len(lengths)):
        lengths[column] = np.sqrt(max(lengths[column], squares[1, column]))
    return lengths


@kernel
def _to_words(words: np.ndarray, halves: np.ndarray, rows: np.ndarray, per_step: np.ndarray, flipped: int) -> None:
    """Round a block, four rows to a word, and flip the `flipped` bits. Its two sums share an entry of `halves`."""
    for word in range(WORDS):
        a, b, c, d = rows[4 * word], rows[4 * word + 1], rows[4 * word + 2], rows[4 * word + 3]
        for column in range(len(a)):
            factor = per_step[column]
            p, q = _nearest(a[column] * factor), _nearest(b[column] * factor)
            r, s = _nearest(c[column] * factor), _nearest(d[column] * factor)
            halves[column] += p + q + (r + s << 16)
            words[word, column] = (p & 0xFF | (q & 0xFF) << 8 | (r & 0xFF) << 16 | s << 24) ^ flipped


@kernel
def _nearest(x: np.float32) -> np.int32:
    """Adding this number pushes the fraction out, and leaves the integer in the low bits."""
    return np.int32(np.float32(x + np.float32(1.5 * 2**23)).view(np.int32) - 0x4B400000)


@kernel
def multiply_bytes(out: np.ndarray, inputs: np.ndarray, packed: Packed, bias: np.ndarray) -> None:
    """The last panel may be wider than what is left of a row. So it goes first, and `out` needs room behind it."""
    weights, scales = packed
    at_once, whole = max(2, _WEIGHT_BYTES_IN_CACHE // (4 * PANEL * weights.shape[1])), out.shape[1] // PANEL
    for start in range(-at_once, whole, at_once):
        panels = range(whole, len(weights)) if start < 0 else range(start, min(start + at_once, whole))
        for first in range(0, len(inputs), TILE_ROWS):
            for panel in panels:
                tile(inputs, weights, scales, bias, out, first, min(TILE_ROWS, len(inputs) - first), panel)
