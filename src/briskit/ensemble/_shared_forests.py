"""What candidate forests share in a search: one forest serves every number of trees, and all that a deep tree does."""

from functools import partial
from typing import Any

from briskit._engines.trees.prediction import Predictor
from briskit._engines.trees.tree import Tree
from briskit._sharing import Fits, Sharing, changed
from briskit.tree._shared import LIMITS, LOCAL, loosest_limits, most_to_cut, stand_ins

_LOCAL = (
    *LOCAL,
    "n_estimators",
    "bootstrap",
    "max_samples",
    "oob_score",
    "oob_importances",
    "keep_targets",
    "n_jobs",
    "warm_start",
)


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    """Each run of trees is grown only as deep as the candidates that have so many trees need it."""
    first, counts = candidates[0], [int(each.n_estimators) for each in candidates]
    ends, trees, seeds = sorted(set(counts)), list[Tree](), list[int]()
    limits = [loosest_limits([each for each in candidates if each.n_estimators >= end]) for end in ends]
    for end, own, following in zip(ends, limits, [*limits[1:], None], strict=True):
        if own != following:
            grown = changed(first, n_estimators=end, **own)._grow(X, y, sample_weight, len(trees))
            trees, seeds = trees + grown.trees, seeds + grown.seeds
    like, examples = changed(first), grown.examples
    like._adopt(examples.schema, examples.classes, examples.targets.y.shape[1])

    def adopt(candidate: Any, cut: list[Tree]) -> Any:
        return candidate._adopt_grown([], grown._replace(trees=cut, seeds=seeds[: len(cut)]))

    yield from stand_ins(candidates, counts, like, Predictor(trees), len(examples.targets.y), adopt)


FORESTS = Sharing((*LIMITS, "n_estimators"), _fit_together, draws=True, most_together=partial(most_to_cut, _LOCAL))
