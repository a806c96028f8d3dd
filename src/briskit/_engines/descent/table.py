"""A table as the solvers see it: where its cells lie, which of its rows count, and how work on them is shared out."""

import ctypes
from collections.abc import Callable
from copy import copy
from functools import reduce
from math import isfinite
from operator import iadd
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided

from briskit._engines.columns.numbers import Numbers
from briskit._engines.descent import tiles
from briskit._engines.descent.products import new_product
from briskit._engines.descent.tiles import MOST_ROWS, Tile
from briskit._engines.descent.vectors import padded
from briskit._engines.holding_out import hold_out
from briskit._runtime import heed_stop, run_tasks
from briskit._runtime.structs import aligned, entry

Result = TypeVar("Result")

WIDEST_DENSE = 2500  # sparse rows are never spelled out beyond this many columns
_CELLS_WORTH_COPYING = 1 << 21
_CYCLES_OF_CHUNK = 300_000  # less does not pay for waking a thread
_MOST_CHUNKS, _MOST_CELLS_OF_SUMS = 32, 1 << 22
_ROUTINES = {
    (False, False): (tiles.forward_one, tiles.backward_one),
    (False, True): (tiles.forward_many, tiles.backward_many),
    (True, False): (tiles.sparse_forward_one, tiles.sparse_backward_one),
    (True, True): (tiles.sparse_forward_many, tiles.sparse_backward_many),
}


class Table:
    """A float32 or float64 array of any layout, columns of one such type, or CSR. Rows of weight zero are never read.

    With `centred`, a column that lies far from zero for its spread is shifted by its `centre` as it is read. That
    changes only the intercepts, and keeps the digits of a timestamp or a postcode. A sparse `matrix` is shifted
    beforehand, in a copy of its values, and only in columns without a zero.
    """

    def __init__(self, X: Any, weights: np.ndarray | None, n_threads: int, centred: bool = False) -> None:
        self.matrix, self.weights, self.n_threads = X, weights, n_threads
        self.n_rows, self.n_columns = X.shape
        self.rows = np.arange(self.n_rows) if weights is None else np.flatnonzero(weights)
        self.is_sparse = not isinstance(X, np.ndarray | Numbers)
        self.row_length = X.nnz / self.n_rows if self.is_sparse else self.n_columns
        self.centre = self._find_centre() if centred else None
        if self.is_sparse and self.centre is not None:
            self.matrix = type(X)((X.data - self.centre[X.indices], X.indices, X.indptr), X.shape)
        self._fields = _sparse_fields(self.matrix) if self.is_sparse else _dense_fields(X, self.centre)

    def cells(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """A copy of part of a dense table, not centred."""
        if isinstance(self.matrix, Numbers):
            return (self.matrix if columns is None else self.matrix.select(columns)).rows(rows).matrix(np.float64)
        if columns is not None and self.matrix.flags.c_contiguous:
            return self.matrix.take(rows[:, None] * self.n_columns + columns).astype(np.float64, copy=False)
        return self.matrix[rows if columns is None else (rows[:, None], columns)].astype(np.float64, copy=False)

    def reweighed(self, weights: np.ndarray | None) -> "Table":
        if weights is self.weights:
            return self
        other = copy(self)
        other.weights, other.rows = weights, self.rows if weights is None else self.rows[weights[self.rows] > 0]
        return other

    def split(self, share: float, seed: int, codes: np.ndarray | None = None) -> tuple["Table", np.ndarray]:
        """The table without some rows that are held out, and those rows."""
        is_held_out = hold_out(len(self.rows), share, seed, None if codes is None else codes[self.rows])
        other = copy(self)
        other.rows = self.rows[~is_held_out]
        return other, self.rows[is_held_out]

    def total_weight(self, rows: np.ndarray) -> float:
        return len(rows) if self.weights is None else float(self.weights[rows].sum())

    def means(self) -> np.ndarray:
        """The weighted means of the columns as they are read. Raises FloatingPointError unless all are finite."""
        shares = np.ones(self.n_rows) if self.weights is None else self.weights

        def work(rows: np.ndarray, worker: int) -> np.ndarray:
            sums = np.zeros(padded(self.n_columns))
            entry(tiles.add_rows)(self.tile(1, False), rows, shares, sums)
            return sums[: self.n_columns]

        means = reduce(iadd, self.each_chunk(work, self.rows, self.row_length + 5, self.n_columns)) / self.total_weight(
            self.rows
        )
        if not isfinite(means.sum()):
            raise FloatingPointError
        return means

    def lay_out(self, for_shuffling: bool = False) -> None:
        """Before many passes, copy the table row by row as float64 if it is small or wide.

        A tall one is copied only `for_shuffling`, and only if it lies by columns: each cell would miss the cache.
        """
        if self.is_sparse or self._fields["is_plain"]:
            return
        is_tall = self.matrix.size > _CELLS_WORTH_COPYING and self.n_rows > self.n_columns
        if is_tall and not (for_shuffling and "places" in self._fields):
            return
        cells = np.empty((self.n_rows, padded(self.n_columns)))

        def work(rows: np.ndarray, worker: int) -> None:
            entry(tiles.copy_rows)(Tile(**self._fields), rows, cells[rows[0] :])

        self.each_chunk(work, np.arange(self.n_rows), 2 * cells.shape[1])
        self._fields = _dense_fields(cells, None) | {"n_columns": self.n_columns}

    def tile(self, n_channels: int, has_intercept: bool, n_rows: int = MOST_ROWS, stride: int = 0) -> Tile:
        stride = stride or stride_of(n_channels)
        forward, backward = _ROUTINES[self.is_sparse, stride > 1]
        length = padded(n_rows * stride) + 8
        width = 0 if self.is_sparse and self.n_columns > WIDEST_DENSE else padded(self.n_columns)
        memory = aligned(2 * length + min(n_rows, self.n_rows) * width, np.float64)
        tile = Tile(n_channels=n_channels, stride=stride, has_intercept=has_intercept, **self._fields)
        tile.scores, tile.slopes, tile.room = memory[:length], memory[length : 2 * length], memory[2 * length :]
        tile.forward, tile.backward = forward, backward
        if stride > 1:
            tile.product = new_product()
        return tile

    def each_chunk(
        self, work: Callable[[np.ndarray, int], Result], rows: np.ndarray, cycles: float, n_sums: int = 1
    ) -> list[Result]:
        """`work(some rows, worker)`, which takes about `cycles` for each row and gives `n_sums` numbers to be merged.

        The chunks depend on the work alone, so merging them in order gives the same bits on any number of threads.
        """
        affordable = len(rows) * cycles / (_CYCLES_OF_CHUNK + 32 * n_sums)
        if affordable < 2 or len(rows) <= MOST_ROWS:
            heed_stop()
            return [work(rows, 0)]
        n_chunks = 1 << int(min(affordable, _MOST_CHUNKS, max(2, _MOST_CELLS_OF_SUMS / n_sums))).bit_length() - 1
        step = -(-len(rows) // (n_chunks * 8)) * 8
        return run_tasks(
            lambda index, worker: work(rows[index * step : (index + 1) * step], worker),
            -(-len(rows) // step),
            self.n_threads,
        )

    def pack(self, coefficients: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """As weights, from (channels, columns) and (channels,)."""
        weights, n_channels = self.zeros(len(coefficients)), len(coefficients)
        weights[: self.n_columns, :n_channels] = coefficients.T
        weights[self.n_columns, :n_channels] = intercepts + self._shift(coefficients)
        return weights

    def unpack(self, weights: np.ndarray, n_channels: int) -> tuple[np.ndarray, np.ndarray]:
        coefficients = weights[: self.n_columns, :n_channels].T.copy()
        return coefficients, weights[self.n_columns, :n_channels] - self._shift(coefficients)

    def zeros(self, n_channels: int) -> np.ndarray:
        return np.zeros((padded(self.n_columns + 1), stride_of(n_channels)))

    def _shift(self, coefficients: np.ndarray) -> Any:
        return 0.0 if self.centre is None else (coefficients * self.centre[: self.n_columns]).sum(axis=1)

    def _find_centre(self) -> np.ndarray | None:
        """Any value of a column will do, and turns a constant one into exact zeros."""
        rows = self.rows[:: len(self.rows) // 16 + 1]
        columns = _full_columns(self.matrix, rows) if self.is_sparse else np.arange(self.n_columns)
        if not len(columns):
            return None
        some = self.matrix[rows][:, columns].toarray() if self.is_sparse else self.cells(rows)
        with np.errstate(invalid="ignore", over="ignore"):
            is_far = 16 * np.abs(some - some[0]).max(axis=0) < np.abs(some[0])
        if self.is_sparse and is_far.any():
            is_far &= np.bincount(self.matrix.indices)[columns] == self.n_rows
        if not is_far.any():
            return None
        centre = np.zeros(padded(self.n_columns))
        centre[columns] = np.where(is_far, some[0], 0)
        return centre


def stride_of(n_channels: int) -> int:
    return 1 if n_channels == 1 else padded(n_channels)


def _full_columns(X: Any, rows: np.ndarray) -> np.ndarray:
    """Those of a CSR matrix with an entry in each of the `rows`."""
    counts = np.bincount(np.concatenate([X.indices[X.indptr[row] : X.indptr[row + 1]] for row in rows]))
    return np.flatnonzero(counts == len(rows))


def _dense_fields(X: Any, centre: np.ndarray | None) -> dict[str, Any]:
    cells, row_step, places = _span_of_columns(X.blocks) if isinstance(X, Numbers) else _span_of_array(X)
    is_double = cells.itemsize == 8
    fields = (
        {"doubles": cells, "copy": tiles.copy_doubles} if is_double else {"singles": cells, "copy": tiles.copy_singles}
    )
    fields |= {
        "row_step": row_step,
        "n_columns": X.shape[1],
        "is_plain": is_double and places is None and centre is None,
    }
    if places is not None:
        fields["places"] = places.take(np.arange(padded(len(places))), mode="clip")
    return fields if centre is None else fields | {"centre": centre}


def _span_of_array(X: np.ndarray) -> tuple[np.ndarray, int, np.ndarray | None]:
    if not X.flags.forc and (min(X.strides) <= 0 or any(stride % X.itemsize for stride in X.strides)):
        X = np.ascontiguousarray(X)
    if X.flags.c_contiguous:
        return X, X.shape[1], None
    row_step, column_step = X.strides[0] // X.itemsize, X.strides[1] // X.itemsize
    places = np.arange(X.shape[1]) * column_step
    cells = as_strided(X, ((len(X) - 1) * row_step + places[-1] + 1,), (X.itemsize,), writeable=False)
    return cells, row_step, None if column_step == 1 else places


def _span_of_columns(blocks: list[np.ndarray]) -> tuple[np.ndarray, int, np.ndarray]:
    """One span reaches from the first column in memory to the last. Nothing between them is ever read."""
    addresses, item = np.array([block.ctypes.data for block in blocks]), blocks[0].itemsize
    places, slips = np.divmod(addresses - addresses.min(), item)
    if slips.any():
        return _span_of_columns([block.copy() for block in blocks])
    memory = (ctypes.c_char * (int(places.max()) * item + blocks[0].nbytes)).from_address(int(addresses.min()))
    memory.owners = blocks  # type: ignore[attr-defined]
    return np.frombuffer(memoryview(memory), blocks[0].dtype), 1, places


def _sparse_fields(X: Any) -> dict[str, Any]:
    return {
        "doubles": np.ascontiguousarray(X.data, np.float64),
        "columns": np.ascontiguousarray(X.indices, np.int32),
        "starts": np.ascontiguousarray(X.indptr, np.int64),
        "n_columns": X.shape[1],
        "copy": tiles.copy_sparse,
    }
