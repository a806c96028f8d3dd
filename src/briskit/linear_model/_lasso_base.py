"""What the lasso's estimators and paths share."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from briskit._engines.lasso.problem import Outcome
from briskit._errors import InputError
from briskit._parameters import BOOLEAN, RANDOM_STATE, Choice, number, one_of, whole
from briskit._table import Matrix, Schema
from briskit._table.quantities import learn_in_place, read_compressed
from briskit._table.schema import learn_names
from briskit._table.tables import is_sparse

# scikit-learn's rule says little of how near the optimum it stops, so to end no higher the steps must get smaller
# than `tol` by these factors. Along a path each fit starts close to its end.
STEPS_OF_FIT, STEPS_OF_PATH = 0.01, 0.1

_LEAST_ALPHA = float(np.finfo(np.float64).resolution)


def numbers_in(interval: str) -> Choice:
    each = number(interval)
    return Choice(
        f"a list of floats in {interval}",
        lambda value: np.ndim(value) == 1 and len(value) and all(map(each.allows, value)),
    )


GRAM_MATRIX = Choice("a matrix", lambda value: np.ndim(value) == 2)
SOLVER_CHOICES: Mapping[str, Sequence[Choice]] = {
    "precompute": (BOOLEAN, one_of("auto"), GRAM_MATRIX),
    "max_iter": (whole(1),),
    "tol": (number("[0, inf)"),),
    "copy_X": (BOOLEAN,),
    "positive": (BOOLEAN,),
    "random_state": RANDOM_STATE,
    "selection": (one_of("cyclic", "random"),),
}
GRID_CHOICES: Mapping[str, Sequence[Choice]] = {
    "eps": (number("(0, inf)"),),
    "alphas": (whole(1), numbers_in("[0, inf)")),
}


def read_table(X: Any, owner: str) -> tuple[Schema, Matrix]:
    """A sparse matrix stays by rows or by columns, as it came."""
    if not is_sparse(X):
        return learn_in_place(X, owner)
    schema = learn_names(X, owner)
    return schema, read_compressed(X, schema, owner)


def alpha_grid(alphas: Any, eps: float, l1_ratio: float, least_empty_l1: float) -> np.ndarray:
    """The given `alphas`, falling; or that many, from the least that leaves no coefficient down to `eps` of it."""
    if np.ndim(alphas):
        return np.sort(np.asarray(alphas, np.float64))[::-1].copy()
    if l1_ratio == 0:
        raise InputError(
            "With l1_ratio=0 no alpha leaves every coefficient at zero, so a grid has no start. Give a list of alphas."
        )
    if not least_empty_l1:
        return np.full(alphas, _LEAST_ALPHA)
    return least_empty_l1 / l1_ratio * eps ** np.linspace(0, 1, alphas)


def warn_if_short(outcomes: Sequence[Outcome], owner: str, max_iter: int) -> None:
    short = [outcome for outcome in outcomes if not outcome.has_converged and outcome.gap > outcome.gap_tolerance]
    if short:
        worst = max(short, key=lambda outcome: outcome.gap)
        where = f" in {len(short)} of its {len(outcomes)} fits" if len(outcomes) > 1 else ""
        warnings.warn(
            f"{owner} did not converge{where} within max_iter={max_iter} sweeps: the objective may be {worst.gap:.3g} "
            f"above its least value, and tol allows {worst.gap_tolerance:.3g}. Raise max_iter, or raise alpha or tol.",
            ConvergenceWarning,
            stacklevel=3,
        )
