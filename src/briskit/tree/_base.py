"""What single trees and forests share: their limits, the way from a table to the engine, and the way back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, isqrt
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.recipe import Loss, Recipe, Targets
from briskit._estimator import Estimator
from briskit._parameters import NONE, RANDOM_STATE, Choice, number, one_of, whole
from briskit._table import (
    Schema,
    numeric_targets,
)
from briskit.tree._examples import Examples, Labelled, are_classes, read_examples, read_labels, refuse_other_than_counts

LOSSES = {loss.value: loss for loss in Loss} | {"log_loss": Loss.ENTROPY, "friedman_mse": Loss.SQUARED_ERROR}


def as_rows(limit: float, n_rows: int) -> int:
    """A float is a share of the rows."""
    return int(limit) if isinstance(limit, int | Integral) else ceil(limit * n_rows)


@dataclass(eq=False, repr=False, kw_only=True)
class TreeModel(MultiOutputMixin, Estimator):
    criterion: str = ""
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None
    random_state: Any = None

    _will_be_cut = False  # a search sets it on the deep model that serves its candidates
    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {
        "max_depth": (whole(1), NONE),
        "min_samples_split": (whole(2), number("(0, 1]", ints=False)),
        "min_samples_leaf": (whole(1), number("(0, 1)", ints=False)),
        "min_weight_fraction_leaf": (number("[0, 0.5]"),),
        "max_features": (whole(1), number("(0, 1]", ints=False), one_of("sqrt", "log2"), NONE),
        "max_leaf_nodes": (whole(2), NONE),
        "min_impurity_decrease": (number("[0, inf)"),),
        "ccp_alpha": (number("[0, inf)"),),
        "random_state": RANDOM_STATE,
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = True
        return tags

    def _predictor(self) -> Predictor:
        raise NotImplementedError

    def _read_targets(self, y: Any) -> Labelled:
        raise NotImplementedError

    def _mean_values(self, X: Any) -> NDArray[np.float64]:
        X = self._encode(X)
        return self._predictor().mean_values(X, getattr(self, "n_jobs", None))

    def _read(self, X: Any, y: Any, sample_weight: Any, class_weight: Any, schema: Schema | None = None) -> Examples:
        """Read by `schema` if there is one."""
        self._check_parameters()
        return read_examples(type(self).__name__, X, self._read_targets(y), sample_weight, class_weight, schema)

    def _recipe(self, examples: Examples, *, random_cuts: bool, exact: bool) -> Recipe:
        n_rows = len(examples.targets.y)

        return Recipe(
            loss=LOSSES[self.criterion],
            columns_to_try=self._columns_to_try(examples.schema.n_columns),
            random_cuts=random_cuts,
            exact=exact,
            max_depth=self.max_depth,
            max_leaves=self.max_leaf_nodes,
            min_rows_to_split=as_rows(self.min_samples_split, n_rows),
            min_leaf_rows=as_rows(self.min_samples_leaf, n_rows),
            min_leaf_share=float(self.min_weight_fraction_leaf),
            min_decrease=float(self.min_impurity_decrease),
            prune_alpha=float(self.ccp_alpha),
            directions=examples.directions(self.monotonic_cst),
            will_be_cut=self._will_be_cut,
        )

    def _columns_to_try(self, n_columns: int) -> int:
        if isinstance(self.max_features, str):
            return max(1, isqrt(n_columns) if self.max_features == "sqrt" else n_columns.bit_length() - 1)
        if isinstance(self.max_features, Integral):
            return int(self.max_features)
        return n_columns if self.max_features is None else max(1, int(self.max_features * n_columns))

    def _adopt(self, schema: Schema, classes: list[np.ndarray], n_outputs: int) -> None:
        """Set the attributes that describe the training set."""
        self._forget_fit()
        self._adopt_schema(schema)
        self._classes, self.n_outputs_ = classes, n_outputs
        if classes:
            self.classes_ = classes[0] if n_outputs == 1 else classes
            self.n_classes_ = len(classes[0]) if n_outputs == 1 else [len(each) for each in classes]

    def _fitted_state(self) -> dict[str, Any]:
        self._check_parameters()  # or the file could not be loaded
        return {"schema": self._schema.to_state(), "classes": self._classes, "n_outputs": self.n_outputs_}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters()
        classes, n_outputs = state["classes"], state["n_outputs"]
        if type(n_outputs) is not int or n_outputs < 1 or len(classes) != n_outputs * isinstance(self, Classifies):
            raise ValueError("the classes do not fit the outputs")
        if not are_classes(classes):
            raise ValueError("the classes are not a list of labels")
        self._adopt(Schema.from_state(state["schema"]), classes, n_outputs)

    def _n_channels(self) -> int:
        return sum(map(len, self._classes)) or self.n_outputs_


_Mixin = TreeModel if TYPE_CHECKING else object


class Classifies(ClassifierMixin, _Mixin):  # type: ignore[misc, valid-type]
    CRITERIA = (one_of("gini", "entropy", "log_loss"),)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        return self._answers(self._mean_values(X))

    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`, as (rows, classes). With several outputs, a list of those."""
        return self._shares(self._mean_values(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(each) for each in shares]

    def _shares(self, values: np.ndarray) -> Any:
        return values if self.n_outputs_ == 1 else self._by_output(values)

    def _by_output(self, values: np.ndarray) -> list[np.ndarray]:
        return [values] if self.n_outputs_ == 1 else np.split(values, np.cumsum(self.n_classes_)[:-1], axis=1)

    def _answers(self, values: np.ndarray) -> np.ndarray:
        if self.n_outputs_ == 1:
            return self._classes[0].take(values.argmax(axis=1))
        pairs = zip(self._classes, self._by_output(values), strict=True)
        labels = [classes[shares.argmax(axis=1)] for classes, shares in pairs]
        is_mixed = len({each.dtype.kind for each in labels}) > 1  # NumPy would turn numbers into text
        return np.stack(labels, axis=1, dtype=object if is_mixed else None)

    def _read_targets(self, y: Any) -> Labelled:
        return read_labels(y, type(self).__name__)


class Regresses(RegressorMixin, _Mixin):  # type: ignore[misc, valid-type]
    CRITERIA = (one_of("squared_error", "absolute_error", "poisson", "friedman_mse"),)

    def predict(self, X: Any) -> np.ndarray:
        """A number for each row, or (rows, outputs)."""
        return self._answers(self._mean_values(X))

    def _answers(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self.n_outputs_ == 1 else values

    def _read_targets(self, y: Any) -> Labelled:
        numbers = numeric_targets(y, type(self).__name__)
        if self.criterion == "poisson":
            refuse_other_than_counts(numbers)
        return Targets(numbers), []
