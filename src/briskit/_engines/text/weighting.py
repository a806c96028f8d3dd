"""TF-IDF on the rows of a sparse matrix."""

import math
from typing import NamedTuple

import numpy as np

from briskit._runtime import count_threads, run_tasks
from briskit._runtime.jit import kernel
from briskit._runtime.structs import Floats, Int32s, Int64s, entry, size

_CELLS_A_TASK = 1 << 17
_POWER_OF_NORM = {None: 0, "l1": 1, "l2": 2}


class Weighting(NamedTuple):
    sublinear: bool
    idf: np.ndarray  # float64, one for each column; or empty
    norm: str | None

    def apply(self, values: np.ndarray, columns: np.ndarray, offsets: np.ndarray) -> None:
        """In place, on some rows' cells. `offsets` start at zero."""
        exact = np.ascontiguousarray(values, np.float64)
        columns, offsets = np.ascontiguousarray(columns, np.int32), np.ascontiguousarray(offsets, np.int64)
        entry(_weigh)(exact, columns, offsets, bool(self.sublinear), self.idf, _POWER_OF_NORM[self.norm])
        if exact is not values:
            values[:] = exact

    def apply_on_threads(self, values: np.ndarray, columns: np.ndarray, offsets: np.ndarray) -> None:
        if len(values) <= _CELLS_A_TASK:
            return self.apply(values, columns, offsets)
        cuts = [*offsets.searchsorted(range(0, offsets[-1], _CELLS_A_TASK)), len(offsets) - 1]

        def weigh_some(task: int, worker: int) -> None:
            some = offsets[cuts[task] : cuts[task + 1] + 1]
            self.apply(values[some[0] : some[-1]], columns[some[0] : some[-1]], some - some[0])

        run_tasks(weigh_some, len(cuts) - 1, count_threads())


@kernel
def _weigh(values: Floats, columns: Int32s, offsets: Int64s, sublinear: bool, idf: Floats, power: int) -> None:
    for row in range(size(offsets) - 1):
        total = 0.0
        for cell in range(offsets[row], offsets[row + 1]):
            value = values[cell]
            if sublinear and value != 1 and value != 0:
                value = 1 + math.log(value)
            if size(idf):
                value *= idf[columns[cell]]
            values[cell] = value
            total += value * value if power == 2 else abs(value)
        if power and total:
            length = math.sqrt(total) if power == 2 else total
            for cell in range(offsets[row], offsets[row + 1]):
                values[cell] /= length
