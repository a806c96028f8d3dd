"""What the models that choose their own penalty do with `cv`."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from briskit._errors import InputError
from briskit.linear_model._base import LinearRegressor


class CrossValidated(LinearRegressor):
    cv: Any
    _n_folds = 2

    def _folds(
        self, X: Any, y: Any, weights: np.ndarray | None, **params: Any
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Training and test rows. Masks and negative positions become positions from 0 up, which kernels trust."""
        everything, count = np.arange(len(y)), 0
        for count, split in enumerate(check_cv(self.cv).split(X, y, **params), start=1):
            try:
                train, test = (everything[rows if isinstance(rows, slice) else np.asarray(rows)] for rows in split)
            except IndexError as error:
                raise InputError(f"Fold {count} of cv does not fit the {len(y)} rows of X: {error}.") from None
            if not all(len(rows) and (weights is None or weights[rows].any()) for rows in (train, test)):
                raise InputError(
                    f"Fold {count} of cv has no training rows or no test rows with a sample_weight above zero. Use "
                    "fewer folds, or shuffle them."
                )
            yield train, test
        if not count:
            raise InputError("cv gave no folds. A generator is used up by one fit, so pass a list or a splitter.")
        self._n_folds = max(2, count)

    def _refuse_unrouted(self, params: dict[str, Any]) -> None:
        if params:
            raise InputError(
                f"{self._name}.fit got {', '.join(params)}, which is only supported if enable_metadata_routing=True. "
                "Call sklearn.set_config(enable_metadata_routing=True), or give the folds themselves as cv."
            )

    def _parameters_to_save(self) -> dict[str, Any]:
        """A splitter is code, and no folds play a part in predicting: their number stands in for them."""
        parameters = super()._parameters_to_save()
        return parameters if isinstance(self.cv, Integral | None) else parameters | {"cv": self._n_folds}
