"""Gradient boosting on bins."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from briskit._engines.boosting.binned import BinnedGrower, BinnedRecipe
from briskit._engines.boosting.formulas import HELD_OUT
from briskit._engines.boosting.leaves import Steps
from briskit._engines.boosting.losses import Floats
from briskit._engines.boosting.objective import Losses, Objective
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, NONE, Choice, instance_of, number, one_of, whole
from briskit._runtime import count_threads
from briskit._table import count_rows
from briskit.ensemble._boosted_answers import FUNCTION, BoostsClasses, BoostsNumbers
from briskit.ensemble._boosting import Boosting, Judge
from briskit.ensemble._shared_boosting import BINNED
from briskit.ensemble._validation import Split
from briskit.tree._examples import read_examples

_ROWS_WORTH_STOPPING = 10_000  # for early_stopping="auto"
_MOST_SCORED_TRAINING_ROWS = 10_000
_COLUMNS_ON_A_PATH = {"no_interactions": 1, "pairwise": 2}
_LIST = Choice("a list", lambda value: not isinstance(value, str) and isinstance(value, Collection))


def _names_a_scorer(value: Any) -> bool:
    from sklearn.metrics import get_scorer_names  # slow to import

    return isinstance(value, str) and value in get_scorer_names()


@dataclass(eq=False, repr=False, kw_only=True)
class BinnedBoosting(Boosting):
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    min_samples_leaf: int = 20
    max_features: float = 1.0
    max_bins: int = 255
    categorical_features: Any = "from_dtype"
    interaction_cst: Any = None
    early_stopping: bool | str = "auto"
    scoring: Any = "loss"
    n_iter_no_change: int = 10
    tol: float = 1e-7

    _callables_used_only_in_fit: ClassVar[tuple[str, ...]] = ("loss", "scoring")
    _rounds_parameter: ClassVar[str] = "max_iter"
    _takes_infinity: ClassVar[bool] = True
    _most_log_change: ClassVar[float] = 1.0  # gave the best held-out loss with many or rare classes
    _curve_names: ClassVar[tuple[str, ...]] = (*Boosting._curve_names, "train_score_", "validation_score_")
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **Boosting._choices,
        "learning_rate": (number("(0, inf)"),),
        "max_iter": (whole(1),),
        "min_samples_leaf": (whole(1),),
        "max_features": (number("(0, 1]", ints=False),),
        "max_bins": (whole(2, 255),),
        "categorical_features": (one_of("from_dtype"), _LIST, NONE),
        "interaction_cst": (one_of(*_COLUMNS_ON_A_PATH), _LIST, NONE),
        "early_stopping": (one_of("auto"), BOOLEAN),
        "scoring": (one_of("loss"), FUNCTION, NONE, Choice("the name of a scorer", _names_a_scorer)),
        "validation_fraction": (number("(0, 1)", ints=False), whole(1), NONE),
        "n_iter_no_change": (whole(1),),
    }

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boost on a table, which may hold text categories and gaps, or on a sparse matrix.

        Early stopping watches `X_val` and `y_val` if they are given, and otherwise holds out some rows of `X`.
        """
        draft, split = self._drafted(X, y, sample_weight)
        is_given = X_val is not None or y_val is not None
        is_large = split.examples.X.shape[0] > _ROWS_WORTH_STOPPING
        draft.do_early_stopping_ = is_given or is_large if self.early_stopping == "auto" else bool(self.early_stopping)
        if is_given:
            if X_val is None or y_val is None or not draft.do_early_stopping_:
                raise InputError("X_val and y_val are for early stopping. Give both, and leave early_stopping on.")
            labelled = self._read_targets(y_val)
            if labelled[0].y.shape[1] > 1:
                raise InputError("y_val should be a 1d array, like y.")
            given = read_examples(type(self).__name__, X_val, labelled, sample_weight_val, None, draft._schema)
            split.add_held_out(given, X_val)
        elif draft.do_early_stopping_ and self.validation_fraction is not None:
            split.hold_out(self.validation_fraction, draft._seed)
        draft._boost(split)
        self._take_over(draft)
        return self

    @property
    def n_iter_(self) -> int:
        """The number of rounds done."""
        check_is_fitted(self)
        return self._n_rounds

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which columns are categories, or None if none is."""
        check_is_fitted(self)
        return self._schema.n_levels > 0 if self._schema.n_levels.any() else None

    def _grower(self, split: Split, objective: Objective, steps: Steps) -> BinnedGrower:
        is_named = isinstance(self.interaction_cst, str)
        recipe = BinnedRecipe(
            max_bins=int(self.max_bins),
            max_leaves=self.max_leaf_nodes,
            max_depth=self.max_depth,
            min_leaf_rows=int(self.min_samples_leaf),
            share_to_try=float(self.max_features),
            most_columns_on_a_path=_COLUMNS_ON_A_PATH[self.interaction_cst] if is_named else None,
            allowed_sets=None if is_named or self.interaction_cst is None else self._allowed_sets(),
        )
        n_threads = count_threads(self.n_jobs)
        return BinnedGrower(
            split.give_up_table(), self._schema.n_levels, objective, recipe, steps, self._seed, n_threads
        )

    def _allowed_sets(self) -> NDArray[np.bool_]:
        """As (sets, columns). The columns that no set lists form one more."""
        names = [] if self._schema.names is None else self._schema.names.tolist()
        position_of = {name: position for position, name in enumerate(names)}
        sets = np.zeros((len(self.interaction_cst) + 1, self.n_features_in_), np.bool_)
        for members, listed in zip(sets, self.interaction_cst, strict=False):
            if not _LIST.allows(listed):
                raise InputError(f"interaction_cst must be a list of lists of columns, but it holds {listed!r}.")
            for column in listed:
                position = position_of.get(column) if isinstance(column, str) else column
                if not (isinstance(position, Integral) and 0 <= int(position) < len(members)):
                    raise InputError(f"interaction_cst holds {column!r}, which is not a column's name or position.")
                members[int(position)] = True
        sets[-1] = ~sets.any(axis=0)
        return sets

    def _judge(self, split: Split, objective: Objective) -> Judge:
        """Stop once none of the last `n_iter_no_change` scores is better by `tol` than the one before them."""
        if not self.do_early_stopping_:
            return lambda losses: False
        is_held_out, by_loss = objective.roles == HELD_OUT, isinstance(self.scoring, str) and self.scoring == "loss"
        has_held_out = bool(is_held_out.any())
        training, validation = self._curves["train_score_"], self._curves["validation_score_"]
        if not by_loss:
            rows = np.flatnonzero(~is_held_out)
            rows = np.sort(np.random.default_rng(self._seed).permutation(rows)[:_MOST_SCORED_TRAINING_ROWS])
            score_training = self._scorer(split, objective, rows)
            score_held_out = self._scorer(split, objective, np.flatnonzero(is_held_out)) if has_held_out else float

        def judge(losses: Losses) -> bool:
            training.append(-losses.training if by_loss else score_training())
            if has_held_out:
                validation.append(-losses.held_out if by_loss else score_held_out())
            scores, patience = validation if has_held_out else training, self.n_iter_no_change
            tolerance = self._loss_tolerance(scores[0]) if by_loss else self.tol
            return len(scores) > patience and all(s <= scores[-patience - 1] + tolerance for s in scores[-patience:])

        return judge

    def _scorer(self, split: Split, objective: Objective, rows: NDArray[np.intp]) -> Callable[[], float]:
        """Scores these rows by a stand-in for this model, which knows their raw predictions already."""
        from sklearn.metrics import check_scoring  # slow to import

        scorer, X, y = check_scoring(self, self.scoring), split.users_table(rows), split.examples.targets.y[rows, 0]
        y = self.classes_[y] if self._classes else y
        weights = {} if objective.weights is None else {"sample_weight": objective.weights[rows]}

        def score() -> float:
            self._publish()
            stand_in = copy(self)

            def raw_of(table: Any) -> Floats:
                if table is X:
                    return np.ascontiguousarray(objective.raw.T[rows])
                return self._raw(table) if self._trees else np.tile(self._baseline, (count_rows(table), 1))

            stand_in.__dict__["_raw"] = raw_of
            return float(scorer(stand_in, X, y, **weights))

        return score

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {"do_early_stopping": self.do_early_stopping_}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self.do_early_stopping_ = bool(state["do_early_stopping"])


@dataclass(eq=False, repr=False)
class _LogLoss:
    loss: Any = "log_loss"  # the one parameter that may be given by position


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingClassifier(BoostsClasses, _LogLoss, BinnedBoosting):
    """Gradient-boosted trees on binned columns, which take text categories and gaps as they are.

    Each round grows one tree, or one for each of three or more classes, always splitting the leaf that gains most.

    Parameters
    ----------
    loss : "log_loss" or callable
        `loss(y, raw_prediction)` returns the gradient and the hessian of a loss of your own. `y` holds positions in
        `classes_`, and the raw prediction is `decision_function`. Weights are applied afterwards.
    learning_rate : float
        The share of each tree's step that is taken.
    max_iter : int
        The most rounds.
    max_leaf_nodes, max_depth : int or None
        Limits on a tree's size.
    min_samples_leaf : int
        The fewest rows in a leaf.
    l2_regularization : float
        Added to each leaf's sum of hessians, which shortens the steps of small leaves.
    subsample, max_features : float
        The share of the rows that each round draws, and of the columns that each node draws.
    max_bins : int
        The most bins of a numeric column, up to 255. Gaps have one more.
    categorical_features : "from_dtype", list or None
        Numeric columns to treat as categories: positions, names or a mask. Text and categorical columns always are.
    monotonic_cst : array or dict of -1, 0 and 1, or None
        For each column, whether the probability of the second of two classes must fall or rise with it.
    interaction_cst : "pairwise", "no_interactions", list of lists or None
        Sets of columns, by position or name. The splits above any leaf use columns of one set only.
    early_stopping : "auto" or bool
        "auto" turns it on for more than 10,000 rows, or when `fit` is given `X_val`.
    scoring : "loss", str, callable or None
        What early stopping watches: the loss, a scorer or its name, or `score`.
    validation_fraction : float, int or None
        The share or number of rows held out for early stopping. None watches the training rows.
    n_iter_no_change, tol : int, float
        Stop when so many rounds have not improved the score by this much.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight.
    warm_start : bool
        Keep the rounds already done, and add to them.
    verbose : int
        Print the losses at every tenth round, or from 2 up at every round.
    random_state : int, RandomState or None
        Draws the held-out rows, the subsamples, and the 200,000 rows that a larger table's bins are chosen from.
    n_jobs : int or None
        At most this many threads. None is every core. The result does not depend on it.

    Attributes
    ----------
    loss_curve_, validation_loss_curve_ : array of shape (n_iter_ + 1,)
        The mean loss of the training and of the held-out rows, at the start and after each round. The second is empty
        if no rows are held out. For a loss of your own they start at zero, and are worked out from its gradient.
    feature_importances_ : array of shape (columns,)
        Each column's share of what all splits gain.
    classes_, n_iter_, n_trees_per_iteration_, do_early_stopping_, train_score_, validation_score_, is_categorical_
        As in scikit-learn.

    References
    ----------
    J. Friedman, "Greedy Function Approximation: A Gradient Boosting Machine", Annals of Statistics 29, 2001.
    G. Ke and others, "LightGBM: A Highly Efficient Gradient Boosting Decision Tree", NeurIPS, 2017.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = HistGradientBoostingClassifier(max_iter=20).fit(X, y)
    >>> model.predict(X[[0, 50, 100]]).tolist(), len(model.loss_curve_)
    ([0, 1, 2], 21)
    """

    _sharing = BINNED

    class_weight: Any = None

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **BinnedBoosting._choices,
        "loss": (one_of("log_loss"), FUNCTION),
        "class_weight": (instance_of("a dict", dict), one_of("balanced"), NONE),
    }


@dataclass(eq=False, repr=False)
class _SquaredError:
    loss: Any = "squared_error"


@dataclass(eq=False, repr=False, kw_only=True)
class HistGradientBoostingRegressor(BoostsNumbers, _SquaredError, BinnedBoosting):
    """Gradient-boosted regression trees on binned columns, which take text categories and gaps as they are.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "quantile", "poisson", "gamma"} or callable
        The last two predict e to the power of the raw prediction. `loss(y, raw_prediction)` returns the gradient and
        the hessian of a loss of your own; `predict` then gives the raw prediction.
    quantile : float or None
        The quantile that `loss="quantile"` predicts.

    The other parameters and the attributes are those of `HistGradientBoostingClassifier`, less what concerns classes.

    Examples
    --------
    >>> import numpy as np
    >>> def log_cosh(y, raw):
    ...     slope = np.tanh(raw - y)
    ...     return slope, 1 - slope**2
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> HistGradientBoostingRegressor(log_cosh).fit(X, X[:, 0] > 0.5).predict([[0.1], [0.9]]).round(2).tolist()
    [0.0, 1.0]
    """

    _sharing = BINNED

    quantile: float | None = None

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **BinnedBoosting._choices,
        "loss": (one_of("squared_error", "absolute_error", "quantile", "poisson", "gamma"), FUNCTION),
        "quantile": (number("(0, 1)"), NONE),
    }

    def _quantile(self) -> float:
        if self.quantile is None:
            raise InputError("loss='quantile' needs quantile, a number between 0 and 1.")
        return float(self.quantile)
