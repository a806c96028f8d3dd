"""Sparse matrices in and out."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_array

from briskit._errors import InputError
from briskit._parameters import Choice


def _is_number_type(dtype: Any) -> bool:
    try:
        return np.dtype(dtype).kind in "biufc"
    except (TypeError, ValueError):
        return False


NUMBER_TYPE = Choice("a type of number, such as numpy.float32", _is_number_type)


def csr(values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, n_columns: int) -> Any:
    """An array or a matrix, as scikit-learn's `sparse_interface` asks."""
    kind = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    return kind((values, columns, offsets), shape=(len(offsets) - 1, n_columns))


def nonzero_cells(X: Any, n_columns: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """The columns and the values of each row."""
    matrix = sparse.csr_array(check_array(X, accept_sparse="csr"), copy=True)
    if matrix.shape[1] > n_columns:
        raise InputError(f"X has {matrix.shape[1]} columns, but there are only {n_columns} features.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    cuts = matrix.indptr[1:-1]
    return list(zip(np.split(matrix.indices, cuts), np.split(matrix.data, cuts), strict=True))
