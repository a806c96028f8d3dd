"""A fold on its way through a pipeline, and the bounded store in which it waits for later candidates."""

import sys
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from briskit._reuse import Memo

_MOST_ITEMS_WEIGHED = 64  # of a longer collection, these stand for all
_DEEPEST = 8


@dataclass(eq=False)
class Stage:
    """A fold's rows after some steps."""

    fitted: tuple[Any, ...]  # those steps
    training: Any  # what their `fit_transform` has made of the training rows
    scored: list[Any]  # what their `transform` has made of each part that is scored; empty if it is left to scorers
    is_shared: bool  # whether anybody else will read these tables
    memo: Memo = field(default_factory=dict)
    seed: int | None = None

    def lent(self, table: Any, is_spared: bool) -> Any:
        """One of its tables, for an estimator that might work in place."""
        return deepcopy(table) if self.is_shared and not is_spared else table


class Store:
    """Stages by fold and node. When it is full it takes no more: the folds come round in turn, so a stage that made way
    would be the next one wanted.
    """

    def __init__(self, most_bytes: float) -> None:
        self._room = most_bytes
        self._held: dict[tuple[int, int], tuple[Stage, int]] = {}

    def get(self, fold: int, node: int) -> Stage | None:
        return self._held[fold, node][0] if (fold, node) in self._held else None

    def hold(self, fold: int, node: int, stage: Stage) -> None:
        """It is weighed each time, since its memo may have grown."""
        self.drop(fold, node)
        if (size := bytes_of(stage)) <= self._room:
            self._held[fold, node] = stage, size
            self._room -= size

    def drop(self, fold: int, node: int) -> None:
        self._room += self._held.pop((fold, node), (None, 0))[1]

    def keep_only(self, nodes: Collection[int]) -> None:
        for fold, node in [key for key in self._held if key[1] not in nodes]:
            self.drop(fold, node)


def bytes_of(value: Any, seen: set[int] | None = None, depth: int = 0) -> int:
    """About how much memory it keeps alive."""
    seen = set() if seen is None else seen
    if type(value) is np.ndarray and type(value.base) is np.ndarray:
        value = value.base
    if value is None or isinstance(value, int | float) or id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, list | tuple | dict):
        parts = list(value.values()) if isinstance(value, dict) else value
    elif isinstance(value, str) or callable(value) or depth > _DEEPEST:
        return sys.getsizeof(value)
    elif nw.dependencies.is_into_dataframe(value):
        return int(nw.from_native(value, eager_only=True).estimated_size())
    else:
        parts = list(getattr(value, "__dict__", {}).values())
    sample = parts[:_MOST_ITEMS_WEIGHED]
    weighed = sum([bytes_of(part, seen, depth + 1) for part in sample])
    return sys.getsizeof(value) + weighed * len(parts) // max(len(sample), 1)
