"""What one member learns from. Other processes import this to fit other libraries' members, so it needs no Numba."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from briskit._table import count_rows, take_columns, take_metadata, take_rows


class Lesson(NamedTuple):
    """A part of the table. None stands for all of it, or for what the ensemble was given."""

    seed: int | None = None
    rows: np.ndarray | None = None  # positions
    draws: np.ndarray | None = None  # in place of `rows`: how often each is repeated
    columns: np.ndarray | None = None
    weights: np.ndarray | None = None  # for all rows
    y: np.ndarray | None = None  # for `rows`

    def listed_rows(self) -> np.ndarray | None:
        return self.rows if self.draws is None else np.arange(len(self.draws)).repeat(self.draws)


def teach(member: Any, lesson: Lesson, X: Any, y: Any, params: Mapping[str, Any], method: str = "fit") -> Any:
    """Return the member, fitted."""
    rows = lesson.listed_rows()
    if lesson.weights is not None:
        params = {**params, "sample_weight": lesson.weights}
    if rows is not None:
        params = take_metadata(params, count_rows(X), rows)
        X, y = take_rows(X, rows), None if y is None else y[rows]
    getattr(member, method)(columns_of(X, lesson.columns), y if lesson.y is None else lesson.y, **params)
    return member


def answer_held_out(
    member: Any, lesson: Lesson, X: Any, y: Any, params: Mapping[str, Any], rows: np.ndarray, method: str
) -> tuple[Any, Any]:
    """What a member says of other rows than its lesson's, and the classes that it knows."""
    teach(member, lesson, X, y, params)
    return getattr(member, method)(columns_of(take_rows(X, rows), lesson.columns)), getattr(member, "classes_", None)


def columns_of(X: Any, positions: np.ndarray | None) -> Any:
    return X if positions is None else take_columns(X, positions)
