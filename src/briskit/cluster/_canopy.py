"""Overlapping groups from one pass over the rows."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from briskit._engines.columns.numbers import row_ranges
from briskit._engines.kmeans.answers import distances
from briskit._engines.kmeans.canopies import cover, usual_reach
from briskit._engines.kmeans.rows import Rows
from briskit._errors import InputError
from briskit._parameters import NONE, number
from briskit._table_estimator import are_positions, require, sparse_result
from briskit.cluster._centres import DenseClusterer

_LOOSE_OVER_TIGHT = 1.5
_DISTANCES_AT_ONCE = 1 << 22


class Canopy(DenseClusterer):
    """Covers the rows with balls that may overlap, without being told how many (McCallum, Nigam and Ungar, 2000).

    In the table's order, each row becomes a centre unless an earlier centre is within `tight` of it. A centre's canopy
    holds all rows within `loose`. Gaps are taken as in `KMeans`.

    Parameters
    ----------
    tight : float, optional
        The paper's T2. The default is the rows' root mean square distance from their mean, or the distance that spans
        a tenth of all pairs if that is more; and never more than `loose`.
    loose : float, optional
        The paper's T1. The default is 1.5 times `tight`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
    center_indices_ : ndarray of shape (n_clusters_,)
        Their positions in the table.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre.
    n_clusters_ : int
    tight_, loose_ : float

    Examples
    --------
    >>> model = Canopy(tight=1, loose=3).fit([[0], [1], [3], [9]])
    >>> model.center_indices_.tolist(), model.canopies([[2], [20]]).toarray().tolist()
    ([0, 2, 3], [[True, True, False], [False, False, False]])
    """

    _choices: ClassVar = dict.fromkeys(("tight", "loose"), (number("[0, inf)"), NONE))
    _saved: ClassVar = ("cluster_centers_", "center_indices_", "labels_", "tight_", "loose_")

    def __init__(self, tight: float | None = None, loose: float | None = None) -> None:
        self.tight, self.loose = tight, loose

    def fit(self, X: Any, y: Any = None) -> Self:
        """`y` is ignored."""
        training = self._training(X, None)
        rows, most = training.rows, math.inf if self.loose is None else self.loose
        tight = float(min(usual_reach(rows), most) if self.tight is None else self.tight)
        if tight > most:
            raise InputError(f"tight={self.tight} is above loose={self.loose}, but a canopy is the wider. Swap them.")
        self.center_indices_ = cover(rows, tight, np.arange(len(rows)))
        self.tight_, self.loose_ = tight, float(_LOOSE_OVER_TIGHT * tight if self.loose is None else self.loose)
        self.cluster_centers_, self.n_clusters_ = rows.as_centres(self.center_indices_), len(self.center_indices_)
        self._schema = training.schema
        self.labels_ = self._place(rows)
        self._adopt_schema(training.schema)
        return self

    def canopies(self, X: Any) -> Any:
        """Whether each row lies in each canopy, as a sparse matrix of shape (n_samples, n_clusters_)."""

        def members(rows: Rows) -> Any:
            centres = self._centres()
            parts = row_ranges(len(rows), len(centres), _DISTANCES_AT_ONCE)
            chunks = (Rows(rows.matrix[part], has_gaps=rows.has_gaps) for part in parts)
            return sparse.vstack([sparse.csr_array(distances(chunk, centres) <= self.loose_) for chunk in chunks])

        return sparse_result("csr", self._ask(members, X))

    def _revive(self) -> None:
        super()._revive()
        self.n_clusters_ = len(self.cluster_centers_)
        require(
            are_positions(self.center_indices_, len(self.labels_)) and len(self.center_indices_) == self.n_clusters_
        )
        require(type(self.tight_) is type(self.loose_) is float)
