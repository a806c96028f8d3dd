"""Any target as a few columns of numbers, whose means over some rows say what those rows have in common."""

from typing import Any

import numpy as np

from briskit._table.cells import Cells, unique_with_codes
from briskit._table.parsing import encode_cells
from briskit._table.settling import settle_for_learner
from briskit._table.targets import target_outputs
from briskit._table.values import spell

_MOST_CLASSES = 20


def read_outcomes(y: Any, owner: str) -> tuple[list[str], np.ndarray]:
    """Names and standardized columns: a quantity itself, or the indicators of classes. A gap is NaN.

    Text is classes unless it spells numbers. Whole numbers are classes if there are few different ones.
    """
    outputs = target_outputs(y, owner)
    found = [_of_output(cells) for cells in outputs]
    stems = ["target"] if len(outputs) == 1 else [f"target{at}" for at in range(len(outputs))]
    names = [stem + name for stem, (names, _) in zip(stems, found, strict=True) for name in names]
    return names, np.hstack([columns for _, columns in found])


def _of_output(cells: Cells) -> tuple[list[str], np.ndarray]:
    [column] = settle_for_learner([cells])
    values = encode_cells(cells, column).astype(np.float64)
    is_known = np.isfinite(values)
    known, labels = values[is_known], list(column.levels)
    if not labels and (known == np.floor(known)).all():
        distinct, codes = unique_with_codes(known)
        if len(distinct) <= _MOST_CLASSES:
            known, labels = codes, list(map(spell, distinct))
    if labels:
        classes, outcomes = class_outcomes(known.astype(np.intp), len(labels), _MOST_CLASSES)
        names = [f"={labels[each]}" for each in classes]
    else:
        names, outcomes = ([""], standardized(known[:, None])) if len(known) else ([], np.empty((0, 0)))
    if is_known.all():
        return names, outcomes
    with_gaps = np.full((len(values), len(names)), np.nan)
    with_gaps[is_known] = outcomes
    return names, with_gaps


def count_class_outcomes(n_classes: int, most: int) -> int:
    return 1 if n_classes == 2 else min(n_classes, most)


def class_outcomes(codes: np.ndarray, n_classes: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The `most` commonest classes, or the second of two, and their standardized indicators."""
    commonest = np.argsort(-np.bincount(codes, minlength=n_classes), kind="stable")[:most]
    classes = np.array([1]) if n_classes == 2 else np.sort(commonest)
    return classes, standardized((codes[:, None] == classes).astype(np.float64))


def standardized(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)
