"""Classification and regression trees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from operator import index
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from briskit._engines.trees.grower import grow_tree
from briskit._engines.trees.packing import pack_trees, unpack_trees
from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.pruning import pruning_path
from briskit._engines.trees.recipe import Recipe, Stopping
from briskit._engines.trees.tree import Tree
from briskit._parameters import NONE, Choice, instance_of, one_of
from briskit._runtime import count_threads
from briskit.tree._base import LOSSES, Classifies, Regresses, TreeModel
from briskit.tree._examples import Examples
from briskit.tree._pruning import STOPPING_CHOICES, helpful_splits, read_validation
from briskit.tree._shared import TREES
from briskit.tree._structure import TreeStructure

MOST_SEEDS = 2**31 - 1


@dataclass(eq=False, repr=False, kw_only=True)
class SingleTree(TreeModel):
    """`check_input` is accepted wherever scikit-learn has it, but input is always checked: that costs a microsecond."""

    splitter: str = "best"
    min_impurity_split: float = 0.0
    max_p_value: float = 1.0

    _columns_with_gaps = None
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **TreeModel._choices,
        **STOPPING_CHOICES,
        "splitter": (one_of("best", "random"),),
    }
    __metadata_request__fit: ClassVar[Mapping[str, str]] = {"check_input": UNUSED}
    __metadata_request__predict: ClassVar[Mapping[str, str]] = {"check_input": UNUSED}
    __metadata_request__predict_proba: ClassVar[Mapping[str, str]] = {"check_input": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree on a table, which may hold text categories and gaps, or on a sparse matrix."""
        examples = self._read(X, y, sample_weight, getattr(self, "class_weight", None)).with_weight()
        recipe = self._recipe(examples, random_cuts=self.splitter == "random", exact=True)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(MOST_SEEDS)
        tree = grow_tree(examples.training(), recipe, int(seed), count_threads())
        self._adopt(examples.schema, examples.classes, examples.targets.y.shape[1])
        self._adopt_tree(tree, examples.columns_with_gaps())
        return self

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Reduced-error pruning, in place: only splits that lower the error on these validation rows stay."""
        rows = read_validation(type(self).__name__, self.apply(X), y, sample_weight, self._classes, self.n_outputs_)
        tree = self.tree_._tree.with_inner_values()
        values = TreeStructure(tree, self._schema, self.tree_._n_classes).value
        answers = values.argmax(axis=2) if self._classes else values[:, :, 0]
        is_inner = helpful_splits(tree.parents(), answers, rows, LOSSES[self.criterion])
        self._adopt_tree(tree.cut_back(is_inner), self._columns_with_gaps)
        return self

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The number of the leaf that each row ends in."""
        X = self._encode(X)
        return self.tree_.leaves_of(X)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse (rows, nodes) matrix with a 1 for each node that a row passes through."""
        leaves = self.apply(X)
        return self.tree_.paths_to(leaves)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return self.tree_.n_leaves

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Each of the `ccp_alphas` at which the tree loses a branch, and the `impurities` of the leaves then left."""
        path = pruning_path(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_._tree)
        return Bunch(ccp_alphas=path.alphas, impurities=path.impurities)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits remove."""
        check_is_fitted(self)
        return self.tree_.compute_feature_importances()

    def _recipe(self, examples: Examples, *, random_cuts: bool, exact: bool) -> Recipe:
        recipe = super()._recipe(examples, random_cuts=random_cuts, exact=exact)
        if self.min_impurity_split == 0 and self.max_p_value == 1:
            return recipe
        stopping = Stopping(float(self.min_impurity_split), float(self.max_p_value), self.max_leaf_nodes)
        return replace(recipe, stopping=stopping, max_leaves=None)

    def _predictor(self) -> Predictor:
        return self.tree_._predictor

    def _adopt_tree(self, tree: Tree, columns_with_gaps: list[int] | None = None) -> None:
        """`columns_with_gaps` are those of the training table, if that is known."""
        self._columns_with_gaps = columns_with_gaps
        self.tree_ = TreeStructure(tree, self._schema, tuple(map(len, self._classes)))
        self.max_features_ = self._columns_to_try(self.n_features_in_)

    def _parameters_to_save(self) -> dict[str, Any]:
        """Without the tests that are off, so that a release that lacks them reads the file."""
        parameters = super()._parameters_to_save()
        for name in STOPPING_CHOICES:
            if parameters[name] == getattr(SingleTree, name):
                del parameters[name]
        return parameters

    def _fitted_state(self) -> dict[str, Any]:
        gaps = {} if self._columns_with_gaps is None else {"columns_with_gaps": self._columns_with_gaps}
        return super()._fitted_state() | {"trees": pack_trees([self.tree_._tree])} | gaps

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        [tree] = unpack_trees(state["trees"], self._schema.n_levels, self._n_channels())
        gaps = state.get("columns_with_gaps")
        self._adopt_tree(tree, None if gaps is None else list(map(index, gaps)))


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeClassifier(Classifies, SingleTree):
    """A classification tree with exact splits, which takes text categories and gaps as they are.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The impurity that each split lowers most. The last two are the same.
    splitter : {"best", "random"}
        Try every cut of a column, or one drawn at random.
    max_depth, max_leaf_nodes : int or None
        Limits on the tree's size. With `max_leaf_nodes`, the best split anywhere is always taken next.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows to split, and to leave in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float
        The least share of the total weight in a leaf.
    min_impurity_decrease : float
        The least drop in impurity, weighted by the node's share of the rows, for which to split.
    min_impurity_split : float
        Only a node whose impurity is above this is split.
    max_p_value : float
        Only a split whose chi-square test gives at most this p-value is made.
    max_features : int, float, {"sqrt", "log2"} or None
        How many columns each node draws. It draws more only if none of them can split it.
    ccp_alpha : float
        The price of a leaf in cost-complexity pruning; see `cost_complexity_pruning_path`.
    class_weight : dict, list of dicts, "balanced" or None
        Multiplies each row's weight.
    monotonic_cst : array of -1, 0 and 1, or None
        For each column, whether the probability of the second of two classes must fall or rise with it.
    random_state : int, RandomState or None
        Draws the columns, and so breaks ties between equally good splits.

    Attributes
    ----------
    tree_ : TreeStructure
        The nodes as arrays: `children_left`, `feature`, `threshold`, `left_categories`, `value` and so on.
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_, max_features_, feature_importances_
        As in scikit-learn.

    References
    ----------
    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees", 1984.

    Examples
    --------
    >>> import polars as pl
    >>> days = pl.DataFrame({"sky": ["sun", "rain", "cloud", "rain"], "wind": [3.0, 9.0, None, 2.0]})
    >>> tree = DecisionTreeClassifier(random_state=0).fit(days, ["out", "in", "out", "in"])
    >>> tree.predict(pl.DataFrame({"sky": ["cloud", "rain"], "wind": [8.0, 1.0]})).tolist()
    ['out', 'in']
    """

    _sharing = TREES

    criterion: str = "gini"
    class_weight: Any = None

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **SingleTree._choices,
        "criterion": Classifies.CRITERIA,
        "class_weight": (instance_of("a dict, a list of dicts", dict, list), one_of("balanced"), NONE),
    }

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The most probable class of each row."""
        return super().predict(X)

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """The shares of `classes_` in each row's leaf. With several outputs, a list of those."""
        return super().predict_proba(X)


@dataclass(eq=False, repr=False, kw_only=True)
class DecisionTreeRegressor(Regresses, SingleTree):
    """A regression tree with exact splits, which takes text categories and gaps as they are.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson", "friedman_mse"}
        The loss that each split lowers most. Leaves predict the median for "absolute_error", otherwise the mean.
        "friedman_mse" picks the same splits as "squared_error".
    monotonic_cst : array of -1, 0 and 1, or None
        For each column, whether the prediction must fall or rise with it.

    The other parameters and the attributes are those of `DecisionTreeClassifier`, less what concerns classes.

    Examples
    --------
    >>> DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 12, 30, 34]).predict([[3]]).tolist()
    [11.0]
    """

    _sharing = TREES

    criterion: str = "squared_error"

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {**SingleTree._choices, "criterion": Regresses.CRITERIA}

    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """The value of each row's leaf."""
        return super().predict(X)


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A `DecisionTreeClassifier` that by default tries one random cut in each of a few columns.

    Examples
    --------
    >>> ExtraTreeClassifier(random_state=0).fit([[0], [1], [2]], ["a", "b", "b"]).predict([[2]]).tolist()
    ['b']
    """

    _sharing = TREES

    splitter: str = "random"
    max_features: int | float | str | None = "sqrt"


@dataclass(eq=False, repr=False, kw_only=True)
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A `DecisionTreeRegressor` that by default tries one random cut in each column.

    Examples
    --------
    >>> ExtraTreeRegressor(random_state=0).fit([[0], [1], [2]], [5, 7, 9]).predict([[2]]).tolist()
    [9.0]
    """

    _sharing = TREES

    splitter: str = "random"
    max_features: int | float | str | None = 1.0
