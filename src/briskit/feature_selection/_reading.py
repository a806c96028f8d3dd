"""The table and the target of a score function."""

from typing import Any

import numpy as np

from briskit._table import Matrix, Schema, learn_schema, numeric_targets
from briskit._table.quantities import learn_matrix, refuse_non_finite
from briskit._table.tables import is_sparse
from briskit._table.targets import only_output


def read_numbers(X: Any, owner: str, checked: bool = True) -> tuple[Schema, Matrix]:
    """Floats, with gaps only if they are dense. Unless `checked`, a dense table may also hold infinities."""
    schema, matrix = learn_matrix(X, owner)
    if checked or is_sparse(matrix):
        refuse_non_finite(matrix, schema, owner, takes_gaps=not is_sparse(matrix))
    return schema, matrix


def read_any(X: Any, owner: str) -> tuple[Schema, Matrix]:
    """Categories as their codes, and sparse input as CSR."""
    return learn_matrix(X, owner) if is_sparse(X) else learn_schema(X, owner)


def read_target(y: Any, n_rows: int, owner: str) -> np.ndarray:
    return only_output(y, numeric_targets(y, owner), n_rows, owner)
