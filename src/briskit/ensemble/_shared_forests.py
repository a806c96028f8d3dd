"""What candidate forests share in a search: one forest serves every number of trees, and all that a deep tree does."""

from copy import deepcopy
from typing import Any

from briskit._engines.trees.tree import Tree
from briskit._sharing import Fits, Sharing, changed, fitted_like
from briskit.tree._shared import LIMITS, LOCAL, can_be_cut, loosest_limits, stand_ins

_LOCAL = (*LOCAL, "n_estimators", "bootstrap", "max_samples", "oob_score", "oob_importances", "n_jobs", "warm_start")


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    """Each run of trees is grown only as deep as the candidates that have so many trees need it."""
    first, counts = candidates[0], [int(each.n_estimators) for each in candidates]
    is_judged = first.oob_score or first.oob_importances
    if not can_be_cut(first, _LOCAL) or (is_judged and not first.bootstrap):
        return
    first._check_parameters()
    ends = sorted(set(counts))
    limits = [loosest_limits([each for each in candidates if each.n_estimators >= end]) for end in ends]
    deep = changed(first, warm_start=True, oob_score=False, oob_importances=False)
    for end, own, following in zip(ends, limits, [*limits[1:], None], strict=True):
        if own != following:
            vars(deep).update(own, n_estimators=end, random_state=deepcopy(first.random_state))
            deep.fit(X, y, sample_weight)

    def adopt(candidate: Any, trees: list[Tree]) -> Any:
        if is_judged:
            return candidate.fit(X, y, sample_weight)
        seeds = [member.random_state for member in deep.estimators_[: len(trees)]]
        fitted_like(candidate, deep)._adopt_trees([], trees, seeds, deep._sampling)
        return candidate

    yield from stand_ins(candidates, counts, deep, len(deep._sampling.rows()), adopt)


FORESTS = Sharing((*LIMITS, "n_estimators"), _fit_together, draws=True)
