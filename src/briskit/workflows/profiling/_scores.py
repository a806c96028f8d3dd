"""How well one column predicts a target alone, judged on rows that played no part in the prediction."""

import numpy as np

from briskit._table import Kind
from briskit._table.cells import unique_with_codes
from briskit._table.readings import Reading

_FOLDS = 5
_MOST_BINS = 64
_MOST_CLASSES = 30  # the commonest; the others count as one


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place among those that are no gap, between 0 and 1; equal values share their middle place."""
    distinct, codes = unique_with_codes(values)
    counts = np.where(distinct == distinct, np.bincount(codes), np.nan)
    return np.asarray((counts.cumsum() - counts / 2) / max(1, np.nansum(counts)))[codes]


class Scorer:
    """A column predicts through its levels or through bins of its ranks, and a gap is one more of either.

    Bins are coarse on few rows, so a column that has an order also predicts by that order alone, and the better counts.
    """

    def __init__(self, y: np.ndarray, are_classes: bool) -> None:
        self.are_classes = are_classes
        self.folds = np.random.default_rng(0).permutation(len(y)) % _FOLDS
        if are_classes:
            _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
            self.y = np.argsort(-counts, kind="stable").argsort().clip(max=_MOST_CLASSES)[codes]
        else:
            self.y = mid_ranks(y) - 0.5

    def score(self, reading: Reading) -> float:
        """The AUC of each class against the rest, as a mean weighted by size; or the R² of the target's ranks."""
        by_order = 0.0
        if reading.kind is Kind.CATEGORY:
            bins = np.unique(reading.values, return_inverse=True)[1]
        else:
            ranks, n_bins = mid_ranks(reading.values), min(_MOST_BINS, int(len(self.y) ** 0.5 / 2) + 2)
            bins = np.fmin(ranks * n_bins, n_bins).astype(np.intp)
            by_order = self._by_order(ranks)
        cells, shape = self.folds * (bins.max() + 1) + bins, (_FOLDS, int(bins.max()) + 1)
        return round(max(by_order, self._auc(cells, shape) if self.are_classes else self._r2(cells, shape)), 9)

    def _by_order(self, ranks: np.ndarray) -> float:
        centred = np.where(ranks == ranks, ranks - 0.5, 0)
        if not self.are_classes:
            return float((centred @ self.y) ** 2 / max(1e-100, (centred @ centred) * (self.y @ self.y)))
        if self.y.max() > 1:
            return 0.5
        is_second, n_filled = self.y == 1, np.count_nonzero(ranks == ranks)
        return 0.5 + float(abs(centred @ is_second) * n_filled / (is_second.sum() * (~is_second).sum()))

    def _r2(self, cells: np.ndarray, shape: tuple[int, int]) -> float:
        counts, sums = (np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (None, self.y))
        means = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts + 0.1)  # from the other folds
        errors = self.y - means.ravel()[cells]
        return max(0.0, float(1 - (errors @ errors) / max(1e-100, self.y @ self.y)))

    def _auc(self, cells: np.ndarray, shape: tuple[int, int]) -> float:
        n_classes, size = int(self.y.max()) + 1, shape[0] * shape[1]
        counts = np.bincount(cells, minlength=size).reshape(shape)
        labels = [1] if n_classes == 2 else range(n_classes)
        by_class = [np.bincount(cells[self.y == label], minlength=size).reshape(shape) for label in labels]
        scores = [_held_out_auc(hits, counts) for hits in by_class]
        return max(0.5, float(np.average(scores, weights=[hits.sum() for hits in by_class])))


def _held_out_auc(hits: np.ndarray, counts: np.ndarray) -> float:
    """From the rows of one class, and of all, by fold and bin. Each fold's bins are ranked by the other folds."""
    shares = (hits.sum(axis=0) - hits + hits.sum() / counts.sum()) / (counts.sum(axis=0) - counts + 1)
    misses, is_used = counts - hits, counts > 0
    ties = np.unique((shares + np.arange(len(shares))[:, None])[is_used], return_inverse=True)[1]  # fold by fold
    ins, outs = np.bincount(ties, hits[is_used]), np.bincount(ties, misses[is_used])
    fold_ins, fold_outs = hits.sum(axis=1), misses.sum(axis=1)
    in_order = ins @ (outs.cumsum() - outs / 2) - fold_ins @ (fold_outs.cumsum() - fold_outs)
    return float(in_order / n_pairs) if (n_pairs := fold_ins @ fold_outs) else 0.5
