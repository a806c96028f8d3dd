"""Whether a target of numbers names classes or measures a quantity."""

import numpy as np

from briskit._table import Column
from briskit._table.numbers import TRUTH_VALUE

_MOST_NUMBERED_CLASSES = 10


def are_classes(column: Column, distinct: np.ndarray, n_rows: int) -> bool:
    """Two whole numbers are, and so are a few that each have several rows."""
    if column.unit not in ("", TRUTH_VALUE) or (distinct != np.floor(distinct)).any():
        return False
    return len(distinct) <= max(2, min(_MOST_NUMBERED_CLASSES, n_rows / 3))
