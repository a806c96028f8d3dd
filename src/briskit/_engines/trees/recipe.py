"""What to learn and within which limits, as plain Python values."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Loss(Enum):
    GINI = "gini"
    ENTROPY = "entropy"
    SQUARED_ERROR = "squared_error"
    POISSON = "poisson"
    ABSOLUTE_ERROR = "absolute_error"


@dataclass(frozen=True)
class Targets:
    """`y` is (rows, outputs): numbers, or class codes if `n_classes` gives a count for each output."""

    y: np.ndarray
    n_classes: tuple[int, ...] = ()

    @property
    def n_channels(self) -> int:
        """The length of a prediction: the outputs' class shares side by side, or a number for each output."""
        return sum(self.n_classes) or self.y.shape[1]


@dataclass(frozen=True)
class Training:
    """`X` is a float array or a canonical CSC matrix. Column j holds level codes where `n_levels[j]` is not zero."""

    X: Any
    n_levels: NDArray[np.int64]
    targets: Targets
    weights: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Stopping:
    """Tests that a split must pass."""

    min_impurity: float = 0.0
    max_p_value: float = 1.0
    max_leaves: int | None = None  # in place of a recipe's, so that splits that fail do not use it up


@dataclass(frozen=True)
class Recipe:
    loss: Loss
    columns_to_try: int
    random_cuts: bool = False
    exact: bool = True  # otherwise, a large node's cuts lie between buckets of ranks
    max_depth: int | None = None
    max_leaves: int | None = None
    min_rows_to_split: int = 2
    min_leaf_rows: int = 1
    min_leaf_share: float = 0.0  # of the total weight
    min_decrease: float = 0.0
    prune_alpha: float = 0.0
    directions: NDArray[np.float64] | None = None  # for each column: -1 falling, 0 free, 1 rising
    stopping: Stopping | None = None
    will_be_cut: bool = False  # by the caller

    @property
    def uses_ranks(self) -> bool:
        return not self.random_cuts and self.loss is not Loss.ABSOLUTE_ERROR

    @property
    def keeps_inner_values(self) -> bool:
        """Needed where an inner node may become a leaf, or its value is not the mean of its leaves."""
        is_cut_back = self.will_be_cut or self.max_leaves is not None or self.prune_alpha > 0
        return is_cut_back or self.directions is not None or self.loss is Loss.ABSOLUTE_ERROR
