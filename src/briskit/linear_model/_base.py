"""What all linear models share: coefficients, and the way from a table to its scores."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from briskit._engines.moments.products import NotFiniteError
from briskit._engines.moments.projection import project
from briskit._errors import InputError
from briskit._learner import NumericLearner
from briskit._table import Schema
from briskit._table.quantities import read_in_place, refuse_non_finite
from briskit._table_estimator import is_array, require, sparse_result


class LinearModel(NumericLearner):
    """A `fit` sets `coef_` and `intercept_` as float64, in scikit-learn's shapes, and `_means`.

    Those are the training columns' weighted means (see `column_means`), against which `contributions` explains a row.
    Nothing is derived from the coefficients ahead of a prediction, so a user may edit them.
    """

    coef_: Any  # (columns,) or (outputs, columns)
    intercept_: Any  # a number, or (outputs,)
    _means: np.ndarray

    _saved: ClassVar[tuple[str, ...]] = ("coef_", "intercept_", "_means")
    _unit = "target"  # of a score, as `Contributions.unit` names it

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self) or self._was_set_by_hand()

    def _was_set_by_hand(self) -> bool:
        return "_schema" not in vars(self) and "coef_" in vars(self) and "intercept_" in vars(self)

    def _fitted_schema(self) -> Schema:
        if "n_features_in_" in vars(self) and "_schema" in vars(self):
            return self._schema
        check_is_fitted(self)
        return Schema(np.shape(self.coef_)[-1])

    def _coefficients(self, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        """(outputs, columns) and (outputs,), as the engine takes them."""
        coef = self.coef_
        if type(coef) is not np.ndarray or coef.dtype != np.float64:
            coef = np.asarray(coef.toarray() if sparse.issparse(coef) else coef, np.float64)
        factors = coef[None] if coef.ndim == 1 else coef
        if factors.shape[1:] != (n_columns,):
            raise InputError(f"coef_ has the shape {coef.shape}, but {self._name} was fitted on {n_columns} columns.")
        offsets = np.empty(len(factors))
        offsets[:] = self.intercept_
        return factors, offsets

    def _scores(self, X: Any) -> np.ndarray:
        """(rows, outputs), in an array of its own."""
        schema = self._fitted_schema()
        matrix = read_in_place(X, schema, self._name)
        try:
            return project(matrix, *self._coefficients(schema.n_columns))
        except NotFiniteError:
            refuse_non_finite(matrix, schema, self._name)
            raise

    def _revive(self) -> None:
        n_columns = self.n_features_in_
        require(is_array(self.coef_, (n_columns,)) or is_array(self.coef_, (None, n_columns)))
        n_outputs = self.coef_.size // n_columns
        require(n_outputs and (isinstance(self.intercept_, float) or is_array(self.intercept_, (n_outputs,))))
        require(is_array(self._means, (n_columns,)))
        require(all(np.isfinite(each).all() for each in (self.coef_, self.intercept_, self._means)))


class LinearRegressor(RegressorMixin, LinearModel):
    def predict(self, X: Any) -> np.ndarray:
        """The fitted line's value for each row.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,) or (rows, outputs)
        """
        scores = self._scores(X)
        return scores[:, 0] if np.ndim(self.coef_) == 1 else scores


class LinearClassifier(ClassifierMixin, LinearModel):
    """`coef_` has a row for each class or, if there are two, one row for the second."""

    classes_: np.ndarray

    _saved: ClassVar[tuple[str, ...]] = (*LinearModel._saved, "classes_")
    _unit = "margin"

    def decision_function(self, X: Any) -> np.ndarray:
        """Each row's score for each class. With two classes there is one, which is above zero for the second.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class with the highest score.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)
        """
        return self._classes_of(self.decision_function(X))

    def _classes_of(self, scores: np.ndarray) -> np.ndarray:
        codes = (scores > 0).view(np.uint8) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(codes, mode="clip")  # there may be a single class

    def _revive(self) -> None:
        super()._revive()
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1 and self.coef_.ndim == 2)
        require(len(self.coef_) == (1 if len(self.classes_) == 2 else len(self.classes_)))


class SparseCoefficients(LinearModel):
    """For the models that have `sparsify` in scikit-learn."""

    def sparsify(self) -> Self:
        """Keep `coef_` as a CSR matrix, which is smaller where most are zero. A model file holds it dense."""
        check_is_fitted(self)
        self.coef_ = sparse_result("csr", self.coef_)
        return self

    def densify(self) -> Self:
        """Undo `sparsify`."""
        check_is_fitted(self)
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | ({"coef": self.coef_.toarray()} if sparse.issparse(self.coef_) else {})


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    """The logarithm of `probabilities`, which stays finite where those round to zero."""
    return special.log_softmax(scores, axis=1) if scores.shape[1] > 1 else special.log_expit(scores * [-1, 1])
