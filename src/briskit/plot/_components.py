"""Principal components: how much each explains, and how rows and columns lie along two of them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from briskit._errors import InputError
from briskit._look import BLUE, RED, axes_or_new, literals
from briskit._parameters import Choice, number, whole
from briskit._table.tables import as_array
from briskit._table.wording import counted
from briskit.inspection._arguments import check
from briskit.plot._axes import (
    N_STYLES,
    REFERENCE,
    SMALL,
    as_counts,
    as_percentages,
    check_top,
    finish,
    ink,
    largest,
    legend,
    note,
    percent,
    room_for,
    spread,
)
from briskit.plot._columns import names_for, one_column, read_groups
from briskit.plot._models import input_names, learner_of
from briskit.plot._points import class_legend, draw_classes, draw_cloud, styles_of


def plot_scree(estimator: Any, *, share: float = 0.9, top: int | None = None, ax: Axes | None = None) -> Axes:
    """The share of the variance that each component explains, and their running total.

    Parameters
    ----------
    estimator : fitted estimator with `explained_variance_ratio_`, or a pipeline that ends in one
    share : float, default=0.9
        The title says how many components reach it.
    top : int, optional
        How many components are drawn. By default all.
    ax : Axes, optional
    """
    check("plot_scree", "share", share, number("(0, 1]"))
    check_top("plot_scree", top)
    ratios = np.asarray(_projection(estimator, "explained_variance_ratio_").explained_variance_ratio_, np.float64)
    totals, numbers, ax = ratios.cumsum(), np.arange(1, len(ratios) + 1), axes_or_new(ax)
    are_few = len(ratios[:top]) <= 40
    if are_few:
        ax.bar(numbers[:top], ratios[:top], width=0.72, color=BLUE, label="Each")
    else:
        ax.stairs(ratios[:top], np.append(0, numbers[:top]) + 0.5, fill=True, color=BLUE, label="Each")
    ax.plot(numbers[:top], totals[:top], color=RED, marker="o" * are_few, markersize=4, label="Running total")
    enough = min(int(np.searchsorted(totals, share - 1e-9)), len(ratios) - 1)
    if enough < len(ratios[:top]):
        ax.plot([0.5, enough + 1, enough + 1], [totals[enough], totals[enough], 0], **REFERENCE)
    ax.set(ylim=(0, 1.04), xlim=(0.4, len(ratios[:top]) * 1.01 + 0.6))
    as_counts(ax.xaxis, numbers[:top])
    as_percentages(ax.yaxis)
    legend(ax, "center right")
    subject = f"{enough + 1:,} components explain" if enough else "The first component explains"
    title = f"{subject} {percent(round(totals[enough], 9))} of the variance"
    return finish(ax, title, "Component", "Variance explained", grid="y")


def _projection(estimator: Any, *attributes: str) -> Any:
    last = learner_of(estimator)
    for attribute in attributes:
        if not np.size(getattr(last, attribute, ())):
            raise InputError(f"This {type(last).__name__} has no {attribute}. Give a fitted PCA.")
    return last


def plot_biplot(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    components: tuple[int, int] = (0, 1),
    feature_names: Any = None,
    top: int | None = 8,
    ax: Axes | None = None,
) -> Axes:
    """The rows on two components, and an arrow for the direction in which each column grows (Gabriel, 1971).

    Both axes have one scale, and all arrows are stretched by one factor.

    Parameters
    ----------
    estimator : fitted PCA, or a pipeline that ends in one
    X : frame, array or sparse matrix
    y : array-like of shape (rows,), optional
        Classes, of which the seven largest get a colour and a marker.
    components : pair of int, default=(0, 1)
        Counted from 0. The axes' labels count from 1.
    feature_names : list of str, optional
        Of the columns that reach the PCA.
    top : int or None, default=8
        How many of the longest arrows are drawn.
    ax : Axes, optional
    """
    owner, pca = "plot_biplot", _projection(estimator, "components_", "explained_variance_ratio_")
    kept = whole(0, len(pca.components_) - 1)
    is_pair = Choice(
        f"two different components of the {len(pca.components_)} fitted, counted from 0",
        lambda pair: np.shape(pair) == (2,) and pair[0] != pair[1] and all(map(kept.allows, pair)),
    )
    check(owner, "components", components, is_pair)
    check_top(owner, top, least=0)
    pair = list(components)
    across, up = as_array(estimator.transform(X), "X")[:, pair].T.astype(np.float64)
    arrows = pca.components_[pair].T * (np.sqrt(pca.explained_variance_[pair]) if getattr(pca, "whiten", False) else 1)
    names = names_for(len(arrows), feature_names, input_names(estimator))
    groups = None if y is None else read_groups(one_column(y, "y", len(up), owner), "y")

    ax, remarks = axes_or_new(ax, 7.2, 5.4), [counted(len(up), "row")]
    if groups is None:
        draw_cloud(ax, across, up)
    else:
        remarks = [draw_classes(ax, across, up, groups, styles_of(groups, N_STYLES)) or remarks[0]]
        class_legend(ax)
    for points in ax.collections:
        points.set_alpha(0.5 if len(up) < 1000 else 0.35)  # the arrows lie over them
    lengths = np.hypot(*arrows.T)
    shown = largest(lengths, top)
    reach = np.quantile(np.hypot(across, up), 0.995) or 1
    _draw_arrows(ax, arrows[shown] * reach / lengths.max(), literals([names[at] for at in shown], 24))
    remarks.append(f"the {len(shown)} longest arrows of {len(arrows):,}" if 0 < len(shown) < len(arrows) else "")
    xlabel, ylabel = (
        f"Component {at + 1}: {percent(pca.explained_variance_ratio_[at])} of the variance" for at in pair
    )
    return finish(ax, "; ".join(filter(None, remarks)), xlabel, ylabel)


def _draw_arrows(ax: Axes, tips: np.ndarray, names: list[str]) -> None:
    """On each side, names move up or down until they are clear of each other."""
    ax.update_datalim(tips * [1.7, 1.15])
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    key = ax.get_legend()
    beside = key.get_window_extent().width * 72 / ax.figure.dpi if key else 0
    width = max(room_for(ax.xaxis, 1) - beside / 2, 50)
    point = max(np.ptp(ax.get_xlim()) / width, np.ptp(ax.get_ylim()) / room_for(ax.yaxis, 1))  # in the data's units
    for side in (-1, 1):
        own = np.flatnonzero((tips[:, 0] >= 0) == (side > 0))
        heights = spread(tips[own, 1], 1.3 * SMALL * point, -np.inf, np.inf)
        for position, height in zip(own, heights, strict=True):
            tip = tuple(tips[position])
            arrow = {"arrowstyle": "-|>", "color": ink(), "linewidth": 1, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", tip, (0, 0), arrowprops=arrow, zorder=4)
            leader = {"arrowstyle": "-", "linewidth": 0.4, "relpos": (side < 0, 0.5), "shrinkA": 0, "shrinkB": 1}
            place = (tip[0] + side * 7 * point, height)
            look = {"textcoords": "data", "ha": "left" if side > 0 else "right", "in_layout": False}
            note(ax, names[position], tip, place, arrowprops=leader, **look)
