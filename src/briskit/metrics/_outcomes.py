"""True values and a model's answers, from any library, as plain arrays. Errors name the argument at fault."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._table import encode_labels, numeric_targets
from briskit._table.wording import some

_MOST_LISTED = 6


@contextmanager
def called(name: str) -> Iterator[None]:
    """The readers of targets call whatever they read `y`."""
    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"(?<![\w'])y(?![\w'])", name, str(error))) from None


def read_labels(values: Any, name: str, owner: str) -> tuple[list[Any], np.ndarray]:
    """The sorted classes, and each row's index among them."""
    with called(name):
        classes, codes = encode_labels(values, owner)
    return classes[0].tolist(), _only_column(codes, name, owner)


def read_values(values: Any, name: str, owner: str) -> np.ndarray:
    """One column of finite float64."""
    with called(name):
        return _only_column(numeric_targets(values, owner), name, owner)


def _only_column(columns: np.ndarray, name: str, owner: str) -> np.ndarray:
    if columns.shape[1] != 1:
        raise InputError(f"{owner} takes one column as {name}, but got {columns.shape[1]}. Pick one.")
    return columns[:, 0]


def refuse_other_lengths(**arrays: Any) -> None:
    if len(set(map(len, arrays.values()))) > 1:
        lengths = " and ".join(f"{name} has {len(array):,} rows" for name, array in arrays.items())
        raise InputError(f"Found inconsistent numbers of samples: {lengths}.")


def listed(classes: list[Any]) -> str:
    return some([repr(label) for label in classes], _MOST_LISTED)


def positive_class(classes: list[Any], pos_label: Any) -> int:
    """The index of `pos_label`; by default the later of two classes, whose score a classifier gives."""
    if len(classes) == 1:
        raise InputError(f"y_true holds only the class {classes[0]!r}, so there is nothing to tell it from.")
    if pos_label is None and len(classes) > 2:
        raise InputError(f"y_true has {len(classes)} classes. Give pos_label, the one that the scores are for.")
    if pos_label is not None and pos_label not in classes:
        raise InputError(f"pos_label={pos_label!r} is not in y_true, whose classes are {listed(classes)}.")
    return 1 if pos_label is None else classes.index(pos_label)
