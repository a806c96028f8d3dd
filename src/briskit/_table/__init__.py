"""The one way in: any table, with its labels and weights, becomes plain arrays.

What a cell means is defined once, for a single Python value (`values`, `numbers`, `dates`, `Column`). A long column is
read by applying that definition to its distinct values, so a row reads the same alone as in any batch or library.
The one exception is a batch that does not fit the saved columns and shows another spelling (`in_any_spelling`).
"""

from briskit._table.column import Column, Kind
from briskit._table.parsing import parse_columns
from briskit._table.schema import Matrix, Schema, learn_schema
from briskit._table.settling import settle_columns
from briskit._table.subsets import take_columns, take_metadata, take_rows
from briskit._table.tables import count_rows, result_frame
from briskit._table.targets import class_weights_by_row, encode_labels, numeric_targets, row_weights

__all__ = [
    "Column",
    "Kind",
    "Matrix",
    "Schema",
    "class_weights_by_row",
    "count_rows",
    "encode_labels",
    "learn_schema",
    "numeric_targets",
    "parse_columns",
    "result_frame",
    "row_weights",
    "settle_columns",
    "take_columns",
    "take_metadata",
    "take_rows",
]
