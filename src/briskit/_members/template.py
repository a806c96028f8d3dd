"""The unfitted estimator that members are copies of."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import check_random_state

from briskit._parameters import Choice
from briskit.tree._cart import MOST_SEEDS


def having(*methods: str) -> Choice:
    return Choice(
        f"an estimator with {' and '.join(methods)}",
        lambda value: not isinstance(value, type) and all(hasattr(value, method) for method in methods),
    )


def is_ours(estimator: Any) -> bool:
    """A user's subclass is not: it may behave in any way."""
    return type(estimator).__module__.startswith("briskit.")


def is_simple(estimator: Any) -> bool:
    """Whether it is ours, and hands its table to no other estimator."""
    return is_ours(estimator) and not any(
        vars(estimator).get(name) is not None for name in ("estimator", "estimators", "init", "_jury_box")
    )


def _is_foreign_code(value: Any) -> bool:
    """A function or a splitter, which may draw from a global generator or keep state."""
    is_code = callable(value) or hasattr(value, "get_n_splits")
    return is_code and not isinstance(value, type) and not getattr(value, "__module__", "").startswith("briskit.")


class Template:
    """If it `keeps_seeds`, a member's seed fills only the `random_state`s that are None."""

    def __init__(self, estimator: Any, *, keeps_seeds: bool = False) -> None:
        self.estimator = clone(estimator)
        parameters = self.estimator.get_params()
        inner = [value for value in parameters.values() if hasattr(value, "fit")]
        self.is_nested = bool(inner)
        self.is_ours = all(
            is_ours(each) or type(each) in (Pipeline, ColumnTransformer, FeatureUnion) for each in [estimator, *inner]
        )
        self.suits_threads = self.is_ours and not any(map(_is_foreign_code, parameters.values()))
        states = (name for name in parameters if name.rpartition("__")[2] == "random_state")
        self._seeded = sorted(name for name in states if not keeps_seeds or parameters[name] is None)
        has_generator = isinstance(parameters.get("random_state"), np.random.RandomState)
        self._shares_parameters = is_ours(estimator) and not (inner or has_generator)

    def global_seeds(self, count: int) -> list[int] | list[None]:
        """Members side by side would reach NumPy's global generator in any order, so it is asked for them at once."""
        if self.suits_threads and self._seeded:
            return check_random_state(None).randint(MOST_SEEDS, size=count).tolist()
        return [None] * count

    def new(self, seed: int | None = None) -> Any:
        """An unfitted member, in which every `random_state` follows from the seed, if there is one."""
        seeds = {} if seed is None else {name: (seed + at) % MOST_SEEDS for at, name in enumerate(self._seeded)}
        if self._shares_parameters:  # `clone` takes longer than a small fit
            return altered(self.estimator, **seeds)
        member = clone(self.estimator)
        if seeds:
            member.set_params(**seeds)
        return member


def altered(estimator: Any, **attributes: Any) -> Any:
    """A shallow copy with some attributes replaced."""
    copy = object.__new__(type(estimator))
    vars(copy).update(vars(estimator), **attributes)
    return copy
