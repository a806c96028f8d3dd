"""Logistic regression, for two classes or many."""

from math import inf, log
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.callback import CallbackSupportMixin, with_callbacks

from briskit._engines.boosting.links import probabilities
from briskit._engines.descent.losses import Loss, logistic, softmax
from briskit._engines.descent.newton import End, Fit, Rule, Watcher, minimise, rough_start
from briskit._engines.descent.objective import Objective, Point
from briskit._engines.descent.standard_errors import is_affordable, standard_errors
from briskit._engines.descent.sums import Sums
from briskit._engines.descent.table import Table
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, N_JOBS, NONE, RANDOM_STATE, VERBOSE, number, one_of, whole
from briskit._table import Schema, class_weights_by_row, row_weights
from briskit._table.quantities import learn_in_place
from briskit.linear_model._base import LinearClassifier, SparseCoefficients, log_probabilities
from briskit.linear_model._descent import (
    CLASS_WEIGHT,
    naming_faults,
    refuse_one_class,
    signs_of,
    threads_for,
    warn_of,
)
from briskit.linear_model._shared import LOGISTIC
from briskit.linear_model._summary import Summarised, evidence
from briskit.linear_model._trials import logistic_trials


class _Training(NamedTuple):
    """The rows as the solver reads them, whatever the strength of the penalty."""

    schema: Schema
    classes: np.ndarray
    class_totals: np.ndarray
    sums: Sums
    intercept_scale: float | None

    def attributes_at(self, point: Point) -> dict[str, Any]:
        coef, intercept = self.sums.table.unpack(point.weights, self.sums.n_channels)
        intercept -= intercept.mean() if self.sums.n_channels > 1 and self.intercept_scale is None else 0
        return {"classes_": self.classes, "coef_": coef, "intercept_": intercept}


class LogisticRegression(CallbackSupportMixin, LinearClassifier, SparseCoefficients, Summarised):
    """Class probabilities whose log-odds are linear in the columns.

    It minimises `C` times the sum of the rows' log losses, plus `l1_ratio |w| + (1 - l1_ratio) w^2 / 2` for each
    coefficient, by Newton's method. The columns need no scaling for it to converge. Three or more classes share one
    softmax.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, optional
        The older way to say `l1_ratio=0`, `l1_ratio=1`, a mixture, or `C=inf`. It overrides those.
    C : float, default=1.0
        The smaller, the stronger the penalty. With `numpy.inf` there is none, and `summary` works.
    l1_ratio : float, default=0.0
        The share of the penalty that is L1, which sets coefficients to exactly zero.
    dual, random_state
        Hints, without effect.
    tol : float, default=1e-4
        The fit ends when a step gains less than this share of the objective, and no slope of the mean loss and its
        penalty exceeds it.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1
        With `solver="liblinear"`, the intercept is penalised like the coefficient of a column that holds this value.
    class_weight : dict or "balanced", optional
    solver : str, default="lbfgs"
        Any of scikit-learn's, with any penalty. All take the same route; but see `intercept_scaling`.
    max_iter : int, default=100
        Of Newton steps.
    verbose : int, default=0
        Print the objective after each step.
    warm_start : bool, default=False
        Start from the last fit's coefficients.
    n_jobs : int, optional
        The most threads to use.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    coef_ : ndarray of shape (1, columns) or (classes, columns)
    intercept_ : ndarray of shape (1,) or (classes,)
    n_iter_ : ndarray of shape (1,)
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from briskit.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> round(LogisticRegression().fit(X, y).score(X, y), 3)
    0.958
    """

    _sharing = LOGISTIC

    _column_sharing = logistic_trials
    _choices: ClassVar = {
        "penalty": (one_of("l1", "l2", "elasticnet", "deprecated"), NONE),
        "C": (number("(0, inf]"),),
        "l1_ratio": (number("[0, 1]"), NONE),
        "dual": (BOOLEAN,),
        "tol": (number("[0, inf)"),),
        "fit_intercept": (BOOLEAN,),
        "intercept_scaling": (number("(0, inf)"),),
        "class_weight": CLASS_WEIGHT,
        "random_state": RANDOM_STATE,
        "solver": (one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),),
        "max_iter": (whole(0),),
        "verbose": VERBOSE,
        "warm_start": (BOOLEAN,),
        "n_jobs": N_JOBS,
    }
    _saved = (*LinearClassifier._saved, "n_iter_", "_evidence")
    _unit = "log-odds"

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,)
        sample_weight : array-like of shape (rows,), optional
            A row of weight 2 counts as two rows, in `summary` too.

        Returns
        -------
        self
        """
        earlier = self._coefficients(np.shape(self.coef_)[-1]) if self.warm_start and "coef_" in vars(self) else None
        self._start_fit()
        training = self._read_training(X, y, sample_weight)
        objective = self._objective(training)
        watch, finish = self._watchers(X, y, sample_weight, training.schema, training.attributes_at)
        with naming_faults(training.sums.table, training.schema, self._name):
            start = rough_start(objective) if earlier is None else self._warm_weights(objective, *earlier)
            fit = minimise(objective, start, self._rule(), self.max_iter, watch=watch)
        self._take(X, training, objective, fit)
        warn_of(fit.end, self)
        finish()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each class, in the order of `classes_`.

        Parameters
        ----------
        X : frame, array or sparse matrix of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, classes)
        """
        return probabilities(self._scores(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that rounds to zero."""
        return log_probabilities(self._scores(X))

    def _read_training(self, X: Any, y: Any, sample_weight: Any, kind: type[Sums] = Sums) -> _Training:
        is_penalised = any(self._strengths())
        schema, matrix = learn_in_place(X, self._name)
        classes, codes = self._read_classes(y, matrix.shape[0])
        refuse_one_class(classes, self._name)
        weights = class_weights_by_row(
            self.class_weight, [classes], codes[:, None], row_weights(sample_weight, len(codes))
        )

        scale = self.intercept_scaling if self.solver == "liblinear" and self.fit_intercept and is_penalised else None
        table = Table(matrix, weights, threads_for(matrix, self.n_jobs), centred=self.fit_intercept and scale is None)
        table.lay_out()
        if len(classes) == 2:
            sums = kind(table, Loss(logistic), signs_of(codes, 1), 1, self.fit_intercept)
        else:
            sums = kind(table, Loss(softmax), codes.astype(np.float64), len(classes), self.fit_intercept)
        return _Training(schema, classes, np.bincount(codes, weights, len(classes)), sums, scale)

    def _objective(self, training: _Training) -> Objective:
        (l1, l2), table = self._strengths(), training.sums.table
        total = table.total_weight(table.rows)
        return Objective(training.sums, l1 / total, l2 / total, training.intercept_scale)

    def _rule(self, share_of_tol: float = 1.0) -> Rule:
        return Rule(self.tol * share_of_tol, slope=self.tol * share_of_tol)

    def _take(self, X: Any, training: _Training, objective: Objective, fit: Fit) -> None:
        self.__dict__.update(training.attributes_at(fit.point))
        self.n_iter_, self._means = np.array([fit.n_steps], np.int32), training.sums.column_means()
        self._evidence = self._weigh_evidence(X, objective, fit, training.class_totals)
        self._adopt_schema(training.schema)

    def _strengths(self) -> tuple[float, float]:
        """Of the L1 and the L2 penalty, against the sum of the losses."""
        if self.penalty is None or inf == self.C:
            return 0.0, 0.0
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise InputError("penalty='elasticnet' needs an l1_ratio between 0 and 1.")
        ratio = {"l1": 1.0, "l2": 0.0}.get(self.penalty, self.l1_ratio or 0.0)
        return ratio / self.C, (1 - ratio) / self.C

    def _warm_weights(self, objective: Objective, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        table, n_channels = objective.sums.table, objective.sums.n_channels
        if coef.shape != (n_channels, table.n_columns):
            raise InputError(
                f"warm_start needs the same columns and classes as before: coef_ has the shape {coef.shape}, "
                f"not {(n_channels, table.n_columns)}."
            )
        if n_channels > 1 and objective.l1 is None:
            coef, intercept = coef - coef.mean(axis=0), intercept - intercept.mean()
        return table.pack(coef, intercept * self.fit_intercept)

    def _watchers(self, X: Any, y: Any, weights: Any, schema: Schema, attributes_at: Any) -> tuple[Watcher | None, Any]:
        """What to call after each step and at the end, for `verbose` and scikit-learn's callbacks."""
        if not self.verbose and "_skl_callbacks" not in vars(self):
            return None, lambda: None
        given = {"estimator": self, "X": X, "y": y, "metadata": None if weights is None else {"sample_weight": weights}}
        context = self._init_callback_context(max_subtasks=max(self.max_iter, 1)).call_on_fit_task_begin(**given)

        def watch(point: Point) -> bool:
            if self.verbose:
                print(f"objective {point.value:.10g}")
            attributes = attributes_at(point) | {"_schema": schema, "n_features_in_": schema.n_columns}
            step = context.subcontext(task_name="newton-step")
            step.call_on_fit_task_begin(**given, reconstruction_attributes=attributes)
            return step.call_on_fit_task_end(**given, reconstruction_attributes=attributes)

        return watch, lambda: context.call_on_fit_task_end(**given, reconstruction_attributes={})

    def _weigh_evidence(self, X: Any, objective: Objective, fit: Fit, totals: np.ndarray) -> dict[str, Any] | str:
        """With several classes, each is compared with the first."""
        if objective.is_penalised:
            return "Standard errors hold only without a penalty: fit with C=numpy.inf."
        if fit.end is not End.CONVERGED:
            return "Its fit has not reached an optimum."
        if not is_affordable(objective.sums):
            return "It has too many coefficients for their covariance to be worked out with every fit."
        if (errors := standard_errors(objective.sums)) is None:
            return "Some columns are constant or follow from others, so the data do not settle their coefficients."
        values = np.column_stack([self.intercept_, self.coef_])[:, 1 - self.fit_intercept :]
        is_binary, total = len(values) == 1, float(totals.sum())
        values = values[0] if is_binary else values[1:] - values[0]
        likelihood, of_null = -fit.point.value * total, float(special.xlogy(totals, totals / total).sum())
        figures = {
            "rows": total,
            "log_likelihood": likelihood,
            "null_log_likelihood": of_null,
            "pseudo_r_squared": 1 - likelihood / of_null,
            "aic": 2 * values.size - 2 * likelihood,
            "bic": log(total) * values.size - 2 * likelihood,
        }
        outputs = None if is_binary else self.classes_[1:].tolist()
        return evidence(X, values, errors.reshape(values.shape), figures, outputs=outputs)
