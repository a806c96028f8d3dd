"""A model's predictions over a grid of two columns, with every other column held at a typical value."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from briskit._errors import InputError
from briskit._table import take_rows
from briskit._table.cells import Cells
from briskit._table.tables import as_table
from briskit._table.values import is_gap
from briskit.inspection._editing import as_given_to, editor_of

_CELLS_AT_ONCE = 1 << 22


def predictions_on_plane(
    model: Any, X: Any, positions: Sequence[int], across: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """As (len(up), len(across)). `X` gives the other columns their median, or their commonest category."""
    typical = _typical_row(as_given_to(model, X))
    is_single = all(np.asarray(as_table(typical).cells(at).typed).dtype == np.float32 for at in positions)
    points = [grid.ravel().astype(np.float32 if is_single else np.float64) for grid in np.meshgrid(across, up)]
    n_parts = -(-len(points[0]) * typical.shape[1] // _CELLS_AT_ONCE)
    answers = []
    for part in np.array_split(np.array(points), n_parts, axis=1):
        editor = editor_of(take_rows(typical, np.zeros(part.shape[1], int)))
        table = editor.replaced({at: editor.made(values) for at, values in zip(positions, part, strict=True)})
        answers.append(np.asarray(model.predict(table)))
    if (predictions := np.concatenate(answers)).size != len(points[0]):
        raise InputError(f"This {type(model).__name__} has {predictions.shape[1]} outputs. Fit a model for just one.")
    return predictions.reshape(len(up), len(across))


def _typical_row(X: Any) -> Any:
    """Its cells are copied from `X`, so a frame keeps its types."""
    table, editor = as_table(X), editor_of(X)
    rows = [np.full(table.shape[0], _typical(table.cells(position))) for position in range(table.shape[1])]
    return take_rows(editor.replaced({at: editor.taken(at, row) for at, row in enumerate(rows)}), np.zeros(1, int))


def _typical(cells: Cells) -> int:
    """The row that holds the column's lower median or commonest value, gaps aside."""
    if cells.typed is not None and not cells.is_categorical:
        n_known = int(np.sum(cells.typed == cells.typed))
        return int(np.argsort(cells.typed)[max(n_known - 1, 0) // 2])
    values, codes = cells.distinct
    counts = cells.distinct.counts() * np.array([not is_gap(value) for value in values])
    return int((codes == counts.argmax()).argmax())
