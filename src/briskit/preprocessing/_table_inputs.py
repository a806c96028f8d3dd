"""The inputs of TableEncoder's plan: the table's used columns, then the parts of its dates.

An input with levels holds *slots*: a level's index, then one for a level that training never saw, and one for a gap.
"""

from typing import NamedTuple

import numpy as np

from briskit._table import Kind
from briskit._table.calendar import DATE_PARTS, with_date_parts
from briskit._table.cells import Cells
from briskit._table.features import Features
from briskit._table.tables import Table
from briskit._table.values import TEXT_GAPS, spell

_PART_OF_KIND = {Kind.DATE: "_time", Kind.TEXT: "_length"}


class Input(NamedTuple):
    """`source` is the used column that it comes from, and `part` what it adds to that one's name."""

    source: int
    part: str = ""
    levels: tuple[str, ...] = ()

    @property
    def n_slots(self) -> int:
        return len(self.levels) + 2


def list_inputs(features: Features) -> list[Input]:
    own = [Input(at, _PART_OF_KIND.get(each.kind, ""), each.levels) for at, each in enumerate(features.used.columns)]
    dates = features.by_kind[Kind.DATE]
    return own + [Input(at, f"_{part}", levels) for at in dates for part, levels in DATE_PARTS.items()]


def input_matrix(read: np.ndarray, features: Features, inputs: list[Input], new: Table | None = None) -> np.ndarray:
    """From the matrix that was `read`. That of a `new` table has NaN for unseen levels as well as for gaps."""
    matrix = with_date_parts(read, features.by_kind[Kind.DATE])
    for at in features.by_kind[Kind.TEXT]:
        matrix[:, at] = np.log(matrix[:, at])
    unfilled = [at for at in np.flatnonzero(np.isnan(matrix.min(axis=0))).tolist() if inputs[at].levels]
    found = features.find(new, "TableEncoder") if new and unfilled else ()
    for at in unfilled:
        unknown = np.isnan(matrix[:, at])
        is_gap = True if new is None or inputs[at].part else _are_gaps(new.cells(found[at]).filter(unknown))
        matrix[unknown, at] = len(inputs[at].levels) + is_gap
    return matrix


def _are_gaps(cells: Cells) -> np.ndarray:
    values, codes = cells.distinct
    return np.array([spell(value) in TEXT_GAPS for value in values]).take(codes)
