"""Reading and writing spans eight items at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from briskit._runtime.lanes import PANEL, STRIP, WIDTH, LanesType, emit_cast, emit_intrinsic, emit_mask, vector_of
from briskit._runtime.structs import address_in, primitive

_BIT, _INT32, _INT64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


def _lanes_in(context: Any, builder: Any, kind: Any, span: Any, index: Any, width: int = WIDTH) -> Any:
    address = address_in(context, builder, kind, span, index, width)
    return builder.bitcast(address, vector_of(context.get_data_type(kind.dtype), width).as_pointer())


def load_of(width: int) -> Any:
    def load(typing: Any, span: Any, index: Any) -> Any:
        """`span[index : index + width]`."""

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            return builder.load(_lanes_in(context, builder, span, args[0], args[1], width), align=1)

        return LanesType(span.dtype, width)(span, types.int64), emit

    return primitive(load)


load, load_panel, load_strip = load_of(WIDTH), load_of(PANEL), load_of(STRIP)


@primitive
def store(typing: Any, span: Any, index: Any, value: Any) -> Any:
    """`span[index : index + 8] = value`, or a whole strip."""
    width = getattr(value, "width", WIDTH)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = emit_cast(context, builder, args[2], sig.args[2], LanesType(span.dtype, width))
        builder.store(lanes, _lanes_in(context, builder, span, args[0], args[1], width), align=1)

    return types.void(span, types.int64, value), emit


@primitive
def store_where(typing: Any, span: Any, index: Any, value: Any, mask: Any) -> Any:
    """`store`, of only the lanes whose bits are set in the integer `mask`. The others may lie outside the span."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        items, start, lanes, word = args
        with builder.if_then(builder.icmp_signed("!=", word, _INT64(0))):  # only for the check of bounds
            for lane in (builder.cttz(word, _BIT(1)), builder.sub(_INT64(63), builder.ctlz(word, _BIT(1)))):
                address_in(context, builder, span, items, builder.add(start, lane))
        first = builder.bitcast(builder.extract_value(items, 0), lanes.type.element.as_pointer())
        address = builder.bitcast(builder.gep(first, [start]), lanes.type.as_pointer())
        emit_intrinsic(
            builder,
            "masked.store",
            ir.VoidType(),
            lanes,
            address,
            _INT32(1),
            emit_mask(builder, word, value.width),
            tail=".p0",
        )

    return types.void(span, types.int64, LanesType(span.dtype, value.width), types.int64), emit


def _shuffle(builder: Any, one: Any, other: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(_INT32, len(lanes))(list(lanes)))


@primitive
def shifted(typing: Any, lanes: Any, last: Any) -> Any:
    """`[*lanes[1:], last]`."""
    return lanes(lanes, lanes.dtype), lambda context, builder, sig, args: _shuffle(
        builder, args[0], emit_cast(context, builder, args[1], lanes.dtype, lanes), range(1, lanes.width + 1)
    )


def _gathered_type(span: Any) -> Any:
    """Floats come as float64. From bytes, each lane is the int32 that begins there."""
    return LanesType({types.uint8: types.int32, types.float32: types.float64}.get(span.dtype, span.dtype))


def _gather(context: Any, builder: Any, span: Any, items: Any, indices: Mapping[int, Any], lanes: Any = None) -> Any:
    """Plain loads into the given lanes: on most processors they beat the gather instruction."""
    dtype = _gathered_type(span).dtype
    for lane, index in indices.items():
        address = address_in(context, builder, span, items, index, 4 if span.dtype == types.uint8 else 1)
        if span.dtype == types.uint8:
            value = builder.load(builder.bitcast(address, _INT32.as_pointer()), align=1)
        else:
            value = context.cast(builder, builder.load(address), span.dtype, dtype)
        lanes = builder.insert_element(lanes or vector_of(value.type)(None), value, _INT32(lane))
    return lanes


@primitive
def gather(typing: Any, span: Any, indices: Any, count: Any) -> Any:
    """`span[indices]`. If only the first four lanes `count`, the others are zero."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def of(lanes: range) -> dict[int, Any]:
            return {lane: builder.extract_element(args[1], _INT32(lane)) for lane in lanes}

        first, second = of(range(WIDTH // 2)), of(range(WIDTH // 2, WIDTH))
        half = _gather(context, builder, span, args[0], first)
        result = cgutils.alloca_once_value(builder, half)
        with builder.if_then(builder.icmp_signed(">", args[2], _INT64(WIDTH // 2))):
            builder.store(_gather(context, builder, span, args[0], second, half), result)
        return builder.load(result)

    return _gathered_type(span)(span, LanesType(types.int64), types.int64), emit


@primitive
def take(typing: Any, span: Any, rows: Any, start: Any, stride: Any) -> Any:
    """`span[rows[start : start + 8] * stride]`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        first, indices = address_in(context, builder, rows, args[1], args[2], WIDTH), {}
        for lane in range(WIDTH):
            row = context.cast(builder, builder.load(builder.gep(first, [_INT64(lane)])), rows.dtype, types.int64)
            indices[lane] = builder.mul(row, args[3])
        return _gather(context, builder, span, args[0], indices)

    return _gathered_type(span)(span, rows, types.int64, types.int64), emit


@primitive
def pairs_at(typing: Any, addresses: Any, start: Any) -> Any:
    """The two int64 at each of `addresses[start : start + 8]`, as (firsts, seconds). No bounds are checked."""
    words = LanesType(types.int64)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        first, pair = (
            address_in(context, builder, addresses, args[0], args[1], WIDTH),
            ir.VectorType(_INT64, 2).as_pointer(),
        )
        parts = [
            builder.load(builder.inttoptr(builder.load(builder.gep(first, [_INT64(lane)])), pair), align=1)
            for lane in range(WIDTH)
        ]
        while len(parts) > 2:
            parts = [
                _shuffle(builder, a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return context.make_tuple(
            builder, sig.return_type, [_shuffle(builder, parts[0], parts[1], range(at, 2 * WIDTH, 2)) for at in (0, 1)]
        )

    return types.UniTuple(words, 2)(addresses, types.int64), emit


@primitive
def add_at(typing: Any, span: Any, indices: Any, count: Any, amounts: Any) -> Any:
    """At each of the first `count` `indices`, add `amounts[0]`; eight places on, `amounts[1]`; and so on."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        done = builder.append_basic_block()
        for lane in range(WIDTH):
            index = builder.sext(builder.load(address_in(context, builder, indices, args[1], _INT64(lane))), _INT64)
            for place, amount in enumerate(cgutils.unpack_tuple(builder, args[3])):
                cell = address_in(context, builder, span, args[0], builder.add(index, _INT64(place * WIDTH)))
                builder.store(builder.add(builder.load(cell), amount), cell)
            more = builder.append_basic_block()
            builder.cbranch(builder.icmp_signed(">", args[2], _INT64(lane + 1)), more, done)
            builder.position_at_end(more)
        builder.branch(done)
        builder.position_at_end(done)

    return types.void(span, indices, types.int64, amounts), emit


def _rearrangement(first: Sequence[int], second: Sequence[int]) -> Any:
    def rearrangement(typing: Any, one: Any, other: Any) -> Any:
        return types.UniTuple(one, 2)(one, one), lambda context, builder, sig, args: context.make_tuple(
            builder, sig.return_type, [_shuffle(builder, args[0], args[1], lanes) for lanes in (first, second)]
        )

    return primitive(rearrangement)


_PAIRED = [lane + WIDTH * side for lane in range(WIDTH) for side in (0, 1)]
# From (firsts, seconds) to the sixteen numbers of eight pairs as they lie in memory, and back.
zipped = _rearrangement(_PAIRED[:WIDTH], _PAIRED[WIDTH:])
unzipped = _rearrangement(range(0, 2 * WIDTH, 2), range(1, 2 * WIDTH, 2))

_PAIR = ir.VectorType(_INT64, 2)


def _pair_in(context: Any, builder: Any, kind: Any, span: Any, index: Any) -> Any:
    return builder.bitcast(address_in(context, builder, kind, span, index, 2), _PAIR.as_pointer())


def _add_pair(context: Any, builder: Any, kind: Any, span: Any, index: Any, pair: Any) -> None:
    cell = _pair_in(context, builder, kind, span, index)
    builder.store(builder.add(builder.load(cell, align=16), pair), cell, align=16)


@primitive
def add_pair(typing: Any, span: Any, index: Any, source: Any, start: Any) -> Any:
    """`span[index : index + 2] += source[start : start + 2]`, on int64 that are aligned in pairs."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pair = builder.load(_pair_in(context, builder, source, *args[2:]), align=16)
        _add_pair(context, builder, span, args[0], args[1], pair)

    return types.void(span, types.int64, source, types.int64), emit


@primitive
def add_pair_to_lanes(typing: Any, tables: Any, slots: Any, count: Any, source: Any, start: Any) -> Any:
    """`add_pair` for each of `count` lanes, at the slot in the byte `slots[lane]`.

    Each of the `tables` serves eight lanes, with a pair for each in every slot. One jump leads into the unrolled code.
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pair, spans = (
            builder.load(_pair_in(context, builder, source, *args[3:]), align=16),
            cgutils.unpack_tuple(builder, args[0]),
        )
        steps = [builder.append_basic_block() for _ in range(len(spans) * WIDTH + 1)]
        jump = builder.switch(args[2], steps[0])
        for lane, step in enumerate(steps[1:]):
            jump.add_case(lane + 1, step)
            builder.position_at_end(step)
            slot = builder.zext(builder.load(address_in(context, builder, slots, args[1], _INT64(lane))), _INT64)
            index = builder.add(builder.mul(slot, _INT64(2 * WIDTH)), _INT64(lane % WIDTH * 2))
            _add_pair(context, builder, tables.dtype, spans[lane // WIDTH], index, pair)
            builder.branch(steps[lane])
        builder.position_at_end(steps[0])

    return types.void(tables, slots, types.int64, source, types.int64), emit
