"""Which columns go together."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from briskit._engines.columns.numbers import float_type
from briskit._engines.dependence.correlation import correlations
from briskit._errors import InputError
from briskit._look import axes_or_new, numbered, shorten
from briskit._parameters import BOOLEAN, one_of
from briskit._table import Kind
from briskit._table.settling import settle_for_learner
from briskit._table.tables import Table
from briskit._table.wording import counted
from briskit.inspection._arguments import check
from briskit.plot._axes import brief, check_top, finish, largest
from briskit.plot._colors import SIGNED, color_key, draw_cells, side_for
from briskit.plot._columns import coordinates, read_table

MOST_COLUMNS = 5000


def plot_correlation_matrix(
    X: Any,
    *,
    method: str = "pearson",
    reorder: bool = True,
    feature_names: Any = None,
    top: int | None = 40,
    ax: Axes | None = None,
) -> Axes:
    """The correlation of each pair of columns, on the rows that have both.

    Parameters
    ----------
    X : frame or array
        Columns of text or categories, and constant ones, are left out.
    method : {"pearson", "spearman"}, default="pearson"
    reorder : bool, default=True
        Put columns that go together side by side.
    feature_names : list of str, optional
    top : int or None, default=40
        Of more columns, those most strongly correlated with some other are drawn.
    ax : Axes, optional
    """
    owner = "plot_correlation_matrix"
    check(owner, "method", method, one_of("pearson", "spearman"))
    check(owner, "reorder", reorder, BOOLEAN)
    check_top(owner, top, least=2)
    table = read_table(X, feature_names, owner)
    if table.shape[1] > MOST_COLUMNS:
        raise InputError(f"X has {table.shape[1]:,} columns, and {owner} takes up to {MOST_COLUMNS:,}. Select some.")
    positions, matrix = _quantities(table)
    values = correlations(matrix, by_rank=method == "spearman").values if len(positions) > 1 else np.empty((0, 0))
    if len(varying := np.flatnonzero(values.diagonal() > 0)) < 2:
        raise InputError(f"{owner} needs two columns of numbers that vary. TableEncoder turns categories into numbers.")
    strengths = np.nan_to_num(abs(values))
    np.fill_diagonal(strengths, 0)
    shown = np.sort(varying[largest(strengths[varying].max(axis=1), top)])
    if reorder:
        distances = squareform(1 - strengths[np.ix_(shown, shown)], checks=False)
        shown = shown[leaves_list(linkage(distances, "average", optimal_ordering=len(shown) <= 100))]

    # Each pair stands once: below the diagonal, which has no first row and no last column.
    below = np.where(np.tri(len(shown) - 1), values[np.ix_(shown[1:], shown[:-1])], np.nan)
    every_name = numbered(shorten(table.names[position], 20) for position in positions)
    names = [every_name[at] for at in shown]
    ax = axes_or_new(ax, side_for(len(below)) + 1, side_for(len(below)))
    look = {"cmap": SIGNED, "vmin": -1, "vmax": 1}
    cells = draw_cells(ax, below, (names[1:], names[:-1]), lambda *at: brief(below[at], among=1), **look)
    color_key(ax, cells, f"{method.capitalize()}’s correlation", [-1, -0.5, 0, 0.5, 1])
    title = f"Correlations of {counted(len(shown), 'column')}"
    if len(shown) < len(varying):
        title = f"The {len(shown)} most correlated of {len(varying):,} columns"
    if n_others := table.shape[1] - len(varying):
        title += f"\n{n_others:,} left out as text, categories or constant"
    return finish(ax, title, "", "", grid=None)


def _quantities(table: Table) -> tuple[list[int], np.ndarray]:
    """The positions of the columns of numbers or dates, and their values."""
    if (whole := table.as_numbers()) is not None and not np.isinf(whole).any():
        return list(range(table.shape[1])), whole.astype(float_type(whole.dtype), copy=False)
    cells = [table.cells(position) for position in range(table.shape[1])]
    readings = settle_for_learner(cells)
    positions = [at for at, reading in enumerate(readings) if reading.kind is not Kind.CATEGORY]
    matrix = np.empty((table.shape[0], len(positions)), order="F")
    for column, position in zip(matrix.T, positions, strict=True):
        column[:] = coordinates(cells[position], readings[position])
    return positions, matrix
