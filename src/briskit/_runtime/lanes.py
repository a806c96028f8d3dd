"""Vectors of eight numbers as values in a kernel. LLVM lowers them to whatever the processor has.

Operators work lane by lane, and a plain number stands for eight copies of itself. `where`, `smaller`, `larger`,
`to_float` and `bit_length` also take plain numbers alone, and then compile without a branch.
"""

import operator
from math import factorial
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from briskit._runtime.structs import primitive

WIDTH = 8
PANEL = 32  # float64 in a wider vector, for loops that would otherwise wait for each sum
STRIP = 256  # bytes in a wider vector: several registers, whose chains of work overlap

_BIT, _INT32, _INT64, _DOUBLE = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.DoubleType()


def has_feature(name: str) -> bool:
    """Of the processor that Numba compiles for, such as "avx2"."""
    return f"+{name}" in (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")


class LanesType(types.Type):
    def __init__(self, dtype: types.Type, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, vector_of(manager[lanes.dtype].get_value_type(), lanes.width))


def vector_of(element: Any, width: int = WIDTH) -> Any:
    return ir.VectorType(element, width)


def _common(*kinds: Any) -> Any:
    """The type that mixed operands take: that of the lanes among them, else the wider number."""
    lanes = {kind for kind in kinds if isinstance(kind, LanesType)}
    if lanes:
        return lanes.pop() if len(lanes) == 1 else None
    return types.float64 if any(isinstance(kind, types.Float) for kind in kinds) else types.int64


def _is_float(kind: Any) -> bool:
    return isinstance(getattr(kind, "dtype", kind), types.Float)


def _comparison(builder: Any, kind: Any) -> Any:
    if _is_float(kind):
        return builder.fcmp_ordered
    return builder.icmp_unsigned if getattr(kind, "dtype", kind) == types.uint8 else builder.icmp_signed


def emit_cast(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if given == wanted or not isinstance(wanted, LanesType):
        return context.cast(builder, value, given, wanted)
    value = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(vector_of(value.type, wanted.width)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, vector_of(_INT32, wanted.width)(None))


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [emit_cast(context, builder, *operand, _common(*kinds)) for operand in zip(values, kinds, strict=True)]


def emit_intrinsic(builder: Any, name: str, result: Any, *args: Any, tail: str = "") -> Any:
    """Call an LLVM intrinsic, whose full name spells the type of its first vector, or else of its first argument."""
    kinds = [arg.type for arg in args if isinstance(arg.type, ir.VectorType)]
    vectors = [f"v{kind.count}{kind.element.intrinsic_name}" for kind in kinds]
    name = f"llvm.{name}.{vectors[0] if vectors else args[0].type.intrinsic_name}{tail}"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _define_operator(names: str, on_integers: str, on_floats: str = "") -> None:
    compares = not on_integers.strip("<>=!")

    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            if isinstance(kind := _common(*args), LanesType):
                return signature(LanesType(types.boolean, kind.width) if compares else kind, *args)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        left, right = _operands(context, builder, sig.args, args)
        floats = _is_float(_common(*sig.args))
        if compares:
            return _comparison(builder, _common(*sig.args))(on_integers, left, right)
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


def splat_of(dtype: Any, width: int = WIDTH) -> Any:
    def splat(typing: Any, value: Any) -> Any:
        return LanesType(dtype, width)(dtype), lambda context, builder, sig, args: emit_cast(
            context, builder, args[0], dtype, sig.return_type
        )

    return primitive(splat)


int32_lanes, int64_lanes, float_lanes = splat_of(types.int32), splat_of(types.int64), splat_of(types.float64)
strip_of, panel_of = splat_of(types.uint8, STRIP), splat_of(types.float64, PANEL)


def emit_mask(builder: Any, word: Any, width: int = WIDTH) -> Any:
    return builder.bitcast(builder.trunc(word, ir.IntType(width)), vector_of(_BIT, width))


def emit_first_lanes(builder: Any, count: Any, width: int = WIDTH) -> Any:
    """The mask of the first `count` lanes, for a count from 0 to 63."""
    return emit_mask(builder, builder.sub(builder.shl(_INT64(1), count), _INT64(1)), width)


def _permuted(builder: Any, lanes: Any, order: Any) -> Any:
    """`lanes[order]`, for integers. LLVM has no portable name for this, and does not always spot the instruction."""
    feature, name = {32: ("avx2", "avx2.permd"), 64: ("avx512f", "avx512.permvar.di.512")}[lanes.type.element.width]
    if has_feature(feature):
        kind = ir.FunctionType(lanes.type, [lanes.type, lanes.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}"), [lanes, order])
    result = lanes
    for lane in map(_INT32, range(WIDTH)):
        result = builder.insert_element(
            result, builder.extract_element(lanes, builder.extract_element(order, lane)), lane
        )
    return result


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
        entry = builder.gep(builder.bitcast(table, vector_of(ir.IntType(8)).as_pointer()), [args[1]])
        return _permuted(builder, args[0], builder.zext(builder.load(entry, align=1), args[0].type))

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
        kind = LanesType(kind, condition.width)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        choices = (emit_cast(context, builder, args[i], sig.args[i], kind) for i in (1, 2))
        return _select(builder, args[0], *choices)

    return kind(condition, yes, no), emit


def _extreme(comparison: str) -> Any:
    def extreme(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            compare = _comparison(builder, sig.return_type)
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
            result = emit_intrinsic(builder, f"vector.reduce.{name}", element, *start, args[0])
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
        builder.bitcast(args[0], ir.IntType(mask.width)), _INT64
    )


def _mask_of(width: int) -> Any:
    def mask(typing: Any, word: Any) -> Any:
        return LanesType(types.boolean, width)(types.int64), lambda context, builder, sig, args: emit_mask(
            builder, args[0], width
        )

    return primitive(mask)


# The inverse of `bits`.
mask_of, panel_mask_of = _mask_of(WIDTH), _mask_of(PANEL)


def _float_function(name: str) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        operands = _operands(context, builder, sig.args, args)
        return emit_intrinsic(builder, name, operands[0].type, *operands)

    return emit


@primitive
def fused(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once where the processor can."""
    return _common(a, b, c)(a, b, c), _float_function("fmuladd")


@primitive
def absolute(typing: Any, floats: Any) -> Any:
    return floats(floats), _float_function("fabs")


@primitive
def square_root(typing: Any, floats: Any) -> Any:
    return floats(floats), _float_function("sqrt")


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
    return LanesType(types.int32)(), lambda context, builder, sig, args: vector_of(_INT32)(list(range(WIDTH)))


@primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return types.int64(types.int64), lambda context, builder, sig, args: builder.cttz(args[0], _BIT(1))


@primitive
def bit_length(typing: Any, value: Any) -> Any:
    """`int.bit_length`, for integers that are not negative."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        kind = args[0].type
        return builder.sub(
            kind(getattr(kind, "element", kind).width), emit_intrinsic(builder, "ctlz", kind, args[0], _BIT(0))
        )

    return _common(value)(_common(value)), emit


@primitive
def to_float(typing: Any, value: Any) -> Any:
    """Integers that are not negative, as float64. Unlike the signed conversion, this is fast without AVX-512 too."""
    is_lanes = isinstance(value, LanesType)
    result = LanesType(types.float64) if is_lanes else types.float64

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.uitofp(args[0], vector_of(_DOUBLE)) if is_lanes else builder.sitofp(args[0], _DOUBLE)

    return result(_common(value)), emit


@primitive
def signed_to_float(typing: Any, lanes: Any) -> Any:
    """Any integers, as float64."""
    return LanesType(types.float64)(lanes), lambda context, builder, sig, args: builder.sitofp(
        args[0], vector_of(_DOUBLE)
    )


@primitive
def float_bits(typing: Any, value: Any) -> Any:
    """The 64 bits of a float, as an integer."""
    result = LanesType(types.int64) if isinstance(value, LanesType) else types.int64
    return result(_common(value, types.float64)), lambda context, builder, sig, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@primitive
def bits_as_float(typing: Any, word: Any) -> Any:
    """The inverse of `float_bits`."""
    result = LanesType(types.float64) if isinstance(word, LanesType) else types.float64
    return result(_common(word)), lambda context, builder, sig, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@primitive
def sixteenths_of_octaves(typing: Any, lanes: Any) -> Any:
    """About 16 log2(x) plus a constant, never falling, for positive int32: the top bits of x as a float."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pattern = builder.bitcast(builder.sitofp(args[0], vector_of(ir.FloatType())), args[0].type)
        return builder.lshr(pattern, args[0].type(19))

    return lanes(lanes), emit


@primitive
def log(typing: Any, lanes: Any) -> Any:
    """The natural logarithm of positive, normal floats, to a few units in the last place.

    With x = 2^k m and m within a factor sqrt(2) of one, log x = k log 2 + 2 atanh((m - 1) / (m + 1)).
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        words, floats = vector_of(_INT64, lanes.width), args[0].type
        pattern = builder.bitcast(args[0], words)
        power = builder.ashr(builder.sub(pattern, words(0x3FE6A09E667F3BCD)), words(52))  # the bits of sqrt(1/2)
        m = builder.bitcast(builder.sub(pattern, builder.shl(power, words(52))), floats)
        ratio = builder.fdiv(builder.fsub(m, floats(1.0)), builder.fadd(m, floats(1.0)))
        square, series = builder.fmul(ratio, ratio), floats(2 / 19)
        for odd in range(17, 0, -2):
            series = emit_intrinsic(builder, "fmuladd", floats, series, square, floats(2 / odd))
        k = builder.sitofp(builder.trunc(power, vector_of(_INT32, lanes.width)), floats)
        return emit_intrinsic(builder, "fmuladd", floats, k, floats(0.6931471805599453), builder.fmul(series, ratio))

    return lanes(lanes), emit


@primitive
def exp(typing: Any, lanes: Any) -> Any:
    """e to the power of floats from -708 to 709, to a few units in the last place.

    With x = k log 2 + r and k whole, e^x = 2^k e^r, and r is small enough for a short series.
    """

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        words, floats = vector_of(_INT64, lanes.width), args[0].type

        def fused(a: Any, b: Any, c: Any) -> Any:
            return emit_intrinsic(builder, "fmuladd", floats, a, b, c)

        rounder = floats(1.5 * 2**52)  # adding it leaves the nearest integer in the lowest bits
        shifted = fused(args[0], floats(1.4426950408889634), rounder)
        k = builder.fsub(shifted, rounder)
        r = fused(k, floats(-1.9082149292705877e-10), fused(k, floats(-0.6931471803691238), args[0]))
        series = floats(1 / factorial(12))
        for power in range(11, -1, -1):
            series = fused(series, r, floats(1 / factorial(power)))
        exponent = builder.shl(builder.bitcast(shifted, words), words(52))
        return builder.bitcast(builder.add(builder.bitcast(series, words), exponent), floats)

    return lanes(lanes), emit
