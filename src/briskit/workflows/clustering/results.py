"""What a clustering reports: plain values, which `dataclasses.asdict` turns into JSON's."""

import math
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from briskit.cluster._profiles import ClusterProfile


@dataclass(frozen=True)
class Trial:
    """k-means with `k` clusters: the share of the variance that it explains, and that in tables without clusters.

    `gain` is how much further the logarithm of the error falls than in those, as a share of their fall.
    """

    k: int
    explained: float
    explained_without_clusters: float
    gain: float
    standard_error: float


@dataclass(frozen=True)
class Structure:
    """`verdict` is "none", "weak", "clear", or None for too few rows. `best_k` is None unless there is structure.

    `halves` is a trial of two clusters along the line between them. It is made only if `trials` show nothing.
    """

    verdict: str | None
    best_k: int | None
    rows: int
    trials: tuple[Trial, ...]
    halves: Trial | None = None


@dataclass(frozen=True)
class ColumnUse:
    """One of `used` and `left_out` is None. The other says how, or why."""

    name: str
    kind: str
    unit: str
    read_as: str
    used: str | None
    left_out: str | None


@dataclass(frozen=True)
class Clustering:
    """`summary` and `notes` are sentences. `typical` is to all rows what a profile's `typical` is to its cluster."""

    rows: int
    method: str
    k: int
    summary: str
    structure: Structure
    silhouette: float | None
    columns: tuple[ColumnUse, ...]
    clusters: tuple[ClusterProfile, ...]
    typical: dict[str, float | str | None]
    notes: tuple[str, ...]


def rebuild(annotation: Any, state: Any) -> Any:
    """The inverse of `asdict`. Raises ValueError on a value that is not of its field's type."""
    origin, options = get_origin(annotation), get_args(annotation)
    if is_dataclass(annotation) and isinstance(annotation, type) and isinstance(state, dict):
        return annotation(**{name: rebuild(_hints(annotation)[name], value) for name, value in state.items()})
    if origin is UnionType and isinstance(state, dict):
        return rebuild(options[0], state)
    if origin is tuple and isinstance(state, tuple):
        return tuple(rebuild(options[0], item) for item in state)
    if origin is dict and isinstance(state, dict):
        return {rebuild(options[0], key): rebuild(options[1], item) for key, item in state.items()}
    if type(state) in (options if origin is UnionType else (annotation,)) and (
        type(state) is not float or math.isfinite(state)
    ):
        return state
    raise ValueError(f"a {type(state).__name__} stands where a {annotation} should")


_hints = cache(get_type_hints)
