"""What candidates of AdaBoost or Bagging share in a search: the largest one's first members are every other's."""

from math import inf
from typing import Any

from briskit._sharing import Fits, Sharing, changed, fitted_like


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    largest = changed(candidates[0], n_estimators=max(each.n_estimators for each in candidates))
    largest.fit(X, y, sample_weight)
    for at, candidate in enumerate(candidates):
        fitted_like(candidate, largest)._keep_first(candidate.n_estimators)
        yield at, candidate


def _most_together(candidate: Any) -> float:
    return 1 if getattr(candidate, "oob_score", False) else inf


FIRST_MEMBERS = Sharing(("n_estimators",), _fit_together, draws=True, most_together=_most_together)
