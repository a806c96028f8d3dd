"""How many clusters there are, and how well the rows fit theirs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from briskit._errors import InputError
from briskit._look import BLUE, RED, axes_or_new, shorten
from briskit._parameters import NONE, one_of, whole
from briskit._table import count_rows, take_columns, take_rows
from briskit._table.wording import counted
from briskit.cluster._choosing import ChoiceOfK
from briskit.inspection._arguments import check
from briskit.metrics._clusters import silhouette_samples
from briskit.plot._axes import REFERENCE, as_counts, as_logarithms, as_names, brief, finish, ink, room_for
from briskit.plot._columns import name_of, one_column, read_groups, rows_numbered, some_rows
from briskit.plot._lines import Curve, draw_curves

_STEPS_IN_ALL, _LEAST_STEPS = 1500, 12
_SCORES = {"sse": "Sum of squared errors", "silhouette": "Mean silhouette", "calinski_harabasz": "Calinski-Harabasz"}


def plot_elbow(choice: ChoiceOfK, *, score: str = "sse", ax: Axes | None = None) -> Axes:
    """A score of k-means against the number of clusters, with a ring around the number that it suggests.

    Parameters
    ----------
    choice : result of `briskit.cluster.choose_k`
    score : {"sse", "silhouette", "calinski_harabasz"}, default="sse"
        The errors suggest their elbow, and get a log scale if they span over a factor of ten, since that is where
        `choose_k` looks for it. The others suggest their peak.
    ax : Axes, optional
    """
    check("plot_elbow", "score", score, one_of(*_SCORES))
    if not isinstance(choice, ChoiceOfK):
        raise InputError(f"plot_elbow takes the result of briskit.cluster.choose_k, not {type(choice).__name__}.")
    ks, values, ylabel = choice.ks, getattr(choice, score), _SCORES[score]
    if np.isnan(values).all():
        raise InputError(f"No k has a {score} score, which needs two clusters or more. Give choose_k other ks.")
    ax, suggested = axes_or_new(ax), choice.elbow if score == "sse" else ks[np.nanargmax(values)]
    draw_curves(ax, [Curve("", ks, values)], None, "", has_markers=len(ks) <= 50)
    if suggested is not None:
        ax.scatter(suggested, values[ks == suggested], s=170, facecolor="none", edgecolor=ink(), zorder=3)
    if score == "sse" and 0 < 10 * values.min() < values.max():
        as_logarithms(ax.yaxis, values)
        ylabel += " (log scale)"
    as_counts(ax.xaxis, ks)
    title = f"Highest at k = {suggested}"
    if score == "sse":
        title = "No elbow" if suggested is None else f"Elbow at k = {suggested}"
        title += "" if np.isnan(choice.silhouette).all() else f"; best silhouette at k = {choice.best_k}"
    return finish(ax, title, "Clusters, k", ylabel)


def plot_silhouette(
    X: Any, labels: Any, *, metric: Any = "euclidean", subsample: int | None = 20_000, ax: Axes | None = None
) -> Axes:
    """Each row's silhouette, sorted within its cluster. Rows left of zero are nearer to another cluster.

    Parameters
    ----------
    X : frame, array or sparse matrix
    labels : array-like of shape (rows,)
        Rows of -1, which marks noise, or without a label are left out.
    metric : str or callable, default="euclidean"
        As in `silhouette_samples`.
    subsample : int or None, default=20_000
        The most rows to score among themselves, since time grows with the square of their number.
    ax : Axes, optional
    """
    owner = "plot_silhouette"
    check(owner, "subsample", subsample, whole(3), NONE)
    groups = read_groups(one_column(labels, "labels", count_rows(X), owner), "labels")
    clustered = np.flatnonzero(np.array([label not in (-1, None) for label in groups.classes])[groups.codes])
    rows = clustered[some_rows(len(clustered), subsample)]
    if len(present := np.unique(codes := groups.codes[rows])) < 2:
        raise InputError(f"A silhouette needs two clusters or more, noise aside, but labels has {len(present)}.")
    table = take_rows(X, rows)
    is_given = isinstance(metric, str) and metric == "precomputed"
    with rows_numbered(rows):
        scores = silhouette_samples(take_columns(np.asarray(table), rows) if is_given else table, codes, metric=metric)

    ax, gap = axes_or_new(ax, height=float(np.clip(2 + 0.2 * len(present), 4.4, 11))), 0.1 * len(rows) / len(present)
    bands = [np.sort(scores[codes == code])[::-1] for code in present]
    ends = np.cumsum([len(band) + gap for band in bands])
    for band, end in zip(bands, ends, strict=True):
        _draw_band(ax, band, end - len(band), max(_LEAST_STEPS, _STEPS_IN_ALL * len(band) // len(rows)))
    ax.axvline(scores.mean(), **REFERENCE | {"color": ink()})
    ax.set(xlim=(min(scores.min(), 0) - 0.02, 1), ylim=(ends[-1] + gap, 0))
    middles, sizes = ends - np.array(list(map(len, bands))) / 2, groups.counts()[present]
    named = _with_room(middles, sizes, 10 * ends[-1] / room_for(ax.yaxis, 1))
    names = [f"{shorten(name_of(groups.classes[present[at]]), 16)} ({counted(sizes[at], 'row')})" for at in named]
    as_names(ax.yaxis, names, middles[named])
    title = f"Mean silhouette {brief(scores.mean(), among=1)}"
    title += f", on {len(rows):,} of {len(clustered):,} rows" if len(rows) < len(clustered) else ""
    title += f"; {n_noise:,} of noise left out" if (n_noise := len(groups.codes) - len(clustered)) else ""
    return finish(ax, title, "Silhouette", "Cluster", grid="x")


def _draw_band(ax: Axes, falling: np.ndarray, start: float, most_steps: int) -> None:
    """A step for each row or, of many, for evenly spaced ones with the first and the last."""
    values = falling[np.linspace(0, len(falling) - 1, min(len(falling), most_steps)).round().astype(int)]
    edges = start + np.linspace(0, len(falling), len(values) + 1)
    ax.fill_betweenx(edges.repeat(2)[1:-1], values.repeat(2).clip(0), color=BLUE, linewidth=0)
    if values[-1] < 0:
        ax.fill_betweenx(edges.repeat(2)[1:-1], values.repeat(2).clip(max=0), color=RED, linewidth=0)


def _with_room(places: np.ndarray, sizes: np.ndarray, gap: float) -> list[int]:
    """Those to name: the largest first, then whichever are `gap` away from all named."""
    named: list[int] = []
    for position in np.argsort(-sizes, kind="stable").tolist():
        if (abs(places[named] - places[position]) >= gap).all():
            named.append(position)
    return sorted(named)
