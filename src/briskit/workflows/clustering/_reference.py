"""Tables like a given one, but without clusters.

Each is one Gaussian cloud, bent column by column (a Gaussian copula), as in Helgeson, Vock and Bair (2021). It keeps
the table's correlations, skew, categories' shares and gaps, since none of those is a cluster. Only a number's valleys
are filled in. The cloud's correlations are tuned until those of the bent table match.
"""

from collections.abc import Sequence

import numpy as np

from briskit.workflows.clustering._axes import Axis, CategoryAxis
from briskit.workflows.clustering._valleys import without_valleys

_TUNING_STEPS = (1,) * 6 + tuple(1 / count for count in range(2, 9))  # the later ones average out each cloud's chance


class Reference:
    """`places` are each column's, as its axis gives them."""

    def __init__(self, axes: Sequence[Axis], places: Sequence[np.ndarray], draw: np.random.Generator) -> None:
        self._axes, self._places, self._draw = axes, places, draw
        self._ordered = [
            np.bincount(each) if isinstance(axis, CategoryAxis) else without_valleys(np.sort(each[each == each]))
            for axis, each in zip(axes, places, strict=True)
        ]
        scores = score_columns(axes, places)
        self._bounds = np.cumsum([len(each) for each in scores])
        wanted = tried = correlate(np.vstack(scores))
        for step in _TUNING_STEPS:
            root = _root(tried)
            reached = correlate(np.vstack(score_columns(axes, self._bend(root @ self._noise()))))
            tried = root @ root.T + step * (wanted - reached)
        self._root = _root(tried)

    def draw(self) -> list[np.ndarray]:
        return self._bend(self._root @ self._noise())

    def _noise(self) -> np.ndarray:
        """Exactly uncorrelated where there are rows enough: the table's correlations hold its own chance already."""
        noise = self._draw.standard_normal((self._bounds[-1], len(self._places[0])))
        noise -= noise.mean(axis=1, keepdims=True)
        sizes, directions = np.linalg.eigh(noise @ noise.T)
        return np.asarray((directions / np.sqrt(sizes.clip(1e-9 * sizes[-1]))) @ directions.T @ noise)

    def _bend(self, cloud: np.ndarray) -> list[np.ndarray]:
        columns = []
        blocks = np.split(cloud, self._bounds[:-1])
        for axis, original, ordered, block in zip(self._axes, self._places, self._ordered, blocks, strict=True):
            if isinstance(axis, CategoryAxis):
                columns.append(_deal_levels(block, ordered))
                continue
            column, filled = np.full(len(original), np.nan), np.flatnonzero(original == original)
            column[filled[block[0, filled].argsort()]] = ordered
            columns.append(column)
        return columns


def _deal_levels(block: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each level in turn takes, of the rows that are left, those that are highest in its own coordinate."""
    places, left = np.full(block.shape[1], len(counts) - 1), np.arange(block.shape[1])
    for level, count in enumerate(counts[:-1].tolist()):
        left = left[np.argpartition(-block[level, left], count)]
        places[left[:count]], left = level, left[count:]
    return places


def score_columns(axes: Sequence[Axis], places: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Centred scores, as rows: one for a number, and for a category one for each level against all later levels.

    Those of one category are uncorrelated, and each follows one coordinate of the cloud.
    """
    scores = []
    for axis, each in zip(axes, places, strict=True):
        if isinstance(axis, CategoryAxis):
            levels, counts = np.arange(max(1, each.max()))[:, None], np.bincount(each)
            shares = counts / counts[::-1].cumsum()[::-1]
            scores.append((each == levels) - shares[levels] * (each >= levels))
        else:
            filled = each[each == each]
            scores.append(np.nan_to_num(each - (filled.mean() if len(filled) else 0))[None])
    return scores


def correlate(scores: np.ndarray) -> np.ndarray:
    products = scores @ scores.T
    lengths = np.sqrt(products.diagonal()).clip(1e-12)
    correlations = products / lengths / lengths[:, None]
    np.fill_diagonal(correlations, 1)
    return np.asarray(correlations)


def _root(correlations: np.ndarray) -> np.ndarray:
    """The symmetric root of a valid matrix of correlations near these."""
    sizes, directions = np.linalg.eigh(correlations)
    root = (directions * np.sqrt(sizes.clip(1e-9))) @ directions.T
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))
