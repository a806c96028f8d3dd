"""The base of estimators whose input is a table and whose fitted state is a few named attributes."""

from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_is_fitted

from briskit._estimator import Estimator
from briskit._table import Schema


class TableEstimator(Estimator):
    """A `fit` calls `_start_fit` first and `_adopt_schema` last, so that one that fails leaves nothing fitted."""

    _saved: ClassVar[tuple[str, ...]] = ()  # the attributes that a model file holds beside the schema

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _start_fit(self) -> None:
        self._check_parameters()
        self._forget_fit()

    def _fitted_schema(self) -> Schema:
        if "n_features_in_" not in vars(self):
            check_is_fitted(self)
        return self._schema

    def _fitted_state(self) -> dict[str, Any]:
        return {"schema": self._schema.to_state()} | self._saved_attributes()

    def _saved_attributes(self) -> dict[str, Any]:
        return {name.strip("_"): getattr(self, name) for name in self._saved}

    def _restore(self, state: dict[str, Any]) -> None:
        self._check_parameters(but=[name for name in self._callables_used_only_in_fit if getattr(self, name) is True])
        for name in self._saved:
            setattr(self, name, state[name.strip("_")])
        self._restore_columns(state)
        self._revive()

    def _restore_columns(self, state: dict[str, Any]) -> None:
        self._adopt_schema(Schema.from_state(state["schema"]))

    def _revive(self) -> None:
        """Check the `_saved` attributes that came from a file, and work out again what follows from them."""
        raise NotImplementedError


def require(condition: Any) -> None:
    """Of a state from a file."""
    if not condition:
        raise ValueError("what was learned does not fit the columns or the parameters")


def is_array(value: Any, shape: tuple[int | None, ...], kinds: str = "f") -> bool:
    """None in `shape` stands for any length."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in kinds or value.ndim != len(shape):
        return False
    return all(wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True))


def are_positions(value: Any, limit: int) -> bool:
    return is_array(value, (None,), "i") and bool(((value >= 0) & (value < limit)).all())


def sparse_result(layout: str, content: Any, shape: tuple[int, int] | None = None) -> Any:
    """A sparse array or matrix, whichever scikit-learn is configured to give."""
    kind = "array" if get_config()["sparse_interface"] == "sparray" else "matrix"
    return getattr(sparse, f"{layout}_{kind}")(content, shape=shape)
