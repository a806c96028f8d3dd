"""Quinlan's trees, which give each category a branch of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from briskit._engines.multiway.grower import grow_multiway
from briskit._engines.multiway.prediction import MultiwayPredictor
from briskit._engines.multiway.tree import MultiwayTree
from briskit._engines.multiway.workspace import Method
from briskit._engines.trees.recipe import Loss, Stopping, Training
from briskit._learner import Learner
from briskit._parameters import BOOLEAN, NONE, Choice, instance_of, number, one_of, whole
from briskit._runtime import count_threads
from briskit._table import Schema
from briskit._table.declared import as_declared, declared_levels
from briskit._table.numbers import TRUTH_VALUE
from briskit._table.schema import FLOATS
from briskit._table.tables import as_series, dense_table
from briskit._table_estimator import require
from briskit.tree._examples import Examples, are_classes, read_examples, read_labels
from briskit.tree._pruning import STOPPING_CHOICES, Validation, helpful_splits, read_validation


@dataclass(eq=False, repr=False, kw_only=True)
class MultiwayClassifier(ClassifierMixin, Learner):
    max_depth: int | None = None
    min_impurity_split: float = 0.0
    max_p_value: float = 1.0
    class_weight: Any = None
    categorical_features: Any = None

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **STOPPING_CHOICES,
        "min_samples_leaf": (whole(1),),
        "max_depth": (whole(1), NONE),
        "class_weight": (instance_of("a dict", dict), one_of("balanced"), NONE),
        "categorical_features": (Choice("a list of names, positions or truth values", np.ndim), NONE),
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on a table, which may hold categories, numbers and gaps."""
        self._start_fit()
        examples = read_categories(self._name, X, y, sample_weight, self.class_weight, self.categorical_features)
        self._only_output(y, examples.targets.y, len(examples.X))
        return self._grow(examples, _count_declared(y))

    def _grow(self, examples: Examples, n_declared_classes: int = 0) -> Self:
        training, schema = nominal_training(examples), examples.schema
        stops = self.min_impurity_split > 0 or self.max_p_value < 1
        method = replace(
            self._method(),
            max_depth=self.max_depth,
            stopping=Stopping(float(self.min_impurity_split), float(self.max_p_value)) if stops else None,
            n_classes=max(int(np.count_nonzero(np.bincount(training.targets.y[:, 0]))), n_declared_classes),
        )
        tree = grow_multiway(training, method, count_threads())
        if tree.n_levels is not schema.n_levels:  # at prediction, truth values are numbers again
            is_of_truth = tree.is_inner & (tree.n_levels != schema.n_levels)[tree.columns]
            tree = replace(tree, thresholds=np.where(is_of_truth, 0.5, tree.thresholds), n_levels=schema.n_levels)
        self._adopt(schema, examples.classes[0], tree)
        return self

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Reduced-error pruning, in place: only splits that lower the error on these validation rows stay."""
        X, tree = self._encode(X), self._predictor.tree
        _, labels, weights = read_validation(self._name, np.zeros(len(X)), y, sample_weight, [self.classes_], 1)
        ends = self._predictor.tally(X, labels[:, 0] + 1, weights)  # a label that is no class comes as -1
        rows = Validation(ends.row, ends.col[:, None] - 1, ends.data)
        is_inner = helpful_splits(tree.parents, tree.winners[:, None], rows, Loss.ENTROPY)
        self._adopt(self._schema, self.classes_, tree.cut_back(is_inner))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        X = self._encode(X)
        return self.classes_.take(self._predictor.winners(X))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The shares of `classes_` in each row's leaf. A row with gaps gets the mean over the leaves it may reach."""
        X = self._encode(X)
        return self._predictor.probabilities(X)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The number of each row's leaf, or of the split at which it has a gap or takes a branch without rows."""
        X = self._encode(X)
        stops = self._predictor.stops(X)
        return np.maximum(stops, ~stops).astype(np.intp)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._tree().sum_over_ancestors(self._tree().is_inner).max())

    def get_n_leaves(self) -> int:
        """The number of leaves. As in Weka, a branch that no training row took is one."""
        return 1 + int((self._tree().n_branches - self._tree().is_inner).sum())

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the entropy that the splits remove."""
        tree = self._tree()
        decreases = tree.summary(with_values=False).decreases()
        gains = np.bincount(np.maximum(tree.columns, 0), decreases, self.n_features_in_)
        return gains / (gains.sum() or 1.0)

    def _method(self) -> Method:
        raise NotImplementedError

    def _encode(self, X: Any) -> np.ndarray:
        schema = self._fitted_schema()
        if type(X) is not np.ndarray:
            return schema.encode(dense_table(X, self._name), self._name)
        is_encoded = schema._all_numbers and X.dtype in FLOATS and X.shape[1:] == (schema.n_columns,) and len(X)
        return X if is_encoded else schema.encode(X, self._name)  # the predictor looks for infinities

    def _tree(self) -> MultiwayTree:
        self._fitted_schema()
        return self._predictor.tree

    def _adopt(self, schema: Schema, classes: np.ndarray, tree: MultiwayTree) -> None:
        self.classes_, self.n_classes_ = classes, len(classes)
        self._predictor: MultiwayPredictor = MultiwayPredictor(tree, schema._finite)
        self._adopt_schema(schema)

    def _fitted_state(self) -> dict[str, Any]:
        self._check_parameters()  # or the file could not be loaded
        return super()._fitted_state() | {"classes": self.classes_, "tree": self._tree().to_state()}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        schema, classes = Schema.from_state(state["schema"]), state["classes"]
        require(are_classes([classes]))
        self._adopt(schema, classes, MultiwayTree.from_state(state["tree"], len(classes), schema.n_levels))


def read_categories(owner: str, X: Any, y: Any, sample_weight: Any, class_weight: Any, categorical: Any) -> Examples:
    """A training set in which a categorical type's levels are as it declares them."""
    table = dense_table(X, owner)
    examples = read_examples(owner, table, read_labels(y, owner), sample_weight, class_weight, categorical=categorical)
    schema, matrix = as_declared(examples.schema, examples.X, table)
    return examples._replace(schema=schema, X=matrix)


def nominal_training(examples: Examples) -> Training:
    """The rows that have weight. True and false, which a table holds as numbers, are two categories."""
    training = examples.with_weight().training()
    is_truth = [column.unit == TRUTH_VALUE for column in examples.schema._listed or ()]
    return replace(training, n_levels=np.where(is_truth, 2, training.n_levels)) if any(is_truth) else training


def _count_declared(y: Any) -> int:
    return 0 if type(y) is np.ndarray or (labels := as_series(y, "y")) is None else len(declared_levels(labels))


@dataclass(eq=False, repr=False, kw_only=True)
class ID3Classifier(MultiwayClassifier):
    """ID3: each node takes the column of the highest information gain, with one branch for each category.

    It grows until its leaves are pure or no column tells their rows apart. Beyond the textbook, a numeric column is
    cut in two at its best midpoint, and gaps are treated as by `C45Classifier`, except that less than a tenth of a
    row is not shared out again.

    Parameters
    ----------
    min_samples_leaf : int
        A split needs two branches with this many rows.

    The other parameters and the attributes are those of `C45Classifier`, less what concerns error-based pruning.

    References
    ----------
    J. R. Quinlan, "Induction of Decision Trees", Machine Learning 1, 1986.

    Examples
    --------
    >>> import polars as pl
    >>> days = pl.DataFrame({"sky": ["sun", "rain", "cloud", "rain"], "windy": [True, True, False, False]})
    >>> tree = ID3Classifier().fit(days, ["out", "in", "out", "in"])
    >>> tree.get_n_leaves(), tree.predict(pl.DataFrame({"sky": ["cloud"], "windy": [True]})).tolist()
    (3, ['out'])
    """

    min_samples_leaf: int = 1

    def _method(self) -> Method:
        return Method(min_leaf=int(self.min_samples_leaf))


@dataclass(eq=False, repr=False)
class C45Classifier(MultiwayClassifier):
    """C4.5, release 8, which grows the tree of Weka's J48: by gain ratio, with fractional rows and pessimistic pruning.

    Parameters
    ----------
    confidence : float in (0, 0.5], or None
        A leaf is charged the number of errors that it has this chance of exceeding, so less prunes more. None leaves
        the tree unpruned.
    min_samples_leaf : int
        A split needs two branches with this many rows.
    subtree_raising : bool
        Whether pruning may put a node's heaviest branch in its place.
    max_depth : int or None
        The most splits on a path.
    min_impurity_split : float
        Only a node whose entropy, in bits, is above this is split.
    max_p_value : float
        Only a split whose chi-square test gives at most this p-value is made.
    class_weight : dict, "balanced" or None
        Multiplies each row's weight.
    categorical_features : list of names, positions or truth values, or None
        Columns of numbers that are codes of categories. Text, truth values and categorical types need no listing.

    Attributes
    ----------
    classes_, n_classes_, n_features_in_, feature_names_in_, feature_importances_
        As in scikit-learn.

    References
    ----------
    J. R. Quinlan, "C4.5: Programs for Machine Learning", 1993; and "Improved Use of Continuous Attributes in C4.5",
    Journal of Artificial Intelligence Research 4, 1996.

    Examples
    --------
    >>> from briskit.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = C45Classifier().fit(X, y)
    >>> tree.get_n_leaves(), tree.score(X, y)
    (5, 0.98)
    """

    confidence: float | None = 0.25
    min_samples_leaf: int = 2
    _: KW_ONLY
    subtree_raising: bool = True

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        **MultiwayClassifier._choices,
        "confidence": (number("(0, 0.5]"), NONE),
        "subtree_raising": (BOOLEAN,),
    }

    def _method(self) -> Method:
        confidence, raises = self.confidence and float(self.confidence), bool(self.subtree_raising)
        return Method(is_c45=True, min_leaf=int(self.min_samples_leaf), confidence=confidence, raises=raises)
