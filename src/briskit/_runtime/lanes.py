"""Vectors of eight numbers as values in a kernel. LLVM lowers them to whatever the processor has.

Operators work lane by lane, and a plain number stands for eight copies of itself. `where`, `smaller`, `larger`,
`to_float` and `bit_length` also take plain numbers alone, and then compile without a branch.
"""

import operator
from collections.abc import Mapping
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from briskit._runtime.structs import address_in, primitive

WIDTH = 8

_BIT, _INT32, _INT64, _DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()


class LanesType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, _vector(manager[lanes.dtype].get_value_type()))


def _vector(element: Any) -> Any:
    return ir.VectorType(element, WIDTH)


def _common(*kinds: Any) -> Any:
    """The type that mixed operands take: that of the lanes among them, else the wider number."""
    lanes = {kind for kind in kinds if isinstance(kind, LanesType)}
    if lanes:
        return lanes.pop() if len(lanes) == 1 else None
    return types.float64 if any(isinstance(kind, types.Float) for kind in kinds) else types.int64


def _is_float(kind: Any) -> bool:
    return isinstance(getattr(kind, "dtype", kind), types.Float)


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted or not isinstance(wanted, LanesType):
        return context.cast(builder, value, given, wanted)
    value = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(_vector(value.type)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, _vector(_INT32)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [_converted(context, builder, *operand, _common(*kinds)) for operand in zip(values, kinds, strict=True)]


def _llvm(builder: Any, name: str, result: Any, *args: Any, tail: str = "") -> Any:
    """Call an LLVM intrinsic, whose full name spells the type of its first vector, or else of its first argument."""
    vectors = [f"v{WIDTH}{arg.type.element.intrinsic_name}" for arg in args if isinstance(arg.type, ir.VectorType)]
    name = f"llvm.{name}.{vectors[0] if vectors else args[0].type.intrinsic_name}{tail}"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _define_operator(names: str, on_integers: str, on_floats: str = "") -> None:
    compares = not on_integers.strip("<>=!")

    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            if isinstance(kind := _common(*args), LanesType):
                return signature(LanesType(types.boolean) if compares else kind, *args)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        left, right = _operands(context, builder, sig.args, args)
        floats = _is_float(_common(*sig.args))
        if compares:
            return (builder.fcmp_ordered if floats else builder.icmp_signed)(on_integers, left, right)
        return getattr(builder, on_floats if floats else on_integers)(left, right)

    for function in (getattr(operator, name) for name in names.split()):
        infer_global(function)(Template)
        for kinds in (
            (LanesType, LanesType),
            (LanesType, types.Number),
            (LanesType, types.Boolean),
            (types.Number, LanesType),
        ):
            lower_builtin(function, *kinds)(emit)


for _definition in (
    ("add iadd", "add", "fadd"),
    ("sub isub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "sdiv", "fdiv"),
    ("and_ iand", "and_"),
    ("or_ ior", "or_"),
    ("rshift", "ashr"),
    ("lshift", "shl"),
    ("xor", "xor"),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
    ("eq", "=="),
):
    _define_operator(*_definition)


def _lanes_in(context: Any, builder: Any, kind: Any, span: Any, index: Any) -> Any:
    address = address_in(context, builder, kind, span, index, WIDTH)
    return builder.bitcast(address, _vector(context.get_data_type(kind.dtype)).as_pointer())


@primitive
def load(typing: Any, span: Any, index: Any) -> Any:
    """`span[index : index + 8]`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_lanes_in(context, builder, span, *args), align=1)

    return LanesType(span.dtype)(span, types.int64), emit


@primitive
def store(typing: Any, span: Any, index: Any, value: Any) -> Any:
    """`span[index : index + 8] = value`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = _converted(context, builder, args[2], sig.args[2], LanesType(span.dtype))
        builder.store(lanes, _lanes_in(context, builder, span, *args[:2]), align=1)

    return types.void(span, types.int64, value), emit


def _splat_of(dtype: Any) -> Any:
    def splat(typing: Any, value: Any) -> Any:
        return LanesType(dtype)(dtype), lambda context, builder, sig, args: _converted(
            context, builder, args[0], dtype, sig.return_type
        )

    return primitive(splat)


int32_lanes, int64_lanes, float_lanes = _splat_of(types.int32), _splat_of(types.int64), _splat_of(types.float64)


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
        _llvm(builder, "masked.store", ir.VoidType(), lanes, address, _INT32(1), _as_mask(builder, word), tail=".p0")

    return types.void(span, types.int64, LanesType(span.dtype), types.int64), emit


def _as_mask(builder: Any, word: Any) -> Any:
    return builder.bitcast(builder.trunc(word, ir.IntType(WIDTH)), _vector(_BIT))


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
        lanes = builder.insert_element(lanes or _vector(value.type)(None), value, _INT32(lane))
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
            indices[lane] = builder.mul(builder.sext(builder.load(builder.gep(first, [_INT64(lane)])), _INT64), args[3])
        return _gather(context, builder, span, args[0], indices)

    return _gathered_type(span)(span, rows, types.int64, types.int64), emit


@primitive
def pairs_at(typing: Any, addresses: Any, start: Any) -> Any:
    """The two int64 at each of `addresses[start : start + 8]`, as (firsts, seconds). No bounds are checked."""
    words = LanesType(types.int64)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def pick(one: Any, other: Any, lanes: range) -> Any:
            return builder.shuffle_vector(one, other, ir.VectorType(_INT32, len(lanes))(list(lanes)))

        first, pair = address_in(context, builder, addresses, *args, WIDTH), ir.VectorType(_INT64, 2).as_pointer()
        parts = [
            builder.load(builder.inttoptr(builder.load(builder.gep(first, [_INT64(lane)])), pair), align=1)
            for lane in range(WIDTH)
        ]
        while len(parts) > 2:
            parts = [pick(a, b, range(2 * a.type.count)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return context.make_tuple(builder, sig.return_type, [pick(*parts, range(at, 2 * WIDTH, 2)) for at in (0, 1)])

    return types.UniTuple(words, 2)(addresses, types.int64), emit


@primitive
def add_at(typing: Any, span: Any, indices: Any, count: Any, amounts: Any) -> Any:
    """At each of the first `count` (at most eight) `indices`, add `amounts[0]`; eight places on, `amounts[1]`; and so on."""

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


@primitive
def partitioned(typing: Any, lanes: Any, mask: Any) -> Any:
    """The lanes whose bits are set in the integer `mask`, in order, and then the others in reverse."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        orders = bytes(
            lane
            for word in range(1 << WIDTH)
            for lane in sorted(range(WIDTH), key=lambda lane: lane if word >> lane & 1 else 2 * WIDTH - lane)
        )
        table = cgutils.global_constant(
            builder, builder.module.get_unique_name("orders"), cgutils.make_bytearray(orders)
        )
        entry = builder.gep(builder.bitcast(table, _vector(ir.IntType(8)).as_pointer()), [args[1]])
        order, result = builder.zext(builder.load(entry, align=1), args[0].type), args[0]
        for lane in map(_INT32, range(WIDTH)):  # LLVM turns this into one permutation
            chosen = builder.extract_element(args[0], builder.extract_element(order, lane))
            result = builder.insert_element(result, chosen, lane)
        return result

    return lanes(lanes, types.int64), emit


@primitive
def lane_of(typing: Any, lanes: Any, index: Any) -> Any:
    """`lanes[index]`."""
    return lanes.dtype(lanes, types.int64), lambda context, builder, sig, args: builder.extract_element(*args)


def _select(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    chosen = builder.select(condition, yes, no)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))  # or LLVM may turn it back into a branch
    return chosen


@primitive
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    kind = _common(yes, no)
    if not isinstance(condition, LanesType):
        condition = types.boolean
    elif not isinstance(kind, LanesType):
        kind = LanesType(kind)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        choices = (_converted(context, builder, args[i], sig.args[i], kind) for i in (1, 2))
        return _select(builder, args[0], *choices)

    return kind(condition, yes, no), emit


def _extreme(comparison: str) -> Any:
    def extreme(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            compare = builder.fcmp_ordered if _is_float(sig.return_type) else builder.icmp_signed
            operands = _operands(context, builder, sig.args, args)
            return _select(builder, compare(comparison, *operands), *operands)

        return _common(a, b)(a, b), emit

    return primitive(extreme)


# Where either operand is NaN, these give the second.
smaller, larger = _extreme("<"), _extreme(">")


def _reduction(on_integers: str, on_floats: str = "") -> Any:
    def reduction(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            name, element = on_floats if _is_float(lanes) else on_integers, args[0].type.element
            start = [element(-0.0)] if name == "fadd" else []
            result = _llvm(builder, f"vector.reduce.{name}", element, *start, args[0])
            if _is_float(lanes):
                result.fastmath.update(["nnan", "reassoc"])
            return context.cast(builder, result, lanes.dtype, sig.return_type)

        return _common(lanes.dtype)(lanes), emit

    return primitive(reduction)


# One number from lanes of which none is NaN.
smallest, largest = _reduction("smin", "fmin"), _reduction("smax", "fmax")
total, union = _reduction("add", "fadd"), _reduction("or")


@primitive
def bits(typing: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i of the mask."""
    return types.int64(mask), lambda context, builder, sig, args: builder.zext(
        builder.bitcast(args[0], ir.IntType(WIDTH)), _INT64
    )


@primitive
def mask_of(typing: Any, word: Any) -> Any:
    """The inverse of `bits`."""
    return LanesType(types.boolean)(types.int64), lambda context, builder, sig, args: _as_mask(builder, args[0])


@primitive
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, sig, args: builder.ctpop(args[0])


def _conversion_to(dtype: Any, of_integers: str) -> Any:
    def conversion(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            convert = getattr(builder, "fptosi" if _is_float(lanes) else of_integers)
            return convert(args[0], context.get_value_type(sig.return_type))

        return LanesType(dtype)(lanes), emit

    return primitive(conversion)


# From integers of the other width, or from floats, rounding towards zero. A lane out of range must not be used.
to_int32, to_int64 = _conversion_to(types.int32, "trunc"), _conversion_to(types.int64, "sext")


@primitive
def lane_numbers(typing: Any) -> Any:
    """0 to 7, as int32."""
    return LanesType(types.int32)(), lambda context, builder, sig, args: _vector(_INT32)(list(range(WIDTH)))


@primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return types.int64(types.int64), lambda context, builder, sig, args: builder.cttz(args[0], _BIT(1))


@primitive
def bit_length(typing: Any, value: Any) -> Any:
    """`int.bit_length`, for integers that are not negative."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        kind = args[0].type
        return builder.sub(kind(getattr(kind, "element", kind).width), _llvm(builder, "ctlz", kind, args[0], _BIT(0)))

    return _common(value)(_common(value)), emit


@primitive
def to_float(typing: Any, value: Any) -> Any:
    """Integers that are not negative, as float64. Unlike the signed conversion, this is fast without AVX-512 too."""
    is_lanes = isinstance(value, LanesType)
    result = LanesType(types.float64) if is_lanes else types.float64

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.uitofp(args[0], _vector(_DOUBLE)) if is_lanes else builder.sitofp(args[0], _DOUBLE)

    return result(_common(value)), emit


@primitive
def float_bits(typing: Any, value: Any) -> Any:
    """The 64 bits of a float, as an integer."""
    return types.int64(types.float64), lambda context, builder, sig, args: builder.bitcast(args[0], _INT64)


@primitive
def bits_as_float(typing: Any, word: Any) -> Any:
    """The inverse of `float_bits`."""
    result = LanesType(types.float64) if isinstance(word, LanesType) else types.float64
    return result(_common(word)), lambda context, builder, sig, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@primitive
def log(typing: Any, lanes: Any) -> Any:
    """The natural logarithm of positive, normal floats, to a few units in the last place.

    With x = 2^k m and m within a factor sqrt(2) of one, log x = k log 2 + 2 atanh((m - 1) / (m + 1)).
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        words, floats = _vector(_INT64), _vector(_DOUBLE)
        pattern = builder.bitcast(args[0], words)
        power = builder.ashr(builder.sub(pattern, words(0x3FE6A09E667F3BCD)), words(52))  # the bits of sqrt(1/2)
        m = builder.bitcast(builder.sub(pattern, builder.shl(power, words(52))), floats)
        ratio = builder.fdiv(builder.fsub(m, floats(1.0)), builder.fadd(m, floats(1.0)))
        square, series = builder.fmul(ratio, ratio), floats(2 / 19)
        for odd in range(17, 0, -2):
            series = _llvm(builder, "fmuladd", floats, series, square, floats(2 / odd))
        k = builder.sitofp(builder.trunc(power, _vector(_INT32)), floats)
        return _llvm(builder, "fmuladd", floats, k, floats(0.6931471805599453), builder.fmul(series, ratio))

    return lanes(lanes), emit
