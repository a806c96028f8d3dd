"""The vector operations that only this engine needs: mixing float32 with float64, and turning rows into columns."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from briskit._runtime.lanes import WIDTH, LanesType, emit_cast, emit_first_lanes, vector_of
from briskit._runtime.structs import address_in, primitive

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _converted(context: Any, builder: Any, lanes: Any, given: Any, wanted: Any) -> Any:
    if given == wanted:
        return lanes
    convert = {types.float64: builder.fpext, types.float32: builder.fptrunc, types.int32: builder.fptosi}[wanted]
    convert = builder.sitofp if given == types.int32 else convert
    return convert(lanes, vector_of(context.get_value_type(wanted), lanes.type.count))


def _conversion_to(dtype: Any) -> Any:
    def conversion(typing: Any, lanes: Any) -> Any:
        return LanesType(dtype, lanes.width)(lanes), lambda context, builder, sig, args: _converted(
            context, builder, args[0], lanes.dtype, dtype
        )

    return primitive(conversion)


# In any number of lanes.
as_doubles, as_singles, as_labels = map(_conversion_to, (types.float64, types.float32, types.int32))


@primitive
def paired_sums(typing: Any, one: Any, other: Any) -> Any:
    """The sums of neighbouring lanes: first those of `one`, then those of `other`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        places = (vector_of(_INT32, one.width)(list(range(side, 2 * one.width, 2))) for side in (0, 1))
        return builder.fadd(*(builder.shuffle_vector(*args, lanes) for lanes in places))

    return one(one, one), emit


def _load_first(
    context: Any, builder: Any, kind: Any, span: Any, starts: list[Any], count: Any, width: int
) -> list[Any]:
    """Vectors from rising `starts`, of which only the first `count` lanes mean anything.

    Loads under a mask are kept for the very end of the span: the processor does not fetch ahead of them.
    """
    vector = vector_of(context.get_data_type(kind.dtype), width)
    address_in(context, builder, kind, span, builder.add(starts[-1], count), 0)  # only for the check of bounds
    addresses = [builder.bitcast(address_in(context, builder, kind, span, at, 0), vector.as_pointer()) for at in starts]
    results = [cgutils.alloca_once(builder, vector) for _ in starts]
    is_whole = builder.icmp_signed("==", count, _INT64(width))
    is_inside = builder.icmp_signed("<=", builder.add(starts[-1], _INT64(width)), builder.extract_value(span, 1))
    with builder.if_else(builder.or_(is_whole, is_inside), likely=True) as (plain, masked):
        with plain:
            for address, result in zip(addresses, results, strict=True):
                builder.store(builder.load(address, align=1), result)
        with masked:
            others = [_INT32(1), emit_first_lanes(builder, count, width), vector(None)]
            signature = ir.FunctionType(vector, [each.type for each in (addresses[0], *others)])
            name = f"llvm.masked.load.v{width}{vector.element.intrinsic_name}.p0"
            function = cgutils.get_or_insert_function(builder.module, signature, name)
            for address, result in zip(addresses, results, strict=True):
                builder.store(builder.call(function, [address, *others]), result)
    return [builder.load(result) for result in results]


@primitive
def first_cells(typing: Any, span: Any, start: Any, count: Any, filler: Any) -> Any:
    """`span[start : start + count]` as float64, with `filler` in the rest of the eight lanes."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        [cells] = _load_first(context, builder, span, args[0], [args[1]], args[2], WIDTH)
        others = emit_cast(context, builder, args[3], types.float64, sig.return_type)
        return builder.select(
            emit_first_lanes(builder, args[2]), _converted(context, builder, cells, span.dtype, types.float64), others
        )

    return LanesType(types.float64)(span, types.int64, types.int64, types.float64), emit


@primitive
def starts_of(typing: Any, rows: Any, first: Any, stride: Any) -> Any:
    """`rows[first : first + 8] * stride`, as numbers that stay in registers."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = address_in(context, builder, rows, args[0], args[1], WIDTH)
        found = (builder.sext(builder.load(builder.gep(address, [_INT64(lane)])), _INT64) for lane in range(WIDTH))
        return context.make_tuple(builder, sig.return_type, [builder.mul(row, args[2]) for row in found])

    return types.UniTuple(types.int64, WIDTH)(rows, types.int64, types.int64), emit


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Eight rows of four or eight lanes, as columns. Each stage swaps one bit of the row with that of the lane."""

    def shuffled(one: Any, other: Any, lanes: list[int]) -> Any:
        return builder.shuffle_vector(one, other, vector_of(_INT32)(lanes))

    if rows[0].type.count < WIDTH:
        rows = [shuffled(rows[row], rows[row + 4], list(range(WIDTH))) for row in range(4)]
    for bit in (4, 2, 1)[len(rows) < WIDTH :]:
        low = [lane ^ bit | WIDTH if lane & bit else lane for lane in range(WIDTH)]
        rows = [
            shuffled(rows[row & ~bit], rows[row | bit], [lane | row & bit for lane in low]) for row in range(len(rows))
        ]
    return rows


def _turn_of(width: int) -> Any:
    def turn(typing: Any, out: Any, stride: Any, cells: Any, starts: Any, column: Any, count: Any, origin: Any) -> Any:
        """`out[at * stride + lane] = cells[starts[lane] + column + at] - origin[column + at]`, for `at` below `count`.

        The starts rise, and the origin may be None. Lines of `out` from `count` up to the width are overwritten too.
        """

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            firsts = [builder.add(start, args[4]) for start in cgutils.unpack_tuple(builder, args[3])]
            rows = _load_first(context, builder, cells, args[2], firsts, args[5], width)
            if origin != types.none:
                [offsets] = _load_first(context, builder, origin, args[6], [args[4]], args[5], width)
                offsets = _converted(context, builder, offsets, origin.dtype, cells.dtype)
                rows = [builder.fsub(row, offsets) for row in rows]
            rows = [_converted(context, builder, row, cells.dtype, out.dtype) for row in rows]
            for at, line in enumerate(_transposed(builder, rows)):
                address = address_in(context, builder, out, args[0], builder.mul(args[1], _INT64(at)), WIDTH)
                builder.store(line, builder.bitcast(address, line.type.as_pointer()), align=1)

        return types.void(out, types.int64, cells, starts, types.int64, types.int64, origin), emit

    return primitive(turn)


turn_four, turn_eight = _turn_of(4), _turn_of(WIDTH)
