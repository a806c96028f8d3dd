"""Networks with a Gaussian unit for each training row, whose weights come from the data with no back-propagation."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.distance.kernel_sums import KernelSums
from briskit._learner import NumericLearner
from briskit._parameters import N_JOBS, number, one_of
from briskit._runtime import capped
from briskit._table_estimator import is_array, require
from briskit.metrics._space import Space

_MOST_LEFT_OUT = 4000
_STEP = math.sqrt(2)  # between the rungs of a ladder
_RUNGS_OF_LADDER, _MOST_RUNGS = 24, 96  # each rung doubles the rounding error of the one before


class _Network(NumericLearner):
    _choices: ClassVar = {
        "bandwidth": (one_of("auto"), number("(0, inf)")),
        "metric": (one_of("euclidean", "seuclidean", "mahalanobis"),),
        "n_jobs": N_JOBS,
    }

    def __init__(
        self, bandwidth: float | str = "auto", *, metric: str = "euclidean", n_jobs: int | None = None
    ) -> None:
        self.bandwidth, self.metric, self.n_jobs = bandwidth, metric, n_jobs

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each group of rows ends, and the targets by output."""
        raise NotImplementedError

    def _outputs(self, sums: np.ndarray) -> np.ndarray:
        """From sums whose last two axes are those of `KernelSums`."""
        raise NotImplementedError

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        """What `_outputs` should ideally be for these training rows."""
        raise NotImplementedError

    def _finish_fit(self, space: Space) -> Self:
        self._space = space
        with capped(self.n_jobs):
            self.bandwidth_ = self._best_bandwidth() if isinstance(self.bandwidth, str) else float(self.bandwidth)
        self._adopt_schema(space.schema)
        return self

    def _best_bandwidth(self) -> float:
        """The one with the least squared error when each row is predicted from all the others."""
        if self._space.n_rows == 1:
            return 1.0
        left_out = np.linspace(0, self._space.n_rows - 1, min(self._space.n_rows, _MOST_LEFT_OUT), dtype=np.int64)
        widest, n_rungs = self._range_of_bandwidths(left_out)
        errors = np.concatenate(
            [
                self._left_out_errors(left_out, widest / _STEP**first, min(_RUNGS_OF_LADDER, n_rungs - first))
                for first in range(0, n_rungs, _RUNGS_OF_LADDER)
            ]
        )
        best, shift = int(errors.argmin()), 0.0
        if 0 < best < n_rungs - 1:  # the lowest point of the parabola through three rungs
            before, after = errors[best - 1] - errors[best], errors[best + 1] - errors[best]
            shift = (before - after) / (before + after) / 2
        return float(widest / _STEP ** (best + shift))

    def _range_of_bandwidths(self, left_out: np.ndarray) -> tuple[float, int]:
        """From the table's whole width down to well below the distance between neighbours."""
        index, rows = self._space.index, self._space.rows
        farthest = index.each_block(
            rows[left_out[:: -(-len(left_out) // 16)]],
            lambda block, values: index.metric.distances(values[: (block.stop - block.start) * index.n_rows]).max(),
        )
        if not (widest := min(max(farthest), 1e300)) > 0:
            return 1.0, 1
        gaps = index.nearest(rows[left_out[:: -(-len(left_out) // 256)]], 2)[0][:, 1]
        narrowest = np.quantile(gaps[gaps > 0], 0.25, method="lower") / 8 if gaps.any() else widest / 4096
        return widest, int(np.clip(2 * (np.log2(widest) - np.log2(narrowest)) + 1, 1, _MOST_RUNGS))

    def _left_out_errors(self, left_out: np.ndarray, bandwidth: float, n_rungs: int) -> np.ndarray:
        ends, targets = self._layers()
        sums, errors = KernelSums(self._space.index, ends, targets), np.zeros(n_rungs)
        for part in row_ranges(len(left_out), n_rungs * (len(ends) + len(targets))):
            rows = left_out[part]
            outputs = self._outputs(sums(self._space.rows[rows], bandwidth, n_rungs, rows))
            errors += ((outputs - self._truth(rows)[:, None]) ** 2).sum(axis=(0, 2))
        return errors

    def _answer(self, X: Any) -> np.ndarray:
        self._fitted_schema()
        queries = self._space.read(X, self._name)
        with capped(self.n_jobs):
            return self._outputs(KernelSums(self._space.index, *self._layers())(queries, self.bandwidth_))[:, 0]

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"space": self._space.to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._space = Space.from_state(state["space"])
        super()._restore(state)
        require(self._space.metric in ("euclidean", "seuclidean", "mahalanobis") and self._space.schema == self._schema)
        require(type(self.bandwidth_) is float and self.bandwidth_ > 0)


class PNNClassifier(ClassifierMixin, _Network):
    """The probabilistic neural network (Specht, 1990).

    Each training row is a unit that answers a query with exp(-distance² / (2 bandwidth²)). A class's probability is its
    share of all the answers. A query far from every row gets the class of the nearest.

    Parameters
    ----------
    bandwidth : float or "auto", default="auto"
        "auto" chooses the one with the least Brier score by leave-one-out. Of more than 4,000 rows, that many evenly
        spaced ones are left out in turn.
    metric : {"euclidean", "seuclidean", "mahalanobis"}, default="euclidean"
        The last two suit columns in different units.
    n_jobs : int, optional
        The most threads to use. The default is every core.

    Attributes
    ----------
    bandwidth_ : float
    classes_ : ndarray
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> PNNClassifier().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[2], [1e6]]).tolist()
    ['low', 'high']
    """

    _saved: ClassVar = ("bandwidth_", "classes_", "_class_ends")

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows of `X`, grouped by their labels `y`, and settle the bandwidth."""
        self._start_fit()
        space = Space.learn(X, self.metric, {}, self._name, copy=False)
        self.classes_, labels = self._read_classes(y, space.n_rows)
        self._class_ends = np.bincount(labels).cumsum()
        return self._finish_fit(Space(space.reader, space.rows[labels.argsort(kind="stable")], self.metric, {}, "auto"))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, in the order of `classes_`."""
        return self._answer(X)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        best = self._answer(X).argmax(axis=1)
        return self.classes_[best]

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        return self._class_ends, np.empty((0, 0))

    def _outputs(self, sums: np.ndarray) -> np.ndarray:
        return sums[..., 0] / sums[..., 0].sum(axis=-1, keepdims=True)

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._class_ends, rows, "right")[:, None] == np.arange(len(self.classes_))

    def _revive(self) -> None:
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1 and len(self.classes_))
        require(is_array(self._class_ends, self.classes_.shape, "i") and self._class_ends[-1] == self._space.n_rows)
        require(self._class_ends[0] > 0 and (self._class_ends[1:] > self._class_ends[:-1]).all())


class GRNNRegressor(MultiOutputMixin, RegressorMixin, _Network):
    """The general regression neural network (Specht, 1991), which is the estimator of Nadaraya and Watson.

    It predicts the mean of the training targets, each weighted by exp(-distance² / (2 bandwidth²)). The parameters and
    attributes are those of `PNNClassifier`, and "auto" chooses the bandwidth with the least squared error.

    Examples
    --------
    >>> GRNNRegressor(bandwidth=1.0).fit([[0], [2]], [10, 20]).predict([[1], [1e6]])
    array([15., 20.])
    """

    _saved: ClassVar = ("bandwidth_", "_targets")

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows of `X` and of their targets `y`, of one or more columns, and settle the bandwidth."""
        self._start_fit()
        space = Space.learn(X, self.metric, {}, self._name)
        targets, is_table = self._read_targets(y, space.n_rows)
        self._targets = targets if is_table else targets[:, 0]
        return self._finish_fit(space)

    def predict(self, X: Any) -> np.ndarray:
        """The weighted mean of the training targets."""
        means = self._answer(X)
        return means if self._targets.ndim == 2 else means[:, 0]

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([len(self._targets)]), np.atleast_2d(self._targets.T)

    def _outputs(self, sums: np.ndarray) -> np.ndarray:
        return sums[..., 0, 1:] / sums[..., 0, :1]

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        return self._targets[rows].reshape(len(rows), -1)

    def _revive(self) -> None:
        n_rows = self._space.n_rows
        require(any(is_array(self._targets, shape) for shape in [(n_rows,), (n_rows, None)]) and self._targets.size)
