"""Partial dependence, as `briskit.inspection` measures it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from sklearn.base import is_classifier

from briskit._errors import InputError
from briskit._look import BLUE, GREY, axes_or_new, literal, literals
from briskit._parameters import NONE, one_of, whole
from briskit._table import count_rows, row_weights, take_rows
from briskit._table.values import is_gap
from briskit._table.wording import counted
from briskit.inspection._arguments import check, target_index
from briskit.inspection._grid import Axis
from briskit.inspection._partial_dependence import Study
from briskit.plot._axes import (
    N_STYLES,
    as_dates,
    as_names,
    as_numbers,
    as_percentages,
    brief,
    check_top,
    finish,
    height_for,
    largest,
    legend,
    percent,
)
from briskit.plot._colors import RISING, color_key, draw_cells
from briskit.plot._columns import name_of, rows_numbered, some_rows
from briskit.plot._lines import UNJOINED, Curve, draw_context, draw_curves
from briskit.plot._models import learner_of

_PERCENTILES = (0.02, 0.98)
_MOST_ROWS_AS_LINES = 100


def plot_partial_dependence(
    estimator: Any,
    X: Any,
    features: Any,
    *,
    target: Any = None,
    kind: str = "average",
    subsample: int | None = 2000,
    grid_resolution: int = 40,
    sample_weight: Any = None,
    categorical_features: Any = None,
    feature_names: Any = None,
    top: int | None = 20,
    ax: Axes | None = None,
) -> Axes:
    """The mean prediction as one column, or a pair, is set to each of its values.

    Numbers and dates run from the 2nd to the 98th percentile, or from end to end if those are equal. The values are
    those of `partial_dependence(method="brute")`, so they are predictions or probabilities for any model.

    Parameters
    ----------
    estimator : fitted classifier or regressor
    X : frame, array or sparse matrix
    features : name or position, or a pair of them
    target : label or int, optional
        The class or output. By default the later of two classes; of more, each gets a line. A pair needs just one.
    kind : {"average", "both"}, default="average"
        "both" adds a grey line for each of up to 100 rows, for one column of numbers.
    subsample : int or None, default=2000
        The most rows to average over.
    grid_resolution : int, default=40
    sample_weight, categorical_features, feature_names
        As in `partial_dependence`.
    top : int or None, default=20
        How many of a column's commonest categories are drawn.
    ax : Axes, optional
    """
    owner, n_rows = "plot_partial_dependence", count_rows(X)
    check(owner, "kind", kind, one_of("average", "both"))
    check(owner, "subsample", subsample, whole(1), NONE)
    check_top(owner, top)
    weights = row_weights(sample_weight, n_rows)
    rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    rows = rows[some_rows(len(rows), subsample)]
    study = Study(estimator, take_rows(X, rows), categorical_features, feature_names)
    positions = study.names.positions(features, "features")
    if len(positions) not in (1, 2) or len(set(positions)) < len(positions):
        raise InputError(f"{owner} draws one column or a pair on one axes. Call it once for each.")
    with rows_numbered(rows):
        axes = {position: study.axis(position) for position in positions}
    positions.sort(key=lambda position: axes[position].is_categorical)
    first = axes[positions[0]]
    if kind == "both" and (len(positions) > 1 or first.is_categorical):
        raise InputError("kind='both' is for one column of numbers. Use kind='average' for pairs and categories.")
    most = N_STYLES if len(positions) == 2 and not first.is_categorical else top
    with rows_numbered(rows):
        found = study.measure(
            positions,
            sample_weight=None if weights is None else weights[rows],
            response_method="auto",
            percentiles=_PERCENTILES if all(map(_has_spread, axes.values())) else (0, 1),
            grid_resolution=grid_resolution,
            custom_values={at: _commonest(axis, most) for at, axis in axes.items() if axis.is_categorical},
            method="brute",
            kind=kind,
        )
    response = _Response(estimator, target, len(found.average), needs_one=len(positions) == 2 or kind == "both")
    names, grids = [literal(study.names.names[position], 40) for position in positions], found.grid_values
    title = f"Partial dependence, over {f'{len(rows):,} of ' * (len(rows) < n_rows)}{counted(n_rows, 'row')}"
    if any(axis.is_categorical and len(_commonest(axis, None)) > (most or np.inf) for axis in axes.values()):
        title += f"\nThe {most} commonest categories"
    values = response.of(found.average)

    if len(positions) == 1 and first.is_categorical:
        ax = axes_or_new(ax, height=height_for(len(grids[0])))
        _draw_categories(ax, grids[0], values, response)
        return finish(ax, title, response.meaning, names[0])
    ax = axes_or_new(ax)
    if len(positions) == 1:
        if kind == "both":
            lines = response.of(found.individual)[0][some_rows(len(rows), _MOST_ROWS_AS_LINES)]
            draw_context(ax, [(_places(grids[0]), line) for line in lines], counted(len(lines), "single row"))
        _draw_lines(ax, first, grids[0], values, ["Mean"] if kind == "both" else response.names, response)
        legend(ax, "beside" if len(values) > 1 else "best")
    elif first.is_categorical or not axes[positions[1]].is_categorical:
        _draw_surface(ax, grids, values[0].T, first.is_categorical, response)
        return finish(ax, title, names[0], names[1], grid=None)
    else:
        _draw_lines(ax, first, grids[0], values[0].T, literals(map(name_of, grids[1])), response)
        legend(ax, "beside", title=names[1])
    return finish(ax, title, f"{names[0]} (ticks mark deciles)", response.meaning)


class _Response:
    """Which of the model's outputs are drawn, and what they mean."""

    def __init__(self, model: Any, target: Any, n_outputs: int, needs_one: bool) -> None:
        classifies = is_classifier(model)
        self.is_probability = classifies and hasattr(model, "predict_proba")
        is_by_pair = getattr(learner_of(model), "decision_function_shape", None) == "ovo"
        if is_by_pair and n_outputs > 1 and not self.is_probability:
            raise InputError("This model scores pairs of classes, not classes. Set decision_function_shape='ovr'.")
        self.noun = "class" if classifies else "output"
        labels = model.classes_ if classifies else [f"output {index}" for index in range(n_outputs)]
        self._chosen, self._is_opposite = list(range(n_outputs)), False
        if classifies and n_outputs == 1:  # the measure is of the second class
            self._is_opposite = target is not None and target_index(model, target, 2) == 0
            labels = [labels[0 if self._is_opposite else -1]]
        elif target is not None or needs_one:
            self._chosen = [target_index(model, target, n_outputs)]
        self.names = literals(name_of(labels[index]) for index in self._chosen)
        self.meaning = "Probability" if self.is_probability else "Decision function" if classifies else "Prediction"
        if len(self.names) == 1:
            self.meaning += f" of “{self.names[0]}”" if classifies or n_outputs > 1 else ""
            self.names = [""]

    def of(self, values: np.ndarray) -> np.ndarray:
        return float(self.is_probability) - values if self._is_opposite else values[self._chosen]

    def mark(self, axis: Any) -> None:
        if self.is_probability:
            as_percentages(axis)


def _has_spread(axis: Axis) -> bool:
    """Not if it has one value at both percentiles, as a column of nearly all zeros does."""
    try:
        axis.grid(_PERCENTILES, 2)
    except InputError:
        return False
    return True


def _commonest(axis: Axis, most: int | None) -> np.ndarray:
    """In the order of the full grid."""
    grid, (values, _) = axis.grid(_PERCENTILES, 2), axis.cells.distinct
    counts = {
        None if is_gap(value) else value: n for value, n in zip(values, axis.cells.distinct.counts(), strict=True)
    }
    return grid[np.sort(largest([counts.get(None if is_gap(value) else value, 0) for value in grid.tolist()], most))]


def _places(grid: np.ndarray) -> np.ndarray:
    """Dates in Matplotlib's days, and durations in seconds."""
    if grid.dtype.kind in "mM":
        return np.asarray(date2num(grid) if grid.dtype.kind == "M" else grid / np.timedelta64(1, "s"))
    return grid.astype(np.float64)


def _draw_lines(
    ax: Axes, axis: Axis, grid: np.ndarray, values: np.ndarray, names: list[str], response: _Response
) -> None:
    places = _places(grid)
    curves = [Curve(name, places, line, np.ptp(line)) for name, line in zip(names, values, strict=True)]
    lines = draw_curves(ax, curves, N_STYLES, response.noun, has_markers=len(grid) <= 12)
    if np.isnan(places[-1]) and len(lines) == 1:
        ax.axhline(values[0, -1], color=BLUE, linewidth=1, linestyle=":", label="Where it is missing")
    deciles = _places(axis.deciles())
    ax.vlines(deciles, 0, 0.025, transform=ax.get_xaxis_transform(), color=GREY, linewidth=1)
    ax.margins(y=0.08)
    response.mark(ax.yaxis)
    if grid.dtype.kind == "M":
        as_dates(ax.xaxis)
    else:
        as_numbers(ax.xaxis, are_whole=not np.any(places % 1 > 0))


def _draw_categories(ax: Axes, grid: np.ndarray, values: np.ndarray, response: _Response) -> None:
    """Points, since bars would have to start at zero. Text is sorted by its effect, and numbers keep their order."""
    order = largest(values[0], None) if grid.dtype == object and len(values) == 1 else np.arange(len(grid))
    rows = np.arange(len(grid))
    curves = [Curve(name, line[order], rows, np.ptp(line)) for name, line in zip(response.names, values, strict=True)]
    draw_curves(ax, curves, N_STYLES, response.noun, **UNJOINED)
    as_names(ax.yaxis, [name_of(value) for value in grid[order].tolist()])
    ax.set_ylim(len(grid) - 0.4, -0.6)
    response.mark(ax.xaxis)
    legend(ax, "beside", handlelength=1)


def _draw_surface(ax: Axes, grids: list[np.ndarray], values: np.ndarray, is_table: bool, response: _Response) -> None:
    def text_of(row: int, column: int) -> str:
        return percent(values[row, column]) if response.is_probability else brief(values[row, column], values)

    if is_table:
        columns, rows = ([name_of(value) for value in grid.tolist()] for grid in grids)
        colored = draw_cells(ax, values, (rows, columns), text_of, cmap=RISING)
    else:
        across, up = map(_places, grids)
        in_columns, in_rows = ~np.isnan(across), ~np.isnan(up)
        if min(in_columns.sum(), in_rows.sum()) < 2:
            raise InputError("One of the two columns has a single value, so there is no surface. Draw the other alone.")
        colored = ax.contourf(across[in_columns], up[in_rows], values[np.ix_(in_rows, in_columns)], 9, cmap=RISING)
        for axis, grid in zip((ax.xaxis, ax.yaxis), grids, strict=True):
            if grid.dtype.kind == "M":
                as_dates(axis)
    color_key(ax, colored, response.meaning, in_percent=response.is_probability)
