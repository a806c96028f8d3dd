"""A table of numbers, left where it lies in memory, and the ways to share it out among threads."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from briskit._runtime import count_threads, run_tasks

Item = TypeVar("Item")
Result = TypeVar("Result")

LONG = 4096  # from this many rows on, a column is worth a call of its own
VERY_LONG = 1 << 15  # and from this many, worth passing the GIL between threads, or asking a frame for it
_CELLS_OF_PIECE = 1 << 19  # two huge pages of float64, so that threads seldom wait for the same one
_CELLS_FOR_THREADS = 1 << 17


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], n_cells: int) -> list[Result]:
    """`work` of each item, on threads if the whole job's `n_cells` are enough to pay for waking them."""
    if n_cells < _CELLS_FOR_THREADS:
        return list(map(work, items))
    return run_tasks(lambda index, _: work(items[index]), len(items), count_threads())


def row_ranges(n_rows: int, width: int, cells: int = _CELLS_OF_PIECE) -> list[slice]:
    step = max(1, cells // max(1, width))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def float_type(dtype: np.dtype) -> np.dtype:
    """The type of what is computed from `dtype`: short floats give float32, all else float64."""
    return np.dtype(np.float32 if dtype.kind == "f" and dtype.itemsize <= 4 else np.float64)


def are_finite(matrix: np.ndarray) -> bool:
    if matrix.size < _CELLS_FOR_THREADS:
        return 0 not in np.isfinite(matrix).tobytes("A")  # for one row, in a third of the time that `all` takes
    by_rows = matrix.T if abs(matrix.strides[0]) < abs(matrix.strides[1]) and matrix.shape[1] > 1 else matrix
    pieces = row_ranges(len(by_rows), by_rows.shape[1], _CELLS_FOR_THREADS)
    return all(in_parallel(lambda rows: np.isfinite(by_rows[rows]).all(), pieces, matrix.size // 4))


class Numbers:
    """Blocks side by side, of any numeric types: either one for the whole table, or one for each column.

    Work on a piece converts just that piece, so a frame is never copied into a matrix first. Nobody has looked for
    infinities yet: kernels notice them in passing, and `infinite(row, column)` makes the error.
    """

    def __init__(self, blocks: list[np.ndarray], infinite: Callable[[int, int], Exception]) -> None:
        self.blocks, self.infinite = blocks, infinite
        self.is_whole = len(blocks) == 1
        self.shape: tuple[int, int] = (len(blocks[0]), blocks[0].shape[1] * len(blocks))
        self.size = self.shape[0] * self.shape[1]
        self.dtype = blocks[0].dtype if self.is_whole else np.result_type(*{block.dtype for block in blocks})

    @classmethod
    def of(cls, matrix: np.ndarray, infinite: Callable[[int, int], Exception]) -> Self:
        if len(matrix) >= LONG and abs(matrix.strides[0]) < abs(matrix.strides[1]):
            return cls([column[:, None] for column in matrix.T], infinite)
        return cls([matrix], infinite)

    def column(self, position: int) -> np.ndarray:
        return self.blocks[0][:, position] if self.is_whole else self.blocks[position][:, 0]

    def rows(self, rows: slice | np.ndarray) -> "Numbers":
        return Numbers([block[rows] for block in self.blocks], self.infinite)

    def select(self, positions: np.ndarray) -> "Numbers":
        blocks = [self.blocks[0].take(positions, 1)] if self.is_whole else [self.blocks[at] for at in positions]
        return Numbers(blocks, lambda row, column: self.infinite(row, int(positions[column])))

    def matrix(self, dtype: Any) -> np.ndarray:
        """Row by row. It may be the user's own array."""
        if self.is_whole:
            return np.ascontiguousarray(self.blocks[0], dtype)
        return np.concatenate(self.blocks, axis=1, out=np.empty(self.shape, dtype))

    def as_floats(self) -> np.ndarray:
        """One matrix, laid out as the blocks are. It may be the user's own array."""
        dtype = float_type(self.dtype)
        if self.is_whole:
            return self.blocks[0].astype(dtype, copy=False)
        return np.concatenate(self.blocks, axis=1, out=self.empty(dtype))

    def empty(self, dtype: Any, width: int | None = None) -> np.ndarray:
        """Room for a result, laid out as the blocks are."""
        shape = self.shape if width is None else (self.shape[0], width)
        return np.empty(shape, dtype, "C" if self.is_whole else "F")

    def each_piece(self, work: Callable[[np.ndarray, slice, slice], Result], n_rows: int = 0) -> list[Result]:
        """`work(piece, rows, columns)` over the table, in pieces of `n_rows` rows or else of a handy size."""
        width = self.blocks[0].shape[1]
        if self.is_whole and self.size < _CELLS_FOR_THREADS and not n_rows:
            return [work(self.blocks[0], slice(0, self.shape[0]), slice(0, width))]
        pieces = [
            (block[rows], rows, slice(position, position + width))
            for position, block in enumerate(self.blocks)
            for rows in row_ranges(self.shape[0], width, n_rows * width or _CELLS_OF_PIECE)
        ]
        return in_parallel(lambda piece: work(*piece), pieces, self.size if self.blocks[0].size >= VERY_LONG else 0)

    def each_column(self, work: Callable[[int], Result]) -> list[Result]:
        return in_parallel(work, range(self.shape[1]), self.size if self.shape[0] >= LONG else 0)

    def locate(self, test: Callable[[np.ndarray], np.ndarray]) -> tuple[int, int] | None:
        """The row and column of a cell that passes `test`, for a message."""
        for position, block in enumerate(self.blocks):
            if (found := test(block)).any():
                row, column = divmod(int(found.argmax()), block.shape[1])
                return row, position + column
        return None

    def refuse_infinity(self) -> None:
        if place := self.locate(np.isinf):
            raise self.infinite(*place)
