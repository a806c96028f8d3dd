"""Linear discriminant analysis."""

import warnings
from collections.abc import Iterable
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from briskit._engines.boosting.links import probabilities
from briskit._engines.moments.centred import dense_rows
from briskit._engines.moments.classes import (
    Divide,
    Within,
    rows_by_class,
    shrunk,
    whitening,
    wide_division,
    within_classes,
)
from briskit._engines.moments.cross import cross_products
from briskit._engines.moments.problem import same_bits_for
from briskit._engines.moments.projection import project
from briskit._engines.moments.spectrum import ROUNDING, eigenpairs, with_stable_signs
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, Choice, number, one_of, whole
from briskit._table import Matrix
from briskit._table.quantities import faults_named, learn_in_place, read_in_place
from briskit._table.tables import dense_table, is_sparse
from briskit._table_estimator import is_array, require
from briskit._transformer import Transformer
from briskit.linear_model._base import LinearClassifier, log_probabilities

_NEVER = -1e300  # the log of a prior of zero: scores stay finite
_SHARES = Choice("an array of numbers", lambda priors: np.ndim(priors) == 1 and np.asarray(priors).dtype.kind in "iuf")


class LinearDiscriminantAnalysis(Transformer, LinearClassifier):
    """Classes as normal distributions with one covariance (Fisher, 1936; Rao, 1948).

    It classifies by Bayes' rule, and projects rows onto the directions that part the classes best.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        Which of scikit-learn's conventions to follow. "svd" measures rows from `xbar_` and, unless it shrinks, pools
        the classes by their sizes. The others measure from zero, pool by `priors`, and always keep `covariance_`.
    shrinkage : float or "auto", default=None
        How far to move each class's covariance towards a sphere, which helps where rows are few. "auto" is the
        estimate of Ledoit and Wolf (2004), on scaled columns.
    priors : array-like of shape (classes,), default=None
        None means the classes' shares of the rows.
    n_components : int, default=None
        For `transform`. None means all: one fewer than the classes, or as many as the columns.
    store_covariance : bool, default=False
    tol : float, default=1e-4
        With "svd", directions whose standard deviation within classes is below this, on scaled columns, are ignored.
    covariance_estimator : estimator, default=None
        In place of `shrinkage`: fitted to each class for its `covariance_`.

    Attributes
    ----------
    coef_ : ndarray of shape (classes, columns), or (1, columns) for two classes
    intercept_ : ndarray of shape (classes,) or (1,)
    means_ : ndarray of shape (classes, columns)
    priors_ : ndarray of shape (classes,)
    xbar_ : ndarray of shape (columns,)
        The mean of `means_` under `priors_`.
    covariance_ : ndarray of shape (columns, columns)
    scalings_ : ndarray of shape (columns, directions)
        Each has a variance of 1 within classes, and its largest number positive.
    explained_variance_ratio_ : ndarray of shape (components,)
    classes_ : ndarray of shape (classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> X, y = [[0, 1], [1, 0], [1, 2], [4, 1], [5, 0], [5, 2]], ["a", "a", "a", "b", "b", "b"]
    >>> model = LinearDiscriminantAnalysis().fit(X, y)
    >>> model.predict([[1, 1]]).tolist(), model.transform([[1, 1]]).round(2).tolist()
    (['a'], [[-3.54]])
    """

    _choices: ClassVar = {
        "solver": (one_of("svd", "lsqr", "eigen"),),
        "shrinkage": (NONE, one_of("auto"), number("[0, 1]")),
        "priors": (NONE, _SHARES),
        "n_components": (NONE, whole(1)),
        "store_covariance": (BOOLEAN,),
        "tol": (number("[0, inf)"),),
        "covariance_estimator": (NONE, Choice("an estimator", lambda estimator: hasattr(estimator, "fit"))),
    }
    _saved = (*LinearClassifier._saved, "priors_", "xbar_", "scalings_", "explained_variance_ratio_")
    _unit = "log-odds"

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Find the classes' means and their common covariance.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)
        y : array-like of shape (rows,)

        Returns
        -------
        self
        """
        self._start_fit()
        schema, matrix = learn_in_place(dense_table(X, self._name) if is_sparse(X) else X, self._name)
        classes, codes = self._read_classes(y, matrix.shape[0])
        counts = np.bincount(codes)
        n_components, priors = self._count_components(matrix.shape, len(classes)), self._read_priors(counts)
        with same_bits_for(matrix, len(classes)), faults_named(matrix, schema, self._name):
            members = rows_by_class(codes, counts)
            means, divide, root = self._pool(matrix, members, counts / len(codes), priors)
            self.classes_, self.priors_, self.means_ = classes, priors, means
            self.xbar_, self._means = priors @ means, counts / len(codes) @ means
            distances = means - self.xbar_
            slopes = divide(distances)
            if self.solver == "eigen":
                variances, directions = self._all_directions(matrix, root)
            else:
                variances, directions = self._parting_directions(distances, slopes)
            self.scalings_ = with_stable_signs(directions).T
            self.explained_variance_ratio_ = (variances / (variances.sum() or 1))[:n_components]
            self._set_rule(distances, slopes, divide)
        self._adopt_schema(schema)
        return self

    def _count_components(self, shape: tuple[int, int], n_classes: int) -> int:
        if shape[0] == n_classes:
            raise InputError(
                f"The number of samples must be more than the number of classes, but X has {shape[0]} sample(s)."
            )
        most = min(n_classes - 1, shape[1])
        if (self.n_components or 0) > most:
            raise InputError(f"n_components cannot be larger than min(n_features, n_classes - 1), which is {most}.")
        return self.n_components or most

    def _read_priors(self, counts: np.ndarray) -> np.ndarray:
        if self.priors is None:
            return counts / counts.sum()
        priors = np.array(self.priors, np.float64)
        if len(priors) != len(counts) or not ((priors >= 0).all() and 0 < priors.sum() < np.inf):
            raise InputError(
                f"priors must be non-negative shares, one for each of {len(counts)} classes: {self.priors}."
            )
        if abs(priors.sum() - 1) > 1e-5:
            warnings.warn("The priors do not sum to 1, so they are divided by their sum.", UserWarning, stacklevel=3)
        return priors / priors.sum()

    def _pool(
        self, matrix: Matrix, members: list[np.ndarray], sizes: np.ndarray, priors: np.ndarray
    ) -> tuple[np.ndarray, Divide, Any]:
        """The means, division by the covariance, and its whitening where that is known."""
        is_plain = self.solver == "svd" and not self.shrinkage and self.covariance_estimator is None
        least, root = max(ROUNDING * matrix.shape[1], self.tol**2 * is_plain), None
        if is_plain and matrix.shape[0] < matrix.shape[1]:
            means, divide = wide_division(matrix, members, least)
        else:
            means, covariance = self._within(matrix, members, sizes if is_plain else priors)
            root = whitening(covariance, least)

            def divide(vectors: np.ndarray) -> np.ndarray:
                return vectors @ root @ root.T

        if self.store_covariance or self.solver != "svd":
            is_known = root is not None and (self.priors is None or not is_plain)
            self.covariance_ = covariance if is_known else self._within(matrix, members, priors).covariance
        return means, divide, root

    def _within(self, matrix: Matrix, members: list[np.ndarray], shares: np.ndarray) -> Within:
        within = within_classes(matrix, members, shares, self.shrinkage)
        if self.covariance_estimator is None:
            return within
        estimates = (
            share * self._estimate(dense_rows(matrix, rows)) for rows, share in zip(members, shares, strict=True)
        )
        return within._replace(covariance=reduce(np.add, estimates))

    def _estimate(self, rows: np.ndarray) -> np.ndarray:
        if self.shrinkage:
            raise InputError("Only one of covariance_estimator and shrinkage can be set.")
        estimator = clone(self.covariance_estimator, safe=False)
        estimator.fit(rows)
        if not hasattr(estimator, "covariance_"):
            raise InputError(f"The covariance_estimator {type(estimator).__name__} has no covariance_ attribute.")
        return np.atleast_2d(estimator.covariance_)

    def _parting_directions(self, distances: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The variances between classes, and their directions. Those are sums of `slopes`, so the problem is small."""
        roots = np.sqrt(self.priors_)[:, None]
        variances, mixes = eigenpairs((roots * slopes) @ (roots * distances).T)
        count = np.count_nonzero(variances > max(self.tol**2, ROUNDING) * variances[0])
        return variances, mixes[:count] @ (roots * slopes) / np.sqrt(variances[:count, None])

    def _all_directions(self, matrix: Matrix, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As scikit-learn's "eigen" defines them: by the whole table's covariance, shrunk too, less that within."""
        if self.covariance_estimator is None:
            sums = cross_products(matrix)
            total = shrunk(matrix, np.arange(matrix.shape[0]), sums, self.shrinkage or 0) / sums.weight
        else:
            total = self._estimate(dense_rows(matrix))
        variances, mixes = eigenpairs(root.T @ total @ root)
        return variances - 1, mixes @ root.T

    def _set_rule(self, distances: np.ndarray, slopes: np.ndarray, divide: Divide) -> None:
        logs = np.log(self.priors_, out=np.full(len(slopes), _NEVER), where=self.priors_ > 0)
        if self.solver == "svd" or len(slopes) == 2:
            offsets = logs - np.vecdot(slopes, distances / 2 + self.xbar_)
        else:
            slopes = divide(self.means_)
            offsets = logs - np.vecdot(slopes, self.means_) / 2
        is_pair = len(slopes) == 2
        self.coef_ = slopes[1:] - slopes[:1] if is_pair else slopes
        self.intercept_ = offsets[1:] - offsets[:1] if is_pair else offsets

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class, as (rows, classes)."""
        return probabilities(self._scores(X)) if self._has_rivals() else np.ones_like(self._scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        return log_probabilities(self._scores(X)) if self._has_rivals() else np.zeros_like(self._scores(X))

    def _has_rivals(self) -> bool:
        self._fitted_schema()
        return len(self.classes_) > 1

    def transform(self, X: Any) -> Any:
        """Each row's place along the directions that part the classes best.

        Parameters
        ----------
        X : frame or array of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, components)
        """
        schema = self._fitted_schema()
        matrix, factors = read_in_place(X, schema, self._name), self._factors()
        if not factors.shape[1:] == np.shape(self.xbar_) == (schema.n_columns,):
            raise InputError(f"scalings_ and xbar_ must cover {schema.n_columns} columns, as the training table had.")
        origin = None if self.solver == "eigen" else np.ascontiguousarray(self.xbar_, np.float64)
        with faults_named(matrix, schema, self._name):
            return project(matrix, factors, np.zeros(len(factors)), origin)

    def _factors(self) -> np.ndarray:
        return np.asarray(self.scalings_, np.float64).T[: len(self.explained_variance_ratio_)]

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        return (f"{self._name.lower()}{at}" for at in range(len(self._factors())))

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"class_means": self.means_, "covariance": vars(self).get("covariance_")}

    def _restore(self, state: dict[str, Any]) -> None:
        self.means_ = state["class_means"]
        if state["covariance"] is not None:
            self.covariance_ = state["covariance"]
        super()._restore(state)

    def _revive(self) -> None:
        super()._revive()
        n_columns, n_classes = self.n_features_in_, len(self.classes_)
        require(is_array(self.means_, (n_classes, n_columns)) and is_array(self.priors_, (n_classes,)))
        require(is_array(self.xbar_, (n_columns,)) and is_array(self.scalings_, (n_columns, None)))
        require(is_array(self.explained_variance_ratio_, (None,)))
