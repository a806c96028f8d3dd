"""Fitting a forest: many trees, each on its own sample of the rows, whose predictions are averaged."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from briskit._engines.trees import out_of_bag
from briskit._engines.trees.grower import grow_forest
from briskit._engines.trees.packing import pack_trees, unpack_trees
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.tree import Tree
from briskit._errors import InputError
from briskit._estimator import MemberSequence
from briskit._members.running import printing_progress
from briskit._parameters import BOOLEAN, CALLABLE, N_JOBS, NONE, VERBOSE, Choice, number, whole
from briskit._runtime import count_threads
from briskit._table import class_weights_by_row
from briskit._table.targets import warn_of_a_column_vector
from briskit.ensemble._sampling import Sampling
from briskit.tree._base import TreeModel
from briskit.tree._cart import MOST_SEEDS, SingleTree
from briskit.tree._examples import Examples

_OUT_OF_BAG_RESULTS = (
    "oob_score_",
    "oob_prediction_",
    "oob_decision_function_",
    "oob_importances_",
    "oob_importances_std_",
)


class Grown(NamedTuple):
    everything: Examples
    examples: Examples  # those with weight
    sampling: Sampling
    trees: list[Tree]
    seeds: list[int]


@dataclass(eq=False, repr=False)
class _Size:
    n_estimators: int = 100  # the one parameter that may be given by position


@dataclass(eq=False, repr=False, kw_only=True)
class Forest(TreeModel, _Size, MemberSequence):
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    oob_importances: bool = False
    n_jobs: int | None = None
    verbose: int = 0
    warm_start: bool = False

    _member: ClassVar[type[SingleTree]]
    _callables_used_only_in_fit: ClassVar[tuple[str, ...]] = ("oob_score",)
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **TreeModel._choices,
        "n_estimators": (whole(1),),
        "bootstrap": (BOOLEAN,),
        "max_samples": (whole(1), number("(0, inf)", ints=False), NONE),
        "oob_score": (BOOLEAN, CALLABLE),
        "oob_importances": (BOOLEAN,),
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
        "warm_start": (BOOLEAN,),
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on a table, which may hold text categories and gaps, or on a sparse matrix."""
        members = list(getattr(self, "estimators_", [])) if self.warm_start else []
        return self._adopt_grown(members, self._grow(X, y, sample_weight, len(members), is_warm=bool(members)))

    def _adopt_grown(self, members: list[SingleTree], grown: Grown) -> Self:
        everything, examples, sampling, trees, seeds = grown
        self._adopt(examples.schema, examples.classes, examples.targets.y.shape[1])
        self._adopt_trees(members, trees, seeds, sampling)
        if self.oob_score or self.oob_importances:
            self._judge_out_of_bag(everything)
        self._after_fit(examples)
        return self

    def _grow(self, X: Any, y: Any, sample_weight: Any, first: int, is_warm: bool = False) -> Grown:
        """The trees from number `first` on."""
        class_weight = getattr(self, "class_weight", None)
        balances_each_tree = isinstance(class_weight, str) and class_weight == "balanced_subsample"
        if balances_each_tree:
            class_weight = None if self.bootstrap else "balanced"
        everything = self._read(X, y, sample_weight, class_weight, self._schema if is_warm else None)
        warn_of_a_column_vector(y, everything.targets.y)
        examples, sampling = everything.with_weight(), self._sampling_of(everything)
        if is_warm:
            self._check_warm_start(examples)

        def balance(counts: NDArray[np.float64]) -> NDArray[np.float64] | None:
            return class_weights_by_row("balanced", examples.classes, examples.targets.y, counts)

        seeds = check_random_state(self.random_state).randint(MOST_SEEDS, size=self.n_estimators).tolist()[first:]
        with printing_progress(self.verbose):
            trees = grow_forest(
                examples.training(),
                self._recipe(examples, random_cuts=self._member.splitter == "random", exact=False),
                seeds,
                count_threads(self.n_jobs),
                bootstrap=sampling.bootstrap(),
                reweigh=balance if balances_each_tree else None,
            )
        return Grown(everything, examples, sampling, trees, seeds)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of the leaf that each row ends in, as (rows, trees)."""
        X = self._encode(X)
        return self._predictor().leaves(X, self.n_jobs).astype(np.intp)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.intp]]:
        """The trees' `decision_path` matrices side by side, and the column at which each begins."""
        paths = [member.tree_.paths_to(leaves) for leaves, member in zip(self.apply(X).T, self, strict=True)]
        return sparse.hstack(paths, format="csr"), np.cumsum([0] + [path.shape[1] for path in paths])

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits remove, averaged over the trees."""
        check_is_fitted(self)
        total = sum((member.feature_importances_ for member in self), np.zeros(self.n_features_in_))
        return total / (total.sum() or 1)

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The rows that each tree learned from, in order, each as often as it was drawn."""
        check_is_fitted(self)
        rows, bootstrap = self._sampling.rows().astype(np.int32), self._sampling.bootstrap()
        return [rows.repeat(bootstrap.counts(member.random_state) if bootstrap else 1) for member in self]

    def _after_fit(self, examples: Examples) -> None:
        """Keep whatever else a kind of forest needs of its training set."""

    def _sampling_of(self, examples: Examples) -> Sampling:
        n_rows, weights = len(examples.targets.y), examples.weights
        if not self.bootstrap:
            if self.max_samples is not None:
                raise InputError(
                    "max_samples cannot be set if bootstrap=False. Set bootstrap=True or max_samples=None."
                )
            if self.oob_score or self.oob_importances:
                raise InputError("Out of bag estimation only available if bootstrap=True.")
            return Sampling(n_rows, None, weights)
        return Sampling.drawing(self.max_samples, n_rows, weights)

    def _check_warm_start(self, examples: Examples) -> None:
        if self.n_estimators < len(self):
            raise InputError(
                f"With warm_start, n_estimators={self.n_estimators} must be at least the {len(self)} trees grown."
            )
        same_classes = all(map(np.array_equal, examples.classes, self._classes))
        if not same_classes or examples.targets.y.shape[1] != self.n_outputs_:
            raise InputError("With warm_start, y must have the same outputs and classes as before.")
        if getattr(self, "keep_targets", False):  # the old trees' leaves might hold none of the new rows
            raise InputError("warm_start cannot add to a forest with keep_targets=True. Fit it afresh.")
        if self.n_estimators == len(self):
            warnings.warn("Warm-start fitting without increasing n_estimators does not fit new trees.", stacklevel=3)

    def _adopt_trees(self, members: list[SingleTree], trees: list[Tree], seeds: list[int], sampling: Sampling) -> None:
        self.estimator_ = self._member(**{field.name: getattr(self, field.name) for field in fields(TreeModel)})
        fitted = copy(self.estimator_)
        # As in scikit-learn, a member's classes are the positions of the forest's.
        fitted._adopt(self._schema, [np.arange(len(each), dtype=np.float64) for each in self._classes], self.n_outputs_)
        for tree, seed in zip(trees, seeds, strict=True):
            members.append(member := object.__new__(self._member))
            member.__dict__.update(vars(fitted), random_state=seed, _forest_classes=self._classes)
            member._adopt_tree(tree)
        self.estimators_, self._sampling = members, sampling
        self._last_predictor: Predictor = Predictor([member.tree_._tree for member in members])

    def _predictor(self) -> Predictor:
        """Follows `estimators_`, which users slice and merge."""
        trees = [member.tree_._tree for member in self.estimators_]
        if trees != self._last_predictor.trees:
            self._check_members()
            self._last_predictor = Predictor(trees)
        return self._last_predictor

    def _check_members(self) -> None:
        def fits(member: SingleTree) -> bool:
            same_columns = member._schema is self._schema or member._schema == self._schema
            classes = getattr(member, "_forest_classes", member._classes)
            same_outputs = (len(classes), member.n_outputs_) == (len(self._classes), self.n_outputs_)
            return same_columns and same_outputs and all(map(np.array_equal, classes, self._classes))

        if not (self.estimators_ and all(map(fits, self))):
            raise InputError("estimators_ must hold trees grown on the forest's columns, categories and classes.")

    def _judge_out_of_bag(self, examples: Examples) -> None:
        X = examples.by_rows()
        trees, seeds = self._last_predictor.trees, [member.random_state for member in self]
        counted, bootstrap, n_threads = self._sampling.rows(), self._sampling.bootstrap(), count_threads(self.n_jobs)
        assert bootstrap is not None
        is_counted = np.zeros(X.shape[0], np.bool_)
        is_counted[counted] = True

        def unseen_counted_rows(tree: int) -> NDArray[np.intp]:
            return counted[bootstrap.counts(seeds[tree]) == 0]

        def unseen_rows(tree: int) -> NDArray[np.intp]:
            return np.append(unseen_counted_rows(tree), np.flatnonzero(~is_counted))

        if self.oob_score:
            values = out_of_bag.mean_values(trees, X, unseen_rows, n_threads)
            scored = self._sampling.scored_rows(values)
            self._keep_out_of_bag_values(values)
            y = examples.targets.y[scored]
            self.oob_score_ = self._score_out_of_bag(y, values[scored]) if len(y) else np.nan
        if self.oob_importances:
            losses = out_of_bag.permutation_losses(trees, seeds, X, examples.targets, unseen_counted_rows, n_threads)
            self.oob_importances_, self.oob_importances_std_ = losses.mean(axis=0), losses.std(axis=0)

    def _keep_out_of_bag_values(self, values: NDArray[np.float64]) -> None:
        raise NotImplementedError

    def _score_out_of_bag(self, y: np.ndarray, values: NDArray[np.float64]) -> float:
        raise NotImplementedError

    def _fitted_state(self) -> dict[str, Any]:
        return super()._fitted_state() | {
            "trees": pack_trees(self._predictor().trees),
            "seeds": np.array([each.random_state if isinstance(each.random_state, Integral) else 0 for each in self]),
            "sampling": self._sampling._asdict(),
            "out_of_bag": {name: getattr(self, name) for name in _OUT_OF_BAG_RESULTS if hasattr(self, name)},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        sampling = Sampling.from_state(state["sampling"])
        trees = unpack_trees(state["trees"], self._schema.n_levels, self._n_channels())
        self._adopt_trees([], trees, state["seeds"].astype(np.int64, casting="safe").tolist(), sampling)
        self.__dict__.update(
            {name: value for name, value in state["out_of_bag"].items() if name in _OUT_OF_BAG_RESULTS}
        )
