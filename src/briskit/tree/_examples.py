"""The way from a user's table, targets and weights to the arrays that any model of trees is grown on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from briskit._engines.trees.recipe import Targets, Training
from briskit._errors import InputError
from briskit._table import Matrix, Schema, class_weights_by_row, encode_labels, learn_schema, row_weights
from briskit._table.targets import refuse_other_length

MOST_CLASSES, MOST_ROWS, MOST_COLUMNS = 10_000, 2**30 - 1, 2**28 - 1

Labelled = tuple[Targets, list[np.ndarray]]  # with the classes of each output, of which regression has none


class Examples(NamedTuple):
    """A training set as arrays. `classes` is empty for regression."""

    schema: Schema
    X: Matrix
    targets: Targets
    classes: list[np.ndarray]
    weights: NDArray[np.float64] | None

    def by_rows(self) -> Matrix:
        """`X` as prediction reads it."""
        return self.X if isinstance(self.X, np.ndarray) else self.X.tocsr()

    def training(self) -> Training:
        return Training(self.X, self.schema.n_levels, self.targets, self.weights)

    def with_weight(self) -> "Examples":
        """Without the rows of weight zero, which then cannot move a threshold or a draw."""
        if self.weights is None or self.weights.all():
            return self
        rows = np.flatnonzero(self.weights)
        X = self.X[rows] if isinstance(self.X, np.ndarray) else self.X[rows].sorted_indices()
        return self._replace(
            X=X, targets=Targets(self.targets.y[rows], self.targets.n_classes), weights=self.weights[rows]
        )

    def columns_with_gaps(self) -> list[int]:
        stored = self.X if isinstance(self.X, np.ndarray) else self.X.data
        return np.flatnonzero((self.X != self.X).sum(axis=0)).tolist() if np.isnan(stored.min(initial=0)) else []

    def directions(self, monotonic_cst: Any) -> NDArray[np.float64] | None:
        """For each column: -1 falling, 0 free, 1 rising. None if all are free."""
        if monotonic_cst is None:
            return None
        schema = self.schema
        directions = np.asarray(
            self._by_position(monotonic_cst) if isinstance(monotonic_cst, Mapping) else monotonic_cst
        )
        if self.targets.y.shape[1] > 1:
            raise InputError("Monotonicity constraints are not supported with multiple outputs. Drop monotonic_cst.")
        if self.targets.n_channels > 2:
            raise InputError(
                "Monotonicity constraints are not supported with multiclass classification. Drop monotonic_cst."
            )
        if directions.shape != (schema.n_columns,):
            raise InputError(f"monotonic_cst has shape {directions.shape} but X has {schema.n_columns} features.")
        if not np.isin(directions, (-1, 0, 1)).all():
            raise InputError(f"monotonic_cst must be None or an array-like of -1, 0 or 1, but got {monotonic_cst!r}.")
        if len(unordered := np.flatnonzero((directions != 0) & (schema.n_levels > 0))):
            name = schema.columns[unordered[0]].name
            raise InputError(f"monotonic_cst constrains {name!r}, whose categories have no order. Give it 0.")
        return directions.astype(np.float64) if directions.any() else None

    def _by_position(self, by_name: Mapping[str, Any]) -> list[Any]:
        if self.schema.names is None:
            raise InputError("monotonic_cst names columns, but X has no feature names. Give a list instead.")
        if unknown := by_name.keys() - set(self.schema.names):
            raise InputError(f"monotonic_cst names {min(unknown, key=str)!r}, which is not a column of X.")
        return [by_name.get(name, 0) for name in self.schema.names]


def read_labels(y: Any, owner: str) -> Labelled:
    classes, codes = encode_labels(y, owner)
    if (most := max(map(len, classes))) > MOST_CLASSES:
        raise InputError(f"y has {most:,} classes, and the limit is {MOST_CLASSES:,}. For a quantity, use a regressor.")
    return Targets(codes, tuple(map(len, classes))), classes


def refuse_other_than_counts(y: NDArray[np.float64]) -> None:
    if y.min() < 0:
        raise InputError("Some value(s) of y are negative, which is not allowed for Poisson regression.")
    if y.max() == 0:
        raise InputError("Sum of y is not positive, which is necessary for Poisson regression.")


def read_examples(
    owner: str,
    X: Any,
    labelled: Labelled,
    sample_weight: Any,
    class_weight: Any,
    schema: Schema | None = None,
    **options: Any,
) -> Examples:
    """Read by `schema` if there is one, and otherwise with these `options` of `learn_schema`."""
    targets, classes = labelled
    n_rows = len(targets.y)
    weights = class_weights_by_row(class_weight, classes, targets.y, row_weights(sample_weight, n_rows))
    if weights is not None and not 1e-280 < weights.max() < 1e280:
        raise InputError(f"The largest weight, {weights.max():g}, is beyond what {owner} can hold. Rescale them.")
    if schema is None:
        keep_rows = None if weights is None else weights > 0
        schema, matrix = learn_schema(X, owner, keep_rows=keep_rows, **options)
    else:
        matrix = schema.encode(X, owner)
        matrix = matrix if isinstance(matrix, np.ndarray) else matrix.tocsc()
    refuse_other_length(matrix.shape[0], n_rows)
    if n_rows > MOST_ROWS or schema.n_columns > MOST_COLUMNS:
        raise InputError(f"{owner} takes at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns.")
    return Examples(schema, matrix, targets, classes, weights)


def are_classes(classes: list[Any]) -> bool:
    """Whether a model file's list of each output's labels is one."""
    return all(isinstance(each, np.ndarray) and each.ndim == 1 and len(each) for each in classes)
