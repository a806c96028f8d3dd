"""What the naive Bayes classifiers share: a fit summarises rows, and the model is estimated from the summary."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from briskit._engines.bayes.likelihoods import log_shares
from briskit._engines.bayes.summaries import Rows, Summary
from briskit._engines.boosting.links import softmax
from briskit._engines.columns.entries import repeats_cells
from briskit._engines.columns.numbers import are_finite
from briskit._errors import InputError
from briskit._learner import Learner, NumericLearner
from briskit._parameters import BOOLEAN, NONE, Choice, number
from briskit._runtime.structs import entry
from briskit._table import Matrix, Schema, row_weights
from briskit._table.quantities import read_matrix, refuse_non_finite
from briskit._table.tables import dense_table, is_sparse
from briskit._table_estimator import is_array, require

_LEAST_UNFORCED_ALPHA = 1e-10


def _are_amounts(value: Any) -> bool:
    array = np.asarray(value)
    return array.ndim == 1 and array.dtype.kind in "biuf" and bool(((array >= 0) & (array < np.inf)).all())


AMOUNTS = Choice("a list of numbers from 0 up", _are_amounts)


class NaiveBayes(ClassifierMixin, Learner):
    """A subclass reads a table, summarises it, estimates its attributes from a summary, and scores rows by them."""

    classes_: np.ndarray
    class_count_: np.ndarray

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        self._start_fit()
        return self._learn(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take one more batch of rows into account. The first call needs `classes`, all that will ever occur."""
        self._check_parameters()
        return self._learn(X, y, self._classes_of_batches(classes), sample_weight)

    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """log P(row, class), with a column for each class."""
        matrix, log_priors = self._read(X), self._log_priors()
        joint = self._joint(matrix, log_priors)
        if not are_finite(joint):
            refuse_non_finite(matrix, self._schema, self._name, self.__sklearn_tags__().input_tags.allow_nan)
            joint[~np.isfinite(joint.max(axis=1))] = log_priors  # too far from every class for float64
        return joint

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """log P(class | row), which keeps its digits where the probability rounds to 0."""
        return log_softmax(self.predict_joint_log_proba(X), axis=1)  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(class | row), with a column for each class."""
        joint = self.predict_joint_log_proba(X)
        entry(softmax)(joint, joint.shape[1])
        return joint

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        best = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _learn(self, X: Any, y: Any, classes: np.ndarray | None, sample_weight: Any) -> Self:
        summary, schema, classes = self._summarised(X, y, classes, sample_weight)
        if self.__sklearn_is_fitted__():
            summary = self._earlier_summary(schema).merged(summary)
        return self._adopt_summary(summary, schema, classes)

    def _summarised(
        self, X: Any, y: Any, classes: np.ndarray | None, sample_weight: Any
    ) -> tuple[Summary, Schema, np.ndarray]:
        schema, matrix = self._read_batch(X, sample_weight)
        n_rows = matrix.shape[0]
        classes, codes = self._read_classes(y, n_rows, classes)
        weights = row_weights(sample_weight, n_rows)
        rows = Rows(codes, np.ones(n_rows) if weights is None else weights, len(classes))
        return self._summarise(matrix, rows, schema), schema, classes

    def _adopt_summary(self, summary: Summary, schema: Schema, classes: np.ndarray) -> Self:
        learned = self._estimate(summary, schema)  # it may refuse, and then the earlier batches still stand
        self.__dict__.update(learned, classes_=classes, class_count_=summary.class_weights)
        self._adopt_schema(schema)
        self._prepare()
        return self

    def _revive(self) -> None:
        require(isinstance(self.classes_, np.ndarray) and self.classes_.ndim == 1 and len(self.classes_))
        self._require_by_class(self.class_count_)
        self._require_shapes()
        self._prepare()

    def _require_by_class(self, array: Any, *shape: int | None) -> None:
        require(is_array(array, (len(self.classes_), *shape)) and array.dtype == np.float64)

    def _require_tallies(self, counts: list[np.ndarray], logs: list[np.ndarray]) -> None:
        require(isinstance(counts, list) and isinstance(logs, list))
        for of_counts, of_logs in zip(counts, logs, strict=True):
            self._require_by_class(of_counts, None)
            self._require_by_class(of_logs, of_counts.shape[1])

    def _stated_priors(self, name: str, n_classes: int) -> np.ndarray:
        priors = np.array(getattr(self, name), np.float64)
        if len(priors) != n_classes:
            raise InputError(
                f"Number of priors must match number of classes: {name} has {len(priors)}, and y has {n_classes}."
            )
        if not priors.any():
            raise InputError(f"{name} rules out every class. At least one prior must be above zero.")
        return priors

    def _read_batch(self, X: Any, sample_weight: Any) -> tuple[Schema, Matrix]:
        raise NotImplementedError

    def _read(self, X: Any) -> Matrix:
        raise NotImplementedError

    def _summarise(self, matrix: Matrix, rows: Rows, schema: Schema) -> Summary:
        raise NotImplementedError

    def _earlier_summary(self, schema: Schema) -> Summary:
        """Of the batches so far, for the columns as `schema` now has them."""
        raise NotImplementedError

    def _estimate(self, summary: Summary, schema: Schema) -> dict[str, Any]:
        """The fitted attributes, by name."""
        raise NotImplementedError

    def _prepare(self) -> None:
        """Lay out for scoring what the fitted attributes say."""

    def _require_shapes(self) -> None:
        raise NotImplementedError

    def _log_priors(self) -> np.ndarray:
        raise NotImplementedError

    def _joint(self, matrix: Matrix, log_priors: np.ndarray) -> np.ndarray:
        """A gap or an infinity that the model does not take either raises, or makes a score that is not finite."""
        raise NotImplementedError


class NumericBayes(NumericLearner, NaiveBayes):
    """The kernels notice gaps and infinities, and convert integers block by block."""

    _takes_sparse: ClassVar[bool] = False
    _is_additive: ClassVar[bool] = False  # so that a cell may be stored in several parts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _read_batch(self, X: Any, sample_weight: Any) -> tuple[Schema, Matrix]:
        if self.__sklearn_is_fitted__():
            return self._schema, self._read(X)
        if self._is_ready(X):
            return Schema(X.shape[1]), X
        return self._learn_matrix(self._unless_sparse(X), checked=False)

    def _read(self, X: Any) -> Matrix:
        schema = self._fitted_schema()
        if self._is_ready(X) and X.shape[1] == schema.n_columns:
            return X
        return read_matrix(self._unless_sparse(X), schema, self._name)

    def _is_ready(self, X: Any) -> bool:
        """Word counts come as integers with each row's entries in any order, and sorting would take most of a fit."""
        is_csr = self._takes_sparse and is_sparse(X) and X.format == "csr"
        if not (is_csr or type(X) is np.ndarray) or X.ndim != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
            return False
        return not (is_csr and not self._is_additive and repeats_cells(X))

    def _unless_sparse(self, X: Any) -> Any:
        return dense_table(X, self._name) if not self._takes_sparse and is_sparse(X) else X

    def _refuse_cells(self, matrix: Matrix, schema: Schema, high: float, complaint: str) -> InputError:
        """For the first cell that is not finite or, failing that, not from 0 to `high`."""
        refuse_non_finite(matrix, schema, self._name)
        cells = sparse.coo_array(matrix if is_sparse(matrix) else matrix.astype(np.float64, copy=False))
        first = ((cells.data < 0) | (cells.data > high)).argmax()
        return InputError(
            f"{complaint}: row {cells.row[first] + 1} of column {schema.columns[cells.col[first]].name!r} holds "
            f"{cells.data[first]:g} (rows count from 1)."
        )


class DiscreteBayes(NumericBayes):
    """The models that smooth counts by `alpha`."""

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "alpha": (number("[0, inf)"), AMOUNTS),
        "force_alpha": (BOOLEAN,),
        "fit_prior": (BOOLEAN,),
        "class_prior": (AMOUNTS, NONE),
    }

    alpha: Any
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    class_log_prior_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the normal clusters that scikit-learn's checks use
        return tags

    def _smoothing(self, n_columns: int) -> np.ndarray:
        alpha = np.asarray(self.alpha, np.float64)
        if alpha.ndim and len(alpha) != n_columns:
            raise InputError(
                f"alpha has {len(alpha)} values, but X has {n_columns} columns. Give one, or one for each."
            )
        if self.force_alpha or alpha.min() >= _LEAST_UNFORCED_ALPHA:
            return alpha
        message = f"alpha too small: it is raised to {_LEAST_UNFORCED_ALPHA}. force_alpha=True would keep it."
        warnings.warn(message, stacklevel=5)
        return np.maximum(alpha, _LEAST_UNFORCED_ALPHA)

    def _estimate_priors(self, class_weights: np.ndarray) -> np.ndarray:
        if self.class_prior is not None:
            return log_shares(self._stated_priors("class_prior", len(class_weights)), 1)
        weights = class_weights if self.fit_prior else np.ones_like(class_weights)
        return log_shares(weights, weights.sum())

    def _log_priors(self) -> np.ndarray:
        return self.class_log_prior_
