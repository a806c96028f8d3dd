"""A fold on its way through a pipeline, and the bounded store in which it waits for later candidates."""

import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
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


def bytes_of(value: Any, seen: dict[int, Any] | None = None, depth: int = 0) -> int:
    """About how much memory it keeps alive."""
    seen = {} if seen is None else seen
    if type(value) is np.ndarray and type(value.base) is np.ndarray:
        value = value.base
    if value is None or id(value) in seen:
        return 0
    seen[id(value)] = value  # which keeps its id from being used again
    if isinstance(value, int | float | str | bytes) or callable(value) or depth > _DEEPEST:
        return sys.getsizeof(value)

    def of_all(items: Iterable[Any], count: int) -> int:
        sizes = [bytes_of(item, seen, depth + 1) for item in islice(items, _MOST_ITEMS_WEIGHED)]
        return sum(sizes) * count // max(len(sizes), 1)

    if isinstance(value, np.ndarray):
        return value.nbytes + (of_all(value.flat, value.size) if value.dtype == object else 0)
    if isinstance(value, list | tuple | set):
        held = of_all(value, len(value))
    elif isinstance(value, dict):
        held = of_all(value, len(value)) + of_all(value.values(), len(value))
    elif nw.dependencies.is_into_dataframe(value):
        return int(nw.from_native(value, eager_only=True).estimated_size())
    else:
        held = of_all(state := _state_of(value).values(), len(state))
    return sys.getsizeof(value) + held


def _state_of(value: Any) -> dict[str, Any]:
    """A compiled class, such as scikit-learn's tree, shows its arrays only to `pickle`."""
    if hasattr(value, "__dict__"):
        return vars(value)
    with suppress(TypeError):
        if isinstance(state := value.__getstate__(), dict):
            return state
    return {}
