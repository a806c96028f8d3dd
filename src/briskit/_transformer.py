"""What all of briskit's transformers have in common."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError
from briskit._estimator import Estimator


class Transformer(TransformerMixin, Estimator):
    """An estimator that makes new columns and names them. `set_output` comes from scikit-learn's mixin.

    That mixin wraps each `transform` and `fit_transform` that a subclass defines, so one that calls another gets a
    frame where the user asked for frames: share the work through a private method.
    """

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` makes.

        Parameters
        ----------
        input_features : array-like of str, optional
            Names for the training columns. If those had names, these must be the same. The default is those names,
            or else `x0`, `x1` and so on.

        Returns
        -------
        ndarray of str objects
        """
        check_is_fitted(self)
        return np.fromiter(self._names_out(self._names_in(input_features)), object)

    def _output_library(self) -> str:
        chosen = getattr(self, "_sklearn_output_config", {})  # scikit-learn has a public setter for this, but no getter
        return str(chosen.get("transform", get_config()["transform_output"]))

    def _names_out(self, names_in: list[str]) -> Iterable[str]:
        """By default each column keeps its name. `names_in` is empty if the input is documents or dicts."""
        return names_in

    def _names_in(self, given: Any = None) -> list[str]:
        if not hasattr(self, "n_features_in_"):
            return []
        known = getattr(self, "feature_names_in_", None)
        if given is None:
            return [f"x{position}" for position in range(self.n_features_in_)] if known is None else known.tolist()
        names = list(given)
        if known is not None and names != known.tolist():
            raise InputError("input_features is not equal to feature_names_in_. Leave it out.")
        if len(names) != self.n_features_in_:
            raise InputError(
                f"input_features should have length equal to number of features ({self.n_features_in_}), "
                f"got {len(names)}."
            )
        return names
