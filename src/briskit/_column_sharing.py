"""The protocol by which an estimator tells a selector what its fits on different columns can share.

A learner sets `_column_sharing` in its own body, to a function of an unfitted copy of itself and one fold: the training
rows and the test rows as finite float64 arrays with all columns, and the training rows' targets. It returns `Trials`,
or None if its parameters rule them out. Nothing is inherited, since a subclass may fit in another way.

A transformer that turns each column into one, from that column alone, sets `_acts_by_column` in the same way. In a
pipeline before such a learner it is then fitted once a fold.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np


class Trials(NamedTuple):
    """`try_each(chosen, candidates, adds)` stands for a fit on the `chosen` columns with, or without, each candidate.

    It yields a candidate's position among `candidates`, and a result of which `answer(result, method)` makes what that
    method would give for the test rows, to within the solver's tolerance. Any that it passes over is fitted alone.
    """

    like: Any  # an estimator with the same methods and `classes_`
    try_each: Callable[[np.ndarray, np.ndarray, bool], Iterator[tuple[int, Any]]]
    answer: Callable[[Any, str], np.ndarray]


ColumnSharing = Callable[[Any, np.ndarray, np.ndarray, np.ndarray], Trials | None]


def column_sharing_of(learner: Any) -> ColumnSharing | None:
    return vars(type(learner)).get("_column_sharing")


def acts_by_column(transformer: Any) -> bool:
    return vars(type(transformer)).get("_acts_by_column", False)
