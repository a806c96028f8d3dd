"""What SGDClassifier and SGDRegressor share."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._engines.descent.losses import Loss
from briskit._engines.descent.plateau import DivergenceError
from briskit._engines.descent.stochastic import SCHEDULES, Line, Outcome, Recipe, descend
from briskit._engines.descent.table import Table
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, RANDOM_STATE, VERBOSE, number, one_of, whole
from briskit._runtime import run_tasks
from briskit._table import Matrix, Schema
from briskit._table.quantities import learn_in_place, read_in_place
from briskit._table_estimator import require
from briskit.linear_model._base import SparseCoefficients
from briskit.linear_model._descent import diverged, naming_faults, seed_of

REGRESSION_LOSSES = ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
_DIVERGED = 1e4  # times the loss of predicting zero
_CELLS_FOR_THREADS = 20_000

Start = tuple[np.ndarray, np.ndarray]  # (channels, columns) and (channels,)


class StochasticModel(SparseCoefficients):
    """Each row of `coef_` is fitted by itself."""

    _choices: ClassVar = {
        "penalty": (one_of("l2", "l1", "elasticnet"), NONE),
        "alpha": (number("[0, inf)"),),
        "l1_ratio": (number("[0, 1]"), NONE),
        "fit_intercept": (BOOLEAN,),
        "max_iter": (whole(1),),
        "tol": (number("[0, inf)"), NONE),
        "shuffle": (BOOLEAN,),
        "verbose": VERBOSE,
        "epsilon": (number("[0, inf)"),),
        "random_state": RANDOM_STATE,
        "learning_rate": (one_of(*SCHEDULES),),
        "eta0": (number("[0, inf)"),),
        "power_t": (number("(-inf, inf)"),),
        "early_stopping": (BOOLEAN,),
        "validation_fraction": (number("(0, 1)"),),
        "n_iter_no_change": (whole(1),),
        "warm_start": (BOOLEAN,),
        "average": (whole(0), BOOLEAN),
    }
    _progress: ClassVar = ("n_iter_", "t_", "_weight_seen")
    _passive_loss: ClassVar[str]  # the one that the passive-aggressive steps go with

    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: int
    epsilon: float
    random_state: Any
    learning_rate: str
    eta0: float
    power_t: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    warm_start: bool
    average: bool | int
    t_: float
    _weight_seen: float

    def _begin(self, X: Any, is_partial: bool) -> tuple[Schema, Matrix, Start | None]:
        """Also gives the coefficients to go on from."""
        self._check_parameters()
        if is_partial and self.early_stopping:
            raise InputError("early_stopping should be False with partial_fit: a batch has no rows to hold out.")
        goes_on = (is_partial or self.warm_start) and "coef_" in vars(self)
        earlier = self._coefficients(np.shape(self.coef_)[-1]) if goes_on else None
        if is_partial and "n_features_in_" in vars(self):
            return self._schema, read_in_place(X, self._schema, self._name), earlier
        self._forget_fit()
        return *learn_in_place(X, self._name), earlier

    def _start(
        self, shape: tuple[int, int], earlier: Start | None, coef: Any = None, intercept: Any = None
    ) -> np.ndarray:
        """A row for each channel, with the intercept last."""
        start = np.zeros((shape[0], shape[1] + 1))
        if earlier is not None:
            coef, intercept = earlier[0] if coef is None else coef, earlier[1] if intercept is None else intercept
        for name, values, room in (("coef_init", coef, start[:, :-1]), ("intercept_init", intercept, start[:, -1])):
            if values is not None:
                if (np.size(values) != room.size) if shape[0] == 1 else (np.shape(values) != room.shape):
                    raise InputError(
                        f"Provided {name} does not match dataset: its shape is {np.shape(values)}, not {room.shape}."
                    )
                room[...] = np.reshape(values, room.shape)
        return start

    def _recipe(self, is_partial: bool) -> Recipe:
        if self.learning_rate == "optimal" and self.alpha == 0:
            raise InputError("alpha must be > 0 since learning_rate is 'optimal', whose steps are 1 / (alpha t).")
        if self.learning_rate != "optimal" and self.eta0 == 0:
            raise InputError(f"eta0 must be > 0 since learning_rate is {self.learning_rate!r}.")
        if self.learning_rate in ("pa1", "pa2") and self.loss != self._passive_loss:
            raise InputError(f"Learning rate {self.learning_rate!r} only works with loss {self._passive_loss!r}.")
        ratio = self.l1_ratio if self.penalty == "elasticnet" else float(self.penalty == "l1")
        if ratio is None:
            raise InputError("l1_ratio must be set when penalty is 'elasticnet'.")
        strength = 0.0 if self.penalty is None else self.alpha
        return Recipe(
            loss=Loss.named(self.loss, self.epsilon),
            l1=strength * ratio,
            l2=strength * (1 - ratio),
            has_intercept=self.fit_intercept,
            schedule=self.learning_rate,
            rate=self.eta0,
            power=self.power_t,
            alpha=self.alpha,
            average_from=int(self.average),
            shuffles=self.shuffle,
            most_epochs=1 if is_partial else self.max_iter,
            tol=-inf if self.tol is None else self.tol,
            patience=self.n_iter_no_change,
        )

    def _learn(
        self,
        schema: Schema,
        table: Table,
        problem_of: Callable[[int], tuple[np.ndarray, np.ndarray | None]],
        start: np.ndarray,
        is_partial: bool,
        codes: np.ndarray | None = None,
    ) -> np.ndarray:
        """`problem_of` gives a channel's targets and weights. Returns the new coefficients, shaped like `start`."""
        recipe, seed, held_out = self._recipe(is_partial), seed_of(self.random_state), None
        goes_on = "t_" in vars(self)
        t, n_rows, weight = self.t_ if goes_on else 1.0, len(table.rows), table.total_weight(table.rows)
        last = self._last if goes_on and self.average and getattr(self, "_last", None) is not None else start
        table.lay_out(for_shuffling=self.shuffle)
        with naming_faults(table, schema, self._name):
            means = table.means()
        if self.early_stopping:
            table, held_out = table.split(self.validation_fraction, seed, codes)

        def learn(channel: int, _: int = 0) -> Outcome:
            y, weights = problem_of(channel)
            own, line = table.reweighed(weights), Line(last[channel], start[channel])
            if not len(own.rows):
                return Outcome(line, 1, True, 0.0, False)
            check = None
            if held_out is not None:
                held_out_weights = None if table.weights is None else table.weights[held_out]
                check = held_out, partial(self._held_out_loss, y[held_out], held_out_weights)
            outcome = descend(own, y, recipe, line, t, seed + int(t), check, _print_epoch if self.verbose else None)
            if not recipe.loss.is_one_sided and recipe.loss.bound == inf and self.loss != "log_loss":
                of_zero = (
                    inf if line.last.any() else np.square(y[own.rows]).max() * (1 if weights is None else weights.max())
                )
                if outcome.was_cut or outcome.loss > _DIVERGED * of_zero:
                    raise DivergenceError(outcome.n_epochs)
            return outcome

        try:
            if len(start) > 1 and table.matrix.size > _CELLS_FOR_THREADS:
                outcomes = run_tasks(learn, len(start), table.n_threads, stop=np.zeros(1, np.int64))
            else:
                outcomes = list(map(learn, range(len(start))))
        except DivergenceError as error:
            raise InputError(diverged(self, error.args[0], self._shorter_steps())) from None
        self.n_iter_ = max(each.n_epochs for each in outcomes)
        self.t_, self._weight_seen = t + self.n_iter_ * n_rows, weight + (self._weight_seen if goes_on else 0.0)
        self._means = self._means + (means - self._means) * (weight / self._weight_seen) if goes_on else means
        self._last: Any = np.array([each.line.last for each in outcomes]) if self.average else None
        self._adopt_schema(schema)
        self._warn_of(outcomes, is_partial)
        return np.array([each.line.average for each in outcomes])

    def _held_out_loss(self, y: np.ndarray, weights: np.ndarray | None, scores: np.ndarray) -> float:
        """Minus the `score` of these rows."""
        raise NotImplementedError

    def _shorter_steps(self) -> str:
        return "use learning_rate='adaptive' with a small eta0" if self.learning_rate == "optimal" else "lower eta0"

    def _warn_of(self, outcomes: Sequence[Outcome], is_partial: bool) -> None:
        if any(each.was_cut for each in outcomes):  # of a loss on one side only, the signs can still be of use
            warnings.warn(diverged(self, self.n_iter_, self._shorter_steps()), ConvergenceWarning, stacklevel=5)
        elif not is_partial and self.tol is not None and not all(each.has_settled for each in outcomes):
            message = f"{self._name} was still gaining after max_iter={self.max_iter} epochs. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def _revive(self) -> None:
        super()._revive()
        require(isinstance(self.t_, float) and isinstance(self._weight_seen, float))


def _print_epoch(epoch: int, loss: float) -> None:
    print(f"epoch {epoch}: {loss:.6g}")
