"""The column to predict: reading it as classes or as a quantity."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.exceptions import DataConversionWarning

from briskit._errors import InputError
from briskit._table import Column, Kind, encode_labels
from briskit._table.cells import Cells
from briskit._table.parsing import encode_cells, in_any_spelling
from briskit._table.survey import Survey
from briskit._table.tables import as_array, as_frame, as_series
from briskit._table.values import NUMBER_GAPS, fold, quote, spell

MOST_CLASSES = 1000

_ZERO_FRACTION = re.compile(r"(-?[0-9]+)\.0+")
_YES_AND_NO = [("1", "0"), ("1", "-1"), ("+1", "-1"), ("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f")]


def target_cells(y: Any, owner: str) -> Cells:
    """`y` as one column, under its own name if it has one."""
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    if (series := as_series(y, name if isinstance(name, str) and name else "y")) is not None:
        return series
    frame = as_frame(y)
    if frame is not None and frame.shape[1] == 1:
        return frame.cells(0)
    array = as_array(y, "y")
    if array.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Its one column is the target."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{owner} predicts one column, so y should be a 1d array; its shape is {array.shape}.")
    return Cells("y", array)


def is_filled(cells: Cells) -> np.ndarray:
    """False for each gap."""
    if cells.typed is not None:
        return np.asarray(cells.typed == cells.typed)
    values, codes = cells.distinct
    survey = Survey(cells)
    spellings = set(survey.spellings)
    if survey.decimals:  # among numbers, - and #DIV/0! are no classes
        spellings = {each for each in spellings if each.isalpha() or each.casefold() not in NUMBER_GAPS}
    return np.array([spell(value) in spellings for value in values], dtype=bool)[codes]


def _class_key(label: Any) -> str:
    """Labels with one key are one class: letter case, spaces and a trailing .0 do not count."""
    key = fold(spell(label))
    return whole[1] if (whole := _ZERO_FRACTION.fullmatch(key)) else key


@dataclass(frozen=True)
class Classes:
    """A target of labels. Learners see each as its position in `labels`; so is `positive`, given for two classes."""

    name: str
    labels: np.ndarray
    positive: int | None

    @classmethod
    def learn(cls, cells: Cells, pos_label: Any, owner: str) -> Self:
        """From cells without gaps."""
        labels = encode_labels(_in_commonest_spelling(cells), owner)[0][0]
        if len(labels) == 1:
            raise InputError(
                f"The target {cells.name!r} has only one class, {quote(labels[0])}, so there is nothing to tell apart. "
                "Add rows of another class, or choose another target."
            )
        if len(labels) > min(MOST_CLASSES, max(10, 0.75 * len(cells))):
            raise InputError(
                f"The target {cells.name!r} has {len(labels):,} different values in {len(cells):,} rows: too many for "
                f"classes, of which there may be {MOST_CLASSES:,}, most with several rows. If it holds quantities, "
                "use regression (AutoRegressor, --task regression)."
            )
        undecided = cls(cells.name, labels, None)
        if pos_label is not None:
            return cls(cells.name, labels, undecided._find_positive(pos_label))
        return cls(cells.name, labels, undecided._usual_positive(cells)) if len(labels) == 2 else undecided

    @cached_property
    def _keys(self) -> list[str]:
        values, codes = Cells(self.name, self.labels).distinct  # as Python values, like the cells that they must match
        return [_class_key(values[code]) for code in codes]

    def _find_positive(self, pos_label: Any) -> int:
        keys = self._keys
        given = f"The positive label (pos_label, --positive) is {quote(pos_label)}, but {self.name!r} has"
        if len(keys) > 2:
            raise InputError(f"{given} {len(keys)} classes. Leave it out: scores are then means over the classes.")
        if _class_key(pos_label) not in keys:
            raise InputError(f"{given} the classes {' and '.join(map(quote, self.labels))}. Give one of those.")
        return keys.index(_class_key(pos_label))

    def _usual_positive(self, cells: Cells) -> int:
        """The label that means yes, else the rarer one."""
        keys = self._keys
        for yes, no in _YES_AND_NO:
            if {yes, no} == set(keys):
                return keys.index(yes)
        return int(self.encode(cells).mean() <= 0.5)

    def encode(self, cells: Cells, first_row: int = 0) -> np.ndarray:
        """Floats: NaN for a gap, and one past the last class for a label that training did not have."""
        # The very spelling comes first, since a plain learner that is evaluated may have both a and A.
        spellings = [*enumerate(self._keys), *enumerate(map(spell, self.labels))]
        positions = {spelling: position for position, spelling in spellings}

        def find(value: Any) -> float:
            unknown = np.nan if spell(value).casefold() in NUMBER_GAPS else len(self.labels)
            return positions.get(spell(value), positions.get(_class_key(value), unknown))

        values, codes = (cells if cells.typed is None else Cells(self.name, cells.typed)).distinct
        return np.array(list(map(find, values)), dtype=np.float64)[codes]

    def to_state(self) -> dict[str, Any]:
        return {"name": self.name, "labels": self.labels, "positive": self.positive}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        classes = cls(**state)
        if not isinstance(classes.name, str) or classes.labels.ndim != 1 or len(classes.labels) < 2:
            raise ValueError("the classes are malformed")
        if not (classes.positive is None or (type(classes.positive) is int and classes.positive in (0, 1))):
            raise ValueError("the positive class is not one of the classes")
        return classes


def _in_commonest_spelling(cells: Cells) -> np.ndarray:
    """An array that holds each class at least once."""
    if cells.typed is not None:
        return cells.typed
    counts: Counter[Any] = Counter()
    for value, count in zip(cells.distinct.values, cells.distinct.counts().tolist(), strict=True):
        counts[value.strip() if isinstance(value, str) else value] += count
    rarest_first = sorted(sorted(+counts, key=repr, reverse=True), key=counts.__getitem__)
    labels = list({_class_key(label): label for label in rarest_first}.values())
    return np.array(labels, dtype=cells.source.dtype if isinstance(cells.source, np.ndarray) else object)


@dataclass(frozen=True)
class Quantity:
    """A target of numbers, and the way that they are written."""

    column: Column

    @property
    def name(self) -> str:
        return self.column.name

    def encode(self, cells: Cells, first_row: int = 0) -> np.ndarray:
        """Floats: NaN for a gap."""
        values = in_any_spelling(lambda columns: encode_cells(cells, columns[0], first_row), [self.column], [cells])
        values = values.astype(np.float64)
        if np.isinf(values).any():
            row = first_row + int(np.isinf(values).argmax()) + 1
            raise InputError(f"Row {row} of the target {self.name!r} holds infinity. Correct or empty that cell.")
        return values

    def to_state(self) -> dict[str, Any]:
        return {"column": self.column.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        column = Column.from_state(state["column"])
        if column.kind is not Kind.NUMBER:
            raise ValueError("the target is not a number")
        return cls(column)


Target = Classes | Quantity
