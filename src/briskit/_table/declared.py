"""The levels that a column's type lists, in their order, whether or not any row holds them."""

from dataclasses import replace

import numpy as np

from briskit._table.cells import Cells, PandasCells
from briskit._table.column import Kind
from briskit._table.schema import Schema
from briskit._table.tables import Table
from briskit._table.values import spell


def declared_levels(cells: Cells) -> tuple[str, ...]:
    """Those of a pandas categorical or a Polars Enum. A Polars Categorical shares its list with other columns."""
    if not cells.is_categorical or not (isinstance(cells, PandasCells) or type(cells.source.dtype).__name__ == "Enum"):
        return ()
    return tuple(filter(None, dict.fromkeys(map(spell, cells.source.dtype.categories.to_list()))))


def as_declared(schema: Schema, matrix: np.ndarray, table: Table) -> tuple[Schema, np.ndarray]:
    """What `learn_schema` made of `table`, with each column's declared levels and the codes to fit."""
    if not schema.n_levels.any():
        return schema, matrix
    columns, recoded = list(schema.columns), matrix
    for position, column in enumerate(schema.columns):
        declared = declared_levels(table.cells(position)) if column.kind is Kind.CATEGORY else ()
        if declared and declared != column.levels:
            codes = {level: code for code, level in enumerate(dict.fromkeys(declared + column.levels))}
            columns[position] = replace(column, levels=tuple(codes))
            new_codes = np.array([*map(codes.__getitem__, column.levels), np.nan])
            recoded = matrix.copy("K") if recoded is matrix else recoded
            recoded[:, position] = new_codes.take(np.fmin(matrix[:, position], len(column.levels)).astype(np.intp))
    return Schema(columns, schema.match, schema.takes_infinity), recoded
