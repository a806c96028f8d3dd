"""Placing rows in clusters. One rule serves every method, and the training rows as it does new ones."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from briskit.cluster._base import NOISE
from briskit.neighbors import NearestNeighbors


@dataclass(frozen=True)
class Anchors:
    """A row joins the cluster of the nearest of `points`, if that is within `reach`.

    The points are centres, or rows. A row with gaps is measured by what it has.
    """

    points: np.ndarray
    clusters: np.ndarray
    reach: float = np.inf

    @cached_property
    def _searches(self) -> dict[str, NearestNeighbors]:
        return {
            metric: NearestNeighbors(n_neighbors=1, metric=metric).fit(self.points)
            for metric in ("euclidean", "nan_euclidean")
        }

    def assign(self, rows: np.ndarray) -> np.ndarray:
        clusters, has_gaps = np.full(len(rows), NOISE), np.isnan(rows @ np.ones(rows.shape[1], rows.dtype))
        for search, chosen in zip(self._searches.values(), (~has_gaps, has_gaps), strict=True):
            if chosen.any():
                distances, nearest = search.kneighbors(rows if chosen.all() else rows[chosen])
                clusters[chosen] = np.where(distances[:, 0] <= self.reach, self.clusters[nearest[:, 0]], NOISE)
        return clusters

    def __reduce__(self) -> tuple[Any, ...]:
        return Anchors, (self.points, self.clusters, self.reach)  # without the searches
