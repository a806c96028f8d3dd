"""What the estimators on the descent engine share: reading their input, and saying how a fit has failed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from briskit._engines.descent.newton import End
from briskit._engines.descent.table import Table
from briskit._engines.moments.products import NotFiniteError
from briskit._errors import InputError
from briskit._parameters import NONE, instance_of, one_of
from briskit._runtime import count_threads
from briskit._table import Matrix, Schema
from briskit._table.quantities import refuse_non_finite

CLASS_WEIGHT = (instance_of("a dict", dict), one_of("balanced"), NONE)

_CELLS_OF_ONE_THREAD = 1000  # so few that asking how many threads there are would show in the time


def threads_for(matrix: Matrix, n_jobs: int | None = None) -> int:
    return count_threads(n_jobs) if matrix.size > _CELLS_OF_ONE_THREAD else 1


@contextmanager
def naming_faults(table: Table, schema: Schema, owner: str) -> Iterator[None]:
    """The engine notices a gap or an infinity in passing, but only in the rows that it reads."""
    if len(table.rows) < table.n_rows:
        refuse_non_finite(table.matrix, schema, owner)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except (FloatingPointError, NotFiniteError):
        refuse_non_finite(table.matrix, schema, owner)
        raise InputError(f"The table holds numbers too large for {owner} to multiply. Scale them down first.") from None


def seed_of(random_state: Any) -> int:
    """Making a generator of an integer would take longer than a small fit."""
    if isinstance(random_state, Integral):
        return int(random_state) << 30
    return int(check_random_state(random_state).randint(2**31 - 1)) << 30


def diverged(model: Any, epoch: int, rate: str) -> str:
    return (
        f"{type(model).__name__} diverged by epoch {epoch}: its steps are too long for these columns. Put a "
        f"StandardScaler before it, or {rate}."
    )


def refuse_one_class(classes: np.ndarray, owner: str) -> None:
    if len(classes) < 2:
        raise InputError(f"{owner} needs at least 2 classes, but y holds only one class: {classes.tolist()[0]!r}.")


def signs_of(codes: np.ndarray, positive: int) -> np.ndarray:
    return 2.0 * (codes == positive) - 1


def against_the_rest(is_own: np.ndarray, of_class: np.ndarray | None, of_rest: np.ndarray | None) -> np.ndarray | None:
    """The rows' weights when one class is set against the others, whose class weights then do not apply."""
    return (
        of_rest
        if of_class is None or of_class is of_rest
        else np.where(is_own, of_class, 1.0 if of_rest is None else of_rest)
    )


def r_squared(y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    """The mean over the outputs. scikit-learn's checks its input, which takes longer than a small epoch."""
    errors = np.average(np.square(y - predicted), 0, weights)
    spreads = np.average(np.square(y - np.average(y, 0, weights)), 0, weights)
    return float(np.mean(np.where(spreads > 0, 1 - errors / np.where(spreads > 0, spreads, 1), errors == 0)))


def warn_of(end: End, model: Any) -> None:
    """Of any end but convergence."""
    if end is End.CONVERGED:
        return
    message = {
        End.OUT_OF_STEPS: f"did not converge in max_iter={model.max_iter} steps. Raise max_iter, lower C, or scale X.",
        End.STALLED: "stopped short of its optimum, because rounding hides any further gain. Lower C, or scale X.",
        End.NO_OPTIMUM: (
            "has no optimum: the columns separate some or all rows of a class from the others, so larger coefficients "
            "always fit better. Those returned are arbitrary. Give a finite C, or drop the columns that separate."
        ),
    }[end]
    warnings.warn(f"{type(model).__name__} {message}", ConvergenceWarning, stacklevel=3)
