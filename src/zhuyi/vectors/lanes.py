"""Loops over a head's few dozen numbers, in whole vectors.

Numba's own vector loops spend longer on their checks than on so few numbers. Arrays are read flat, from an offset.
Numba has no float16, so an array of int16 stands for one.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zhuyi.vectors.building import FAST, LANES, at_offsets, call, each_span, repeated, unpacked

_USUAL_WIDTH = 64  # Of a head. So many numbers stay in registers.
_FLOAT = ir.FloatType()
_FLOATS_BY_BITS = {ir.IntType(16): ir.HalfType(), ir.IntType(32): _FLOAT}  # Words of 32 bits are only copied.


class _Span:
    """A few vectors' worth of a row, at the same place in any row."""

    def __init__(self, builder: Any, start: Any, lanes: int) -> None:
        self.builder, self.start, self.floats = builder, start, ir.VectorType(_FLOAT, lanes)

    def _in(self, row: Any) -> Any:
        number = _FLOATS_BY_BITS.get(row.type.pointee, row.type.pointee)
        kind = ir.VectorType(number, self.floats.count)
        return self.builder.bitcast(self.builder.gep(row, [self.start]), kind.as_pointer())

    def __getitem__(self, row: Any) -> Any:
        return self.builder.fpext(self.builder.load(self._in(row), align=2), self.floats)

    def __setitem__(self, row: Any, vector: Any) -> None:
        into = self._in(row)
        self.builder.store(self.builder.fptrunc(vector, into.type.pointee), into, align=2)

    def plus_scaled(self, total: Any, vector: Any, factor: Any) -> Any:
        scaled = self.builder.fmul(vector, repeated(self.builder, factor, self.floats), flags=FAST)
        return self.builder.fadd(total, scaled, flags=FAST)

    def add_dot(self, total: Any, first: Any, second: Any) -> None:
        """To the number that `total` points at."""
        products = self.builder.fmul(first, second, flags=FAST)
        add_up = f"llvm.vector.reduce.fadd.v{self.floats.count}f32"
        self.builder.store(call(self.builder, add_up, _FLOAT, self.builder.load(total), products, freedoms=FAST), total)


def _each_span(builder: Any, width: Any) -> Iterator[_Span]:
    return (_Span(builder, start, lanes) for start, lanes in each_span(builder, width, _USUAL_WIDTH, LANES))


@intrinsic
def dot(_: Any, first: Any, first_offset: Any, second: Any, second_offset: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = at_offsets(context, builder, signature, arguments)
        total = cgutils.alloca_once_value(builder, _FLOAT(0))
        for span in _each_span(builder, arguments[4]):
            span.add_dot(total, span[left], span[right])
        return builder.load(total)

    return types.float32(first, types.intp, second, types.intp, types.intp), generate


@intrinsic
def add_scaled(_: Any, out: Any, out_offset: Any, added: Any, added_offset: Any, width: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, source = at_offsets(context, builder, signature, arguments)
        for span in _each_span(builder, arguments[4]):
            span[into] = span.plus_scaled(span[into], span[source], arguments[5])

    return types.void(out, types.intp, added, types.intp, types.intp, types.float32), generate


@intrinsic
def copy(_: Any, out: Any, out_offset: Any, copied: Any, copied_offset: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, source = at_offsets(context, builder, signature, arguments)
        for span in _each_span(builder, arguments[4]):
            span[into] = span[source]

    return types.void(out, types.intp, copied, types.intp, types.intp), generate


def _on_rows(build: Callable[[_Span, Any, Iterator[tuple[Any, Any]]], None]) -> Any:
    """Makes a function of a vector, some rows of a table, and a number for each of those rows.

    The rows are `table[slots[first : first + count]]`, each `width` long from `column` on.
    """

    @intrinsic
    def typed(
        _: Any,
        vector: Any,
        offset: Any,
        numbers: Any,
        start: Any,
        table: Any,
        column: Any,
        slots: Any,
        first: Any,
        count: Any,
        width: Any,
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            own, by_row, corner, chosen = at_offsets(context, builder, signature, arguments)
            stride = builder.extract_value(unpacked(context, builder, signature, arguments)[2].shape, 1)

            def rows() -> Iterator[tuple[Any, Any]]:
                with cgutils.for_range(builder, arguments[8]) as loop:
                    slot = builder.load(builder.gep(chosen, [loop.index]))
                    yield builder.gep(corner, [builder.mul(slot, stride)]), builder.gep(by_row, [loop.index])

            for span in _each_span(builder, arguments[9]):
                build(span, own, rows())

        index = types.intp
        return types.void(vector, index, numbers, index, table, index, slots, index, index, index), generate

    return typed


@_on_rows
def add_dots(span: _Span, vector: Any, rows: Iterator[tuple[Any, Any]]) -> None:
    """`numbers += rows @ vector`."""
    held = span[vector]
    for row, number in rows:
        span.add_dot(number, held, span[row])


@_on_rows
def add_rows(span: _Span, vector: Any, rows: Iterator[tuple[Any, Any]]) -> None:
    """`vector += numbers @ rows`."""
    builder = span.builder
    total = cgutils.alloca_once_value(builder, span[vector])
    for row, number in rows:
        builder.store(span.plus_scaled(builder.load(total), span[row], builder.load(number)), total)
    span[vector] = builder.load(total)


@_on_rows
def add_to_rows(span: _Span, vector: Any, rows: Iterator[tuple[Any, Any]]) -> None:
    """`rows += outer(numbers, vector)`."""
    held = span[vector]
    for row, number in rows:
        span[row] = span.plus_scaled(span[row], held, span.builder.load(number))
