"""A fitted machine: its decision value for each pair of classes, or for its one target."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.distance.panels import middle_of, pack
from briskit._engines.svm.curves import Curve
from briskit._engines.svm.grams import COST_OF_LOOKUP, SparseGram, cost_of, in_pieces, quickest_form
from briskit._engines.svm.pairs import pairs_of
from briskit._engines.svm.sums import Terms, add_rows, sum_along_rows, sum_one_by_one, sum_over_panels
from briskit._runtime.lanes import PANEL
from briskit._runtime.structs import entry

Finish = Callable[[np.ndarray], np.ndarray]

_FEW_QUERIES = 12
_MOST_OUTPUTS_IN_LANES = 1 << 16
_CELLS_OF_PIECE = 1 << 17
_COST_OF_TERM, _COST_OF_OUTPUT = 8, 200
_ROWS_FOR_ORIGIN = 255


def terms_of(coefficients: np.ndarray, counts: np.ndarray) -> Terms:
    """From (other class, support vector), and the number of support vectors in each class."""
    sources, lines = map(np.ascontiguousarray, coefficients.T.nonzero())
    if len(coefficients) == 1:
        return Terms(sources, lines, coefficients[0, sources])
    return Terms(sources, pairs_of(len(counts))[2].repeat(counts, axis=0)[sources, lines], coefficients[lines, sources])


def origin_of(points: Any) -> np.ndarray:
    """A point amid the rows. A linear machine is the same around any origin, and far from this one it loses digits.

    Sparse rows get one only in the columns that all of them fill, so that they stay sparse.
    """
    sample = points[:: -(-points.shape[0] // _ROWS_FOR_ORIGIN)]
    if isinstance(points, np.ndarray):
        return middle_of(sample)
    origin = np.zeros(points.shape[1])
    full = np.flatnonzero(np.bincount(points.indices) == points.shape[0])
    origin[full] = origin_of(sample[:, full].toarray())
    return origin


def shifted(points: Any, origin: np.ndarray) -> Any:
    if isinstance(points, np.ndarray):
        return points - origin
    if not origin.any():
        return points
    return sparse.csr_array(points) - sparse.csr_array(origin[None])[np.zeros(points.shape[0], np.intp)]


def normals_of(vectors: Any, terms: Terms, n_outputs: int) -> Any:
    """The weight of each column in each output of a linear machine."""
    if not isinstance(vectors, np.ndarray):
        mixing = sparse.csr_array((terms.weights, (terms.outputs, terms.sources)), (n_outputs, vectors.shape[0]))
        return (mixing @ vectors).sorted_indices()
    normals = np.zeros((n_outputs, vectors.shape[1]))
    entry(add_rows)(vectors, vectors.shape[1], *terms, 0, vectors.shape[1], normals)
    return normals


class Machine:
    """Without a curve, the queries are kernel values and the `vectors` are positions among their columns."""

    def __init__(self, curve: Curve | None, vectors: Any, terms: Terms, offsets: np.ndarray, origin: Any) -> None:
        self._curve, self._offsets, self._origin = curve, offsets, origin
        vectors = quickest_form(vectors)
        if origin is not None:
            vectors = shifted(vectors, origin)
            if len(offsets) <= vectors.shape[0]:
                each = np.arange(len(offsets))
                vectors, terms = normals_of(vectors, terms, len(offsets)), Terms(each, each, np.ones(len(offsets)))
        self._vectors, self._terms, self._most_queries = vectors, terms, _CELLS_OF_PIECE // len(offsets) or 1
        self._cost = len(terms.sources) * _COST_OF_TERM + len(offsets) * _COST_OF_OUTPUT
        self._is_sparse, self._step = not isinstance(vectors, np.ndarray), 1
        if curve is None:
            self._terms = terms._replace(sources=vectors[terms.sources].astype(np.int64))
            self._cost += len(vectors) * COST_OF_LOOKUP
            return
        self._cost += (vectors.shape[0] + 1) * cost_of(curve, vectors)
        if self._is_sparse:
            self._gram = SparseGram(curve, vectors)
            self._step = min(self._gram.sources_at_once, self._most_queries)
        else:
            self._panels = pack(vectors)
            self._step = PANEL if len(offsets) <= _MOST_OUTPUTS_IN_LANES else 1
            self._most_queries = min(self._most_queries, _CELLS_OF_PIECE // vectors.shape[1] or 1)

    def decide(self, queries: Any, finish: Finish) -> np.ndarray:
        """`finish` of the (query, output) decision values. It gets a piece at a time, as pairs can be very many."""
        count = queries.shape[0]
        if count == 1:
            return finish(self._values(queries))
        pieces = in_pieces(
            lambda part: finish(self._values(queries[part])), count, self._cost, self._step, self._most_queries
        )
        return np.concatenate(pieces)

    def _values(self, queries: Any) -> np.ndarray:
        out = np.empty((queries.shape[0], len(self._offsets)))
        if self._is_sparse:
            queries = (sparse.csr_array(queries) if isinstance(queries, np.ndarray) else queries).astype(
                float, copy=False
            )
        else:
            queries = np.ascontiguousarray(
                queries if isinstance(queries, np.ndarray) else queries.toarray(), np.float64
            )
        if self._origin is not None:
            queries = shifted(queries, self._origin)

        if self._curve is None or self._is_sparse:
            table = self._gram.values(queries) if self._is_sparse else queries
            entry(sum_along_rows)(table, table.shape[1], *self._terms, self._offsets, out)
        elif len(out) <= _FEW_QUERIES or self._step == 1:
            meter, tile = self._curve.meter(queries.shape[1]), np.empty(len(self._panels) * PANEL)
            entry(sum_one_by_one)(meter, queries, *self._terms, self._offsets, self._panels, tile, out)
        else:
            meter = self._curve.meter(queries.shape[1])
            sum_over_panels(meter, self._vectors, self._terms, self._offsets, pack(queries), out)
        return out
