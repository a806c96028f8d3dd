"""Standard errors, intervals and p-values of a fit without a penalty."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import special

from briskit._errors import InputError
from briskit._parameters import number
from briskit._table_estimator import is_array, require
from briskit.linear_model._base import LinearModel

_FRAME_LIBRARIES = ("polars", "pandas", "pyarrow")
_COLUMNS = {
    "coefficient": "coefficients",
    "standard_error": "standard_errors",
    "statistic": "statistics",
    "p_value": "p_values",
    "lower": "lower",
    "upper": "upper",
}


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """How sure each coefficient is. Print it, or take its `table`.

    Attributes
    ----------
    terms : list of str
        "intercept" if there is one, and then the columns.
    outputs : list or None
        The targets or classes, if there are several. The next six then have a row for each.
    coefficients, standard_errors : ndarray of shape (terms,) or (outputs, terms)
    statistics, p_values : ndarray of the same shape
        Of the two-sided test that the coefficient is zero: Student's t on `dof` degrees of freedom, or else normal.
    lower, upper : ndarray of the same shape
        The interval at `confidence`.
    confidence : float
    dof : int or None
    figures : dict
        Of the whole fit, such as `r_squared` and `aic`. One that differs by output is an array.
    """

    terms: list[str]
    outputs: list[Any] | None
    coefficients: np.ndarray
    standard_errors: np.ndarray
    statistics: np.ndarray
    p_values: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    confidence: float
    dof: int | None
    figures: dict[str, Any]
    _library: Any

    @property
    def table(self) -> Any:
        """A row for each term and output, in the kind of frame that the model was fitted on, else in Polars."""
        return nw.from_dict(self._columns(), backend=self._library).to_native()

    def _columns(self) -> dict[str, Any]:
        columns = {"output": [each for each in self.outputs for _ in self.terms]} if self.outputs else {}
        columns["term"] = self.terms * len(self.outputs or [None])
        return columns | {name: getattr(self, field).ravel() for name, field in _COLUMNS.items()}

    def __repr__(self) -> str:
        tail = 50 * (1 - self.confidence)
        titles = {"statistic": "z" if self.dof is None else "t", "lower": f"{tail:g}%", "upper": f"{100 - tail:g}%"}
        columns = []
        for name, values in self._columns().items():
            cells = [titles.get(name, name), *(f"{each:.5g}" if name in _COLUMNS else str(each) for each in values)]
            align, width = str.rjust if name in _COLUMNS else str.ljust, max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
        figures = [
            f"{name}: {', '.join(f'{each:.6g}' for each in np.ravel(value))}" for name, value in self.figures.items()
        ]
        return "\n".join([*map("  ".join, zip(*columns, strict=True)), "", *figures])


def evidence(
    X: Any,
    coefficients: np.ndarray,
    standard_errors: np.ndarray,
    figures: dict[str, Any],
    *,
    dof: int | None = None,
    outputs: Sequence[Any] | None = None,
) -> dict[str, Any]:
    """What a fit on the table `X` keeps for its summary. The fields are `Summary`'s, so any intercept comes first."""
    library = type(X).__module__.partition(".")[0]
    return {
        "coefficients": coefficients,
        "standard_errors": standard_errors,
        "figures": figures,
        "dof": dof,
        "outputs": None if outputs is None else list(outputs),
        "library": library if library in _FRAME_LIBRARIES else "polars",
    }


class Summarised(LinearModel):
    """A `fit` sets `_evidence`, which `_saved` must list: what `evidence` gives, or a sentence on why there is none."""

    _evidence: dict[str, Any] | str

    def summary(self, confidence: float = 0.95) -> Summary:
        """The coefficients with their standard errors, p-values and intervals.

        Parameters
        ----------
        confidence : float, default=0.95
            Of the intervals.

        Returns
        -------
        Summary
        """
        names = self._fitted_schema()._names
        if not number("(0, 1)").allows(confidence):
            raise InputError(f"confidence must be between 0 and 1, such as 0.95. Got {confidence!r}.")
        kept = getattr(self, "_evidence", "Its coefficients were not fitted.")
        if isinstance(kept, str):
            raise InputError(f"This {self._name} has no summary. {kept}")
        values, errors, dof = kept["coefficients"].copy(), kept["standard_errors"].copy(), kept["dof"]
        with np.errstate(all="ignore"):
            statistics = values / errors
        tail = (1 - confidence) / 2
        p_values = 2 * (special.ndtr(-abs(statistics)) if dof is None else special.stdtr(dof, -abs(statistics)))
        reach = -errors * (special.ndtri(tail) if dof is None else special.stdtrit(dof, tail))
        terms = ["intercept"] * (values.shape[-1] - len(names)) + names
        tests = (values, errors, statistics, p_values, values - reach, values + reach)
        return Summary(terms, kept["outputs"], *tests, confidence, dof, self._figures(kept), kept["library"])

    def _figures(self, kept: dict[str, Any]) -> dict[str, Any]:
        """A model may work more of them out here, to spare every fit the time."""
        return dict(kept["figures"])

    def _revive(self) -> None:
        super()._revive()
        if isinstance(kept := self._evidence, str):
            return
        require(isinstance(kept["figures"], dict) and kept["library"] in _FRAME_LIBRARIES)
        require(isinstance(kept["dof"], int | None) and isinstance(kept["outputs"], list | None))
        shape = (*([len(kept["outputs"])] if kept["outputs"] else []), np.shape(kept["coefficients"])[-1])
        require(is_array(kept["coefficients"], shape) and is_array(kept["standard_errors"], shape))
        require(shape[-1] - self.n_features_in_ in (0, 1))
