"""The bases of learners: reading their labels and targets, and the table of one that takes only numbers."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from briskit._errors import InputError
from briskit._table import Matrix, Schema, encode_labels, numeric_targets
from briskit._table.quantities import learn_matrix, read_matrix, refuse_non_finite
from briskit._table.targets import is_two_dimensional, only_output, refuse_other_length
from briskit._table_estimator import TableEstimator


class Learner(TableEstimator):
    def _read_classes(self, y: Any, n_rows: int, known: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Of a single output: the sorted classes, unless they are `known`, and each label's index as int32."""
        classes, codes = encode_labels(y, self._name)
        codes = self._only_output(y, codes, n_rows)
        if known is None:
            return classes[0], codes
        indices = {label: index for index, label in enumerate(known)}
        if strangers := [label for label in classes[0] if label not in indices]:
            raise InputError(
                f"The target label(s) {np.array(strangers)} in y do not exist in the initial classes {known}. List "
                "every class in the first call to partial_fit."
            )
        return known, np.array([indices[label] for label in classes[0]], np.int32).take(codes)

    def _classes_of_batches(self, classes: Any) -> np.ndarray:
        """For `partial_fit`, given its argument of that name."""
        earlier = vars(self).get("classes_")
        if classes is None:
            if earlier is None:
                raise InputError("classes must be passed on the first call to partial_fit. List all that will occur.")
            return earlier
        [found], _ = encode_labels(classes, self._name)
        if earlier is not None and not np.array_equal(found, earlier):
            raise InputError(f"classes={found} is not the same as on the last call to partial_fit, {earlier}.")
        return found if earlier is None else earlier

    def _read_target(self, y: Any, n_rows: int) -> np.ndarray:
        """A single output, as float64."""
        return self._only_output(y, numeric_targets(y, self._name), n_rows)

    def _read_targets(self, y: Any, n_rows: int) -> tuple[np.ndarray, bool]:
        """Any number of outputs as (rows, outputs), and whether `y` had two dimensions."""
        targets = numeric_targets(y, self._name)
        refuse_other_length(n_rows, len(targets))
        return targets, is_two_dimensional(y)

    def _only_output(self, y: Any, outputs: np.ndarray, n_rows: int) -> np.ndarray:
        return only_output(y, outputs, n_rows, self._name)


class NumericLearner(Learner):
    """Its matrices are finite float32 or float64: an array of any layout, perhaps the user's own, or canonical CSR.

    An engine that would notice a gap or an infinity anyway saves a pass with `checked=False`, and calls
    `refuse_non_finite` when it does.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _learn_matrix(self, X: Any, checked: bool = True) -> tuple[Schema, Matrix]:
        schema, matrix = learn_matrix(X, self._name)
        if checked:
            refuse_non_finite(matrix, schema, self._name)
        return schema, matrix

    def _matrix(self, X: Any, checked: bool = True) -> Matrix:
        """`X` at prediction."""
        matrix = read_matrix(X, self._fitted_schema(), self._name)
        if checked:
            refuse_non_finite(matrix, self._schema, self._name)
        return matrix
