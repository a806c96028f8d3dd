"""Doing a fit's preparation once for many fits: converting, ranking or binning a table, or summing its products.

A function marked `reusable` is pure, and nobody changes its arguments or its result. Outside `reusing` it is just
called. Inside, its last result is returned again for equal arguments, so an estimator's own `fit` still takes every
decision, and gets the bits that it would have got anyway.
"""

from collections.abc import Callable
from contextvars import Context, ContextVar, copy_context
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Memo = dict[Any, tuple[Any, Any]]  # by function, its last arguments and result

_memo: ContextVar[Memo | None] = ContextVar("memo", default=None)


def reusing(memo: Memo | None) -> Context:
    """A context whose `run` keeps results in `memo`, and finds them there."""
    context = copy_context()
    context.run(_memo.set, memo)
    return context


def reusable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def remembering(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if (memo := _memo.get()) is None:
            return function(*args, **kwargs)
        given = (args, tuple(kwargs.items()))
        if function not in memo or not _are_equal(memo[function][0], given):
            memo.pop(function, None)  # first, so that two results never take up memory at once
            memo[function] = given, function(*args, **kwargs)
        return memo[function][1]

    return remembering


def _are_equal(one: Any, other: Any) -> bool:
    """A frame, or anything else that is not known here, equals only itself."""
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(_are_equal, one, other))
    if isinstance(one, np.ndarray):
        is_alike = (one.dtype, one.shape, one.strides) == (other.dtype, other.shape, other.strides)
        return is_alike and one.dtype.kind in "biuf" and np.array_equal(one, other)
    if hasattr(one, "indptr"):
        return all(
            _are_equal(getattr(one, part), getattr(other, part)) for part in ("shape", "indptr", "indices", "data")
        )
    return isinstance(one, int | float | str | np.number) and bool(one == other)
