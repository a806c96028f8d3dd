"""The graph that links each row to its neighbours."""

from typing import Any

from briskit._errors import InputError
from briskit.neighbors._search import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """A square CSR matrix that links each row to its `n_neighbors` nearest, by ones or, by `mode`, the "distance".

    With `include_self`, a row may be its own neighbour; "auto" allows that for "connectivity". The other parameters
    are those of `NearestNeighbors`.
    """
    search = NearestNeighbors(n_neighbors=n_neighbors, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs)
    return search.fit(X).kneighbors_graph(X if _includes_self(include_self, mode) else None, mode=mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """Like `kneighbors_graph`, for all rows at no more than `radius`."""
    search = NearestNeighbors(radius=radius, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs)
    return search.fit(X).radius_neighbors_graph(X if _includes_self(include_self, mode) else None, mode=mode)


def _includes_self(include_self: Any, mode: str) -> bool:
    if include_self not in (True, False, "auto"):
        raise InputError(f"include_self must be True, False or 'auto', not {include_self!r}.")
    return mode == "connectivity" if include_self == "auto" else bool(include_self)
