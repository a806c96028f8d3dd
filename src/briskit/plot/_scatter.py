"""Two columns against each other, and a regressor's errors against its predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from scipy.stats import linregress
from sklearn.metrics import r2_score, root_mean_squared_error

from briskit._errors import InputError
from briskit._look import RED, axes_or_new, literal
from briskit._parameters import NONE, one_of
from briskit._table.tables import Table
from briskit._table.wording import counted
from briskit.inspection._arguments import check
from briskit.metrics._mean_error import mean_error
from briskit.metrics._outcomes import read_values, refuse_other_lengths
from briskit.plot._axes import N_STYLES, REFERENCE, as_dates, brief, check_top, finish, ink, legend
from briskit.plot._columns import Groups, coordinates, is_date, plane_and_target, read_groups, read_table
from briskit.plot._lines import line_style
from briskit.plot._points import class_legend, draw_classes, draw_cloud, styles_of

_MOST_BANDS = 20
_LEAST_IN_A_BAND = 30


def plot_scatter(
    X: Any,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    line: str | None = "each",
    feature_names: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """Two columns of numbers or dates, with a colour and a marker for each class, and lines of least squares.

    Parameters
    ----------
    X : frame or array
        Rows with a gap in either column are left out.
    y : array-like of shape (rows,), or the name of a column, optional
        The classes.
    features : pair of names or positions, optional
        The horizontal and the vertical column, unless `X` has only two.
    line : {"each", "all", None}, default="each"
        A line for each named class, one for all rows, or none. Lines rest on all rows, also where a sample is drawn.
    feature_names : list of str, optional
    top : int or None, default=7
        How many of the largest classes are named. The rest are grey.
    ax : Axes, optional
    """
    owner = "plot_scatter"
    check(owner, "line", line, one_of("each", "all"), NONE)
    check_top(owner, top)
    table = read_table(X, feature_names, owner)
    positions, target = plane_and_target(table, features, y, owner)
    across, up, is_known = known_points(table, positions)
    groups = None if target is None else read_groups(target.filter(is_known), "y")
    ax, remarks = axes_or_new(ax, 7), [counted(len(across), "row")]
    if groups is None:
        draw_cloud(ax, across, up)
    else:
        styles, n_earlier = styles_of(groups, top), len(ax.collections)
        remarks = [draw_classes(ax, across, up, groups, styles) or remarks[0]]
        if line == "each":
            _line_for_each(ax, across, up, groups, styles, ax.collections[n_earlier:])
        class_legend(ax, literal(y) if isinstance(y, str) else None)
    if line == "all" or (line and groups is None):
        remarks.insert(0, _fitted_line(ax, across, up, color=RED if groups is None else ink(), linewidth=1.8))
    for axis, position in zip((ax.xaxis, ax.yaxis), positions, strict=True):
        if is_date(table.cells(position)):
            as_dates(axis)
    remarks.append("" if is_known.all() else f"{np.sum(~is_known):,} left out for gaps")
    return finish(ax, "; ".join(filter(None, remarks)), *(literal(table.names[at], 48) for at in positions))


def known_points(table: Table, positions: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two coordinates of the rows that have both, and a mask of those rows."""
    across, up = (coordinates(table.cells(position)) for position in positions)
    if not (is_known := ~(np.isnan(across) | np.isnan(up))).any():
        raise InputError(f"No row has a value in both {table.names[positions[0]]!r} and {table.names[positions[1]]!r}.")
    return across[is_known], up[is_known], is_known


def _line_for_each(
    ax: Axes, across: np.ndarray, up: np.ndarray, groups: Groups, styles: dict[int, int], clouds: Sequence[Any]
) -> None:
    for (code, style), cloud in zip(styles.items(), clouds, strict=False):
        rows = groups.codes == code
        if correlation := _fitted_line(ax, across[rows], up[rows], **line_style(style)):
            cloud.set_label(f"{cloud.get_label()} ({correlation})")


def _fitted_line(ax: Axes, across: np.ndarray, up: np.ndarray, **look: Any) -> str:
    """Draws it if there is one, and returns the correlation in words."""
    if len(across) < 3 or not np.ptp(across) or not np.ptp(up):
        return ""
    fit, ends = linregress(across, up), np.array([across.min(), across.max()])
    limits = ax.get_ylim()
    ax.plot(ends, fit.intercept + fit.slope * ends, path_effects=_halo(ax), zorder=3, **look)
    ax.set_ylim(limits, auto=None)
    return f"r = {brief(fit.rvalue, among=1)}"


def _halo(ax: Axes) -> list[Any]:
    return [withStroke(linewidth=3.4, foreground=ax.get_facecolor())]


def plot_residuals(y_true: Any, y_pred: Any, *, kind: str = "residual", ax: Axes | None = None) -> Axes:
    """A regressor's errors against its predictions, with their mean in bands of equally many rows.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
    kind : {"residual", "actual"}, default="residual"
        What stands on the vertical axis: `y_true - y_pred`, or `y_true`.
    ax : Axes, optional
    """
    owner = "plot_residuals"
    check(owner, "kind", kind, one_of("residual", "actual"))
    actual, predicted = read_values(y_true, "y_true", owner), read_values(y_pred, "y_pred", owner)
    refuse_other_lengths(y_true=actual, y_pred=predicted)
    up, ax = actual if kind == "actual" else actual - predicted, axes_or_new(ax)
    draw_cloud(ax, predicted, up)
    start = float(predicted.mean())
    slope = float(kind == "actual")
    ax.axline((start, slope * start), slope=slope, **REFERENCE | {"zorder": 2, "color": ink()})
    if (n_bands := min(_MOST_BANDS, len(up) // _LEAST_IN_A_BAND)) >= 3:
        bands = np.searchsorted(np.quantile(predicted, np.arange(1, n_bands) / n_bands), predicted)
        sizes = np.bincount(bands)
        means = (np.bincount(bands, values)[sizes > 0] / sizes[sizes > 0] for values in (predicted, up))
        ax.plot(*means, color=RED, marker="o", markersize=3.5, path_effects=_halo(ax), label="Mean of similar rows")
        legend(ax, "upper left" if kind == "actual" else "upper right")
    error = root_mean_squared_error(actual, predicted)
    title = f"RMSE {brief(error)}; mean error {brief(mean_error(actual, predicted), error, '+')}"
    title += f"; R² {brief(r2_score(actual, predicted), among=0.1)}" if np.ptp(actual) else ""
    return finish(ax, title, "Predicted", "Actual" if kind == "actual" else "Actual − predicted")
