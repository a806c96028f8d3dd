"""A model of ours as inspection sees it: the way from a user's table to its trees, and from their sums to answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.shapley import explainer_of
from briskit._engines.trees.used_columns import Narrowed
from briskit._errors import InputError
from briskit._estimator import Estimator
from briskit._members.template import altered
from briskit._runtime import count_threads
from briskit._table import Column, Kind, Matrix, Schema
from briskit._table.tables import as_frame, as_table, is_sparse
from briskit.ensemble._boosting import Boosting
from briskit.tree._base import TreeModel


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each column adds to each row's prediction: `baseline + values.sum(axis=1)` is that prediction, in `unit`.

    Attributes
    ----------
    values : ndarray of shape (rows, columns), or (rows, columns, classes or outputs)
        For a classifier with several outputs, this, `baseline` and `classes` are lists with an item for each output.
    baseline : float, or ndarray of shape (classes or outputs,)
        The mean prediction over the training rows.
    columns : list of str
        The names along axis 1.
    classes : ndarray or None
        A classifier's labels, along the last axis. Two classes and no such axis mean that all is about the second.
    unit : {"probability", "log-odds", "half log-odds", "margin", "target", "log of target"}
    """

    values: Any
    baseline: Any
    columns: list[str]
    classes: Any
    unit: str


def view_of(model: Any) -> "TreeView | None":
    """None unless the fitted `model` is ours and rests on trees."""
    if isinstance(model, TreeModel | Boosting):
        return TreeView(model, model)
    if isinstance(model, Estimator):
        from briskit.workflows.explaining import view_of_workflow

        return view_of_workflow(model)
    return None


class TreeView:
    """`learner` holds the trees: it is `model` itself, unless a subclass says how the two are related."""

    def __init__(self, model: Any, learner: Any) -> None:
        self.model, self.learner, self.is_boosted = model, learner, isinstance(learner, Boosting)

    @property
    def schema(self) -> Schema:
        """How the user's table is read, with a column for each of the learner's."""
        return self.model._schema

    def matrix(self, X: Any) -> Matrix:
        return self.learner._encode(X)

    def positions(self, X: Any) -> Sequence[int]:
        """Where each of the learner's columns is in `X`."""
        if is_sparse(X):
            self.schema._refuse_other_width(X.shape[1], type(self.model).__name__)
            return range(X.shape[1])
        return self.schema._find(as_table(X), type(self.model).__name__)

    def columns_by_position(self, X: Any) -> dict[int, int]:
        """The inverse of `positions`."""
        return {position: column for column, position in enumerate(self.positions(X))}

    def reading(self, column: int) -> Column:
        return self.schema.columns[column]

    def encode(self, column: int, values: np.ndarray) -> NDArray[np.float64]:
        """Values of one of the user's columns, as the trees see them."""
        reading = self.reading(column)
        if reading.kind is Kind.NUMBER and values.dtype.kind in "biuf":
            return values.astype(np.float64)
        try:
            return np.array([reading.encode(value) for value in values.tolist()], np.float64)
        except (ValueError, TypeError) as error:
            raise InputError(f"A value for {reading.name!r} does not fit it ({reading.describe()}): {error}") from None

    def contributions(self, X: Any) -> Contributions:
        learner = self.learner
        if getattr(learner, "_initial", None) is not None:
            raise InputError(
                f"This {type(learner).__name__} starts from the estimator given as init, whose part of a prediction "
                "cannot be shared out among the columns. Fit it with init=None."
            )
        classes = getattr(learner, "classes_", None)
        has_two_classes = isinstance(classes, np.ndarray) and len(classes) == 2
        matrix, is_mean = self.matrix(X), not self.is_boosted
        explainer = explainer_of(learner._predictor(), is_mean=is_mean, is_pair=is_mean and has_two_classes)
        values: Any = explainer.effects(matrix, getattr(learner, "n_jobs", None))
        baseline: Any = explainer.baseline + self.start
        if isinstance(classes, list):
            ends = np.cumsum(learner.n_classes_)[:-1]
            values, baseline = np.split(values, ends, axis=2), np.split(baseline, ends)
        elif len(baseline) == 1 and (classes is None or self.is_boosted):
            values, baseline = values[:, :, 0], float(baseline[0])
        return Contributions(values, baseline, column_names(self.schema, X), classes, self._unit(classes is not None))

    def _unit(self, classifies: bool) -> str:
        if not classifies:
            return "log of target" if self.is_boosted and self.learner._link == "log" else "target"
        if not self.is_boosted:
            return "probability"
        return "half log-odds" if self.learner._link == "half_logit" else "log-odds"

    @property
    def follows_its_trees(self) -> bool:
        """Whether the answers come from the trees' sums alone. A user's subclass may answer in any way."""
        is_ours = type(self.model).__module__.startswith("briskit.")
        return is_ours and self.learner is not None and getattr(self.learner, "_initial", None) is None

    @property
    def start(self) -> NDArray[np.float64]:
        """What the leaves' values are added to."""
        return self.learner._baseline if self.is_boosted else np.zeros(self.learner._n_channels())

    def trees(self) -> Narrowed:
        return Narrowed(self.learner._predictor())

    def count_threads(self, n_jobs: int | None = None) -> int:
        return count_threads(n_jobs or getattr(self.learner, "n_jobs", None))

    def answering(self, sums: NDArray[np.float64], only_for: np.ndarray | None = None) -> Any:
        """A copy of the model that answers as if its trees had added up to `sums`.

        It does so whatever table it is given or, with `only_for`, where the table is encoded as that matrix.
        """
        method = "_raw" if self.is_boosted else "_mean_values"
        divisor = 1 if self.is_boosted else len(getattr(self.learner, "estimators_", [self.learner]))

        def answer(X: Any) -> NDArray[np.float64]:
            if only_for is None or _same_cells(self.learner._encode(X), only_for):
                return sums / divisor
            return getattr(self.learner, method)(X)

        return altered(self.learner, **{method: answer})


def _same_cells(matrix: Matrix, other: np.ndarray) -> bool:
    """Bit by bit, so that gaps are equal."""
    words = f"i{other.itemsize}"
    is_alike = isinstance(matrix, np.ndarray) and matrix.dtype == other.dtype
    return is_alike and np.array_equal(matrix.view(words), other.view(words))


def blank_table(n_rows: int) -> np.ndarray:
    """For a model from `answering`. One that tried to read it would fail, not answer wrongly."""
    return np.empty((n_rows, 0))


def column_names(schema: Schema, X: Any) -> list[str]:
    """Those of the training table or, if that had none, those of `X`."""
    frame = as_frame(X) if schema.match == "position" else None
    return list(schema._names if frame is None else frame.names)
