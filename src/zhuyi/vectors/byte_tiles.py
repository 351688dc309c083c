"""The innermost loops of a product in which both matrices have 8 bits, as vector instructions.

`pmaddubsw` multiplies 32 pairs of bytes at once, and adds neighbours into 16 bits. Widening each result to 32 bits
would halve the speed, so a whole block of 32 inputs is summed in 16 bits first. It makes two sums of 16 products:
of bytes 0 and 1 of each 4-byte word, and of bytes 2 and 3. Both sides are scaled so that such a half is a vector
no longer than a limit, and the Cauchy-Schwarz inequality then rules out overflow.

VNNI's `vpdpbusd` sums in 32 bits at once. It is given the same bytes, so the results are the same.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zhuyi.vectors.building import (
    FAST,
    FLOATS,
    HAS_VNNI,
    INTEGERS,
    LANES,
    PANEL,
    SHORTS,
    WIDE,
    WIDE_BYTES,
    WIDE_FLOATS,
    WIDE_INTEGERS,
    at_offsets,
    call,
    each_count,
    element,
    everywhere,
    moved,
    pinned,
    prefetch,
    prefetch_after,
    unpacked,
    vnni,
)

BLOCK, WORDS = 32, 8
"""Inputs that share a scale, and the 4-byte words that hold them."""
CORRECTION, SCALE, STORED_WORDS = WORDS, WORDS + 1, WORDS + 2
"""The instruction wants one side unsigned, so weights have 128 added. A block's sums start at minus what that adds."""
INPUT_LENGTH, WEIGHT_LENGTH = 88, 362
"""Rounding adds at most 2 to each, and 90 * 364 < 2**15. Two inputs then sum to at most 127, as `pmaddubsw` needs."""
TILE_ROWS = 6 if HAS_VNNI else 5
TINY = 1e-20
"""Added to a step before dividing by it. It is above the step of any block whose squares vanish."""

_BYTES = ir.VectorType(ir.IntType(8), BLOCK)
_SUMS = WIDE_INTEGERS if HAS_VNNI else SHORTS
_INDEX = ir.IntType(64)


@intrinsic
def round_block(_: Any, out: Any, out_offset: Any, x: Any, x_offset: Any) -> Any:
    """Write the `STORED_WORDS` of one block of floats."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, source = at_offsets(context, builder, signature, arguments)

        def swapped(vector: Any, distance: int) -> Any:
            return builder.shuffle_vector(vector, vector, INTEGERS([lane ^ distance for lane in range(LANES)]))

        def halves(vectors: list[Any], add: Any) -> Any:
            """Lanes 0 and 2 hold the sums of the block's two halves."""
            total = add(add(*vectors[:2]), add(*vectors[2:]))
            total = add(total, swapped(total, 4))
            return add(total, swapped(total, 1))

        floats = [builder.load(moved(builder, source, part, FLOATS), align=4) for part in range(0, BLOCK, LANES)]
        squares = halves([builder.fmul(each, each) for each in floats], builder.fadd)
        longer = call(builder, "llvm.x86.avx.max.ps.256", FLOATS, squares, swapped(squares, 2))
        step = builder.fmul(call(builder, "llvm.sqrt.v8f32", FLOATS, longer), FLOATS([1 / INPUT_LENGTH] * LANES))
        per_step = builder.fdiv(FLOATS([1] * LANES), builder.fadd(step, FLOATS([TINY] * LANES)))
        rounded = [call(builder, "llvm.x86.avx.cvt.ps2dq.256", INTEGERS, builder.fmul(x, per_step)) for x in floats]

        shorts = [call(builder, "llvm.x86.avx2.packssdw", SHORTS, *rounded[at : at + 2]) for at in (0, 2)]
        words = builder.bitcast(call(builder, "llvm.x86.avx2.packsswb", _BYTES, *shorts), INTEGERS)
        in_order = builder.shuffle_vector(words, words, INTEGERS([0, 4, 1, 5, 2, 6, 3, 7]))
        builder.store(in_order, moved(builder, into, 0, INTEGERS), align=4)

        added = builder.mul(halves(rounded, builder.add), INTEGERS([-128] * LANES))
        if HAS_VNNI:
            both = builder.extract_element(builder.add(added, swapped(added, 2)), _INDEX(0))
        else:
            added = builder.bitcast(added, SHORTS)
            both = builder.shuffle_vector(added, added, ir.VectorType(ir.IntType(32), 2)([0, 4]))
        for place, word in ((CORRECTION, both), (SCALE, builder.extract_element(step, _INDEX(0)))):
            builder.store(builder.bitcast(word, ir.IntType(32)), moved(builder, into, place))

    return types.void(out, types.intp, x, types.intp), generate


@intrinsic
def tile(_: Any, inputs: Any, weights: Any, scales: Any, bias: Any, out: Any, first: Any, rows: Any, panel: Any) -> Any:
    """Multiply up to `TILE_ROWS` inputs, from `first` on, by one panel.

    The arrays: `inputs[rows, blocks, STORED_WORDS]`, `weights[panels, blocks * WORDS, PANEL]`, `scales[outputs]`,
    `bias[outputs]` and `out[rows, outputs]`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        *arrays, first, rows, panel = arguments
        for places in each_count(builder, first, rows, TILE_ROWS):
            _multiply(builder, places, panel, *unpacked(context, builder, signature, arrays))

    return types.void(inputs, weights, scales, bias, out, types.intp, types.intp, types.intp), generate


def _multiply(builder: Any, rows: list[Any], panel: Any, *arrays: Any) -> None:
    (inputs, weights, scales, bias, out), halves = arrays, range(0, PANEL, WIDE)
    output = builder.mul(panel, _INDEX(PANEL))
    for row in rows:  # Fetching the results' place takes about as long as making them.
        prefetch(builder, element(builder, out, row, output), 4 * PANEL + 4)
    totals = [[cgutils.alloca_once_value(builder, WIDE_FLOATS(None)) for _ in halves] for _ in rows]
    with cgutils.for_range(builder, builder.extract_value(inputs.shape, 1)) as block:
        starts = [element(builder, inputs, row, block.index, 0) for row in rows]
        column = element(builder, weights, panel, builder.mul(block.index, _INDEX(WORDS)), 0)
        prefetch_after(builder, column, BLOCK * PANEL)
        sums = [[everywhere(builder, moved(builder, start, CORRECTION), _SUMS) for _ in halves] for start in starts]
        for word in range(WORDS):
            loaded = [builder.load(moved(builder, column, word * PANEL + half, WIDE_BYTES), align=4) for half in halves]
            for start, row_sums in zip(starts, sums, strict=True):
                four = everywhere(builder, moved(builder, start, word), WIDE_BYTES)
                for half, weight in enumerate(loaded):
                    row_sums[half] = pinned(builder, _add_products(builder, row_sums[half], four, weight))
        for start, row_sums, row_totals in zip(starts, sums, totals, strict=True):
            step = everywhere(builder, moved(builder, start, SCALE), WIDE_FLOATS)
            for each, total in zip(row_sums, row_totals, strict=True):
                scaled = builder.fmul(builder.sitofp(_in_32_bits(builder, each), WIDE_FLOATS), step, flags=FAST)
                builder.store(builder.fadd(builder.load(total), scaled, flags=FAST), total)

    for row, row_totals in zip(rows, totals, strict=True):
        for half, total in zip(halves, row_totals, strict=True):
            scale, offset = (
                builder.load(moved(builder, element(builder, each, output), half, WIDE_FLOATS), align=4)
                for each in (scales, bias)
            )
            into = moved(builder, element(builder, out, row, output), half, WIDE_FLOATS)
            builder.store(builder.fadd(builder.fmul(builder.load(total), scale), offset), into, align=4)


def _add_products(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    if HAS_VNNI:
        return vnni(builder, "vpdpbusd", sums, weights, inputs)
    return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.ub.sw", _SUMS, weights, inputs))


def _in_32_bits(builder: Any, sums: Any) -> Any:
    return sums if HAS_VNNI else call(builder, "llvm.x86.avx2.pmadd.wd", INTEGERS, sums, SHORTS([1] * 2 * LANES))
