"""Putting columns on one scale."""

from numbers import Real
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags

from briskit._engines.columns.cellwise import CLIP, MULTIPLY_ADD, SUBTRACT_DIVIDE, change_cells
from briskit._engines.columns.entries import by_columns, scale_entries
from briskit._engines.columns.moments import Moments, column_extremes, column_moments, sparse_moments
from briskit._engines.columns.numbers import Numbers, float_type
from briskit._engines.columns.order import column_quantiles, sparse_quantiles
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, Choice
from briskit._table import Schema, row_weights
from briskit._table.quantities import learn_numbers, read_numbers, read_sparse
from briskit._table.schema import learn_names
from briskit._table.tables import dense_table, is_sparse
from briskit._table_estimator import is_array, require
from briskit._table_transformer import TableTransformer

_ROUNDING_STEPS = 10  # values this close together differ only by how they were computed


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2 and all(isinstance(end, Real) for end in value)


class _Scaler(TableTransformer):
    _keeps_float32 = True
    copy: bool

    def _training_numbers(self, X: Any) -> tuple[Schema, Numbers]:
        return (self._schema, self._numbers(X)) if self.__sklearn_is_fitted__() else learn_numbers(X, self._name)

    def _scaled_numbers(self, X: Any) -> Numbers:
        """Scaled values need not bear the training names, and the scale of a single column serves any number."""
        schema, table = self._fitted_schema(), dense_table(X, self._name)
        is_named = schema.names is not None and table.has_names and set(schema.names) <= set(table.names)
        if not is_named:
            schema = Schema(table.shape[1] if schema.n_columns == 1 else schema.n_columns)
        return read_numbers(table, schema, self._name)

    def _room(self, X: Any, copy: bool | None = None) -> np.ndarray | None:
        """`X`, if the user has given it up and it can hold the result."""
        if (self.copy if copy is None else copy) or type(X) is not np.ndarray:
            return None
        return X if X.flags.writeable and X.dtype == float_type(X.dtype) else None


class _CentringScaler(_Scaler):
    """(x - centre) / scale. Either step may be off, and sparse input stays sparse only without the first."""

    _centring: ClassVar[str]  # the parameter that turns the first step on
    scale_: np.ndarray | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not getattr(self, self._centring)
        return tags

    def _centre_and_scale(self) -> tuple[Any, Any]:
        raise NotImplementedError

    def _sparse(self, X: Any, schema: Schema, layout: str) -> Any:
        if getattr(self, self._centring):
            raise InputError(f"Cannot center sparse matrices, which would fill them: pass `{self._centring}=False`.")
        return read_sparse(X, schema, layout, self._name)

    def _apply(self, X: Any, copy: bool | None, inverse: bool, layout: str = "csr") -> Any:
        schema = self._fitted_schema()
        centre, scale = self._centre_and_scale()
        if type(X) is not np.ndarray and is_sparse(X):
            matrix = self._sparse(X, schema, layout)
            factors = np.broadcast_to(scale if inverse else 1 / scale, schema.n_columns)
            in_place = not (self.copy if copy is None else copy) and matrix.data.flags.writeable
            return scale_entries(matrix, factors, in_place=in_place and matrix.indices.flags.writeable)
        if inverse:
            return change_cells(self._scaled_numbers(X), MULTIPLY_ADD, scale, centre, self._room(X, copy))
        return change_cells(self._numbers(X), SUBTRACT_DIVIDE, centre, scale, self._room(X, copy))


class StandardScaler(CallbackSupportMixin, _CentringScaler):
    """Subtract each column's mean and divide by its standard deviation. Gaps are skipped, and stay gaps.

    Parameters
    ----------
    copy : bool, default=True
        If False, an array of floats or a CSR matrix is scaled in place.
    with_mean : bool, default=True
        Whether to subtract the mean. It must be False for sparse input.
    with_std : bool, default=True
        Whether to divide by the standard deviation.

    Attributes
    ----------
    mean_, var_ : ndarray of shape (n_features,) or None
        The variance is that of the population, without Bessel's correction.
    scale_ : ndarray of shape (n_features,) or None
        The standard deviation, or 1 for a constant column.
    n_samples_seen_ : number or ndarray of shape (n_features,)
        The count or weight of the rows; by column if gaps make it differ.

    References
    ----------
    Chan, Golub and LeVeque (1983). Algorithms for computing the sample variance.

    Examples
    --------
    >>> StandardScaler().fit([[1, 10], [3, 10]]).transform([[4, 10]])
    array([[2., 0.]])
    """

    _acts_by_column = True
    _choices: ClassVar = dict.fromkeys(("copy", "with_mean", "with_std"), (BOOLEAN,))
    _saved = ("mean_", "var_", "scale_", "n_samples_seen_")
    _centring = "with_mean"
    mean_: Any
    var_: Any
    n_samples_seen_: Any

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's mean and variance."""
        self._forget_fit()
        return self.partial_fit(X, y, sample_weight)  # type: ignore[no-any-return]

    @with_callbacks
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one more batch of rows into account."""
        self._check_parameters()
        task = {"estimator": self, "X": X, "y": y, "metadata": {"sample_weight": sample_weight}}
        callbacks = self._init_callback_context().call_on_fit_task_begin(**task)
        schema, moments = self._moments(X, sample_weight)
        if self.__sklearn_is_fitted__():
            known = [self.n_samples_seen_, *(0 if each is None else each for each in (self.mean_, self.var_))]
            moments = moments.merged(Moments(*(np.broadcast_to(each, schema.n_columns) for each in known)))
        weight, mean, variance = moments
        if self.with_std and (overflows := (weight > 0) & ~np.isfinite(variance)).any():
            name = schema.columns[overflows.argmax()].name
            raise InputError(f"The variance of column {name!r} is too large for float64. Use a larger unit.")
        if not (self.with_mean or self.with_std or (weight % 1).any()):
            weight = weight.astype(np.int64)  # as in scikit-learn, which otherwise counts in floats
        self.n_samples_seen_ = weight[0] if (weight == weight[0]).all() else weight
        self.mean_ = mean if self.with_mean or self.with_std else None
        self.var_ = variance if self.with_std else None
        self.scale_ = _unless_constant(np.sqrt(variance), np.abs(mean)) if self.with_std else None
        self._adopt_schema(schema)
        callbacks.call_on_fit_task_end(**task, reconstruction_attributes={})
        return self

    def _moments(self, X: Any, sample_weight: Any) -> tuple[Schema, Moments]:
        if is_sparse(X):
            schema = self._schema if self.__sklearn_is_fitted__() else learn_names(X, self._name)
            return schema, sparse_moments(self._sparse(X, schema, "csr"), row_weights(sample_weight, X.shape[0]))
        schema, numbers = self._training_numbers(X)
        return schema, column_moments(numbers, row_weights(sample_weight, numbers.shape[0]))

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """The standard scores. `copy` overrules the parameter of that name."""
        return self._apply(X, copy, inverse=False)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """Standard scores back in the columns' own units."""
        return self._apply(X, copy, inverse=True)

    def _centre_and_scale(self) -> tuple[Any, Any]:
        return self.mean_ if self.with_mean else 0.0, self.scale_ if self.with_std else 1.0

    def _revive(self) -> None:
        shape = (self.n_features_in_,)
        require(is_array(self.mean_, shape) if self.with_mean or self.with_std else self.mean_ is None)
        require(not self.with_std or (is_array(self.var_, shape) and is_array(self.scale_, shape)))
        require(isinstance(self.n_samples_seen_, Real) or is_array(self.n_samples_seen_, shape, "if"))


class RobustScaler(_CentringScaler):
    """Subtract each column's median and divide by its interquartile range, on which outliers have no pull.

    Gaps are skipped, and stay gaps.

    Parameters
    ----------
    with_centering : bool, default=True
        Whether to subtract the median. It must be False for sparse input.
    with_scaling : bool, default=True
        Whether to divide by the range.
    quantile_range : (float, float), default=(25.0, 75.0)
        The percentiles that bound the range.
    copy : bool, default=True
        If False, an array of floats or a sparse matrix is scaled in place.
    unit_variance : bool, default=False
        Whether to scale so that a normal column gets a variance of 1.

    Attributes
    ----------
    center_ : ndarray of shape (n_features,) or None
    scale_ : ndarray of shape (n_features,) or None
        A range of zero counts as 1.

    Examples
    --------
    >>> RobustScaler().fit_transform([[1], [2], [3], [4], [1000]]).ravel()
    array([ -1. ,  -0.5,   0. ,   0.5, 498.5])
    """

    _acts_by_column = True
    _choices: ClassVar = dict.fromkeys(("with_centering", "with_scaling", "copy", "unit_variance"), (BOOLEAN,)) | {
        "quantile_range": (
            Choice("two rising numbers from 0 to 100", lambda ends: _is_pair(ends) and 0 <= ends[0] <= ends[1] <= 100),
        )
    }
    _saved = ("center_", "scale_")
    _centring = "with_centering"

    def __init__(
        self,
        *,
        with_centering: bool = True,
        with_scaling: bool = True,
        quantile_range: tuple[float, float] = (25.0, 75.0),
        copy: bool = True,
        unit_variance: bool = False,
    ) -> None:
        self.with_centering = with_centering
        self.with_scaling = with_scaling
        self.quantile_range = quantile_range
        self.copy = copy
        self.unit_variance = unit_variance

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's median and range."""
        self._start_fit()
        first, last = (percent / 100 for percent in self.quantile_range)
        if self.unit_variance and not 0 < first < last < 1:
            raise InputError("unit_variance needs a quantile_range of two different numbers between 0 and 100.")
        if is_sparse(X):
            schema = learn_names(X, self._name)
            table = by_columns(self._sparse(X, schema, _compressed_layout(X)))
            low, median, high = sparse_quantiles(table, [first, 0.5, last])
        else:
            schema, table = learn_numbers(X, self._name)
            low, median, high = column_quantiles(table, [first, 0.5, last])
        scale = _range(low, high)
        if self.unit_variance:
            scale /= NormalDist().inv_cdf(last) - NormalDist().inv_cdf(first)
        self.center_ = median if self.with_centering else None
        self.scale_ = scale if self.with_scaling else None
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> Any:
        """The scaled columns."""
        return self._apply(X, None, inverse=False, layout=_compressed_layout(X))

    def inverse_transform(self, X: Any) -> Any:
        """Scaled values back in the columns' own units."""
        return self._apply(X, None, inverse=True, layout=_compressed_layout(X))

    def _centre_and_scale(self) -> tuple[Any, Any]:
        return self.center_ if self.with_centering else 0.0, self.scale_ if self.with_scaling else 1.0

    def _revive(self) -> None:
        for is_used, values in ((self.with_centering, self.center_), (self.with_scaling, self.scale_)):
            require(not is_used or is_array(values, (self.n_features_in_,)))


class MinMaxScaler(_Scaler):
    """Map each column's training range onto one given range. Gaps are skipped, and stay gaps.

    Parameters
    ----------
    feature_range : (float, float), default=(0, 1)
    copy : bool, default=True
        If False, an array of floats is scaled in place.
    clip : bool, default=False
        Whether values beyond the training range stop at the ends of `feature_range`.

    Attributes
    ----------
    data_min_, data_max_, data_range_ : ndarray of shape (n_features,)
    scale_, min_ : ndarray of shape (n_features,)
        The result is `X * scale_ + min_`.
    n_samples_seen_ : int

    Examples
    --------
    >>> MinMaxScaler().fit([[10], [30]]).transform([[15], [40]]).ravel()
    array([0.25, 1.5 ])
    """

    _acts_by_column = True
    _choices: ClassVar = {
        "feature_range": (
            Choice("a minimum and a greater maximum", lambda ends: _is_pair(ends) and ends[0] < ends[1]),
        ),
        "copy": (BOOLEAN,),
        "clip": (BOOLEAN,),
    }
    _saved = ("data_min_", "data_max_", "data_range_", "scale_", "min_", "n_samples_seen_")
    data_min_: np.ndarray
    data_max_: np.ndarray

    def __init__(self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False) -> None:
        self.feature_range = feature_range
        self.copy = copy
        self.clip = clip

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's least and greatest value."""
        self._forget_fit()
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Take one more batch of rows into account."""
        self._check_parameters()
        schema, numbers = self._training_numbers(X)
        low, high = column_extremes(numbers)
        if self.__sklearn_is_fitted__():
            low, high = np.fmin(low, self.data_min_), np.fmax(high, self.data_max_)
        self.n_samples_seen_: int = getattr(self, "n_samples_seen_", 0) + numbers.shape[0]
        self.data_min_, self.data_max_, self.data_range_ = low, high, high - low
        self.scale_ = (self.feature_range[1] - self.feature_range[0]) / _range(low, high)
        self.min_ = self.feature_range[0] - low * self.scale_
        self._adopt_schema(schema)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The scaled columns."""
        numbers = self._numbers(X)
        scaled = change_cells(numbers, MULTIPLY_ADD, self.scale_, self.min_, self._room(X))
        if self.clip:
            change_cells(Numbers.of(scaled, numbers.infinite), CLIP, *self.feature_range, out=scaled)
        return scaled

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Scaled values back in the columns' own units."""
        return change_cells(self._scaled_numbers(X), SUBTRACT_DIVIDE, self.min_, self.scale_, self._room(X))

    def _revive(self) -> None:
        require(all(is_array(getattr(self, name), (self.n_features_in_,)) for name in self._saved[:-1]))
        require(isinstance(self.n_samples_seen_, int))


def _compressed_layout(X: Any) -> str:
    return "csc" if is_sparse(X) and X.format == "csc" else "csr"


def _range(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return _unless_constant(high - low, np.maximum(np.abs(low), np.abs(high)).clip(max=1))


def _unless_constant(spread: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """1 in place of a spread that is mere rounding at the column's magnitude. A tiny signal is still a signal."""
    return np.where(spread <= _ROUNDING_STEPS * np.finfo(np.float64).eps * magnitude, 1.0, spread)
