"""What a model predicts across a plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import distance_transform_edt
from sklearn.base import is_regressor

from briskit._errors import InputError
from briskit._look import GREY, PALE, axes_or_new, color_of, literal, literals, tint
from briskit._parameters import whole
from briskit._table import take_columns, take_rows
from briskit._table.cells import Cells
from briskit._table.wording import counted
from briskit.inspection._arguments import check, check_fitted
from briskit.inspection._plane import predictions_on_plane
from briskit.plot._axes import N_STYLES, check_top, finish, note
from briskit.plot._colors import RISING, color_key
from briskit.plot._columns import (
    Groups,
    coordinates,
    name_of,
    plane_and_target,
    read_groups,
    read_table,
    some_rows,
)
from briskit.plot._points import MOST_POINTS, class_legend, draw_classes, point_look, sample_remark, styles_of
from briskit.plot._scatter import known_points

_MOST_REGIONS = 200


def plot_decision_boundary(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[Any] | None = None,
    grid_resolution: int = 300,
    feature_names: Any = None,
    top: int | None = N_STYLES,
    ax: Axes | None = None,
) -> Axes:
    """The region of each predicted class or cluster, under the rows of `X`. A regressor gets contours.

    Parameters
    ----------
    estimator : fitted estimator with `predict`
    X : frame or array
        With all the columns that the estimator needs. Those not drawn are held at their median or commonest value,
        so a row may lie in another region than its own prediction.
    y : array-like of shape (rows,), or the name of a column, optional
        The actual classes or values, which colour the points.
    features : pair of names or positions, optional
        The horizontal and the vertical column of numbers, unless `X` has only two.
    grid_resolution : int, default=300
        The number of predictions along each axis.
    feature_names : list of str, optional
    top : int or None, default=7
        How many of the largest classes get a colour.
    ax : Axes, optional
    """
    owner = "plot_decision_boundary"
    check(owner, "grid_resolution", grid_resolution, whole(2, 2000))
    check_top(owner, top)
    check_fitted(estimator)
    if not hasattr(estimator, "predict"):
        raise InputError(f"{type(estimator).__name__} cannot predict for new points. plot_scatter shows its labels.")
    table = read_table(X, feature_names, owner)
    positions, target = plane_and_target(table, features, y, owner)
    if positions[0] == positions[1] or not all(_is_continuous(table.cells(at)) for at in positions):
        raise InputError(f"{owner} needs two different columns of numbers. plot_partial_dependence takes any.")
    across, up, is_known = known_points(table, positions)
    grid = _span(across, grid_resolution), _span(up, grid_resolution)
    sample = take_rows(X if hasattr(X, "shape") else table.source, some_rows(table.shape[0], MOST_POINTS))
    inputs = list(range(table.shape[1]))
    if isinstance(y, str) and y not in getattr(estimator, "feature_names_in_", ()):
        inputs = [at for at in inputs if at in positions or table.names[at] != y]
    sample = take_columns(sample, np.array(inputs))
    predictions = predictions_on_plane(estimator, sample, list(map(inputs.index, positions)), *grid)

    ax, target = axes_or_new(ax, 7, 5), None if target is None else target.filter(is_known)
    if is_regressor(estimator):
        title, remark = "Predicted value", _draw_values(ax, grid, predictions, across, up, target)
    else:
        regions = read_groups(Cells("predictions", predictions.ravel()), "The prediction")
        groups = regions if target is None else read_groups(target, "y")
        styles, step = styles_of(groups, top), 1 + len(up) // MOST_POINTS
        title, fills = "Predicted class", {groups.classes[code]: style for code, style in styles.items()}
        if not hasattr(estimator, "classes_"):  # cluster 1 has nothing to do with class 1
            title, fills = "Predicted label", fills if target is None else {}
        crowds = np.histogram2d(up[::step], across[::step], grid_resolution, [axis[[0, -1]] for axis in grid[::-1]])[0]
        _draw_regions(ax, grid, regions, fills, crowds > 0)
        remark = _draw_plainly(ax, across, up) if target is None else draw_classes(ax, across, up, groups, styles)
        if target is not None:
            class_legend(ax, "Actual")
    if n_others := getattr(estimator, "n_features_in_", len(inputs)) - 2:
        title += f", with {counted(n_others, 'other column')} held typical"
    ax.set(xlim=grid[0][[0, -1]], ylim=grid[1][[0, -1]])
    xlabel, ylabel = (literal(table.names[position], 48) for position in positions)
    return finish(ax, f"{title}\n{remark}".strip(), xlabel, ylabel, grid=None)


def _is_continuous(cells: Cells) -> bool:
    return not cells.is_categorical and (cells.typed is None or cells.typed.dtype.kind in "iuf")


def _span(values: np.ndarray, n_points: int) -> np.ndarray:
    margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1)
    return np.linspace(values.min() - margin, values.max() + margin, n_points)


def _draw_regions(
    ax: Axes, grid: tuple[np.ndarray, np.ndarray], regions: Groups, styles: dict[Any, int], has_point: np.ndarray
) -> None:
    """Each is outlined, and named if it has room: deep inside, and where it can be, away from the points."""
    if len(regions.classes) > _MOST_REGIONS:
        raise InputError(f"The plane has {len(regions.classes):,} classes, and up to {_MOST_REGIONS} can be drawn.")
    codes, names = regions.codes.reshape(len(grid[1]), -1), literals(map(name_of, regions.classes), 20)
    clearings = distance_transform_edt(~has_point)
    for code, name in enumerate(names):
        is_inside, style = codes == code, styles.get(regions.classes[code])
        fill = tint(PALE if style is None else color_of(style), 0.2)
        region = ax.contourf(*grid, is_inside, levels=[0.5, 1.5], colors=[fill], zorder=0.5, antialiased=True)
        region.set(edgecolor=GREY, linewidth=0.5)
        depths = distance_transform_edt(np.pad(is_inside, 1))[1:-1, 1:-1]
        if (has_room := depths > len(codes) * (0.015 + 0.008 * len(name))).any():
            merits = has_room * (np.minimum(depths, clearings) + depths / 10)
            row, column = np.unravel_index(merits.argmax(), depths.shape)
            note(ax, name, (grid[0][column], grid[1][row]), ha="center", in_layout=False)


def _draw_plainly(ax: Axes, across: np.ndarray, up: np.ndarray) -> str:
    rows = some_rows(len(across), MOST_POINTS)
    ax.scatter(across[rows], up[rows], color=GREY, **point_look(len(rows)))
    return sample_remark(len(rows), len(across))


def _draw_values(
    ax: Axes, grid: Any, predictions: np.ndarray, across: np.ndarray, up: np.ndarray, target: Cells | None
) -> str:
    """A point whose actual value is the predicted one has the colour of its background. It may lie beyond the key."""
    contours: Any = ax.contourf(
        *grid, predictions, levels=10, cmap=RISING, extend="neither" if target is None else "both"
    )
    color_key(ax, contours, "Prediction" if target is None else "Prediction, and each point's actual value")
    if target is None:
        return _draw_plainly(ax, across, up)
    rows = some_rows(len(across), MOST_POINTS // 5)
    look = point_look(len(rows)) | {"alpha": 1, "linewidth": 0.4, "edgecolor": "black"}
    ax.scatter(across[rows], up[rows], c=coordinates(target)[rows], cmap=RISING, norm=contours.norm, **look)
    return sample_remark(len(rows), len(across))
