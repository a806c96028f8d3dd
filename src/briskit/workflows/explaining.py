"""What `briskit.inspection` needs to see through an Auto estimator to the learner that it chose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from briskit._members.template import altered
from briskit._table import Matrix, Schema
from briskit._table.subsets import take_rows
from briskit._table.tables import dense_table
from briskit.inspection._views import Contributions, TreeView, column_names
from briskit.workflows.auto import AutoModel

_CELLS_AT_ONCE = 1 << 23


def view_of_workflow(model: Any) -> TreeView | None:
    return AutoView(model, model._selection.predictor.learner) if isinstance(model, AutoModel) else None


class AutoView(TreeView):
    """The learner has only the columns that are used, and classes by number. It is None if the baseline won."""

    @property
    def schema(self) -> Schema:
        return self.model._features.used

    @property
    def follows_its_trees(self) -> bool:
        """A change to a date or a text changes several of the learner's columns, which only predicting follows."""
        return super().follows_its_trees and not self.model._selection.expansion.adds_columns

    def matrix(self, X: Any) -> Matrix:
        return super().matrix(self.model._for_learner(X))

    def positions(self, X: Any) -> Sequence[int]:
        owner = type(self.model).__name__
        return self.model._features.find(dense_table(X, owner), owner)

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
        found = self._of_baseline(X) if self.learner is None else self._of_learner(X)
        values, baseline = found.values, found.baseline
        if found.unit == "probability":  # the model keeps these short of 0 and 1, by a linear map
            baseline, offset = (predictor._short_of_certain(share) for share in (baseline, 0.0))
            values *= predictor._short_of_certain(1.0) - offset
        if features.unused:
            values = np.zeros((len(values), features.schema.n_columns, *values.shape[2:]))
            values[:, features.positions] = found.values
        classes = None if found.classes is None else self.model.classes_[found.classes]
        return replace(
            found, values=values, baseline=baseline, columns=column_names(features.schema, X), classes=classes
        )

    def _of_learner(self, X: Any) -> Contributions:
        """A used column gets the sum over the columns that are made from it."""
        selection, table = self.model._selection, self.model._for_learner(X)
        view, sources, n_used = TreeView(self.learner, self.learner), selection.expansion.sources, self.schema.n_columns
        if not selection.expansion.adds_columns:
            return view.contributions(table)
        n_parts = -(-len(table) * len(sources) * selection.predictor.constant.size // _CELLS_AT_ONCE)
        parts = []
        for rows in np.array_split(np.arange(len(table)), min(n_parts, len(table))):
            found = view.contributions(take_rows(table, rows))
            parts.append(found.values[:, :n_used].copy())
            for column in range(n_used, len(sources)):
                parts[-1][:, sources[column]] += found.values[:, column]
        return replace(found, values=np.concatenate(parts))

    def _of_baseline(self, X: Any) -> Contributions:
        constant = self.model._selection.predictor.constant
        matrix = self.model._features.read(X, type(self.model).__name__).matrix
        values = np.zeros((*matrix.shape, *constant.shape))
        if constant.ndim:
            return Contributions(values, constant, [], np.arange(len(constant)), "probability")
        return Contributions(values, float(constant), [], None, "target")
