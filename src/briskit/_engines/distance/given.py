"""The route for distances that come from outside: precomputed, or from a user's function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.distance.keeping import Search, offer, sift_run
from briskit._runtime.jit import kernel
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import Floats, Int64s, entry, tail


class Given:
    """`distances(queries)` is an array of them to all rows. At no `cost`, it is called on the user's thread alone.

    Without it the queries are the distances. If they are CSR, only their stored entries can be neighbours.
    """

    def __init__(self, distances: Callable[[Any], Any] | None = None, cost: float = 0.0) -> None:
        self._distances, self.cost = distances, cost

    def is_graph(self, queries: Any) -> bool:
        return self._distances is None and not isinstance(queries, np.ndarray)

    def fill(self, queries: Any, out: np.ndarray) -> None:
        """`out[query, row]` for all rows. Here a distance that CSR does not store is zero."""
        block = self._distances(queries) if self._distances else queries
        out[: math.prod(block.shape)].reshape(block.shape)[:] = (
            block if isinstance(block, np.ndarray) else block.toarray()
        )

    def feed(self, search: Search, queries: Any) -> None:
        block = self._distances(queries) if self._distances else queries
        if isinstance(block, np.ndarray):
            entry(_sift_block)(search, np.concatenate([block.ravel(), np.zeros(PANEL)], dtype=np.float64))
        else:
            starts, rows = (each.astype(np.int64) for each in (block.indptr, block.indices))
            entry(_offer_entries)(search, starts, rows, block.data.astype(np.float64))


@kernel
def _sift_block(search: Search, block: Floats) -> None:
    for query in range(search.n_queries):
        sift_run(search, query, tail(block, query * search.n_rows), 0, search.n_rows)


@kernel
def _offer_entries(search: Search, starts: Int64s, rows: Int64s, values: Floats) -> None:
    for query in range(search.n_queries):
        for at in range(starts[query], starts[query + 1]):
            offer(search, query, rows[at], values[at])
