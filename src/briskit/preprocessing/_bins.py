"""Cutting columns into bins: as categories, or smoothed to each bin's mean."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags, resample

from briskit._engines.columns.bins import Bins, equal_count_edges, k_means_edges, middles, stepped_quantiles
from briskit._engines.columns.moments import column_moments
from briskit._engines.columns.numbers import Numbers, float_type
from briskit._engines.columns.order import each_sorted
from briskit._errors import InputError
from briskit._parameters import NONE, RANDOM_STATE, Choice, one_of, whole
from briskit._table import row_weights
from briskit._table.distinct import objects
from briskit._table.quantities import learn_numbers
from briskit._table.tables import is_sparse
from briskit._table_estimator import is_array, require
from briskit._table_transformer import TableTransformer
from briskit.preprocessing._encoder import encoded_matrix
from briskit.preprocessing._one_hot import ones_at, strongest

_STEPPED = ("inverted_cdf", "averaged_inverted_cdf")  # the methods that have a meaning with weights
_INTERPOLATED = (
    *("closest_observation", "interpolated_inverted_cdf", "hazen", "weibull"),
    *("linear", "median_unbiased", "normal_unbiased"),
)
_NARROWEST = 1e-8  # of a bin; of the column's range where that is below 1


def _are_counts_of_bins(value: Any) -> bool:
    counts = np.asarray(value)
    return counts.ndim == 1 and counts.dtype.kind in "iuf" and bool(((counts >= 2) & (counts % 1 == 0)).all())


_N_BINS = (whole(2), Choice("one such for each column", _are_counts_of_bins))


class _Binner(TableTransformer):
    _keeps_float32 = True
    n_bins: Any
    bin_edges_: np.ndarray

    @property
    def n_bins_(self) -> np.ndarray:
        """How many bins each column has."""
        return np.array([len(edges) - 1 for edges in self.bin_edges_])

    def _wanted_bins(self, n_columns: int) -> np.ndarray:
        if not isinstance(self.n_bins, Integral) and len(self.n_bins) != n_columns:
            raise InputError(f"n_bins must be a scalar or array of shape (n_features,), which is ({n_columns},).")
        return np.broadcast_to(self.n_bins, n_columns).astype(int)

    def _revive(self) -> None:
        require(is_array(self.bin_edges_, (self.n_features_in_,), "O"))
        require(all(is_array(edges, (None,)) and len(edges) > 1 for edges in self.bin_edges_))


class KBinsDiscretizer(_Binner):
    """Cut each column into bins, and say which bin each cell is in. A value on an edge is in the bin above it.

    Parameters
    ----------
    n_bins : int or array of shape (n_features,), default=5
    encode : {"onehot", "onehot-dense", "ordinal"}, default="onehot"
        A sparse or a dense column of zeros and ones for each bin, or the bin's number.
    strategy : {"uniform", "quantile", "kmeans"}, default="quantile"
        Bins of equal width, of equal frequency, or around the centres that k-means finds.
    quantile_method : str, default="averaged_inverted_cdf"
        One of the nine methods of `numpy.quantile` that Hyndman and Fan list.
    dtype : {numpy.float32, numpy.float64}, optional
        By default float32 for float32 input, and otherwise float64.
    subsample : int or None, default=200_000
        With more rows than this, the edges are those of a random sample of this many.
    random_state : int or RandomState, optional
        Seeds that sample.

    Attributes
    ----------
    bin_edges_ : ndarray of ndarray
        Values beyond the outer edges fall into the outer bins.
    n_bins_ : ndarray of shape (n_features,)
        Fewer than asked for where edges coincide.

    Examples
    --------
    >>> KBinsDiscretizer(3, encode="ordinal", strategy="uniform").fit_transform([[0], [1], [5], [9]]).ravel()
    array([0., 0., 1., 2.])
    """

    _choices: ClassVar = {
        "n_bins": _N_BINS,
        "encode": (one_of("onehot", "onehot-dense", "ordinal"),),
        "strategy": (one_of("uniform", "quantile", "kmeans"),),
        "quantile_method": (one_of(*_STEPPED, *_INTERPOLATED),),
        "dtype": (Choice("numpy.float32, numpy.float64", lambda value: value in (np.float32, np.float64)), NONE),
        "subsample": (whole(1), NONE),
        "random_state": RANDOM_STATE,
    }
    _saved = ("bin_edges_",)

    def __init__(
        self,
        n_bins: Any = 5,
        *,
        encode: str = "onehot",
        strategy: str = "quantile",
        quantile_method: str = "averaged_inverted_cdf",
        dtype: Any = None,
        subsample: int | None = 200_000,
        random_state: Any = None,
    ) -> None:
        self.n_bins = n_bins
        self.encode = encode
        self.strategy = strategy
        self.quantile_method = quantile_method
        self.dtype = dtype
        self.subsample = subsample
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's edges."""
        self._start_fit()
        schema, numbers = learn_numbers(X, self._name)
        if column_moments(numbers).weight.min() < numbers.shape[0]:
            self._refuse_gaps(numbers)
        wanted = self._wanted_bins(schema.n_columns)
        numbers, weights = self._sample(numbers, row_weights(sample_weight, numbers.shape[0]))
        if weights is None:
            edges = each_sorted(numbers, lambda column, ordered: self._edges(ordered, None, wanted[column]))
        else:
            edges = numbers.each_column(lambda at: self._weighted_edges(numbers.column(at), weights, wanted[at]))
        self.bin_edges_ = objects(edges)
        for column in np.flatnonzero(self.n_bins_ < wanted):
            name, count = schema.columns[column].name, len(edges[column]) - 1
            if np.isinf(edges[column][0]):
                warnings.warn(f"Feature {column} is constant and will be replaced with 0 ({name!r}).", stacklevel=2)
            else:
                message = f"Bins whose width are too small are removed: ties leave {name!r} with {count}."
                warnings.warn(message, stacklevel=2)
        self._lay_out()
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> Any:
        """Each cell's bin, in the form that `encode` names."""
        numbers = self._numbers(X)
        dtype = self.dtype or float_type(numbers.dtype)
        found = numbers.empty(dtype) if self._starts is None else np.empty(numbers.shape, np.int32)
        if self._bins.look_up(numbers, found):
            self._refuse_gaps(numbers)
        if self._starts is None:
            return found
        return ones_at(found, self._starts[-1], dtype, is_sparse=self.encode == "onehot")

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The middle of each cell's bin."""
        width, starts = self._fitted_schema().n_columns, self._starts
        if starts is None:
            found = encoded_matrix(X.toarray() if is_sparse(X) else X, width).T
        else:
            matrix = encoded_matrix(X, starts[-1])
            found = np.array([strongest(matrix[:, starts[at] : starts[at + 1]]) for at in range(width)])
        if not (is_bin := (found >= 0) & (found < self.n_bins_[:, None])).all():
            column, row = np.argwhere(~is_bin)[0]
            raise InputError(f"Row {row + 1} names no bin of {self._names_in()[column]!r}, so it can not be inverted.")
        with np.errstate(invalid="ignore"):  # the one bin of a constant column has no middle
            values = [middles(edges)[bins.astype(int)] for edges, bins in zip(self.bin_edges_, found, strict=True)]
        return np.stack(values, axis=1)

    def _sample(self, numbers: Numbers, weights: np.ndarray | None) -> tuple[Numbers, np.ndarray | None]:
        if weights is not None and not weights.all():
            numbers, weights = numbers.rows(weights > 0), weights[weights > 0]
        if self.subsample is not None and numbers.shape[0] > self.subsample:
            rows = np.arange(numbers.shape[0])
            rows = resample(rows, n_samples=self.subsample, random_state=self.random_state, sample_weight=weights)
            return numbers.rows(np.sort(rows)), None
        if weights is not None and self.strategy == "quantile" and self.quantile_method not in _STEPPED:
            raise InputError(f"With sample_weight, quantile_method must be {' or '.join(map(repr, _STEPPED))}.")
        return numbers, weights

    def _weighted_edges(self, values: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
        order = values.argsort()
        return self._edges(values[order], weights[order], n_bins)

    def _edges(self, ordered: np.ndarray, weights: np.ndarray | None, n_bins: int) -> np.ndarray:
        ordered = ordered.astype(np.float64, copy=False)
        low, high = ordered[0], ordered[-1]
        if low == high:
            return np.array([-np.inf, np.inf])
        if self.strategy == "uniform":
            return np.linspace(low, high, n_bins + 1)
        shares = np.linspace(0, 100, n_bins + 1) / 100
        if self.strategy == "kmeans":
            edges = k_means_edges(ordered, weights, n_bins)
        elif self.quantile_method in _STEPPED:
            edges = stepped_quantiles(ordered, weights, shares, self.quantile_method == "averaged_inverted_cdf")
        else:
            edges = np.quantile(ordered, shares, method=self.quantile_method)  # type: ignore[call-overload]
        edges = edges[np.diff(edges, prepend=-np.inf) > _NARROWEST * min(1, high - low)]
        return edges if len(edges) > 1 else np.array([low, high])

    def _lay_out(self) -> None:
        starts = np.append(0, self.n_bins_.cumsum()).tolist()
        self._starts = None if self.encode == "ordinal" else starts
        results = [np.arange(count) + (starts[at] if self._starts else 0) for at, count in enumerate(self.n_bins_)]
        self._bins = Bins(list(self.bin_edges_), results)

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        if self._starts is None:
            return names_in
        pairs = zip(names_in, self.n_bins_, strict=True)
        return (f"{name}_{number:.1f}" for name, count in pairs for number in range(count))

    def _revive(self) -> None:
        super()._revive()
        self._lay_out()


class BinMeanSmoother(_Binner):
    """Smooth noisy columns: replace each value with the mean of the training values in its bin. Gaps stay gaps.

    Parameters
    ----------
    n_bins : int or array of shape (n_features,), default=5
    strategy : {"quantile", "uniform"}, default="quantile"
        Bins of equal frequency, as near as ties allow, or of equal width.

    Attributes
    ----------
    bin_edges_ : ndarray of ndarray
        A value on an edge is in the bin above it. Values beyond the outer edges fall into the outer bins.
    bin_means_ : ndarray of ndarray
        For a bin without training values, its middle.
    n_bins_ : ndarray of shape (n_features,)

    References
    ----------
    Han, Kamber and Pei (2011). Data Mining: Concepts and Techniques, on smoothing by bin means.

    Examples
    --------
    >>> BinMeanSmoother(2).fit_transform([[1], [2], [6], [10], [20], [60]]).ravel()
    array([ 3.,  3.,  3., 30., 30., 30.])
    """

    _choices: ClassVar = {"n_bins": _N_BINS, "strategy": (one_of("quantile", "uniform"),)}
    _saved = ("bin_edges_", "bin_means_")

    def __init__(self, n_bins: Any = 5, *, strategy: str = "quantile") -> None:
        self.n_bins = n_bins
        self.strategy = strategy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's bins and their means."""
        self._start_fit()
        schema, numbers = learn_numbers(X, self._name)
        wanted = self._wanted_bins(schema.n_columns)
        learned = each_sorted(numbers, lambda column, ordered: self._edges_and_means(ordered, wanted[column]))
        self.bin_edges_, self.bin_means_ = map(objects, zip(*learned, strict=True))
        self._bins = Bins(list(self.bin_edges_), list(self.bin_means_))
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The mean of each cell's bin."""
        numbers = self._numbers(X)
        smoothed = numbers.empty(float_type(numbers.dtype))
        self._bins.look_up(numbers, smoothed)
        return smoothed

    def _edges_and_means(self, ordered: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
        if not len(ordered):
            return np.array([-np.inf, np.inf]), np.array([np.nan])
        ordered = ordered.astype(np.float64, copy=False)
        if self.strategy == "quantile":
            edges = np.concatenate([ordered[:1], equal_count_edges(ordered, n_bins), ordered[-1:]])
        else:
            edges = np.linspace(ordered[0], ordered[-1], n_bins + 1)
        parts = np.split(ordered, ordered.searchsorted(edges[1:-1]))
        pairs = zip(parts, middles(edges), strict=True)
        return edges, np.array([part[0] + (part - part[0]).mean() if len(part) else middle for part, middle in pairs])

    def _revive(self) -> None:
        super()._revive()
        require(all(is_array(means, (count,)) for means, count in zip(self.bin_means_, self.n_bins_, strict=True)))
        self._bins = Bins(list(self.bin_edges_), list(self.bin_means_))
