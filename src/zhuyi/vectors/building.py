"""Helpers for writing vector instructions in LLVM's terms, where Numba does not find them by itself."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

LANES = 8
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)

HAS_VNNI = "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]
"""AVX-512's instructions that multiply and sum at once. Numba is asked, since it may compile for a lesser processor."""
WIDE = 16 if HAS_VNNI else LANES
"""Lanes in the vectors of a matrix product."""
WIDE_FLOATS, WIDE_INTEGERS = ir.VectorType(ir.FloatType(), WIDE), ir.VectorType(ir.IntType(32), WIDE)
WIDE_SHORTS, WIDE_BYTES = ir.VectorType(ir.IntType(16), 2 * WIDE), ir.VectorType(ir.IntType(8), 4 * WIDE)
PANEL = 2 * WIDE
"""Outputs in a panel of weights."""

FAST = ("reassoc", "contract", "nsz")

_INDEX = ir.IntType(64)
_CACHE_LINE, _BYTES_AHEAD, _TO_READ_INTO_LEVEL_2 = 64, 8192, (0, 2, 1)


def call(builder: Any, name: str, result: Any, *arguments: Any, freedoms: tuple[str, ...] = ()) -> Any:
    """One of LLVM's own functions, most of which are a single instruction."""
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, fastmath=freedoms)


def vnni(builder: Any, instruction: str, sums: Any, first: Any, second: Any) -> Any:
    """Return `sums` plus the dot products of adjacent lanes of `first` and `second`."""
    return call(builder, f"llvm.x86.avx512.{instruction}.512", sums.type, sums, first, second)


def repeated(builder: Any, value: Any, kind: Any) -> Any:
    vector = builder.insert_element(kind(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), kind.count)(None))


def everywhere(builder: Any, word: Any, kind: Any) -> Any:
    """The four bytes at `word` in every lane, as a wide vector of `kind`.

    On AMD processors the instruction for floats is a mere load, and the one for integers takes an arithmetic unit.
    The empty instruction keeps LLVM from exchanging them.
    """
    floats = repeated(builder, builder.load(moved(builder, word, 0, ir.FloatType())), WIDE_FLOATS)
    return builder.bitcast(pinned(builder, floats, in_order=False), kind)


def unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments that are arrays, each with its `data` and `shape`."""
    pairs = zip(signature.args, arguments, strict=False)
    return [context.make_array(kind)(context, builder, each) for kind, each in pairs if isinstance(kind, types.Array)]


def at_offsets(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Pointers, for a function whose arrays come first, each followed by an offset into its flat numbers."""
    arrays = unpacked(context, builder, signature, arguments)
    return [builder.gep(array.data, [offset]) for array, offset in zip(arrays, arguments[1::2], strict=False)]


def element(builder: Any, array: Any, *indices: Any) -> Any:
    """A pointer into a contiguous array."""
    offset = _INDEX(0)
    for size, index in zip(cgutils.unpack_tuple(builder, array.shape), indices, strict=True):
        offset = builder.add(builder.mul(offset, size), _INDEX(index) if isinstance(index, int) else index)
    return builder.gep(array.data, [offset])


def moved(builder: Any, pointer: Any, elements: int, kind: Any = None) -> Any:
    """`pointer`, so many elements on, and to `kind` if one is given."""
    pointer = builder.gep(pointer, [_INDEX(elements)])
    return pointer if kind is None else builder.bitcast(pointer, kind.as_pointer())


def prefetch_after(builder: Any, pointer: Any, size: int) -> None:
    """In a loop that reads `size` bytes a turn, ask early for a later turn's. It is harmless past an array's end."""
    prefetch(builder, moved(builder, moved(builder, pointer, 0, ir.IntType(8)), _BYTES_AHEAD), size)


def prefetch(builder: Any, pointer: Any, size: int) -> None:
    for line in range(0, size, _CACHE_LINE):
        address = moved(builder, moved(builder, pointer, 0, ir.IntType(8)), line)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(ir.IntType(32), _TO_READ_INTO_LEVEL_2))


def each_count(builder: Any, first: Any, count: Any, most: int) -> Iterator[list[Any]]:
    """A branch for each `count` up to `most`, so that its rows, from `first` on, can have registers of their own."""
    for known in range(most, 0, -1):
        with builder.if_then(builder.icmp_signed("==", count, _INDEX(known))):
            yield [builder.add(first, _INDEX(row)) for row in range(known)]


def each_span(builder: Any, length: Any, large: int, small: int) -> Iterator[tuple[Any, int]]:
    """Loops over `length` in `large` steps, and over the rest in `small` ones. Gives a step's start and its size."""
    whole = builder.and_(length, _INDEX(-large))
    for start, end, size in ((_INDEX(0), whole, large), (whole, length, small)):
        with cgutils.for_range_slice(builder, start, end, _INDEX(size)) as (place, _):
            yield place, size


def pinned(builder: Any, vector: Any, in_order: bool = True) -> Any:
    """An empty instruction. Without it LLVM reorders a chain of sums, and runs out of registers."""
    return builder.asm(ir.FunctionType(vector.type, [vector.type]), "", "=v,0", [vector], side_effect=in_order)
