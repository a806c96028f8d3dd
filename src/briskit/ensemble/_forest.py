"""Random forests and extremely randomised trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.quantiles import LeafMembers
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, Choice, one_of
from briskit.ensemble._bagged_trees import Forest
from briskit.ensemble._shared_forests import FORESTS
from briskit.tree._base import Classifies, Regresses
from briskit.tree._cart import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor
from briskit.tree._examples import Examples


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestClassifier(Classifies, Forest):
    criterion: str = "gini"
    max_features: int | float | str | None = "sqrt"
    class_weight: Any = None

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **Forest._choices,
        "criterion": Classifies.CRITERIA,
        "class_weight": (one_of("balanced_subsample"), *DecisionTreeClassifier._choices["class_weight"]),
    }

    def _keep_out_of_bag_values(self, values: NDArray[np.float64]) -> None:
        shares = np.zeros((len(values), max(map(len, self._classes)), self.n_outputs_))
        for output, own in enumerate(self._by_output(values)):
            shares[:, : own.shape[1], output] = own
        self.oob_decision_function_ = shares[..., 0] if self.n_outputs_ == 1 else shares

    def _score_out_of_bag(self, y: np.ndarray, values: NDArray[np.float64]) -> float:
        found = np.column_stack([shares.argmax(axis=1) for shares in self._by_output(values)])
        if not callable(self.oob_score):
            return float((found == y).all(axis=1).mean())
        return self.oob_score(y[:, 0], found[:, 0]) if self.n_outputs_ == 1 else self.oob_score(y, found)


@dataclass(eq=False, repr=False, kw_only=True)
class _ForestRegressor(Regresses, Forest):
    criterion: str = "squared_error"
    max_features: int | float | str | None = 1.0
    keep_targets: bool = False

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **Forest._choices,
        "criterion": Regresses.CRITERIA,
        "keep_targets": (BOOLEAN,),
    }

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> NDArray[np.float64]:
        """Quantiles of the target for each row, as (rows, quantiles) or (rows, outputs, quantiles).

        One quantile given as a plain number drops the last axis. The forest must be fitted with `keep_targets=True`.
        """
        X, levels = self._encode(X), np.asarray(quantiles, np.float64)
        if (members := self._current_leaf_members()) is None:
            raise InputError("predict_quantiles needs the training targets. Fit the forest with keep_targets=True.")
        if levels.ndim > 1 or not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"quantiles must be numbers from 0 to 1, such as [0.05, 0.5, 0.95]. Got {quantiles!r}.")
        found = self._answers(members.quantiles(X, levels.ravel(), self.n_jobs))
        return found if levels.ndim else found[..., 0]

    def _after_fit(self, examples: Examples) -> None:
        self._leaf_members: LeafMembers | None = None
        if self.keep_targets:
            X = examples.by_rows()
            weights = np.ones(X.shape[0]) if examples.weights is None else examples.weights
            predictor = self._predictor()
            self._leaf_members = LeafMembers(examples.targets.y, weights, predictor.leaves(X, self.n_jobs), predictor)

    def _current_leaf_members(self) -> LeafMembers | None:
        """None also if `estimators_` has been edited since the fit."""
        members = self._leaf_members
        return members if members and members.predictor.trees == self._predictor().trees else None

    def _keep_out_of_bag_values(self, values: NDArray[np.float64]) -> None:
        self.oob_prediction_ = self._answers(values)

    def _score_out_of_bag(self, y: np.ndarray, values: NDArray[np.float64]) -> float:
        from sklearn.metrics import r2_score  # slow to import

        return (self.oob_score if callable(self.oob_score) else r2_score)(self._answers(y), self._answers(values))

    def _fitted_state(self) -> dict[str, Any]:
        members = self._current_leaf_members()
        return super()._fitted_state() | {"leaf_members": members and members.state()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        members = state["leaf_members"]
        self._leaf_members = None if members is None else LeafMembers.restore(members, self._predictor())


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestClassifier(_ForestClassifier):
    """Classification trees on bootstrap samples, each node choosing among a few random columns.

    Text categories and gaps are taken as they are. A large node cuts between at most 256 buckets of its own range of
    ranks; small nodes are exact.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree draws its rows with replacement, with chances in proportion to their weights.
    max_samples : int, float or None
        The draws for each tree: a count, or a share of the total weight. None is one for each row.
    class_weight : dict, list of dicts, {"balanced", "balanced_subsample"} or None
        Multiplies each row's weight. "balanced_subsample" balances each tree's own sample.
    oob_score : bool or callable
        Score each row by the trees that did not draw it: by accuracy, or by `oob_score(y_true, y_predicted)`.
        As in scikit-learn, those are positions in `classes_`.
    oob_importances : bool
        Measure how much shuffling each column raises each tree's error on the rows that it did not draw.
    n_jobs : int or None
        At most this many threads. None is every core. The result does not depend on it.
    verbose : int
        Print progress to standard error.
    warm_start : bool
        Keep the trees already grown, and add to them. The columns, categories and classes stay those of the first fit.

    The other parameters are those of `briskit.tree.DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_, estimators_samples_ : list
        The trees, and the rows that each drew.
    oob_score_, oob_decision_function_
        With `oob_score`. A row that every tree drew is NaN, and not scored.
    oob_importances_, oob_importances_std_ : array of shape (columns,)
        With `oob_importances`: the mean and the standard deviation over the trees.
    estimator_, classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, feature_importances_
        As in scikit-learn.

    References
    ----------
    L. Breiman, "Random Forests", Machine Learning 45, 2001.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(*load_iris(return_X_y=True))
    >>> forest.oob_score_ > 0.9
    True
    """

    _sharing = FORESTS

    _member = DecisionTreeClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class RandomForestRegressor(_ForestRegressor):
    """Regression trees on bootstrap samples, which take text categories and gaps as they are.

    Parameters
    ----------
    keep_targets : bool
        Keep each training row's target and leaves, in the model and in its file, for `predict_quantiles`.

    The other parameters are those of `RandomForestClassifier` and `briskit.tree.DecisionTreeRegressor`. `oob_score`
    gives R² and `oob_prediction_`; `oob_importances` measures the mean squared error.

    References
    ----------
    L. Breiman, "Random Forests", Machine Learning 45, 2001.
    N. Meinshausen, "Quantile Regression Forests", Journal of Machine Learning Research 7, 2006.

    Examples
    --------
    >>> from briskit.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> forest = RandomForestRegressor(min_samples_leaf=5, keep_targets=True, random_state=0).fit(X, y)
    >>> forest.predict_quantiles(X[:3], [0.1, 0.9]).shape
    (3, 2)
    """

    _sharing = FORESTS

    _member = DecisionTreeRegressor


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesClassifier(_ForestClassifier):
    """A `RandomForestClassifier` whose nodes try one random cut in each column, by default on all rows.

    References
    ----------
    P. Geurts, D. Ernst and L. Wehenkel, "Extremely Randomized Trees", Machine Learning 63, 2006.

    Examples
    --------
    >>> ExtraTreesClassifier(random_state=0).fit([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[7]])
    array(['high'], dtype='<U4')
    """

    _sharing = FORESTS

    bootstrap: bool = False

    _member = ExtraTreeClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreesRegressor(_ForestRegressor):
    """A `RandomForestRegressor` whose nodes try one random cut in each column, by default on all rows.

    References
    ----------
    P. Geurts, D. Ernst and L. Wehenkel, "Extremely Randomized Trees", Machine Learning 63, 2006.

    Examples
    --------
    >>> ExtraTreesRegressor(random_state=0).fit([[0], [1], [2]], [5, 7, 9]).predict([[1]]).tolist()
    [7.0]
    """

    _sharing = FORESTS

    bootstrap: bool = False

    _member = ExtraTreeRegressor
