"""What candidate boosters share in a search: the longest one's first rounds are those of every other."""

from typing import Any

from briskit._sharing import Fits, Sharing, changed, fitted_like


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    """Early stopping looks only back, so a shorter fit stops where the longest does, if it gets that far."""
    name = candidates[0]._rounds_parameter
    counts = [int(getattr(each, name)) for each in candidates]
    longest = changed(candidates[0], **{name: max(counts)}).fit(X, y, sample_weight)
    for at, (candidate, count) in enumerate(zip(candidates, counts, strict=True)):
        n_rounds = min(count, longest._n_rounds)
        n_dropped = longest._n_rounds - n_rounds
        fitted_like(candidate, longest)
        candidate._trees = longest._trees[: n_rounds * longest.n_trees_per_iteration_]
        candidate._curves = {key: curve[: max(len(curve) - n_dropped, 0)] for key, curve in longest._curves.items()}
        candidate._publish()
        yield at, candidate


BINNED = Sharing(("max_iter",), _fit_together, draws=True)
EXACT = Sharing(("n_estimators",), _fit_together, draws=True)
