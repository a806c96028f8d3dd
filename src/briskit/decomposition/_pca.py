"""Principal component analysis."""

from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.moments.axes import Axes, leading_axes, principal_axes
from briskit._engines.moments.centred import dense_rows
from briskit._engines.moments.problem import same_bits_for
from briskit._engines.moments.projection import project
from briskit._engines.moments.spectrum import Count
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, number, one_of, whole
from briskit._sharing import Sharing
from briskit._table import Matrix, Schema
from briskit._table.quantities import faults_named, learn_in_place, read_in_place
from briskit._table_estimator import TableEstimator, is_array, require
from briskit._transformer import Transformer
from briskit.decomposition._dimension import enough_for, most_probable

_MOST_CROSSED = 2000  # beyond it, a sparse table's share of variance is sought a few components at a time


class PCA(Transformer, TableEstimator):
    """The directions in which the centred rows vary most (Pearson, 1901; Hotelling, 1933).

    The answer is always the exact one. Columns are not scaled: put a `StandardScaler` first if their units differ.

    Parameters
    ----------
    n_components : int, float or "mle", default=None
        A count; a share of the variance to exceed; or Minka's estimate. None means all.
    copy : bool, default=True
        No effect: `X` is never changed.
    whiten : bool, default=False
        Give each new column a variance of 1. One that had none stays 0.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        The route follows from the table. As in scikit-learn, "all" components are one fewer with "arpack", which is
        what "auto" means for a sparse table.
    tol : float, default=0.0
        Lets the search for a few components of a large table stop at a larger relative residual than 1e-9.
    iterated_power, n_oversamples, power_iteration_normalizer, random_state
        No effect: they tune an approximation that is not used.

    Attributes
    ----------
    components_ : ndarray of shape (components, columns)
        Orthonormal, each with its largest number positive.
    loadings_ : ndarray of shape (columns, components)
        Each component times its standard deviation. For standardised columns, their correlations with it.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray of shape (components,)
    mean_ : ndarray of shape (columns,)
    noise_variance_ : float
        The mean variance of the components that were left out.
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> model = PCA(0.9).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_.round(6), model.explained_variance_.round(6)
    (array([[0.6, 0.8]]), array([25.]))
    >>> model.transform([[9, 12]]).round(6)
    array([[10.]])
    """

    _sharing = Sharing()  # the products of the columns, which are reusable

    _choices: ClassVar = {
        "n_components": (NONE, whole(0), number("(0, 1)", ints=False), one_of("mle")),
        "copy": (BOOLEAN,),
        "whiten": (BOOLEAN,),
        "svd_solver": (one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),),
        "tol": (number("[0, inf)"),),
        "iterated_power": (one_of("auto"), whole(0)),
        "n_oversamples": (whole(1),),
        "power_iteration_normalizer": (one_of("auto", "QR", "LU", "none"),),
        "random_state": RANDOM_STATE[::-1],
    }
    _saved = (
        *("components_", "mean_", "explained_variance_", "explained_variance_ratio_", "singular_values_"),
        *("noise_variance_", "n_samples_"),
    )

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : ignored

        Returns
        -------
        self
        """
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and then `transform`, reading the table once."""
        return self._scores(self._fit(X))

    def _fit(self, X: Any) -> Matrix:
        self._start_fit()
        schema, matrix = learn_in_place(X, self._name)
        if matrix.shape[0] < 2:
            raise InputError(f"{self._name} needs two rows or more to measure variance, but X has 1 sample.")
        with same_bits_for(matrix), faults_named(matrix, schema, self._name):
            self.mean_, self.components_, squares, rest = self._axes(matrix)
        self.n_samples_, self.n_components_ = matrix.shape[0], len(squares)
        self.explained_variance_, self.singular_values_ = squares / (self.n_samples_ - 1), np.sqrt(squares)
        self.explained_variance_ratio_ = squares / (squares.sum() + rest or 1)
        self.noise_variance_ = rest / (self.n_samples_ - 1) / (min(matrix.shape) - len(squares) or np.inf)
        self._adopt_schema(schema)
        return matrix

    def _axes(self, matrix: Matrix) -> Axes:
        wanted: Any = self.n_components
        (n_rows, n_columns), side = matrix.shape, min(matrix.shape)
        count: Count
        if wanted is None:
            is_arpack = self.svd_solver == "arpack" or (self.svd_solver == "auto" and sparse.issparse(matrix))
            count = max(1, side - is_arpack)
        elif wanted == "mle":
            if n_rows < n_columns:
                raise InputError(f"n_components='mle' needs as many rows as columns, but X has {matrix.shape}.")
            count = partial(most_probable, n_rows)
        elif isinstance(wanted, Integral):
            if (count := int(wanted)) > side:
                raise InputError(f"n_components={count} must be between 0 and min(n_samples, n_features)={side}.")
        elif side > _MOST_CROSSED and sparse.issparse(matrix) and (found := self._few_for(wanted, matrix)):
            return found
        else:
            count = partial(enough_for, wanted)
        return principal_axes(matrix, count, self.tol)

    def _few_for(self, share: float, matrix: Matrix) -> Axes | None:
        count = 16
        while found := leading_axes(matrix, count, self.tol):
            mean, directions, squares, rest = found
            if squares.sum() > share * (total := squares.sum() + rest):
                count = enough_for(share, squares, total)
                return Axes(mean, directions[:count].copy(), squares[:count], rest + squares[count:].sum())
            count *= 2
        return None

    def transform(self, X: Any) -> Any:
        """Each row's place along the components.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, components)
            float32 if `X` is.
        """
        return self._scores(read_in_place(X, self._fitted_schema(), self._name))

    def _scores(self, matrix: Matrix) -> np.ndarray:
        factors, mean = self._model(self.n_features_in_)
        if self.whiten:
            factors = (
                factors / np.where(self.explained_variance_ > 0, np.sqrt(self.explained_variance_), np.inf)[:, None]
            )
        with faults_named(matrix, self._schema, self._name):
            return project(matrix, factors, np.zeros(len(factors)), mean, matrix.dtype)

    def _model(self, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The components and the mean, which a user may have edited, as a kernel can take them."""
        components, mean = np.asarray(self.components_, np.float64), np.ascontiguousarray(self.mean_, np.float64)
        if not components.shape[1:] == mean.shape == (n_columns,):
            raise InputError(f"components_ and mean_ must have {n_columns} columns, as the training table had.")
        return components, mean

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows, among those that the components span, that `transform` takes to `X`.

        Parameters
        ----------
        X : array-like of shape (rows, components)

        Returns
        -------
        ndarray of shape (rows, columns)
        """
        components, mean = self._model(self._fitted_schema().n_columns)
        schema = Schema(len(components))
        scores = read_in_place(X, schema, self._name)
        with faults_named(scores, schema, self._name):
            return project(scores, self.loadings_ if self.whiten else components.T, mean, None, scores.dtype)

    @property
    def loadings_(self) -> np.ndarray:
        return self.components_.T * np.sqrt(self.explained_variance_)

    def get_covariance(self) -> np.ndarray:
        """The covariance under probabilistic PCA (Tipping and Bishop, 1999): any other direction has the noise's."""
        return self._with_variances(self._variances(), self.noise_variance_)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance`."""
        if self._is_singular():
            raise InputError(
                "The model gives some direction no variance, so it has no precision. Keep fewer components."
            )
        return self._with_variances(1 / self._variances(), self.noise_variance_ and 1 / self.noise_variance_)

    def _variances(self) -> np.ndarray:
        self._fitted_schema()
        return np.maximum(self.explained_variance_, self.noise_variance_)

    def _with_variances(self, along: np.ndarray, elsewhere: float) -> np.ndarray:
        return self.components_.T * (along - elsewhere) @ self.components_ + elsewhere * np.eye(self.n_features_in_)

    def _is_singular(self) -> bool:
        return not self._variances().all() or (self.n_components_ < self.n_features_in_ and not self.noise_variance_)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log-likelihood under `get_covariance`, or minus infinity if that is singular.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)
        """
        matrix = read_in_place(X, self._fitted_schema(), self._name)
        (n_rows, n_columns), variances = matrix.shape, self._variances()
        (components, mean), n_others = self._model(n_columns), n_columns - len(variances)
        with faults_named(matrix, self._schema, self._name):
            scores = project(matrix, components, np.zeros(len(components)), mean)
        if self._is_singular():
            return np.full(n_rows, -np.inf)
        surprises = (np.square(scores) / variances).sum(axis=1) + np.log(variances).sum()
        for rows in row_ranges(n_rows, n_columns) if n_others else ():
            residuals = dense_rows(matrix, rows) - (
                project(scores[rows], components.T, mean) if len(variances) else mean
            )
            surprises[rows] += np.square(residuals).sum(axis=1) / self.noise_variance_
            surprises[rows] += n_others * np.log(self.noise_variance_)
        return -(surprises + n_columns * np.log(2 * np.pi)) / 2

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return (f"{self._name.lower()}{at}" for at in range(len(self.components_)))

    def _revive(self) -> None:
        require(
            is_array(self.components_, (None, self.n_features_in_)) and is_array(self.mean_, (self.n_features_in_,))
        )
        require(isinstance(self.noise_variance_, float) and isinstance(self.n_samples_, int))
        self.n_components_ = len(self.components_)
        for values in (self.explained_variance_, self.explained_variance_ratio_, self.singular_values_):
            require(is_array(values, (self.n_components_,)) and (values >= 0).all())
