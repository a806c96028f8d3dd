"""Checking the arguments that the inspection functions share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError, nearest_names
from briskit._estimator import Estimator
from briskit._parameters import Choice
from briskit._table.tables import as_frame


def check(function: str, name: str, value: Any, *choices: Choice) -> None:
    if not any(choice.allows(value) for choice in choices):
        allowed = " or ".join(choice.description for choice in choices)
        raise InputError(f"The {name!r} parameter of {function} must be {allowed}. Got {value!r}.")


def check_fitted(model: Any) -> None:
    if not (isinstance(model, Estimator) and "n_features_in_" in vars(model)):  # ours show it at once
        check_is_fitted(model)


def target_index(model: Any, target: Any, n_outputs: int) -> int:
    if n_outputs == 1:
        return 0
    choices = model.classes_.tolist() if is_classifier(model) else list(range(n_outputs))
    if target not in choices:
        raise InputError(
            f"target must be specified as one of the model's classes or outputs, {choices}, not {target!r}."
        )
    return choices.index(target)


class ColumnNames:
    """Finds the columns of `X` by position, by its own names, or by the `feature_names` that the user gave."""

    def __init__(self, X: Any, feature_names: Sequence[str] | None) -> None:
        frame, self._n_columns = as_frame(X), X.shape[1]
        own = frame.names if frame else [f"x{position}" for position in range(self._n_columns)]
        self.names = own if feature_names is None else list(map(str, feature_names))
        if len(set(self.names)) < len(self.names):
            raise InputError("feature_names should not contain duplicates, and nor should the columns of X.")
        self._positions = {name: position for names in (own, self.names) for position, name in enumerate(names)}

    def find(self, key: Any) -> int | None:
        if isinstance(key, Integral):
            return int(key) if 0 <= int(key) < self._n_columns else None
        return self._positions.get(key)

    def positions(self, keys: Any, parameter: str) -> list[int]:
        """`keys` is a name, a position, a list of those, or a mask."""
        listed = np.array(keys, dtype=object).ravel().tolist()
        if listed and all(isinstance(key, bool | np.bool_) for key in listed):
            if len(listed) != self._n_columns:
                raise InputError(f"{parameter} is a mask of {len(listed)}, but X has {self._n_columns} columns.")
            return np.flatnonzero(listed).tolist()
        return [self._position(key, parameter) for key in listed]

    def _position(self, key: Any, parameter: str) -> int:
        if not isinstance(key, Integral | str):
            raise InputError(f"{parameter} must hold columns' names or positions, or be a mask. It holds {key!r}.")
        if (position := self.find(key)) is not None:
            return position
        if not isinstance(key, str):
            raise InputError(f"{parameter} holds {key}, but all features must be in [0, {self._n_columns - 1}].")
        near = nearest_names(key, self._positions)
        advice = f"Did you mean {near[0]!r}?" if near else "Give its position, or name the columns in feature_names."
        raise InputError(f"{parameter} holds {key!r}, which is not a column of X. {advice}")
