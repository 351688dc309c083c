"""The innermost loops of a product of 16-bit inputs and 8-bit weights, as vector instructions.

Numba does not find the instruction that multiplies and adds many pairs of 16-bit integers at once
(`pmaddwd`, or VNNI's `vpdpwssd`), so this file spells the loops out in LLVM's terms.
"""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zhuyi.vectors.building import (
    HAS_VNNI,
    PANEL,
    WIDE,
    WIDE_FLOATS,
    WIDE_INTEGERS,
    WIDE_SHORTS,
    call,
    each_count,
    each_span,
    element,
    everywhere,
    moved,
    pinned,
    prefetch_after,
    repeated,
    unpacked,
    vnni,
)

TILE_ROWS = 6
"""The most inputs whose sums for one panel fit the registers."""
UNROLLED = 4
"""Pairs in a turn of the loop."""

_SUMS_OF_A_ROW = 8  # Vectors. With fewer, each would wait for its last product.
_BYTES = ir.VectorType(ir.IntType(8), 2 * WIDE)


@intrinsic
def tile(
    _: Any, pairs: Any, steps: Any, weights: Any, scales: Any, bias: Any, out: Any, first: Any, rows: Any, panel: Any
) -> Any:
    """Multiply up to `TILE_ROWS` inputs, from `first` on, by one panel.

    The arrays: `pairs[inputs, k]`, two 16-bit numbers in each int32; `steps[inputs]`, their units;
    `weights[panels, k, 2 * PANEL]`; `scales[outputs]`; `bias[outputs]`; `out[inputs, outputs]`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *arrays, first, rows, panel = arguments
        for places in each_count(builder, first, rows, TILE_ROWS):
            _multiply(builder, places, panel, *unpacked(context, builder, signature, arrays))

    return types.void(pairs, steps, weights, scales, bias, out, types.intp, types.intp, types.intp), generate


def _multiply(builder: Any, rows: list[Any], panel: Any, *arrays: Any) -> None:
    (pairs, steps, weights, scales, bias, out), halves = arrays, range(0, PANEL, WIDE)
    # A sum waits for the one before it, so a few rows take turns between two.
    chains = range(2 if HAS_VNNI and len(rows) < 4 else 1)
    sums = [[[cgutils.alloca_once_value(builder, WIDE_INTEGERS(None)) for _ in chains] for _ in halves] for _ in rows]
    depth = builder.extract_value(pairs.shape, 1)
    with cgutils.for_range_slice(builder, depth.type(0), depth, depth.type(UNROLLED)) as (start, _):
        column, starts = (
            element(builder, weights, panel, start, 0),
            [element(builder, pairs, row, start) for row in rows],
        )
        prefetch_after(builder, column, UNROLLED * 2 * PANEL)
        for pair in range(UNROLLED):
            widened = [_widened(builder, column, pair * PANEL + half) for half in halves]
            for inputs, row_sums in zip(starts, sums, strict=True):
                both = everywhere(builder, moved(builder, inputs, pair), WIDE_SHORTS)
                for totals, weight in zip(row_sums, widened, strict=True):
                    total = totals[pair % len(chains)]
                    builder.store(pinned(builder, _add_products(builder, builder.load(total), both, weight)), total)

    output = builder.mul(panel, depth.type(PANEL))
    for row, row_sums in zip(rows, sums, strict=True):
        totals = [reduce(builder.add, map(builder.load, each)) for each in row_sums]
        _write(builder, totals, row, output, steps, scales, bias, out)


@intrinsic
def sparse_row(
    _: Any, pairs: Any, steps: Any, weights: Any, scales: Any, bias: Any, out: Any, places: Any, count: Any, row: Any
) -> Any:
    """Multiply one input, which is zero but for the pairs at `places[:count]`, by `weights[k, 2 * outputs]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pairs, steps, weights, scales, bias, out, places = unpacked(context, builder, signature, arguments)
        (count, row), outputs = arguments[-2:], builder.extract_value(out.shape, 1)
        for output, width in each_span(builder, outputs, _SUMS_OF_A_ROW * WIDE, PANEL):
            sums = [cgutils.alloca_once_value(builder, WIDE_INTEGERS(None)) for _ in range(width // WIDE)]
            with cgutils.for_range(builder, count) as loop:
                place = builder.load(element(builder, places, loop.index))
                both = everywhere(builder, element(builder, pairs, row, place), WIDE_SHORTS)
                start = element(builder, weights, place, builder.add(output, output))
                for index, total in enumerate(sums):
                    widened = _widened(builder, start, index * WIDE)
                    builder.store(_add_products(builder, builder.load(total), both, widened), total)
            _write(builder, list(map(builder.load, sums)), row, output, steps, scales, bias, out)

    return types.void(pairs, steps, weights, scales, bias, out, places, types.intp, types.intp), generate


def _widened(builder: Any, weights: Any, pair: int) -> Any:
    return builder.sext(builder.load(moved(builder, weights, 2 * pair, _BYTES), align=1), WIDE_SHORTS)


def _write(
    builder: Any, totals: list[Any], row: Any, output: Any, steps: Any, scales: Any, bias: Any, out: Any
) -> None:
    """Turn sums into floats, which go side by side from `out[row, output]` on."""
    step = repeated(builder, builder.load(element(builder, steps, row)), WIDE_FLOATS)
    starts = element(builder, scales, output), element(builder, bias, output), element(builder, out, row, output)
    for index, total in enumerate(totals):
        scale, offset, into = (moved(builder, each, index * WIDE, WIDE_FLOATS) for each in starts)
        terms = builder.sitofp(total, WIDE_FLOATS), builder.fmul(builder.load(scale, align=4), step)
        result = call(builder, f"llvm.fma.v{WIDE}f32", WIDE_FLOATS, *terms, builder.load(offset, align=4))
        builder.store(result, into, align=4)


def _add_products(builder: Any, total: Any, inputs: Any, weights: Any) -> Any:
    if HAS_VNNI:
        return vnni(builder, "vpdpwssd", total, inputs, weights)
    return builder.add(total, call(builder, "llvm.x86.avx2.pmadd.wd", WIDE_INTEGERS, inputs, weights))
