"""Sums for one penalty after another, where each fit starts at the end of the one before."""

import numpy as np

from briskit._engines.descent.sums import Sums

_FARTHEST_MOVE = 0.1  # of any score. A row's logistic curvature then changes by a tenth at most, and most by far less.


class PathSums(Sums):
    """Neither the loss nor its derivatives depend on the penalty, so the last of each may serve again."""

    _measured: tuple[np.ndarray, np.ndarray, float, np.ndarray] | None = None
    _curved: tuple[np.ndarray, bool, np.ndarray, np.ndarray] | None = None

    def measure(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        if self._measured is None or self._measured[0] is not weights or self._measured[1] is not self.rows:
            self._measured = weights, self.rows, *super().measure(weights)
        return self._measured[2], self._measured[3].copy()

    def hessian(self, rows: np.ndarray, is_whole: bool) -> np.ndarray:
        """Along a path the weights settle long before the penalty does, and a step from a nearby Hessian is as good."""
        if self._curved is not None:
            earlier_rows, was_whole, scores, blocks = self._curved
            if earlier_rows is rows and was_whole == is_whole and np.abs(self.scores - scores).max() <= _FARTHEST_MOVE:
                return blocks
        self._curved = rows, is_whole, self.scores.copy(), super().hessian(rows, is_whole)
        return self._curved[3]
