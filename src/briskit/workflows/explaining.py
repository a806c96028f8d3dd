"""What `briskit.inspection` needs to see through an Auto estimator to the learner that it chose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._table import Matrix, Schema
from briskit._table.tables import as_table
from briskit.inspection._views import Contributions, TreeView, altered, column_names
from briskit.workflows._features import dense_table
from briskit.workflows.auto import AutoModel


def view_of_workflow(model: Any) -> TreeView | None:
    return AutoView(model, model._selection.predictor.learner) if isinstance(model, AutoModel) else None


class AutoView(TreeView):
    """The learner has only the columns that are used, and classes by number. It is None if the baseline won."""

    @property
    def schema(self) -> Schema:
        return self.model._features.used

    def matrix(self, X: Any) -> Matrix:
        return super().matrix(self.model._features.for_learners(self._used_columns(X)))

    def _used_columns(self, X: Any) -> np.ndarray:
        return self.model._features.encode(X, type(self.model).__name__)

    def positions(self, X: Any) -> Sequence[int]:
        features, owner = self.model._features, type(self.model).__name__
        if features._matches_by_name(dense_table(X, owner)):
            return super().positions(X)
        features.schema._refuse_other_width(as_table(X).shape[1], owner)
        return features._positions

    def encode(self, column: int, values: np.ndarray) -> NDArray[np.float64]:
        codes, levels = super().encode(column, values), self.reading(column).levels
        if not levels:
            return codes
        spellings = np.array([None if np.isnan(code) else levels[int(code)] for code in codes], dtype=object)
        return TreeView(self.learner, self.learner).encode(column, spellings)

    def answering(self, sums: NDArray[np.float64], only_for: np.ndarray | None = None) -> Any:
        selection = self.model._selection
        predictor = selection.predictor._replace(learner=super().answering(sums, only_for))
        if only_for is None:
            return altered(self.model, _answer=predictor.answer)
        return altered(self.model, _selection=selection._replace(predictor=predictor))

    def contributions(self, X: Any) -> Contributions:
        """With zeros for the columns that were left out."""
        features, predictor = self.model._features, self.model._selection.predictor
        found = self._of_baseline(X) if self.learner is None else super().contributions(X)
        values, baseline = found.values, found.baseline
        if found.unit == "probability":  # the model keeps these short of 0 and 1, by a linear map
            baseline, offset = (predictor._short_of_certain(share) for share in (baseline, 0.0))
            values *= predictor._short_of_certain(1.0) - offset
        if features.unused:
            values = np.zeros((len(values), features.schema.n_columns, *values.shape[2:]))
            values[:, features._positions] = found.values
        classes = None if found.classes is None else self.model.classes_[found.classes]
        return replace(
            found, values=values, baseline=baseline, columns=column_names(features.schema, X), classes=classes
        )

    def _of_baseline(self, X: Any) -> Contributions:
        constant = self.model._selection.predictor.constant
        values = np.zeros((*self._used_columns(X).shape, *constant.shape))
        if constant.ndim:
            return Contributions(values, constant, [], np.arange(len(constant)), "probability")
        return Contributions(values, float(constant), [], None, "target")
