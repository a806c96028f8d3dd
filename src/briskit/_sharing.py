"""The protocol by which an estimator tells a search what its candidates can share.

A class sets `_sharing = Sharing(...)` in its own body. It is not inherited, since a subclass may fit or predict in
another way. Candidates of that class which differ only in the parameters `varying` are then handed to `fit_together`,
once for each fold. All of the class's fits on a fold, together or not, also reuse whatever is `reusable` in them.
"""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from math import inf
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


class StandIn(NamedTuple):
    """A fitted candidate whose answers come cheaper than the estimator itself would."""

    like: Any  # a fitted estimator with the same methods and `classes_`
    answer: Callable[[str, Any], Any]  # the bits that the method of this name would give for a table
    estimator: Callable[[], Any]  # makes the real one


Fits = Iterator[tuple[int, Any]]


def _none_together(candidates: list[Any], X: Any, y: Any, sample_weight: Any = None) -> Fits:
    return iter(())


class Sharing(NamedTuple):
    """`fit_together(candidates, X, y, sample_weight=None)` gets unfitted estimators, which are its own to change.

    It yields pairs of a position among them and either that candidate fitted or a `StandIn`, in any order. Each is
    used up, and its place in `candidates` emptied, before the next is asked for. Each must equal the candidate fitted
    alone: bit for bit, or after a warm start to within the solver's tolerance. Whichever it does not yield, also
    because it has raised, is then fitted alone, so it need not handle rare cases or faults. The values of the `varying`
    parameters have been checked.

    `most_together(candidate)` is how many like this one it may get at once, and 1 if they cannot share. None of them is
    finished before the last fold, so a number far above what sharing gains would hold up a search that must end early.

    It never sees the rows that are held out, except as a table to answer for. It changes none of its tables.
    """

    varying: tuple[str, ...] = ()
    fit_together: Callable[..., Fits] = _none_together
    draws: bool = False  # then all candidates with `random_state=None` get one seed on a fold, and so can share
    most_together: Callable[[Any], float] = lambda candidate: inf


def sharing_of(estimator: Any) -> Sharing | None:
    return vars(type(estimator)).get("_sharing")


def changed(candidate: Any, **parameters: Any) -> Any:
    """A copy to fit in its place, which leaves the candidate's own generator where it is."""
    other = copy(candidate)
    vars(other).update(parameters)
    if hasattr(other, "random_state"):
        other.random_state = deepcopy(candidate.random_state)
    return other


def fitted_like(candidate: Any, fitted: Any) -> Any:
    """The candidate, with all that `fitted` has learned beside its own parameters."""
    vars(candidate).update(vars(fitted) | vars(candidate))
    return candidate


def once_a_table(compute: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """A search asks each candidate about the very same one or two tables."""
    known: dict[int, tuple[Any, Result]] = {}

    def of_table(table: Any) -> Result:
        if id(table) not in known:
            known[id(table)] = table, compute(table)  # holding it keeps its id from being used again
        return known[id(table)][1]

    return of_table
