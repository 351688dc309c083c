"""Finding the few large numbers in a long row."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from zhuyi.vectors.building import at_offsets, moved, repeated
from zhuyi.vectors.compiling import kernel

_AT_ONCE = 64


@kernel
def highest(row: np.ndarray) -> np.float32:
    # With these bits flipped, floats are ordered as integers, whose maximum vectorises.
    bits, best = row.view(np.int32), np.int32(-(2**31))
    for index in range(len(row)):
        best = max(best, np.int32(bits[index] ^ (bits[index] >> 31 & 0x7FFFFFFF)))
    return np.int32(best ^ (best >> 31 & 0x7FFFFFFF)).view(np.float32)


@kernel
def places_above(row: np.ndarray, threshold: float, places: np.ndarray) -> int:
    """Writes them to `places`, and gives their count."""
    count, whole = 0, len(row) // _AT_ONCE * _AT_ONCE
    for start in range(0, whole, _AT_ONCE):
        bits = _bits_above(row, start, threshold)
        while bits:
            places[count] = start + _lowest_bit(bits)
            count, bits = count + 1, bits & (bits - 1)
    for place in range(whole, len(row)):
        if row[place] > threshold:
            places[count] = place
            count += 1
    return count


@intrinsic
def _bits_above(_: Any, row: Any, start: Any, threshold: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (first,), kind = at_offsets(context, builder, signature, arguments), ir.VectorType(arguments[2].type, _AT_ONCE)
        numbers = builder.load(moved(builder, first, 0, kind), align=4)
        compare = builder.fcmp_ordered if row.dtype == types.float32 else builder.icmp_signed
        return builder.bitcast(compare(">", numbers, repeated(builder, arguments[2], kind)), ir.IntType(64))

    return types.int64(row, types.intp, row.dtype), generate


@intrinsic
def _lowest_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.cttz(arguments[0], ir.IntType(1)(1))
