"""Gradient boosting with exact regression trees."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from briskit._engines.boosting.exact import ExactGrower
from briskit._engines.boosting.formulas import HELD_OUT
from briskit._engines.boosting.leaves import Steps
from briskit._engines.boosting.losses import Floats
from briskit._engines.boosting.objective import Losses, Objective
from briskit._errors import InputError
from briskit._estimator import MemberSequence
from briskit._parameters import NONE, Choice, number, one_of, whole
from briskit._runtime import count_threads
from briskit.ensemble._boosted_answers import FUNCTION, BoostsClasses, BoostsNumbers
from briskit.ensemble._boosting import Boosting, Judge
from briskit.ensemble._shared_boosting import EXACT
from briskit.ensemble._validation import Split
from briskit.tree._base import TreeModel
from briskit.tree._cart import DecisionTreeRegressor


@dataclass(eq=False, repr=False, kw_only=True)
class ExactBoosting(Boosting, MemberSequence):
    n_estimators: int = 100
    criterion: str = "deprecated"
    max_depth: int | None = 3
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    max_features: int | float | str | None = None
    ccp_alpha: float = 0.0
    init: Any = None
    validation_fraction: float = 0.1
    tol: float = 1e-4

    _rounds_parameter: ClassVar[str] = "n_estimators"
    _most_log_change: ClassVar[float] = 4.0  # seldom reached, so that ordinary fits are scikit-learn's
    _curve_names: ClassVar[tuple[str, ...]] = (
        *Boosting._curve_names,
        "train_score_",
        "oob_scores_",
        "oob_improvement_",
        "_learning_rates",
    )
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **TreeModel._choices,
        **Boosting._choices,
        "learning_rate": (number("[0, inf)"),),
        "n_estimators": (whole(1),),
        "criterion": (one_of("deprecated", "friedman_mse", "squared_error"),),
        "init": (one_of("zero"), Choice("an estimator", lambda value: hasattr(value, "fit")), NONE),
        "validation_fraction": (number("(0, 1)"),),
        "n_iter_no_change": (whole(1), NONE),
    }
    __metadata_request__fit: ClassVar[Mapping[str, str]] = {"monitor": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, monitor: Callable[..., Any] | None = None) -> Self:
        """Boost on a table, which may hold text categories and gaps, or on a sparse matrix.

        After each round, `monitor(round, model so far, {"raw_predictions": ...})` may return True to stop.
        """
        draft, split = self._drafted(X, y, sample_weight)
        if self.n_iter_no_change is not None:
            split.hold_out(self.validation_fraction, draft._seed)
        draft._boost(
            split, monitor and (lambda at, objective: monitor(at, draft, {"raw_predictions": objective.raw.T.copy()}))
        )
        self._take_over(draft)
        return self

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row ends in, as (rows, rounds), or for a classifier (rows, rounds, trees)."""
        X = self._encode(X)
        leaves = self._all_trees.leaves(X, self.n_jobs).astype(np.intp)
        return leaves.reshape(len(leaves), self._n_rounds, -1) if self._classes else leaves

    @property
    def init_(self) -> Any:
        """What gives the prediction before any tree."""
        from sklearn.dummy import DummyClassifier, DummyRegressor  # slow to import

        check_is_fitted(self)
        if self._initial is not None or isinstance(self.init, str):
            return self.init if self._initial is None else self._initial
        if not self._classes:
            return DummyRegressor(strategy="constant", constant=self._baseline[0]).fit([[0]], self._baseline)
        shares = self._probabilities(self._baseline[None].copy())[0]
        return DummyClassifier().fit(shares[:, None], np.arange(len(shares)), shares)

    @cached_property
    def estimators_(self) -> NDArray[np.object_]:
        """The trees, before the learning rate, as (rounds, trees in a round). Changing them changes no prediction."""
        check_is_fitted(self)
        fitted, members = self._member(), np.empty(len(self._trees), object)
        fitted._adopt(self._schema, [], 1)
        for at, tree in enumerate(self._trees):
            rate = self._curves["_learning_rates"][at // self.n_trees_per_iteration_]
            members[at] = copy(fitted)
            members[at]._adopt_tree(tree.with_leaf_values(tree.values / (rate or 1), 0, 1))
        return members.reshape(self._n_rounds, -1)

    def _member(self) -> DecisionTreeRegressor:
        names = [field.name for field in fields(TreeModel) if field.name != "criterion"]
        return DecisionTreeRegressor(**{name: getattr(self, name) for name in names})

    def _grower(self, split: Split, objective: Objective, steps: Steps) -> ExactGrower:
        recipe = self._member()._recipe(split.examples, random_cuts=False, exact=True)
        return ExactGrower(
            split.examples.X, self._schema.n_levels, objective, recipe, steps, count_threads(self.n_jobs)
        )

    def _begin(self, split: Split, objective: Objective) -> None:
        self._baseline = objective.best_constant() if self.init is None else np.zeros(self.n_trees_per_iteration_)
        if hasattr(self.init, "fit"):
            if not hasattr(self.init, method := "predict_proba" if self._classes else "predict"):
                raise InputError(f"The estimator given as init needs a {method} method.")
            if objective.weights is not None and not has_fit_parameter(self.init, "sample_weight"):
                raise InputError(f"The initial estimator {type(self.init).__name__} does not support sample weights.")
            rows = np.flatnonzero(objective.roles != HELD_OUT)
            weights = {} if objective.weights is None else {"sample_weight": objective.weights[rows]}
            self._initial = clone(self.init, safe=False)
            self._initial.fit(split.users_table(rows), split.examples.targets.y[rows, 0], **weights)

    def _start(self, X: Any) -> Floats:
        if self._initial is None:
            return self._baseline
        raw = self._raw_of_answers(self._initial, X)
        if raw.shape[1] != self.n_trees_per_iteration_:
            raise InputError("The estimator given as init does not know every class. Give each class some weight.")
        return raw

    def _judge(self, split: Split, objective: Objective) -> Judge:
        """Stop when the held-out loss is not better by `tol` than any of the `n_iter_no_change` before it."""
        curves, patience = self._curves, self.n_iter_no_change
        factor = 2 if self.loss in ("squared_error", "log_loss") and self.n_trees_per_iteration_ == 1 else 1
        out_of_bag = curves["oob_scores_"][-1:]
        held_out: list[float] = []  # a warm start may have other rows, so it is judged afresh

        def judge(losses: Losses) -> bool:
            out_of_bag.append(factor * losses.out_of_bag)
            if not self._trees:
                return False
            curves["train_score_"].append(factor * losses.in_bag)
            curves["_learning_rates"].append(self.learning_rate)
            if self.subsample < 1 or curves["oob_scores_"]:
                for name, value in (
                    ("oob_scores_", out_of_bag[-1]),
                    ("oob_improvement_", out_of_bag[-2:][0] - out_of_bag[-1]),
                ):
                    curves[name] += [0.0] * (self._n_rounds - 1 - len(curves[name]))  # for rounds with no subsample
                    curves[name].append(value if self.subsample < 1 else 0.0)
            held_out.append(losses.held_out)
            if patience is None or len(held_out) <= patience:
                return False
            improvement = factor * (max(held_out[-patience - 1 : -1]) - held_out[-1])
            return improvement <= self._loss_tolerance(curves["validation_loss_curve_"][0])

        return judge

    def _publish(self) -> None:
        super()._publish()
        self.__dict__.pop("estimators_", None)
        self.n_estimators_, self.max_features_ = self._n_rounds, self._member()._columns_to_try(self.n_features_in_)
        if self._curves["oob_scores_"]:
            self.oob_score_ = self._curves["oob_scores_"][-1]
        else:
            del self.oob_scores_, self.oob_improvement_

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if len(self._curves["_learning_rates"]) != self._n_rounds:
            raise ValueError("the learning rates do not fit the rounds")


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingClassifier(BoostsClasses, ExactBoosting):
    """Gradient boosting with exact trees, which take text categories and gaps as they are.

    Each tree is fitted to the negative gradient by least squares, and each leaf then takes one Newton step. Past a few
    thousand rows, `HistGradientBoostingClassifier` is as good and several times faster.

    Parameters
    ----------
    loss : {"log_loss", "exponential"} or callable
        "exponential", for two classes, is AdaBoost's loss. A callable is as in `HistGradientBoostingClassifier`.
    learning_rate : float
        The share of each tree's step that is taken.
    n_estimators : int
        The most rounds.
    subsample : float
        The share of the rows that each round draws.
    l2_regularization : float
        Added to each leaf's sum of hessians, which shortens the steps of small leaves.
    init : estimator, "zero" or None
        Gives the prediction before any tree. None is the best constant.
    n_iter_no_change, tol, validation_fraction : int or None, float, float
        Hold out this share of the rows, and stop when so many rounds have not lowered their loss by `tol`.
    criterion : {"friedman_mse", "squared_error"}
        Both pick the same splits.

    The limits on a tree and `monotonic_cst` are those of `briskit.tree.DecisionTreeRegressor`. `warm_start`, `verbose`,
    `random_state` and `n_jobs` are those of `HistGradientBoostingClassifier`.

    Attributes
    ----------
    loss_curve_, validation_loss_curve_
        As in `HistGradientBoostingClassifier`.
    estimators_, init_, n_estimators_, train_score_, oob_scores_, oob_score_, oob_improvement_, feature_importances_
        As in scikit-learn.

    References
    ----------
    J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics 29, 2001.
    J. Friedman, "Stochastic Gradient Boosting", Computational Statistics and Data Analysis 38, 2002.

    Examples
    --------
    >>> GradientBoostingClassifier().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]]).tolist()
    ['high']
    """

    _sharing = EXACT

    loss: Any = "log_loss"

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **ExactBoosting._choices,
        "loss": (one_of("log_loss", "exponential"), FUNCTION),
    }


@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingRegressor(BoostsNumbers, ExactBoosting):
    """Gradient boosting with exact regression trees, which take text categories and gaps as they are.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "huber", "quantile"} or callable
        A callable is as in `HistGradientBoostingRegressor`.
    alpha : float
        The quantile that "quantile" predicts, or the quantile of the residuals at which "huber" turns linear.

    The other parameters and the attributes are those of `GradientBoostingClassifier`, less what concerns classes.

    Examples
    --------
    >>> GradientBoostingRegressor().fit([[1], [2], [8], [9]], [10, 12, 30, 34]).predict([[2]]).round(2).tolist()
    [12.0]
    """

    _sharing = EXACT

    loss: Any = "squared_error"
    alpha: float = 0.9

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **ExactBoosting._choices,
        "loss": (one_of("squared_error", "absolute_error", "huber", "quantile"), FUNCTION),
        "alpha": (number("(0, 1)"),),
    }

    def _quantile(self) -> float:
        return float(self.alpha)
