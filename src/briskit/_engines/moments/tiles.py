"""The machine operations under a product of matrices.

A *strip* holds eight lanes for each step of a sum, one step after another. A *tile* is 8 x 8 numbers, row by row.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from briskit._runtime.lanes import (
    WIDTH,
    LanesType,
    emit_cast,
    emit_first_lanes,
    emit_intrinsic,
    has_feature,
    vector_of,
)
from briskit._runtime.structs import address_in, primitive

TILE = WIDTH * WIDTH
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_DOUBLES, _SINGLES = vector_of(ir.DoubleType()), vector_of(ir.FloatType())
_LANES = LanesType(types.float64)


def _in_each_case(builder: Any, emit: Any, address: Any, count: Any, is_single: Any) -> None:
    """Call `emit(pointer, mask or None)` in a branch for each type of float, and for whole vectors and parts."""
    with builder.if_else(is_single) as by_type:
        for branch, kind in zip(by_type, (_SINGLES, _DOUBLES), strict=True):
            with branch, builder.if_else(builder.icmp_signed(">=", count, _INT64(WIDTH))) as (whole, part):
                with whole:
                    emit(builder.inttoptr(address, kind.as_pointer()), None)
                with part:
                    emit(builder.inttoptr(address, kind.as_pointer()), emit_first_lanes(builder, count))


@primitive
def read(typing: Any, address: Any, count: Any, is_single: Any) -> Any:
    """Up to eight of the `count` floats at `address`, as float64, and then zeros. No bounds are checked."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        result = cgutils.alloca_once(builder, _DOUBLES)

        def load(pointer: Any, mask: Any) -> None:
            kind = pointer.type.pointee
            if mask is None:
                lanes = builder.load(pointer, align=1)
            else:
                name = f"llvm.masked.load.v{WIDTH}{kind.element.intrinsic_name}.p0"
                operands = [pointer, _INT32(1), mask, kind(None)]
                function = ir.FunctionType(kind, [operand.type for operand in operands])
                lanes = builder.call(cgutils.get_or_insert_function(builder.module, function, name), operands)
            builder.store(builder.fpext(lanes, _DOUBLES), result)

        _in_each_case(builder, load, *args)
        return builder.load(result)

    return _LANES(types.int64, types.int64, types.boolean), emit


@primitive
def write(typing: Any, address: Any, count: Any, is_single: Any, lanes: Any) -> Any:
    """The inverse of `read`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def store(pointer: Any, mask: Any) -> None:
            lanes = builder.fptrunc(args[3], pointer.type.pointee)
            if mask is None:
                builder.store(lanes, pointer, align=1)
            else:
                emit_intrinsic(builder, "masked.store", ir.VoidType(), lanes, pointer, _INT32(1), mask, tail=".p0")

        _in_each_case(builder, store, *args[:3])

    return types.void(types.int64, types.int64, types.boolean, _LANES), emit


def _vector_at(builder: Any, first: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(first, [offset]), _DOUBLES.as_pointer())


@primitive
def transpose(typing: Any, span: Any, start: Any) -> Any:
    """The tile at `span[start]`, in place: three rounds that each swap one bit of row and column."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        first = address_in(context, builder, span, args[0], args[1], TILE)
        places = [_vector_at(builder, first, _INT64(row * WIDTH)) for row in range(WIDTH)]
        rows = [builder.load(place, align=8) for place in places]
        for bit in (1, 2, 4):
            low = [lane - bit + WIDTH if lane & bit else lane for lane in range(WIDTH)]
            orders = {0: low, bit: [lane + bit for lane in low]}
            rows = [
                builder.shuffle_vector(rows[row & ~bit], rows[row | bit], vector_of(_INT32)(orders[row & bit]))
                for row in range(WIDTH)
            ]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=8)

    return types.void(span, types.int64), emit


def _adding(n_tiles: int) -> Any:
    def add_tiles(typing: Any, left: Any, right: Any, sums: Any, strides: Any, n_steps: Any, chains: Any) -> Any:
        """Add the strip `left` times each of `n_tiles` strips of `right` to as many tiles of `sums`.

        `strides` part the strips and the tiles. If it `chains`, each product joins the sum in turn, as in a plain loop;
        otherwise these steps are added up first, which rounds less.
        """

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            strip_stride, tile_stride = cgutils.unpack_tuple(builder, args[3])
            length = builder.mul(args[4], _INT64(WIDTH))

            def firsts(span: Any, stride: Any, count: int, extent: Any) -> list[Any]:
                starts = [builder.mul(stride, _INT64(at)) for at in range(count)]
                address_in(context, builder, sums, span, builder.add(starts[-1], extent), 0)  # for the check of bounds
                return [address_in(context, builder, sums, span, start, 0) for start in starts]

            (ours,), strips = firsts(args[0], strip_stride, 1, length), firsts(args[1], strip_stride, n_tiles, length)
            tiles = firsts(args[2], tile_stride, n_tiles, _INT64(TILE))
            # As many sums at once as the registers hold.
            is_wide = has_feature("avx512f")
            height, width = (WIDTH, n_tiles) if is_wide else (WIDTH // 2, 1)
            for at, top in product(range(0, n_tiles, width), range(0, WIDTH, height)):
                chosen = slice(at, at + width)
                _emit_sums(context, builder, ours, range(top, top + height), strips[chosen], tiles[chosen], *args[4:])

        return types.void(left, right, sums, types.UniTuple(types.int64, 2), types.int64, types.boolean), emit

    return primitive(add_tiles)


def _emit_sums(
    context: Any, builder: Any, left: Any, rows: range, strips: list[Any], tiles: list[Any], n_steps: Any, chains: Any
) -> None:
    places = [_vector_at(builder, tile, _INT64(row * WIDTH)) for row in rows for tile in tiles]
    sums = [cgutils.alloca_once_value(builder, _DOUBLES(None)) for _ in places]
    with builder.if_then(chains):
        for total, place in zip(sums, places, strict=True):
            builder.store(builder.load(place, align=8), total)
    with cgutils.for_range(builder, n_steps) as loop:
        offset, totals = builder.mul(loop.index, _INT64(WIDTH)), iter(sums)
        vectors = [builder.load(_vector_at(builder, strip, offset), align=8) for strip in strips]
        for row in rows:
            number = builder.load(builder.gep(left, [builder.add(offset, _INT64(row))]))
            factor = emit_cast(context, builder, number, types.float64, _LANES)
            for vector, total in zip(vectors, totals, strict=False):
                builder.store(emit_intrinsic(builder, "fmuladd", _DOUBLES, factor, vector, builder.load(total)), total)
    with builder.if_then(builder.not_(chains)):
        for total, place in zip(sums, places, strict=True):
            builder.store(builder.fadd(builder.load(total), builder.load(place, align=8)), total)
    for total, place in zip(sums, places, strict=True):
        builder.store(builder.load(total), place, align=8)


add_one_tile, add_two_tiles, add_three_tiles = map(_adding, (1, 2, 3))
