"""The columns that moved each row's prediction most, as columns of the table of predictions."""

import warnings
from typing import Any

import numpy as np
import polars as pl

from briskit._table.cells import unnamed
from briskit._table.values import spell
from briskit.inspection import Contributions, contributions
from briskit.workflows.files import as_in_training, input_names

N_REASONS = 3

_CELLS_AT_ONCE = 1 << 23
_ROUNDING_NOISE = 1e-12  # of a row's largest effect


def reason_columns(model: Any, batch: pl.DataFrame, answers: np.ndarray) -> dict[str, pl.Series]:
    """For each reason its column and value, as the file spells them, and its effect; null where there are fewer."""
    table = as_in_training(model, batch)
    why, effects = _effects(model, table, answers)
    sizes, rows = np.abs(effects), np.arange(len(effects))
    noise = _ROUNDING_NOISE * sizes.max(axis=1)
    if not sizes.any():
        warnings.warn("No column moves this model's predictions, so there are no reasons to give.", stacklevel=1)

    in_file = _positions_in(table, why.columns, by_name=bool(input_names(model)))
    names, columns = pl.Series(batch.columns), {}
    for rank in range(1, N_REASONS + 1):
        leading = sizes.argmax(axis=1)
        positions = np.where(sizes[rows, leading] > noise, in_file[leading], -1)
        sizes[rows, leading] = 0
        columns[f"reason_{rank}_column"] = names.gather(pl.Series(positions).replace(-1, None))
        columns[f"reason_{rank}_value"] = _cells(batch, positions)
        columns[f"reason_{rank}_effect"] = pl.Series(
            np.where(positions < 0, np.nan, effects[rows, leading]), nan_to_null=True
        )
    return columns | {"effect_unit": pl.repeat(why.unit, batch.height, eager=True)}


def _effects(model: Any, table: pl.DataFrame, answers: np.ndarray) -> tuple[Contributions, np.ndarray]:
    """Each row's effects towards its prediction. Those on every class could be far larger than the batch."""
    n_parts = -(-answers.size * getattr(model, "n_features_in_", table.width) // _CELLS_AT_ONCE)
    parts = []
    for rows in np.array_split(np.arange(table.height), min(n_parts, table.height)):
        why = contributions(model, table.slice(rows[0], len(rows)))
        parts.append(why.values if why.classes is None else _on_predicted_class(why.values, answers[rows]))
    return why, np.concatenate(parts)


def _on_predicted_class(values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    predicted = probabilities.argmax(axis=1)
    if values.ndim == 2:  # they are about the second of two classes
        return values * np.where(predicted, 1, -1)[:, None]
    return values[np.arange(len(values)), :, predicted]


def _positions_in(table: pl.DataFrame, names: list[str], by_name: bool) -> np.ndarray:
    """A column that the file lacks is one that the model does not use."""
    positions = {name: position for position, name in enumerate(table.columns)}
    if by_name or positions.keys() >= set(names):
        return np.array([positions.get(name, -1) for name in names])
    return np.arange(len(names))


def _cells(batch: pl.DataFrame, positions: np.ndarray) -> pl.Series:
    """Each row's cell in the column at its position, as text."""
    order = np.argsort(positions, kind="stable")
    chosen, starts = np.unique(positions[order], return_index=True)
    parts = [
        _as_text(unnamed(batch.to_series(position)).gather(rows))
        if position >= 0
        else pl.Series(dtype=pl.String).clear(len(rows))
        for position, rows in zip(chosen.tolist(), np.split(order, starts[1:]), strict=True)
    ]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return pl.concat(parts, rechunk=True).gather(places)


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.Duration, pl.Binary, pl.Object):
        return pl.Series([spell(value) or None for value in cells.to_list()], dtype=pl.String)
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
