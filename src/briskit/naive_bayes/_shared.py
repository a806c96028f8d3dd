"""What candidates share in a search: one summary of the rows serves every smoothing and prior."""

from typing import Any

from briskit._sharing import Fits, Sharing


def _fit_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    candidates[0]._start_fit()
    summarised = candidates[0]._summarised(X, y, None, sample_weight)
    for at, candidate in enumerate(candidates):
        yield at, candidate._adopt_summary(*summarised)


GAUSSIAN = Sharing(("var_smoothing", "priors"), _fit_together)
DISCRETE = Sharing(("alpha", "force_alpha", "fit_prior", "class_prior"), _fit_together)
MIXED = Sharing(("alpha", "var_smoothing", "priors"), _fit_together)
