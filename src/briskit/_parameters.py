"""What a parameter may be. An estimator lists, for each of its parameters, the choices that it allows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from briskit._errors import InputError


class Choice(NamedTuple):
    description: str
    allows: Callable[[Any], Any]


def check_choices(
    choices_by_name: Mapping[str, Sequence[Choice]], value_of: Callable[[str], Any], owner: str, but: Sequence[str] = ()
) -> None:
    for name, choices in choices_by_name.items():
        value = value_of(name)
        for choice in choices:  # `any` would take a tenth of a small fit's time
            if name in but or choice.allows(value):
                break
        else:
            allowed = " or ".join(choice.description for choice in choices)
            raise InputError(f"The {name!r} parameter of {owner} must be {allowed}. Got {value!r}.")


def whole(least: float = -inf, most: float = inf) -> Choice:
    bounds = f" in [{least}, {most}]" if most < inf else f" from {least} up" if least > -inf else ""
    return Choice(f"an int{bounds}", lambda value: isinstance(value, Integral) and least <= int(value) <= most)


def number(interval: str, *, ints: bool = True) -> Choice:
    """`interval` is written as in "(0, 1]". Where an int would mean a count and a float a share, `ints` is False."""
    low, high = map(float, interval[1:-1].split(","))

    def allows(value: Any) -> bool:
        if not isinstance(value, Real) or (not ints and isinstance(value, Integral)):
            return False
        given = float(value)
        return low < given < high or (given, interval[0]) == (low, "[") or (given, interval[-1]) == (high, "]")

    return Choice(f"a float in {interval}", allows)


def one_of(*options: str) -> Choice:
    return Choice(", ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options)


def instance_of(description: str, *types: type) -> Choice:
    return Choice(description, lambda value: isinstance(value, types))


def _is_number_type(dtype: Any) -> bool:
    try:
        return np.dtype(dtype).kind in "biufc"
    except (TypeError, ValueError):
        return False


NUMBER_TYPE = Choice("a type of number, such as numpy.float32", _is_number_type)
NONE = Choice("None", lambda value: value is None)
BOOLEAN = instance_of("True, False", bool, np.bool_)
CALLABLE = Choice("a callable", callable)
VERBOSE = (whole(0), BOOLEAN)
RANDOM_STATE = (whole(0, 2**32 - 1), instance_of("a numpy.random.RandomState", np.random.RandomState), NONE)
N_JOBS = (Choice("an int other than 0", lambda value: isinstance(value, Integral) and value != 0), NONE)
_SPLITS = Choice(
    "a splitter or an iterable of (train, test) rows",
    lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)),
)
CV = (whole(2), _SPLITS, NONE)
KINDS = (instance_of("a dict from a column's name to its kind", Mapping), NONE)
DATE_FORMAT = (Choice("a format such as '%d/%m/%Y'", lambda text: isinstance(text, str) and "%" in text), NONE)
