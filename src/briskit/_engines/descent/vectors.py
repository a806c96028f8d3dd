"""Arithmetic on vectors of any length. None of it uses BLAS, whose sums depend on its threads."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from briskit._runtime.jit import inlined, kernel
from briskit._runtime.lane_memory import load, unzipped
from briskit._runtime.lanes import WIDTH, LanesType, float_lanes, fused, total, vector_of
from briskit._runtime.structs import Floats, address_in, entry, primitive, size

_INT32, _INT64, _DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_LANES = LanesType(types.float64)


def padded(length: int) -> int:
    return -(-length // WIDTH) * WIDTH


@inlined
def round_up(length: int) -> int:
    """`padded`, in a kernel."""
    return (length + WIDTH - 1) & -WIDTH


def emit_first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    words = vector_of(_INT64)
    counts = builder.insert_element(words(None), count, _INT32(0))
    return builder.icmp_signed(
        "<", words(list(range(WIDTH))), builder.shuffle_vector(counts, counts, vector_of(_INT32)(None))
    )


def emit_masked_load(builder: Any, address: Any, mask: Any, element: Any = _DOUBLE) -> Any:
    lanes = vector_of(element)
    args = [builder.bitcast(address, lanes.as_pointer()), _INT32(1), mask, lanes(None)]
    name = f"llvm.masked.load.v{WIDTH}{element.intrinsic_name}.p0"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(lanes, [arg.type for arg in args]), name), args
    )


@primitive
def first_lanes(typing: Any, count: Any) -> Any:
    return LanesType(types.boolean)(types.int64), lambda context, builder, sig, args: emit_first(builder, args[0])


@primitive
def load_first(typing: Any, span: Any, index: Any, count: Any) -> Any:
    """Up to `count` floats from `span[index]` on, as float64. Any further lanes are zero, and are not read."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        items, start, wanted = args
        n_read = builder.select(builder.icmp_signed("<", wanted, _INT64(WIDTH)), wanted, _INT64(WIDTH))
        address_in(context, builder, span, items, builder.add(start, n_read), 0)  # only for the check of bounds
        address, element = address_in(context, builder, span, items, start, 0), context.get_data_type(span.dtype)
        lanes = emit_masked_load(builder, address, emit_first(builder, wanted), element)
        return lanes if element == _DOUBLE else builder.fpext(lanes, vector_of(_DOUBLE))

    return _LANES(span, types.int64, types.int64), emit


@inlined
def pair_sums(one: Any, other: Any) -> Any:
    """The sums of neighbouring lanes: four of `one`, then four of `other`."""
    evens, odds = unzipped(one, other)
    return evens + odds


@inlined
def inner(one: Any, other: Any, length: int) -> float:
    """In two sums, which do not wait for each other."""
    even, odd, whole = float_lanes(0.0), float_lanes(0.0), length & -(2 * WIDTH)
    for i in range(0, whole, 2 * WIDTH):
        even = fused(load_first(one, i, WIDTH), load(other, i), even)
        odd = fused(load_first(one, i + WIDTH, WIDTH), load(other, i + WIDTH), odd)
    for i in range(whole, length, WIDTH):
        even = fused(load_first(one, i, length - i), load_first(other, i, length - i), even)
    return total(even + odd)


@kernel
def _dot(one: Floats, other: Floats) -> float:
    return inner(one, other, size(one))


def dot(one: Floats, other: Floats) -> float:
    """Of two contiguous arrays of one shape."""
    return entry(_dot)(one, other)
