"""When a run of epochs stops."""

from dataclasses import dataclass
from math import inf


@dataclass
class Plateau:
    """Counts the epochs in a row that did not beat the lowest loss so far by `tol`."""

    lowest: float = inf
    length: int = 0

    def add(self, loss: float, tol: float) -> bool:
        """Returns whether `loss` is the lowest."""
        self.length = 0 if loss <= self.lowest - tol else self.length + 1
        is_lowest, self.lowest = loss < self.lowest, min(self.lowest, loss)
        return is_lowest


class DivergenceError(ArithmeticError):
    """The steps were too long for the table. Its argument is the epoch, counted from 1."""
