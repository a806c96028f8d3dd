"""New rows on the lines between near rows (Chawla, Bowyer, Hall and Kegelmeyer, 2002)."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._engines.distance.index import Index
from briskit._runtime.jit import inlined, kernel
from briskit._runtime.structs import Bytes, Float32s, Floats, Int64s, entry, size, tail

_CELLS_OF_TASK = 1 << 17


class Lines(NamedTuple):
    """New row `i` lies the share `steps[i]` of the way from row `starts[i]` to row `ends[i]`."""

    starts: np.ndarray
    ends: np.ndarray
    steps: np.ndarray

    @classmethod
    def draw(cls, index: Index, rows: np.ndarray, k: int, count: int, draw: np.random.RandomState) -> Self:
        """Each from any of the index's `rows` to any of its `k` nearest, or of all. A lone row leads to itself."""
        k = min(k, index.n_rows - 1)
        nearest = index.nearest(None, k)[1] if k else np.zeros((1, 1), np.int64)
        pairs = draw.randint(nearest.size, size=count)
        return cls(rows.repeat(nearest.shape[1]).take(pairs), rows.take(nearest).take(pairs), draw.uniform(size=count))

    @property
    def nearer(self) -> np.ndarray:
        return self.starts + (self.ends - self.starts) * (self.steps >= 0.5)  # `np.where` would guess each branch

    def appended_to(self, matrix: np.ndarray, is_copied: np.ndarray) -> np.ndarray:
        """The matrix and then the new rows, of its own type: integers are rounded.

        A column that `is_copied`, and a cell that either end lacks, come from the nearer end. So new rows have gaps as
        often as real ones, which would otherwise give their class away.
        """
        n_rows, n_columns = matrix.shape
        out = np.empty((n_rows + len(self.steps), n_columns), matrix.dtype)
        real, new = out[:n_rows], out[n_rows:]
        in_parallel(lambda part: np.copyto(real[part], matrix[part]), row_ranges(n_rows, n_columns), real.size)
        is_float = matrix.dtype in (np.float32, np.float64)
        cells, flags = real if is_float else real.astype(np.float64), is_copied.astype(np.uint8)
        blend_all = entry(_blend_doubles if cells.itemsize == 8 else _blend_singles)

        def blend(part: slice) -> None:
            made = new[part] if is_float else np.empty(new[part].shape)
            blend_all(cells, self.starts[part], self.ends[part], self.steps[part], flags, made)
            if not is_float:
                new[part] = made if matrix.dtype.kind == "f" else made.round()

        in_parallel(blend, row_ranges(len(new), n_columns, _CELLS_OF_TASK), new.size)
        return out

    def appended_to_sparse(self, matrix: Any) -> Any:
        """As CSR of floats."""
        matrix, count = matrix.tocsr(), len(self.steps)
        shares = np.column_stack([1 - self.steps, self.steps]).astype(np.result_type(matrix.dtype, np.float32))
        content = shares.ravel(), np.column_stack([self.starts, self.ends]).ravel(), np.arange(count + 1) * 2
        mixer = type(matrix)(content, shape=(count, matrix.shape[0]))

        def blend(part: slice) -> Any:
            rows = mixer[part] @ matrix
            rows.sort_indices()
            return rows

        width = 1 + matrix.nnz // matrix.shape[0]
        whole = sparse.vstack([matrix, *in_parallel(blend, row_ranges(count, width, 1 << 17), count * width)], "csr")
        if max(whole.nnz, *whole.shape) < 2**31:  # some estimators take no wider indices
            whole.indices, whole.indptr = (each.astype(np.int32, copy=False) for each in (whole.indices, whole.indptr))
        return whole


@inlined
def _blend(cells: Any, starts: Int64s, ends: Int64s, steps: Floats, is_copied: Bytes, made: Any) -> None:
    width = size(is_copied)
    for row in range(size(steps)):
        start, end, out = tail(cells, starts[row] * width), tail(cells, ends[row] * width), tail(made, row * width)
        for column in range(width):
            value = start[column] + steps[row] * (end[column] - start[column])
            if is_copied[column] or value * 0 != 0:
                value = start[column] if steps[row] < 0.5 else end[column]
            out[column] = value


@kernel
def _blend_doubles(cells: Floats, starts: Int64s, ends: Int64s, steps: Floats, is_copied: Bytes, made: Floats) -> None:
    _blend(cells, starts, ends, steps, is_copied, made)


@kernel
def _blend_singles(
    cells: Float32s, starts: Int64s, ends: Int64s, steps: Floats, is_copied: Bytes, made: Float32s
) -> None:
    _blend(cells, starts, ends, steps, is_copied, made)
