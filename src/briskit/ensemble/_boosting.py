"""What all boosters share: the course of a fit, the raw prediction, and the model file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from briskit._engines.boosting.booster import Grower, boost
from briskit._engines.boosting.leaves import Steps
from briskit._engines.boosting.losses import Floats, Loss, UsersLoss
from briskit._engines.boosting.objective import Losses, Objective
from briskit._engines.trees.packing import pack_trees, unpack_trees
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.tree import Tree
from briskit._errors import InputError
from briskit._estimator import Estimator
from briskit._parameters import BOOLEAN, N_JOBS, NONE, RANDOM_STATE, VERBOSE, Choice, number, whole
from briskit._runtime import report_progress
from briskit._table import Schema
from briskit._table.targets import warn_of_a_column_vector
from briskit.ensemble._validation import Split
from briskit.tree._cart import MOST_SEEDS
from briskit.tree._examples import Examples, Labelled, are_classes, read_examples

MOST_RAW_PREDICTIONS = 2**31  # rows x classes in a fit
MOST_MAGNITUDE = 1e100  # of a target or a weight, so that a weighted square is still a float

# How the raw prediction is read: as it is, as a logarithm, as log odds or half of them, or as a softmax's scores.
REGRESSION_LINKS, TWO_CLASS_LINKS, SOFTMAX = ("identity", "log"), ("logit", "half_logit"), "softmax"

Curves = dict[str, list[float]]
# Called with the losses before the first round and after each. It adds to the curves, and says whether to stop.
Judge = Callable[[Losses], bool]


@dataclass(eq=False, repr=False, kw_only=True)
class Boosting(Estimator):
    learning_rate: float = 0.1
    subsample: float = 1.0
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    l2_regularization: float = 0.0
    monotonic_cst: Any = None
    validation_fraction: float | None = 0.1
    n_iter_no_change: int | None = None
    tol: float = 0.0
    warm_start: bool = False
    verbose: int = 0
    random_state: Any = None
    n_jobs: int | None = None

    _rounds_parameter: ClassVar[str]
    _most_log_change: ClassVar[float]
    _takes_infinity: ClassVar[bool] = False
    _curve_names: ClassVar[tuple[str, ...]] = ("loss_curve_", "validation_loss_curve_")
    _callables_used_only_in_fit: ClassVar[tuple[str, ...]] = ("loss",)
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "subsample": (number("(0, 1]"),),
        "max_depth": (whole(1), NONE),
        "max_leaf_nodes": (whole(2), NONE),
        "l2_regularization": (number("[0, inf)"),),
        "tol": (number("[0, inf)"),),
        "warm_start": (BOOLEAN,),
        "verbose": VERBOSE,
        "random_state": RANDOM_STATE,
        "n_jobs": N_JOBS,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of what all splits gain."""
        check_is_fitted(self)
        gains = sum(
            (tree.impurity_decreases(self.n_features_in_) for tree in self._trees), np.zeros(self.n_features_in_)
        )
        return gains / (gains.sum() or 1)

    def _read_targets(self, y: Any) -> Labelled:
        raise NotImplementedError

    def _loss_and_link(self, examples: Examples) -> tuple[Loss, str]:
        raise NotImplementedError

    def _grower(self, split: Split, objective: Objective, steps: Steps) -> Grower:
        raise NotImplementedError

    def _judge(self, split: Split, objective: Objective) -> Judge:
        raise NotImplementedError

    def _begin(self, split: Split, objective: Objective) -> None:
        """Choose the raw prediction before any tree."""
        self._baseline = objective.best_constant()

    def _drafted(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Split]:
        """A copy to fit, so that a fit which fails or is interrupted leaves this model as it was."""
        self._check_parameters()
        self._refuse_lost_callables()
        name, labelled = type(self).__name__, self._read_targets(y)
        if (n_outputs := labelled[0].y.shape[1]) > 1:
            raise InputError(f"y should be a 1d array, but it has {n_outputs} columns. {name} learns one target.")
        warn_of_a_column_vector(y, labelled[0].y)
        carries_on, categorical = (
            self.warm_start and hasattr(self, "_trees"),
            getattr(self, "categorical_features", None),
        )
        examples = read_examples(
            name,
            X,
            labelled,
            sample_weight,
            getattr(self, "class_weight", None),
            self._schema if carries_on else None,
            categorical=None if isinstance(categorical, str) else categorical,
            takes_infinity=self._takes_infinity,
        )
        draft = copy(self)
        draft._forget_fit()
        if carries_on:
            self._check_warm_start(examples)
            draft._adopt(self._schema, self._classes, list(self._trees), {k: list(v) for k, v in self._curves.items()})
        else:
            draft._seed, draft._initial = int(check_random_state(self.random_state).randint(MOST_SEEDS)), None
            draft._adopt(examples.schema, examples.classes, [], {name: [] for name in self._curve_names})
        return draft, Split.of(examples, X)

    def _boost(self, split: Split, monitor: Callable[[int, Objective], Any] | None = None) -> None:
        """Add rounds to this draft until it has as many as were asked for, or should stop."""
        n_rounds = getattr(self, self._rounds_parameter)
        objective, steps = self._objective_and_steps(split)
        if not self._trees:
            self._begin(split, objective)
        objective.raw.T[:] = self._raw_of_split(split)
        judge, curves, offsets = self._judge(split, objective), self._curves, Losses(0.0, 0.0, 0.0, 0.0)
        if isinstance(objective.loss, UsersLoss) and self._trees:  # of such a loss only the changes are known
            training, held_out = curves["loss_curve_"][-1], (curves["validation_loss_curve_"] or [0.0])[-1]
            offsets = Losses(training, training, training, held_out)

        rounds = range(self._n_rounds, n_rounds)
        with closing(boost(self._grower(split, objective, steps), rounds, self._seed)) as course:
            for trees, losses in course:
                if self._trees and not trees:
                    continue
                self._trees += trees
                losses = Losses(*map(float.__add__, losses, offsets))
                curves["loss_curve_"].append(losses.training)
                if split.is_held_out is not None:
                    curves["validation_loss_curve_"].append(losses.held_out)
                should_stop = judge(losses)
                self._tell_of_round(losses, n_rounds)
                if monitor and trees:
                    self._publish()
                    should_stop |= bool(monitor(self._n_rounds - 1, objective))
                if should_stop:
                    break
        report_progress("Boosting", n_rounds, n_rounds)
        self._publish()

    def _objective_and_steps(self, split: Split) -> tuple[Objective, Steps]:
        examples = split.examples
        loss, self._link = self._loss_and_link(examples)
        self._refuse_beyond_limits(examples, loss)
        directions, l2 = examples.directions(self.monotonic_cst), float(self.l2_regularization)
        return (
            Objective(loss, examples.targets.y[:, 0], examples.weights, split.is_held_out, self.subsample),
            Steps.of(loss, float(self.learning_rate), self._most_log_change, l2, directions),
        )

    def _tell_of_round(self, losses: Losses, n_rounds: int) -> None:
        if 0 < (done := self._n_rounds) < n_rounds:
            report_progress("Boosting", done, n_rounds)
        if self.verbose and (self.verbose > 1 or done % 10 == 0):
            held_out = "" if np.isnan(losses.held_out) else f", validation loss {losses.held_out:.6g}"
            print(f"Round {done} of {n_rounds}: training loss {losses.training:.6g}{held_out}")

    def _loss_tolerance(self, first_loss: float) -> float:
        """A regressor's loss has the units of y. Where those are tiny, an absolute tolerance would stop it at once."""
        return self.tol if self._classes else self.tol * min(1.0, abs(first_loss))

    def _take_over(self, draft: "Boosting") -> None:
        self._forget_fit()
        self.__dict__.update(vars(draft))

    def _refuse_lost_callables(self) -> None:
        for name in self._callables_used_only_in_fit:
            if getattr(self, name) is True:
                raise InputError(f"A model file does not hold the function given as {name}. Set it again to fit.")

    def _refuse_beyond_limits(self, examples: Examples, loss: Loss) -> None:
        name, y = type(self).__name__, examples.targets.y
        if len(y) * loss.n_channels > MOST_RAW_PREDICTIONS:
            raise InputError(f"{name} takes at most {MOST_RAW_PREDICTIONS:,} rows times classes. Use a forest.")
        if max(y.max(), -y.min()) > MOST_MAGNITUDE:
            raise InputError(
                f"y reaches {np.abs(y).max():g}, and the limit of {name} is {MOST_MAGNITUDE:g}. Rescale it."
            )
        if examples.weights is not None and not 1 / MOST_MAGNITUDE <= examples.weights.max() <= MOST_MAGNITUDE:
            raise InputError(
                f"The largest weight, {examples.weights.max():g}, is beyond what {name} can hold. Rescale them."
            )

    def _check_warm_start(self, examples: Examples) -> None:
        if (asked := getattr(self, self._rounds_parameter)) < self._n_rounds:
            raise InputError(
                f"With warm_start, {self._rounds_parameter}={asked} must be larger than or equal to the "
                f"{self._n_rounds} rounds done."
            )
        if not all(map(np.array_equal, examples.classes, self._classes)):
            raise InputError("With warm_start, y must have the same classes as before.")
        if self._loss_and_link(examples)[1] != self._link:
            raise InputError("With warm_start, the loss must read the raw prediction as the earlier one did.")

    def _adopt(self, schema: Schema, classes: list[np.ndarray], trees: list[Tree], curves: Curves) -> None:
        self._adopt_schema(schema)
        self._classes, self._trees, self._curves = classes, trees, curves
        self.n_trees_per_iteration_ = len(classes[0]) if classes and len(classes[0]) > 2 else 1
        if classes:
            self.classes_, self.n_classes_ = classes[0], len(classes[0])

    def _publish(self) -> None:
        """Make the trees and curves so far those that users see."""
        self._all_trees = Predictor(self._trees[:])
        self.__dict__.update({name: np.array(curve, np.float64) for name, curve in self._curves.items()})

    @property
    def _n_rounds(self) -> int:
        return len(self._trees) // self.n_trees_per_iteration_

    def _predictor(self) -> Predictor:
        return self._all_trees

    def _start(self, X: Any) -> Floats:
        """The raw prediction before any tree, for all rows or for each."""
        return self._baseline

    def _raw(self, X: Any) -> Floats:
        """As (rows, channels)."""
        encoded = self._encode(X)
        return self._all_trees.sums(encoded, self._start(X), self.n_jobs)

    def _raw_of_split(self, split: Split) -> Floats:
        start = (
            self._baseline
            if self._initial is None
            else self._start(split.users_table(np.arange(split.examples.X.shape[0])))
        )
        return self._all_trees.sums(split.examples.by_rows(), start, self.n_jobs) if self._trees else start

    def _staged_raw(self, X: Any) -> Iterator[Floats]:
        encoded = self._encode(X)
        yield from self._all_trees.staged_sums(encoded, self._start(X), self.n_jobs)

    def _fitted_state(self) -> dict[str, Any]:
        self._check_parameters()  # or the file could not be loaded
        return {
            "schema": self._schema.to_state(),
            "classes": self._classes,
            "link": self._link,
            "baseline": self._baseline,
            "initial": self._initial,
            "trees": pack_trees(self._trees),
            "seed": self._seed,
            "curves": {name: np.array(curve, np.float64) for name, curve in self._curves.items()},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        classes, schema, baseline = state["classes"], Schema.from_state(state["schema"]), state["baseline"]
        if not are_classes(classes) or len(classes) != hasattr(self, "predict_proba"):
            raise ValueError("the classes are not a list of labels")
        curves = {name: state["curves"][name].astype(np.float64).ravel().tolist() for name in self._curve_names}
        self._adopt(schema, classes, [], curves)
        n_channels = self.n_trees_per_iteration_
        links = (SOFTMAX,) if n_channels > 1 else TWO_CLASS_LINKS if classes else REGRESSION_LINKS
        if state["link"] not in links or baseline.shape != (n_channels,) or baseline.dtype != np.float64:
            raise ValueError("the baseline or its link does not fit the classes")
        if not whole(0, MOST_SEEDS).allows(state["seed"]) or not isinstance(state["initial"], Estimator | None):
            raise ValueError("the seed or the initial estimator is not one")
        self._trees = trees = unpack_trees(state["trees"], schema.n_levels, n_channels)
        if len(trees) % n_channels or not all(tree.has_leaf_values(at % n_channels) for at, tree in enumerate(trees)):
            raise ValueError("the trees are not whole rounds with one number in each leaf")
        self._link, self._baseline, self._seed, self._initial = state["link"], baseline, state["seed"], state["initial"]
        self._publish()
