"""What candidates share in a search: one kernel matrix serves every C, if it is small or its values are costly."""

from typing import Any

from briskit._reuse import reusing
from briskit._sharing import Fits, Sharing

_MOST_TOGETHER = 8  # each still needs a fit of its own


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    context = reusing({})  # its own, since the matrix is large and of no use to another kernel
    for at, candidate in enumerate(candidates):
        candidate._is_one_of_many = True
        context.run(candidate.fit, X, y, sample_weight)
        del candidate._is_one_of_many
        yield at, candidate


CLASSIFYING = Sharing(("C", "class_weight", "tol"), _fit_together, most_together=lambda _: _MOST_TOGETHER)
REGRESSING = Sharing(("C", "epsilon", "tol"), _fit_together, most_together=lambda _: _MOST_TOGETHER)
