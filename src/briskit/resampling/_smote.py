"""A table of any kind with new rows between those of a class, in the library and types that it came in."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from briskit._engines.columns.numbers import are_finite, in_parallel
from briskit._engines.distance.index import Index
from briskit._engines.distance.metrics import gower, minkowski
from briskit._engines.donors.between import Lines
from briskit._table import learn_schema, take_columns, take_rows
from briskit._table.quantities import learn_matrix, refuse_non_finite
from briskit._table.schema import stated_categories
from briskit._table.tables import PandasTable, Table, as_table, is_sparse

_OWNER = "SMOTE"


def with_new_rows(
    X: Any, members: Sequence[np.ndarray], counts: Sequence[int], k: int, categorical: Any, draw: np.random.RandomState
) -> tuple[Any, np.ndarray]:
    """`counts[i]` more among the rows `members[i]`, after all of `X`; and the real row that each is nearest to."""
    if is_sparse(X):
        schema, matrix = learn_matrix(X, _OWNER)
        refuse_non_finite(matrix, schema, f"{_OWNER} of a sparse matrix")
    parts = [
        Lines.draw(_index(take_rows(X, rows), categorical), rows, k, count, draw)
        for rows, count in zip(members, counts, strict=True)
        if count
    ]
    lines = Lines(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
    if is_sparse(X):
        return lines.appended_to_sparse(X), lines.nearer
    table = as_table(X)
    is_copied = np.zeros(table.shape[1], bool)
    is_copied[list(stated_categories(categorical, len(is_copied), table.names if table.has_names else None))] = True
    if type(table) is Table and table.source.dtype.kind in "biuf":
        return lines.appended_to(table.source, is_copied), lines.nearer
    if isinstance(table, PandasTable):
        return _type_by_type(X, lines, is_copied), lines.nearer
    return _column_by_column(table, X, lines, is_copied), lines.nearer


def _index(rows: Any, categorical: Any) -> Index:
    """Euclidean among plain numbers, and Gower's where there are categories or gaps.

    An infinity counts as a gap: the estimator will say where it is, or else can cope with it.
    """
    schema, matrix = learn_schema(rows, _OWNER, categorical=categorical, takes_infinity=True)
    if is_sparse(matrix):
        matrix = matrix.tocsr()
    elif schema.n_levels.any() or not are_finite(matrix):
        matrix = np.where(np.isfinite(matrix), matrix, np.nan)
        return Index(matrix, gower(matrix, schema.n_levels > 0))
    return Index(matrix, minkowski(matrix, 2))


def _type_by_type(frame: Any, lines: Lines, is_copied: np.ndarray) -> Any:
    """pandas is slow with single columns, so all those of each plain type of number are blended as one matrix."""
    pandas, groups = nw.get_native_namespace(frame), defaultdict(list)
    for position, dtype in enumerate(frame.dtypes.tolist()):
        groups[dtype.str if isinstance(dtype, np.dtype) and dtype.kind in "iuf" else None].append(position)
    parts = []
    for plain_type, positions in groups.items():
        part, flags = take_columns(frame, np.array(positions)), is_copied[positions]
        if plain_type:
            parts.append(pandas.DataFrame(lines.appended_to(part.to_numpy(), flags), columns=part.columns, copy=False))
        else:
            parts.append(_column_by_column(PandasTable(part), part, lines, flags))
    if len(parts) == 1:
        return parts[0]
    return take_columns(pandas.concat(parts, axis=1), np.concatenate(list(groups.values())).argsort())


def _column_by_column(table: Table, X: Any, lines: Lines, is_copied: np.ndarray) -> Any:
    """A column whose type is a number's is blended. Any other has the nearer end's cells."""
    n_rows, n_columns = table.shape
    sources, numbers = np.append(np.arange(n_rows), lines.nearer), [table.cells(at).typed for at in range(n_columns)]

    def blend(position: int) -> np.ndarray | None:
        values = numbers[position]
        if is_copied[position] or values is None or values.dtype.kind not in "iuf":
            return None
        return lines.appended_to(values[:, None], is_copied[position, None])[:, 0]

    blended = in_parallel(blend, range(n_columns), len(sources) * n_columns // 4)
    if type(table) is Table:
        objects = table.source[sources]
        for column, values in zip(objects.T, blended, strict=True):
            if values is not None:
                np.copyto(column[n_rows:], values[n_rows:], where=(values == values)[n_rows:])
        return objects
    frame = nw.from_native(X, eager_only=True)
    columns = [_longer(column, values, sources) for column, values in zip(frame.iter_columns(), blended, strict=True)]
    return nw.maybe_reset_index(nw.from_dict(dict(zip(frame.columns, columns, strict=True)))).to_native()


def _longer(column: Any, values: np.ndarray | None, sources: np.ndarray) -> Any:
    """A series of the column's own type. Where NumPy lacks that type or its gaps, the new values are written in."""
    column, backend = column.alias(""), column.implementation
    if values is None:
        return column[sources]
    made = nw.new_series("", values, backend=backend)
    types = [(each.dtype, str(getattr(each.to_native(), "dtype", ""))) for each in (made, column)]
    if types[0] == types[1] and (values == values).all():
        return made
    rows = len(column) + np.flatnonzero((values == values)[len(column) :])
    cells = nw.new_series("", values[rows].round() if column.dtype.is_integer() else values[rows], backend=backend)
    return column[sources].scatter(nw.new_series("", rows, backend=backend), cells.cast(column.dtype))
