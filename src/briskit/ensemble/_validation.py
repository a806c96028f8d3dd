"""The rows that a booster holds out to decide when to stop. They are chosen inside `fit`, so no fold leaks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable  # both are in scikit-learn's API reference

from briskit._engines.holding_out import hold_out
from briskit._engines.trees.recipe import Targets
from briskit._errors import InputError
from briskit._table import Matrix
from briskit.tree._examples import Examples


@dataclass
class Split:
    """`examples` are the rows of `X` that have weight, followed by those of `X_val` if the user gave that."""

    examples: Examples
    X: Any
    places: NDArray[np.intp] | None  # of those rows in X, unless they are all
    is_held_out: NDArray[np.bool_] | None = None
    X_val: Any = None

    @classmethod
    def of(cls, examples: Examples, X: Any) -> Self:
        """With no row held out."""
        kept = examples.with_weight()
        return cls(kept, X, None if kept is examples else np.flatnonzero(examples.weights))  # type: ignore[arg-type]

    def hold_out(self, size: float, seed: int) -> None:
        y = self.examples.targets.y[:, 0]
        self.is_held_out = hold_out(len(y), size, seed, y if self.examples.classes else None)

    def add_held_out(self, given: Examples, X_val: Any) -> None:
        """`given` was read by the same schema, and has classes of its own."""
        own, y = self.examples, given.targets.y
        if own.classes:
            code_of = {label: code for code, label in enumerate(own.classes[0].tolist())}
            if unknown := [label for label in given.classes[0].tolist() if label not in code_of]:
                raise InputError(f"y_val holds the class {unknown[0]!r}, which is not in y.")
            y = np.array([code_of[label] for label in given.classes[0].tolist()], np.int32)[y]
        if isinstance(own.X, np.ndarray):
            X = np.concatenate([own.X, given.X if isinstance(given.X, np.ndarray) else given.X.toarray()])
        else:
            X = sparse.vstack([own.X, sparse.csc_array(given.X)], format="csc")
        weights = None
        if own.weights is not None or given.weights is not None:
            weights = np.concatenate(
                [np.ones(each.X.shape[0]) if each.weights is None else each.weights for each in (own, given)]
            )
        self.examples = own._replace(
            X=X, targets=Targets(np.vstack([own.targets.y, y]), own.targets.n_classes), weights=weights
        )
        self.is_held_out, self.X_val = np.arange(X.shape[0]) >= own.X.shape[0], X_val

    def give_up_table(self) -> Matrix:
        """And the targets, so that arrays which were made for this fit are freed once it has copies of its own."""
        X, self.examples = self.examples.X, self.examples._replace(X=None, targets=Targets(np.zeros((0, 1))))
        return X

    def users_table(self, rows: NDArray[np.intp]) -> Any:
        """These rows of `examples`, in order, as the user gave them. They are all from `X`, or are all of `X_val`."""
        if self.X_val is not None and self.is_held_out is not None and self.is_held_out[rows[0]]:
            return self.X_val
        return _safe_indexing(indexable(self.X)[0], rows if self.places is None else self.places[rows])
