"""Kernel functions. Each is a *curve* that bends a distance or a product from the distance engine."""

import math
import threading
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from briskit._engines.distance.folds import named
from briskit._engines.distance.keeping import Search
from briskit._engines.distance.tiles import MANY_COLUMNS, MEASURES, Fold, measure_for
from briskit._runtime.jit import inlined, kernel, routine
from briskit._runtime.lane_memory import load_panel, store
from briskit._runtime.lanes import PANEL, absolute, exp, fused, larger, panel_of, vector_of, where
from briskit._runtime.structs import Floats, Routine, Struct, call, entry, primitive

_LEAST_EXPONENT = -700.0
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the lowest bits
# (2^r - 1) / r for r within a half, interpolated at the Chebyshev nodes, from the lowest power up.
_SERIES = (
    *(0.6931471805599462, 0.24022650695910075, 0.05550410866465167, 0.009618129107618665, 0.0013333558200794592),
    *(
        0.00015403530424776529,
        1.5252672924850737e-05,
        1.3215451633221434e-06,
        1.0205905413765595e-07,
        7.070977866508139e-09,
    ),
)


class Meter(Struct):
    """One thread's means to compute kernel values."""

    search: Search
    wide_search: Search  # only for many columns
    gamma: float
    coef0: float
    degree: int
    values: Floats
    bend: Routine  # changes so many `values` in place, a whole panel at a time
    weights: Floats
    sums: Floats
    bend_and_add: Routine  # so many panels of `values`, each with its weight, to one panel of `sums`


@primitive
def _times_power_of_two(typing: Any, floats: Any, rounded: Any) -> Any:
    """The power is the integer in the lowest bits of `rounded`."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        words = vector_of(ir.IntType(64), floats.width)
        pattern, power = (builder.bitcast(each, words) for each in args)
        return builder.bitcast(builder.add(pattern, builder.shl(power, words(52))), args[0].type)

    return floats(floats, floats), emit


@inlined
def _bell(squares: Any, meter: Meter) -> Any:
    """As accurate as `exp` of the product, in three quarters of the steps: gamma and the change of base are one."""
    rate = meter.gamma * (-1 / math.log(2))
    rounded = fused(squares, rate, _ROUNDER)
    octaves = _ROUNDER - rounded
    rest = fused(squares, rate, octaves)
    a, b, c, d, e, f, g, h, i, j = _SERIES
    series = fused(fused(fused(fused(fused(rest, j, i), rest, h), rest, g), rest, f), rest, e)
    series = fused(fused(fused(fused(fused(series, rest, d), rest, c), rest, b), rest, a), rest, 1.0)
    return where(octaves < -_LEAST_EXPONENT / math.log(2), _times_power_of_two(series, rounded), 0.0)


@inlined
def _power(products: Any, meter: Meter) -> Any:
    base, result, degree = fused(products, meter.gamma, meter.coef0), panel_of(1.0), meter.degree
    while degree:
        if degree & 1:
            result = result * base
        base, degree = base * base, degree >> 1
    return result


@inlined
def _tanh(products: Any, meter: Meter) -> Any:
    x = fused(products, meter.gamma, meter.coef0)
    decay, square = exp(larger(absolute(x) * -2.0, _LEAST_EXPONENT)), x * x
    far = where(x < 0, decay - 1.0, 1.0 - decay) / (1.0 + decay)
    near = x * fused(fused(fused(square, -17 / 315, 2 / 15), square, -1 / 3), square, 1.0)  # where `far` cancels
    return where(square < 1e-4, near, far)


@inlined
def _straight(products: Any, meter: Meter) -> Any:
    return products


def _routines_of(shape: Any) -> dict[str, Any]:
    def bend(meter: Meter, count: int) -> int:
        values = meter.values
        for at in range(0, count, PANEL):
            store(values, at, shape(load_panel(values, at), meter))
        return 0

    def bend_and_add(meter: Meter, count: int) -> int:
        total = load_panel(meter.sums, 0)
        for at in range(count):
            total = fused(shape(load_panel(meter.values, at * PANEL), meter), meter.weights[at], total)
        store(meter.sums, 0, total)
        return 0

    return {"bend": routine(named(bend, shape)), "bend_and_add": routine(named(bend_and_add, shape))}


_SHAPES = {"rbf": _bell, "linear": _straight, "poly": _power, "sigmoid": _tanh}
_ROUTINES = {name: _routines_of(shape) for name, shape in _SHAPES.items()}
CURVE_NAMES = tuple(_SHAPES)
_meters = threading.local()  # making one would double the time of a single prediction


class Curve(NamedTuple):
    name: str
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0

    @property
    def fold(self) -> Fold:
        return Fold.SQUARES if self.name == "rbf" else Fold.PRODUCTS

    def meter(self, n_columns: int = 0) -> Meter:
        """The calling thread's, until it asks for another."""
        meter = getattr(_meters, self.name, None)
        if meter is None:
            meter = Meter(search=Search(measure=MEASURES[self.fold]), **_ROUTINES[self.name])
            setattr(_meters, self.name, meter)
        meter.gamma, meter.coef0, meter.degree, meter.search.n_columns = self.gamma, self.coef0, self.degree, n_columns
        if n_columns >= MANY_COLUMNS:
            meter.wide_search = Search(measure=measure_for(self.fold, n_columns), n_columns=n_columns)
        return meter

    def bend(self, values: np.ndarray, count: int) -> None:
        """In place. The flat `values` have room for a whole number of panels."""
        entry(_bend)(self.meter(), values, count)


def padded(count: int) -> int:
    """Rounded up to whole panels."""
    return -(-count // PANEL) * PANEL


whole_panels = inlined(padded)


@inlined
def measure_unbent(meter: Meter, sources: Floats, n_sources: int, panels: Floats, width: int, tile: Floats) -> None:
    search = meter.wide_search if meter.search.n_columns >= MANY_COLUMNS and n_sources > 2 else meter.search
    search.queries, search.n_queries, search.panels = sources, n_sources, panels
    search.tile, search.width, search.stride, meter.values = tile, width, width, tile
    call(search.measure, search, 0)


@inlined
def measure(meter: Meter, sources: Floats, n_sources: int, panels: Floats, width: int, tile: Floats) -> None:
    """`tile[source, row]` for the first `width` rows in the panels, a whole number of which they fill."""
    measure_unbent(meter, sources, n_sources, panels, width, tile)
    call(meter.bend, meter, n_sources * width)


@kernel
def _bend(meter: Meter, values: Floats, count: int) -> None:
    meter.values = values
    call(meter.bend, meter, count)
