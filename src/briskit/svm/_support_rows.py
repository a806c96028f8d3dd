"""The rows of a kernel machine: as the engine takes them, as `gamma="scale"` sees them, and in a model file."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._table import Matrix
from briskit._table_estimator import are_positions, is_array, require


def rows_of(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """A copy in float64."""
    if isinstance(matrix, np.ndarray):
        return np.ascontiguousarray(matrix[rows], np.float64)
    return sparse.csr_array(matrix[rows], dtype=np.float64)


def variance_of_cells(points: Matrix, weights: np.ndarray | None) -> float:
    """Of all cells together. It is exactly zero if they are equal."""
    n_rows, n_columns = points.shape
    if isinstance(points, np.ndarray):
        cells, lengths, n_zeros = points.ravel(), n_columns, 0.0
    else:
        cells, lengths = points.data, np.diff(points.indptr).astype(np.int64)
        n_zeros = float(np.sum((n_columns - lengths) * (1 if weights is None else weights)))
    by_cell = None if weights is None else weights.repeat(lengths)
    mass = n_columns * (n_rows if weights is None else weights.sum())
    cells = cells - (0.0 if n_zeros else cells[0])
    mean = (cells if by_cell is None else cells * by_cell).sum() / mass
    cells -= mean
    cells *= cells
    return float(((cells if by_cell is None else cells * by_cell).sum() + n_zeros * mean * mean) / mass)


def rows_to_state(rows: Matrix) -> Any:
    if isinstance(rows, np.ndarray):
        return rows
    return {"starts": rows.indptr, "columns": rows.indices, "values": rows.data}


def rows_from_state(state: Any, shape: tuple[int, int]) -> Matrix:
    if not isinstance(state, dict):
        return finite_floats(state, shape)
    starts, columns = state["starts"], state["columns"]
    require(are_positions(columns, shape[1]) and are_positions(starts, len(columns) + 1))
    require(len(starts) == shape[0] + 1 and starts[0] == 0 and starts[-1] == len(columns))
    require((np.diff(starts) >= 0).all())
    rows = sparse.csr_array((finite_floats(state["values"], columns.shape), columns, starts), shape)
    require(rows.has_canonical_format)
    return rows


def finite_floats(state: Any, shape: tuple[int, ...]) -> np.ndarray:
    require(is_array(state, shape) and np.isfinite(state).all())
    return np.ascontiguousarray(state, np.float64)
