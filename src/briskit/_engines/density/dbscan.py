"""The driver of DBSCAN (Ester, Kriegel, Sander and Xu, 1996).

A row is a *core* if the rows within the radius, itself included, weigh enough. Cores within the radius of each other
share a cluster, and clusters are numbered by their first cores. Any other row takes the lowest number among the cores
within its radius, or is noise. These are the labels that growing one cluster after another would give.
"""

from typing import Any

import numpy as np

from briskit._engines.density import graphs
from briskit._engines.density.borders import Borders
from briskit._engines.density.counting import weigh_neighbours
from briskit._engines.density.joining import join_cores
from briskit._engines.density.leaves import NOISE, Layout
from briskit._engines.distance.index import Index

_ROUNDING = 1e-12  # so that fifty weights of 0.1 make five, in whatever order they are added


def find_clusters(
    index: Index, radius: float, least: float, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's label, and whether it is a core. A row of weight zero never is."""
    least *= 1 - _ROUNDING
    if not index.has_tiles:
        return graphs.find_clusters(index, radius, least, weights)
    layout = Layout(index.placed(index.rows), index.metric, radius)
    totals = weigh_neighbours(layout, least, weights)
    is_core = totals >= least
    labels = _numbered(join_cores(layout, is_core), is_core)
    may_border = ~is_core if weights is not None else ~is_core & (totals > 1)
    return np.where(is_core, labels, Borders(layout, labels).of_rows(may_border)), is_core


def _numbered(sets: np.ndarray, is_core: np.ndarray) -> np.ndarray:
    cores, firsts = np.flatnonzero(is_core), np.full(len(sets), len(sets))
    np.minimum.at(firsts, sets[cores], cores)
    firsts, labels = firsts[sets[cores]], np.full(len(sets), NOISE, np.intp)
    labels[cores[firsts == cores]] = np.arange(np.count_nonzero(firsts == cores))
    labels[cores] = labels[firsts]
    return labels


class Cores:
    """Places new rows by the same rule. `labels` are those of the index's cores, and `NOISE` for its other rows."""

    def __init__(self, index: Index, radius: float, labels: np.ndarray) -> None:
        self._index, self._radius, self._labels, self._borders = index, radius, labels, None
        if index.has_tiles and (is_core := labels != NOISE).any():
            self._borders = Borders(Layout(index.placed(index.rows[is_core]), index.metric, radius), labels[is_core])

    def label(self, queries: Any) -> np.ndarray:
        if self._borders is None:
            return graphs.lowest_labels(self._index, self._radius, self._labels, queries)
        return self._borders.of_points(self._index.placed(queries))
