"""What candidates share in a search: the kernel matrix, wherever a fit computes it whole, serves every C."""

from typing import Any

from briskit._reuse import reusing
from briskit._sharing import Fits, Sharing


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    context = reusing({})  # its own, since the matrix is large and of no use to another kernel
    for at, candidate in enumerate(candidates):
        yield at, context.run(candidate.fit, X, y, sample_weight)


CLASSIFYING = Sharing(("C", "class_weight", "tol"), _fit_together)
REGRESSING = Sharing(("C", "epsilon", "tol"), _fit_together)
