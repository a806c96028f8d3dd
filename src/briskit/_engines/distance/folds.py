"""What a metric does with one column: a step that is folded over the columns, in order and in float64.

Every route through the engine takes the same steps in the same order, so all give the same bits. A step takes the total
so far, a column's lanes for many rows, one query's cell, the column's position, and a struct with `scales` and `power`.
Differences are taken first: the shorter form, |x|² - 2 x·q + |q|², loses them between large numbers.
"""

from collections.abc import Callable
from typing import Any

from briskit._runtime.jit import inlined
from briskit._runtime.lane_memory import load_panel
from briskit._runtime.lanes import PANEL, absolute, exp, fused, larger, log, panel_of, smaller, where

_MOST_MULTIPLICATIONS = 8


@inlined
def square(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    difference = cells - query
    return fused(difference, difference, total)


@inlined
def scaled_square(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    difference = (cells - query) * shape.scales[column]
    return fused(difference, difference, total)


@inlined
def magnitude(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    return total + absolute(cells - query)


@inlined
def largest_magnitude(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    return larger(absolute(cells - query), total)


@inlined
def scaled_power(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    base, whole = absolute(cells - query) * shape.scales[column], int(shape.power)
    if whole == shape.power and whole <= _MOST_MULTIPLICATIONS:
        raised = base
        for _ in range(whole - 1):
            raised = raised * base
        return total + raised
    exponent = log(larger(base, 1e-307)) * shape.power
    return total + where((base > 0) & (exponent > -708), exp(smaller(exponent, 709)), 0.0)


@inlined
def mismatch(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    return total + where(cells == query, 0.0, 1.0)


@inlined
def either(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    """Of zeros and ones."""
    return total + larger(cells, query)


@inlined
def known(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    return total + where(cells == cells, 1.0 if query == query else 0.0, 0.0)


@inlined
def known_square(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    difference = larger(absolute(cells - query), 0.0)  # which also turns NaN into zero
    return fused(difference, difference, total)


@inlined
def known_share(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    """Of the column's range, and at most all of it. Codes of categories differ by 1 or more, so each counts in full."""
    return total + smaller(larger(absolute(cells - query) * shape.scales[column], 0.0), 1.0)


@inlined
def product(total: Any, cells: Any, query: float, column: int, shape: Any) -> Any:
    return fused(cells, query, total)


def named(function: Callable[..., Any], *steps: Any) -> Any:
    """A closure over `steps`, under a name of its own: compiled code is cached by name."""
    function.__qualname__ = "_".join([function.__name__, *(step.__name__ for step in steps if step)])
    return function


def fold_of(step: Any) -> Any:
    """The step over all columns, between one panel and two queries, which share each load."""

    def fold(shape: Any, panel: Any, first: Any, second: Any) -> Any:
        one = other = panel_of(0.0)
        for column in range(shape.n_columns):
            cells = load_panel(panel, column * PANEL)
            one = step(one, cells, first[column], column, shape)
            other = step(other, cells, second[column], column, shape)
        return one, other

    return inlined(named(fold, step))
