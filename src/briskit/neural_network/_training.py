"""What MLPClassifier and MLPRegressor share: the layers, and the ways to train them."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from math import inf, isfinite
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._engines.columns.numbers import are_finite
from briskit._engines.descent.backpropagation import ADAM, MOMENTUM, NESTEROV
from briskit._engines.descent.layers import ACTIVATIONS, outputs
from briskit._engines.descent.losses import Loss
from briskit._engines.descent.networks import FULL_BATCH, Layers, Optimiser, Trainer
from briskit._engines.descent.plateau import Plateau
from briskit._engines.descent.table import Table
from briskit._errors import InputError
from briskit._learner import NumericLearner
from briskit._parameters import BOOLEAN, RANDOM_STATE, VERBOSE, Choice, number, one_of, whole
from briskit._table import Matrix, Schema, row_weights
from briskit._table.quantities import learn_in_place, read_in_place, refuse_non_finite
from briskit._table_estimator import is_array, require
from briskit.linear_model._descent import diverged, seed_of, threads_for

_CURVES = ("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_")
_LEAST_RATE, _DIVERGED = 1e-6, 1e12


def _are_sizes(value: Any) -> bool:
    sizes = value if isinstance(value, Iterable) else [value]
    return all(isinstance(size, Integral) and int(size) > 0 for size in sizes)


def takes_batches(model: "Perceptron") -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd', since 'lbfgs' looks at all rows at once.")
    return True


class Perceptron(NumericLearner):
    """Nothing is derived from the layers ahead of a prediction, so a user may edit them."""

    _choices: ClassVar = {
        "hidden_layer_sizes": (Choice("a number of units above 0 for each layer", _are_sizes),),
        "activation": (one_of(*ACTIVATIONS),),
        "solver": (one_of("adam", "sgd", "lbfgs"),),
        "alpha": (number("[0, inf)"),),
        "batch_size": (one_of("auto"), whole(1)),
        "learning_rate": (one_of("constant", "invscaling", "adaptive"),),
        "learning_rate_init": (number("(0, inf)"),),
        "power_t": (number("[0, inf)"),),
        "max_iter": (whole(1),),
        "shuffle": (BOOLEAN,),
        "random_state": RANDOM_STATE,
        "tol": (number("[0, inf)"),),
        "verbose": VERBOSE,
        "warm_start": (BOOLEAN,),
        "momentum": (number("[0, 1]"),),
        "nesterovs_momentum": (BOOLEAN,),
        "early_stopping": (BOOLEAN,),
        "validation_fraction": (number("[0, 1)"),),
        "beta_1": (number("[0, 1)"),),
        "beta_2": (number("[0, 1)"),),
        "epsilon": (number("(0, inf)"),),
        "n_iter_no_change": (whole(1), number("[inf, inf]")),
        "max_fun": (whole(1),),
    }
    _saved: ClassVar[tuple[str, ...]] = ("coefs_", "intercepts_", "out_activation_", "loss_", "n_iter_", "t_")

    hidden_layer_sizes: Any
    activation: str
    solver: str
    alpha: float
    batch_size: Any
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    random_state: Any
    tol: float
    verbose: bool
    warm_start: bool
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: float
    max_fun: int
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    out_activation_: str

    def _begin(self, X: Any, is_partial: bool) -> tuple[Schema, Matrix]:
        self._check_parameters()
        if is_partial and self.early_stopping:
            raise InputError("partial_fit does not support early_stopping=True: a batch has no rows to hold out.")
        if (is_partial or self.warm_start) and self.__sklearn_is_fitted__():
            schema, matrix = self._schema, read_in_place(X, self._schema, self._name)
        else:
            self._forget_fit()
            schema, matrix = learn_in_place(X, self._name)
        refuse_non_finite(matrix, schema, self._name)
        return schema, matrix

    def _learn(
        self,
        schema: Schema,
        matrix: Matrix,
        y: np.ndarray,
        sample_weight: Any,
        loss: Loss,
        n_outputs: int,
        is_partial: bool,
        codes: np.ndarray | None = None,
    ) -> None:
        """`y` is as `Trainer` takes it. Rows are held out evenly from the `codes`."""
        table = Table(matrix, row_weights(sample_weight, len(y)), threads_for(matrix))
        table.lay_out(for_shuffling=self.shuffle and self.solver != "lbfgs")
        is_new, check = not self.__sklearn_is_fitted__(), None
        if self.early_stopping and self.solver != "lbfgs":
            table, held_out = table.split(self.validation_fraction, seed_of(self.random_state), codes)
            check = self._checker(table, held_out, y[held_out])
        wanted = FULL_BATCH if self.solver == "lbfgs" else 200 if self.batch_size == "auto" else self.batch_size
        shuffles = self.shuffle and wanted < len(table.rows)
        draw = check_random_state(self.random_state) if is_new or shuffles else None
        layers = self._first_layers(schema.n_columns, n_outputs, draw) if is_new else self._layers(schema.n_columns)
        if len(layers[1][-1]) != n_outputs:
            raise InputError(f"y has {n_outputs} outputs, but {self._name} has so far learned {len(layers[1][-1])}.")
        if is_new:
            self.t_ = 0
        activation, batch_size = ACTIVATIONS.index(self.activation), min(wanted, len(table.rows))
        trainer = Trainer(table, y, loss, layers, activation, self.alpha, batch_size)
        # scikit-learn reports the mean of the squared errors over the outputs, though it descends on their sum.
        share = 1 / n_outputs if getattr(self, "loss", "") == "squared_error" else 1.0
        with trainer.at_work(len(table.rows) * (1 if is_partial else min(self.max_iter, 20))):
            if self.solver == "lbfgs":
                layers, complaint = self._run_lbfgs(trainer, share)
            else:
                layers, complaint = self._run_epochs(
                    trainer, table.rows, draw if shuffles else None, check, share, is_partial
                )
        if not isfinite(self.loss_) or not all(map(are_finite, layers[0])):
            raise InputError(diverged(self, self.n_iter_, "lower learning_rate_init"))
        self.coefs_, self.intercepts_ = layers
        self.n_layers_, self.n_outputs_ = len(self.coefs_) + 1, n_outputs
        self._adopt_schema(schema)
        if complaint:
            warnings.warn(f"{self._name} {complaint}", ConvergenceWarning, stacklevel=4)

    def _first_layers(self, n_columns: int, n_outputs: int, draw: Any) -> Layers:
        """Uniform, after Glorot and Bengio (2010). The draws come in scikit-learn's order, so a seed means the same."""
        coefs, intercepts, hidden = [], [], self.hidden_layer_sizes
        for given, made in pairwise(
            [n_columns, *map(int, hidden if isinstance(hidden, Iterable) else [hidden]), n_outputs]
        ):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / (given + made))
            coefs.append(draw.uniform(-bound, bound, (given, made)))
            intercepts.append(draw.uniform(-bound, bound, made))
        return coefs, intercepts

    def _run_lbfgs(self, trainer: Trainer, share: float) -> tuple[Layers, str]:
        result, loss, penalty = trainer.minimise(self.tol, self.max_iter, self.max_fun)
        self.n_iter_, self.loss_ = min(result.nit, self.max_iter), float(share * loss + penalty)
        complaint = (
            f"did not converge in {self.n_iter_} steps of L-BFGS. Raise max_iter and max_fun, or scale the columns."
        )
        return trainer.layers(), complaint if result.status else ""

    def _run_epochs(
        self,
        trainer: Trainer,
        rows: np.ndarray,
        draw: Any,
        check: Callable[[Layers], float] | None,
        share: float,
        is_partial: bool,
    ) -> tuple[Layers, str]:
        if "loss_curve_" not in vars(self):
            self.loss_curve_: list[float] = []
            self.best_loss_ = self.validation_scores_ = self.best_validation_score_ = None  # type: Any
        if check and self.validation_scores_ is None:
            self.validation_scores_ = []
        goes_on = is_partial and self.__sklearn_is_fitted__() and "_progress" in vars(self)
        optimiser, plateau = map(replace, self._progress) if goes_on else (self._new_optimiser(), Plateau())  # type: Any, Any
        best, has_settled = None, is_partial
        for self.n_iter_ in range(1, 2 if is_partial else self.max_iter + 1):  # noqa: B020
            if draw is not None:
                rows = rows[draw.permutation(len(rows))]
            loss, penalty = trainer.epoch(rows, optimiser)
            self.loss_, self.t_ = share * loss + penalty, self.t_ + len(rows)
            if not self.loss_ <= _DIVERGED * (self.loss_curve_[0] + 1 if self.loss_curve_ else 1e280):
                raise InputError(diverged(self, self.n_iter_, "lower learning_rate_init"))
            self.loss_curve_.append(self.loss_)
            if check:
                self.validation_scores_.append(score := check(layers := trainer.layers()))
                if plateau.add(-score, self.tol):
                    best, self.best_validation_score_ = layers, score
            else:
                plateau.add(self.loss_, self.tol)
                self.best_loss_ = min(self.loss_, inf if self.best_loss_ is None else self.best_loss_)
            if self.verbose:
                print(
                    f"Iteration {self.n_iter_}, loss = {self.loss_:.8f}" + (f", score = {score:.6f}" if check else "")
                )
            if self.solver == "sgd" and self.learning_rate == "invscaling":
                optimiser.rate = self.learning_rate_init / (self.t_ + 1) ** self.power_t
            if plateau.length > self.n_iter_no_change:
                if (self.solver, self.learning_rate) != ("sgd", "adaptive") or optimiser.rate <= _LEAST_RATE:
                    has_settled = True
                    break
                optimiser.rate, plateau.length = optimiser.rate / 5, 0
        self._progress: tuple[Any, Any] = (optimiser, plateau)
        complaint = f"was still gaining after max_iter={self.max_iter} epochs. Raise max_iter, or scale the columns."
        return best or trainer.layers(), "" if has_settled else complaint

    def _new_optimiser(self) -> Optimiser:
        if self.solver == "adam":
            return Optimiser(ADAM, self.learning_rate_init, self.beta_1, self.beta_2, self.epsilon)
        return Optimiser(NESTEROV if self.nesterovs_momentum else MOMENTUM, self.learning_rate_init, self.momentum)

    def _checker(self, table: Table, rows: np.ndarray, y: np.ndarray) -> Callable[[Layers], float]:
        if len(rows) < 2:
            raise InputError("The validation set is too small. Raise validation_fraction, or turn early stopping off.")
        X = table.matrix[rows] if table.is_sparse else table.cells(rows)
        weights, activation = None if table.weights is None else table.weights[rows], ACTIVATIONS.index(self.activation)
        return lambda layers: self._score_outputs(outputs(X, *layers, activation), y, weights)

    def _score_outputs(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> float:
        """What `score` would say, from the last layer's scores and the trainer's targets."""
        raise NotImplementedError

    def _layers(self, n_columns: int) -> Layers:
        coefs = [np.ascontiguousarray(each, np.float64) for each in self.coefs_]
        intercepts = [np.ascontiguousarray(each, np.float64) for each in self.intercepts_]
        sizes = [n_columns, *(each.size for each in intercepts)]
        if [each.shape for each in coefs] != list(pairwise(sizes)) or not coefs or 0 in sizes:
            raise InputError(f"The shapes of coefs_ and intercepts_ do not make a network on {n_columns} columns.")
        return coefs, [each.ravel() for each in intercepts]

    def _scores(self, X: Any) -> np.ndarray:
        """The last layer's, before `out_activation_`."""
        matrix = self._matrix(X)
        return outputs(matrix, *self._layers(self.n_features_in_), ACTIVATIONS.index(self.activation))

    def _forget_fit(self) -> None:
        super()._forget_fit()
        self.__dict__.pop("_progress", None)

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"curves": {name: vars(self)[name] for name in _CURVES if name in vars(self)}}

    def _restore(self, state: dict[str, Any]) -> None:
        require(isinstance(state["curves"], dict) and set(state["curves"]) in (set(), set(_CURVES)))
        self.__dict__.update(state["curves"])
        super()._restore(state)

    def _revive(self) -> None:
        require(isinstance(self.coefs_, list) and all(is_array(each, (None, None)) for each in self.coefs_))
        require(isinstance(self.intercepts_, list) and all(is_array(each, (None,)) for each in self.intercepts_))
        require(all(np.isfinite(each).all() for part in self._layers(self.n_features_in_) for each in part))
        self.n_layers_, self.n_outputs_ = len(self.coefs_) + 1, len(self.intercepts_[-1])
