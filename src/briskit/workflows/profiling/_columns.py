"""One column at a time: its gaps, spread and outliers, from one sort of all its rows."""

import math
import re
import sys

import numpy as np

from briskit._engines.columns.order import interpolate
from briskit._table import Kind
from briskit._table.numbers import TRUTH_VALUE
from briskit._table.readings import Reading
from briskit._table.values import spell
from briskit.workflows.profiling.results import ColumnProfile, Level, Outliers, Spread

_LEVELS_LISTED = 10
_FENCE = 1.5
_PLACEHOLDER = re.compile(r"-?9{2,}|-1")


def profile_column(reading: Reading) -> ColumnProfile:
    column, n_rows = reading.column, len(reading.values)
    about = column.name, column.kind.value, column.describe(), column.unit, column.strays
    if has_levels(reading):
        levels = count_levels(reading)
        return ColumnProfile(
            *about, n_rows - sum(each.rows for each in levels), len(levels), commonest=levels[:_LEVELS_LISTED]
        )

    ordered = np.sort(reading.values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    keys = ordered if reading.keys is None else np.sort(reading.keys[reading.values == reading.values])
    counts = n_rows - len(ordered), int(np.count_nonzero(keys[1:] != keys[:-1])) + bool(len(keys))
    finite = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    if column.kind is Kind.IDENTIFIER or not len(finite):
        return ColumnProfile(*about, *counts, len(ordered) - len(finite))

    places = np.linspace(0, len(finite) - 1, 5)
    quartiles = (
        2 * interpolate(finite[places.astype(int)] / 2, finite[np.ceil(places).astype(int)] / 2, places % 1)
    ).tolist()
    outliers = None if column.kind is Kind.TEXT else _outliers(finite, quartiles[1], quartiles[3])
    placeholder = find_placeholder(finite) if column.kind is Kind.NUMBER else None
    spread = Spread(*quartiles + list(_mean_and_deviation(finite, quartiles[2])))
    return ColumnProfile(*about, *counts, len(ordered) - len(finite), spread, outliers, placeholder=placeholder)


def has_levels(reading: Reading) -> bool:
    return reading.kind is Kind.CATEGORY or reading.column.unit == TRUTH_VALUE


def count_levels(reading: Reading) -> tuple[Level, ...]:
    """The commonest first."""
    names = reading.column.levels or ("false", "true")
    counts = np.bincount(np.fmin(reading.values, len(names)).astype(np.intp), minlength=len(names))[: len(names)]
    return tuple(Level(names[at], int(counts[at])) for at in np.argsort(-counts, kind="stable") if counts[at])


def _mean_and_deviation(ordered: np.ndarray, median: float) -> tuple[float, float]:
    """Overwrites `ordered`. The median is within one deviation of the mean, so no digits cancel."""
    size = max(-float(ordered[0]), float(ordered[-1]))
    scale = size if size and not 1e-100 < size < 1e100 else 1.0  # or squares would leave the range of floats
    if scale != 1:
        ordered /= scale
    ordered -= median / scale
    shift, squares = float(ordered.mean()), float(ordered @ ordered)
    variance = max(0.0, squares - len(ordered) * shift**2) / max(1, len(ordered) - 1)
    return (median / scale + shift) * scale, min(math.sqrt(variance) * scale, sys.float_info.max)


def _outliers(ordered: np.ndarray, q1: float, q3: float) -> Outliers | None:
    """As for OutlierClipper, a column whose quartiles are equal has no fences."""
    reach = _FENCE * (q3 - q1)
    if not reach or not math.isfinite(abs(q1) + abs(q3) + reach):
        return None
    far_below, below = ordered.searchsorted([q1 - 2 * reach, q1 - reach]).tolist()
    above, far_above = (len(ordered) - ordered.searchsorted([q3 + reach, q3 + 2 * reach], "right")).tolist()
    return Outliers(q1 - reach, q3 + reach, below, above, far_below + far_above)


def find_placeholder(ordered: np.ndarray) -> Level | None:
    """A repeated end of the range, spelled like 999 or -1, and further from the other values than they spread."""
    lowest, highest = ordered[: ordered.searchsorted(ordered[0], "right")], ordered[ordered.searchsorted(ordered[-1]) :]
    for end, rest in ((lowest, ordered[len(lowest) :]), (highest, ordered[: -len(highest)])):
        value = float(end[0])
        if len(end) > 1 and _PLACEHOLDER.fullmatch(spell(value)) and np.count_nonzero(rest[1:] != rest[:-1]) > 1:
            low, high = float(rest[0]), float(rest[-1])
            if max(low - value, value - high) > high - low or (value < 0 and low > 1 and len(rest) > 20):
                return Level(spell(value), len(end))
    return None
