"""Sparse matrices in and out."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from briskit._errors import InputError
from briskit._table_estimator import sparse_result


def csr(values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, n_columns: int) -> Any:
    if len(offsets) != 2 or not columns.dtype == offsets.dtype == np.int32:
        return sparse_result("csr", (values, columns, offsets), (len(offsets) - 1, n_columns))
    # SciPy's constructor takes longer than reading a document does, so one row is a shallow copy of an empty one.
    empty = _empty_row(get_config()["sparse_interface"], n_columns)
    row = object.__new__(type(empty))
    row.__dict__.update(vars(empty), data=values, indices=columns, indptr=offsets)
    return row


@lru_cache(maxsize=64)
def _empty_row(interface: str, n_columns: int) -> Any:
    return sparse_result("csr", (1, n_columns))


def nonzero_cells(X: Any, n_columns: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The columns and the values of each row."""
    matrix = sparse.csr_array(check_array(X, accept_sparse="csr"), copy=True)
    if matrix.shape[1] > n_columns:
        raise InputError(f"X has {matrix.shape[1]} columns, but there are only {n_columns} features.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    cuts = matrix.indptr[1:-1]
    return list(zip(np.split(matrix.indices, cuts), np.split(matrix.data, cuts), strict=True))
