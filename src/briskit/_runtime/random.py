"""Random numbers with no state: each is a hash of a seed and a counter, so no order of work can change it."""

from typing import Any

from llvmlite import ir
from numba import types

from briskit._runtime.structs import primitive

_WORD = ir.IntType(64)


def _hashed(builder: Any, seed: Any, counter: Any) -> Any:
    """Output `counter` of SplitMix64 (Steele, Lea and Flood, 2014) started at `seed`."""
    word = builder.add(seed, builder.mul(builder.add(counter, _WORD(1)), _WORD(0x9E3779B97F4A7C15)))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        word = builder.mul(builder.xor(word, builder.lshr(word, _WORD(shift))), _WORD(factor))
    return word


@primitive
def child_seed(typing: Any, seed: Any, counter: Any) -> Any:
    """The seed of an independent stream."""
    return types.int64(types.int64, types.int64), lambda context, builder, sig, args: _hashed(builder, *args)


@primitive
def random_below(typing: Any, seed: Any, counter: Any, limit: Any) -> Any:
    """A whole number in [0, limit)."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(_hashed(builder, *args[:2]), wide), builder.zext(args[2], wide))
        return builder.trunc(builder.lshr(product, wide(64)), _WORD)

    return types.int64(types.int64, types.int64, types.int64), emit


@primitive
def random_share(typing: Any, seed: Any, counter: Any) -> Any:
    """A float in [0, 1)."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        top = builder.sitofp(builder.lshr(_hashed(builder, *args), _WORD(11)), ir.DoubleType())
        return builder.fmul(top, ir.DoubleType()(2.0**-53))

    return types.float64(types.int64, types.int64), emit
