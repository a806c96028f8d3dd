"""What all of briskit's estimators have in common."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from briskit._parameters import Choice, check_choices
from briskit._table import Matrix, Schema

_spare = threading.local()


def borrowed_random(random_state: Any) -> np.random.RandomState:
    """`check_random_state`, for work that runs no other estimator or user's code between its draws.

    A new generator takes a quarter of a small fit's time, so each thread seeds its own again.
    """
    if not isinstance(random_state, Integral):
        return check_random_state(random_state)
    if not hasattr(_spare, "random"):
        _spare.random = np.random.RandomState()
    _spare.random.seed(random_state)
    return _spare.random


class Estimator(BaseEstimator):
    """A scikit-learn estimator that remembers its table's schema, and can go into a model file."""

    _choices: ClassVar[Mapping[str, Sequence[Choice]]] = {}
    # A model file stores True for a callable in these parameters, since predicting does not need it.
    _callables_used_only_in_fit: ClassVar[tuple[str, ...]] = ()

    def _parameters_to_save(self) -> dict[str, Any]:
        parameters = self.get_params(deep=False)
        return parameters | {key: True for key in self._callables_used_only_in_fit if callable(parameters[key])}

    def _fitted_state(self) -> dict[str, Any]:
        """What the model is: dicts, lists, JSON scalars, arrays and other estimators."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        """Take on a state from a file. Raise ValueError on any shape or index that `_fitted_state` could not give."""
        raise NotImplementedError

    def _check_parameters(self, but: Sequence[str] = ()) -> None:
        check_choices(self._choices, self.__getattribute__, type(self).__name__, but)

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def _adopt_schema(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, schema.n_columns
        if schema.names is not None:
            self.feature_names_in_ = schema.names

    def _encode(self, X: Any) -> Matrix:
        """`X` at prediction."""
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)
        return self._schema.encode(X, type(self).__name__)


class MemberSequence:
    """For an ensemble that is also the sequence of its fitted `estimators_`."""

    estimators_: Any

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)
