"""The values of one column at which partial dependence is measured."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from briskit._errors import InputError
from briskit._table import Column, Kind
from briskit._table.cells import Cells
from briskit._table.parsing import encode_cells, in_any_spelling
from briskit._table.values import is_gap

_PLOTTING_POSITION = 0.4  # Cunnane's, which scikit-learn's percentiles use


class Axis(NamedTuple):
    """`ordered` has the column's numbers or dates in order, gaps last, or else its different values."""

    cells: Cells
    ordered: np.ndarray
    is_categorical: bool

    def grid(self, percentiles: tuple[float, float], resolution: int) -> np.ndarray:
        """Each different value if there are few, with a gap last if there is one; else an even spread."""
        if self.ordered.dtype == object:
            return self.ordered
        known = self._known()
        known_and_gap = self.ordered[: len(known) + 1]
        different = known_and_gap[np.append(True, known_and_gap[1:] != known_and_gap[:-1])]
        if self.is_categorical or len(different) < resolution:
            return different
        low, high = self._quantiles(known, np.array(percentiles))
        if low == high:
            raise InputError(
                f"The percentiles are too close to each other in column {self.cells.name!r} to build a grid. "
                "Choose percentiles that are further apart, or give custom_values."
            )
        return self._as_values(np.linspace(low, high, resolution))

    def deciles(self) -> np.ndarray:
        known = self._known()
        return self._as_values(self._quantiles(known, np.arange(1, 10) / 10)) if len(known) else known

    def as_cells(self, grid: np.ndarray) -> np.ndarray:
        """The grid as a model gets it: in the column's own precision."""
        is_narrow = self.ordered.dtype.kind == "f" and grid.dtype.kind in "iuf"
        return grid.astype(self.ordered.dtype) if is_narrow else grid

    def rows_holding(self, grid: np.ndarray) -> list[int | None]:
        """For each value, a row that has it, if any. Copying that cell keeps a frame's types and its kind of gap."""
        if self.cells.has_float_type:
            return [None] * len(grid)
        values, codes = self.cells.distinct
        present, rows = np.unique(codes, return_index=True)
        row_of = {None if is_gap(values[code]) else values[code]: row for code, row in zip(present, rows, strict=True)}
        return [row_of.get(None if is_gap(value) else value) for value in grid.tolist()]

    def _known(self) -> np.ndarray:
        return self.ordered[: np.count_nonzero(self.ordered == self.ordered)]

    @staticmethod
    def _quantiles(known: np.ndarray, shares: np.ndarray) -> np.ndarray:
        places = np.clip((len(known) + 1 - 2 * _PLOTTING_POSITION) * shares + _PLOTTING_POSITION - 1, 0, len(known) - 1)
        below, above = (known[rounded(places).astype(np.intp)].astype(np.float64) for rounded in (np.floor, np.ceil))
        return below + (places % 1) * (above - below)

    def _as_values(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.round().astype(np.int64).view(self.ordered.dtype) if self.ordered.dtype.kind in "mM" else numbers


def read_axis(cells: Cells, reading: Column | None, is_stated_category: bool) -> Axis:
    """`reading` is how a model of ours reads the column: it tells codes from numbers, and "$1,200" from a category."""
    kind = reading and reading.kind
    is_categorical = is_stated_category or cells.is_categorical or kind is Kind.CATEGORY
    values = cells.typed
    if values is None and reading and not is_categorical and kind is not Kind.TEXT:
        values = in_any_spelling(lambda columns: encode_cells(cells, columns[0]), [reading], [cells])
        values = (values * 1e6).round().astype("M8[us]") if kind is Kind.DATE else values
    if values is None:
        values = _different_values(cells)
    if values.dtype == object:
        return Axis(cells, values, True)
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[us]")
    return Axis(cells, np.sort(values), is_categorical)


def as_grid(values: Any, name: str) -> np.ndarray:
    """Values that the user chose."""
    grid = np.asarray(values)
    if grid.ndim != 1 or not len(grid):
        raise InputError(f"The custom grid for {name!r} is not a one-dimensional array of at least one value.")
    if grid.dtype.kind in "mM":
        return grid.astype(f"{grid.dtype.kind}8[us]")
    return np.array(values, dtype=object) if grid.dtype.kind in "US" else grid


def _different_values(cells: Cells) -> np.ndarray:
    """Sorted, with None last for a gap. But a column of Python numbers comes back whole, as numbers."""
    values, codes = cells.distinct
    present = [values[code] for code in np.flatnonzero(cells.distinct.counts())]
    known = [value for value in present if not is_gap(value)]
    if known and all(isinstance(value, Real) and not isinstance(value, bool) for value in known):
        if len(known) == len(present):
            return np.array([known[0] if is_gap(value) else value for value in values])[codes]
        return np.array([np.nan if is_gap(value) else value for value in values], np.float64)[codes]
    known.sort(key=lambda value: (type(value).__name__, value))
    return np.array(known + [None] * (len(known) < len(present)), dtype=object)
