"""What SVC and SVR share: reading rows and kernels, keeping the support vectors, and deciding."""

import math
import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from briskit._engines.svm.block import ROUNDING
from briskit._engines.svm.curves import CURVE_NAMES, Curve
from briskit._engines.svm.grams import Given, quickest_form, symmetric
from briskit._engines.svm.machine import Finish, Machine, normals_of, origin_of, shifted, terms_of
from briskit._engines.svm.pairs import Problems, Solution, prepared, prepared_for_many
from briskit._engines.svm.smo import OUT_OF_STEPS
from briskit._engines.svm.sums import Terms
from briskit._engines.svm.workspace import Settings
from briskit._errors import InputError
from briskit._learner import NumericLearner
from briskit._parameters import BOOLEAN, CALLABLE, number, one_of, whole
from briskit._table import Matrix, Schema
from briskit._table.tables import is_sparse
from briskit._table_estimator import are_positions, require, sparse_result
from briskit.svm._support_rows import finite_floats, rows_from_state, rows_of, rows_to_state, variance_of_cells

_NEVER = 2**62
_NOISE_WORTH_A_WARNING = 0.1  # as a share of the targets' size


class KernelMachine(NumericLearner):
    """`_offsets` are the intercepts around `_origin`, which only a linear kernel has. A given one has no `_curve`."""

    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    C: float
    cache_size: float
    verbose: int
    max_iter: int

    _is_one_of_many = False  # a search sets it while it fits candidates that have the same kernel
    _choices: ClassVar = {
        "kernel": (one_of(*CURVE_NAMES, "precomputed"), CALLABLE),
        "degree": (whole(0, 2**31 - 1),),
        "gamma": (one_of("scale", "auto"), number("[0, inf)")),
        "coef0": (number("(-inf, inf)"),),
        "tol": (number("(0, inf)"),),
        "C": (number("(0, inf]"),),
        "shrinking": (BOOLEAN,),
        "cache_size": (number("(0, inf)"),),
        "verbose": (BOOLEAN, whole(0)),
        "max_iter": (whole(-1),),
    }
    _saved: ClassVar[tuple[str, ...]] = (
        *("support_", "n_support_", "_coefficients", "_offsets", "_origin"),
        *("n_iter_", "fit_status_", "shape_fit_"),
    )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "intercept_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_machines": []} if "_machines" in state else state

    @property
    def coef_(self) -> Any:
        """With a linear kernel, each column's weight: a row for each pair of classes, or one for the target."""
        self._refuse_unfitted()
        if self._origin is None:
            raise AttributeError("coef_ is only available when using a linear kernel")
        normals = normals_of(shifted(self._vectors, self._origin), self._terms(), len(self._offsets))
        (normals.data if is_sparse(normals) else normals).flags.writeable = False  # changing it would change nothing
        return sparse_result("csr", normals) if is_sparse(normals) else normals

    def _read_rows(self, X: Any) -> tuple[Schema, Matrix]:
        """A callable kernel gets `X` as it is, and its values stand in for the table."""
        self._start_fit()
        self._training_rows = X if callable(self.kernel) else None
        schema, matrix = self._learn_matrix(self._kernel_values(X))
        if self._is_given and matrix.shape[0] != matrix.shape[1]:
            raise InputError(
                f"Precomputed matrix must be a square matrix, with a row and a column for each training row. "
                f"The kernel's values form a {matrix.shape[0]}x{matrix.shape[1]} matrix."
            )
        return schema, matrix

    @property
    def _is_given(self) -> bool:
        return callable(self.kernel) or self.kernel == "precomputed"

    def _kernel_values(self, X: Any) -> Any:
        if self._training_rows is not None:
            values = self.kernel(X, self._training_rows)
            return values.toarray() if is_sparse(values) else values
        if self.kernel == "precomputed" and is_sparse(X):
            raise InputError("Sparse precomputed kernels are not supported. Pass X.toarray().")
        return X

    def _settings(self, epsilon: float = 0.0) -> Settings:
        most_steps = _NEVER if self.max_iter < 0 else min(int(self.max_iter), _NEVER)
        return Settings(float(epsilon), float(self.tol), most_steps, int(min(self.cache_size * 2**20, _NEVER)))

    def _similarity(self, matrix: Matrix, rows: np.ndarray, weights: Any, is_reused: bool) -> tuple[Any, Any, Any]:
        """The first three fields of `Problems`, for these rows of the table."""
        self._curve, self._origin = None, None
        if self._is_given:
            return prepared(Given(symmetric(matrix)), rows, False, 0)
        points = quickest_form(rows_of(matrix, rows))
        if self.kernel == "linear":
            self._curve, self._origin = Curve("linear"), origin_of(points)
            points = shifted(points, self._origin)
        else:
            gamma = self._chosen_gamma(points, None if weights is None else weights[rows])
            self._curve = Curve(str(self.kernel), gamma, float(self.coef0), int(self.degree))
        prepare = prepared_for_many if self._is_one_of_many else prepared
        return prepare(self._curve, points, is_reused, self._settings().cache_bytes)

    def _chosen_gamma(self, points: Matrix, weights: np.ndarray | None) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto":
            return 1 / points.shape[1]
        with np.errstate(all="ignore"):
            variance = variance_of_cells(points, weights)
        gamma = 1 / (points.shape[1] * variance) if variance else 1.0
        if not 0 < gamma < math.inf:
            raise InputError("gamma='scale' needs the variance of X, which is beyond float64. Scale the columns first.")
        return gamma

    def _keep(self, schema: Schema, matrix: Matrix, rows: np.ndarray, problems: Problems, solution: Solution) -> None:
        """Ends a fit. The solution's signs and intercepts are those to publish."""
        if not np.isfinite(solution.intercepts).all():
            raise InputError(
                "The dual coefficients or intercepts are not finite. Scale the columns, or lower C, gamma or degree."
            )
        sizes = np.abs(solution.coefficients).max(axis=0)
        kept = sizes.nonzero()[0]
        ends = kept.searchsorted(problems.starts)
        self.support_, self.n_support_ = rows[kept].astype(np.int32), self._counts(ends[1:] - ends[:-1])
        self._coefficients, self._offsets = solution.coefficients.take(kept, axis=1), solution.intercepts
        self._vectors = self.support_.copy() if self._curve is None else rows_of(matrix, self.support_)
        self.shape_fit_ = matrix.shape
        if self._training_rows is not None:
            self.shape_fit_ = getattr(self._training_rows, "shape", matrix.shape[:1])
        self._judge(problems, solution, float(np.abs(sizes * problems.diagonal).max()))
        if self.verbose:
            print(f"[{self._name}] {solution.n_steps.sum()} iterations, {len(kept)} support vectors")
        self._schema = schema
        self._publish()
        if self._training_rows is None:
            self._adopt_schema(schema)

    def _counts(self, by_class: np.ndarray) -> np.ndarray:
        return by_class.astype(np.int32)

    def _judge(self, problems: Problems, solution: Solution, largest_term: float) -> None:
        self.fit_status_, noise = 0, ROUNDING * largest_term
        if OUT_OF_STEPS in solution.statuses:
            message = f"Solver terminated early (max_iter={self.max_iter}). Raise max_iter, or scale the columns."
        elif noise > self.tol and noise > _NOISE_WORTH_A_WARNING * np.abs(problems.targets).max():
            message = (
                f"{self._name} has no reliable optimum: terms as large as {largest_term:.1e} must cancel in its sums, "
                "which is beyond float64. Scale the columns, or lower C, gamma or degree."
            )
        else:
            return
        self.fit_status_ = 1
        warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _publish(self) -> None:
        """The attributes that follow from the saved ones."""
        self._machines: list[Machine] = []  # filled by the first prediction
        self._gamma = self._curve.gamma if self._curve else 0.0
        self.support_vectors_, self.dual_coef_ = self._vectors if self._curve else np.empty((0, 0)), self._coefficients
        if not isinstance(self._vectors, np.ndarray):
            self.support_vectors_ = sparse_result("csr", self._vectors)
            self.dual_coef_ = sparse_result("csr", self._coefficients)
        if self._origin is None:
            self.intercept_ = self._offsets
        else:
            self.intercept_ = self._built().decide(np.zeros((1, len(self._origin))), np.ravel)

    def _terms(self) -> Terms:
        return terms_of(self._coefficients, self.n_support_)

    def _built(self) -> Machine:
        if not self._machines:
            self._machines[:] = [Machine(self._curve, self._vectors, self._terms(), self._offsets, self._origin)]
        return self._machines[0]

    def _refuse_unfitted(self) -> None:
        if "intercept_" not in vars(self):
            raise NotFittedError(f"This {self._name} instance is not fitted yet. Call 'fit' first.")

    def _fitted_schema(self) -> Schema:
        return self._schema

    def _decide(self, X: Any, finish: Finish) -> np.ndarray:
        self._refuse_unfitted()
        return self._built().decide(self._matrix(X if self._curve else self._kernel_values(X)), finish)

    def _fitted_state(self) -> dict[str, Any]:
        vectors = rows_to_state(self._vectors) if self._curve else None
        return super()._fitted_state() | {"kernel": self._curve and self._curve._asdict(), "support_vectors": vectors}

    def _restore(self, state: dict[str, Any]) -> None:
        self._curve = None if state["kernel"] is None else Curve(**state["kernel"])
        self._vectors, self._training_rows = state["support_vectors"], None
        super()._restore(state)

    def _revive_machine(self, n_lines: int, n_outputs: int) -> None:
        curve, counts, n_columns = self._curve, self.n_support_, self.n_features_in_
        require(
            isinstance(self.shape_fit_, tuple) and self.shape_fit_[1:] == (n_columns,) and self.fit_status_ in (0, 1)
        )
        require(are_positions(self.support_, self.shape_fit_[0] if curve else n_columns))
        n_vectors = len(self.support_)
        require(are_positions(counts, n_vectors + 1) and counts.sum() == n_vectors)
        self._coefficients = finite_floats(self._coefficients, (n_lines, n_vectors))
        self._offsets = finite_floats(self._offsets, (n_outputs,))
        require(curve is None or curve.name in CURVE_NAMES)
        self._origin = finite_floats(self._origin, (n_columns,)) if curve and curve.name == "linear" else None
        if curve is None:
            self._vectors = self.support_.copy()
        else:
            require(type(curve.gamma) is type(curve.coef0) is float and 0 <= curve.gamma < math.inf)
            require(math.isfinite(curve.coef0) and type(curve.degree) is int and 0 <= curve.degree < 2**31)
            self._vectors = rows_from_state(self._vectors, (n_vectors, n_columns))
        self._publish()
