import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from briskit._table import take_columns, take_metadata, take_rows

CELLS = np.arange(1, 13).reshape(4, 3)
COLUMNS = dict(zip(["a", "^b.*$", "a (2)"], CELLS.T, strict=True))
FRAMES = [pd.DataFrame(COLUMNS, index=[7, 7, 0, 1]), pl.DataFrame(COLUMNS), pa.table(COLUMNS)]
TABLES = [CELLS, np.asfortranarray(CELLS), sparse.coo_matrix(CELLS), sparse.csc_array(CELLS), *FRAMES]
SERIES = [kind([5, 6, 7, 8]) for kind in (list, tuple, np.array, pd.Series, pd.Index, pl.Series)]


def dense(table):
    return table.toarray() if sparse.issparse(table) else np.asarray(table)


@pytest.mark.parametrize("table", [*TABLES, *SERIES, CELLS.tolist(), pa.chunked_array([[5, 6], [7, 8]])], ids=type)
@pytest.mark.parametrize("rows", [[3, 0], [3, 1, 1, 0], [0, 1, 2, 3]], ids=str)
def test_rows_come_in_the_order_asked(table, rows):
    np.testing.assert_array_equal(dense(take_rows(table, np.array(rows))), dense(table)[rows])


@pytest.mark.parametrize("table", TABLES, ids=type)
@pytest.mark.parametrize("positions", [[1], [2, 0, 1], [0, 0, 2]], ids=str)
def test_columns_come_in_the_order_asked(table, positions):
    np.testing.assert_array_equal(dense(take_columns(table, np.array(positions))), CELLS[:, positions])


@pytest.mark.parametrize("frame", FRAMES, ids=type)
def test_a_frame_stays_of_its_kind_and_a_repeated_column_gets_a_free_name(frame):
    taken = take_columns(take_rows(frame, np.array([1, 1])), np.array([0, 0, 2]))
    assert type(taken) is type(frame)
    assert nw.from_native(taken).columns == ["a", "a (3)", "a (2)"]


def test_only_keywords_with_an_item_for_each_row_are_cut():
    keywords = {"weights": [5, 6, 7, 8], "classes": np.arange(3), "name": "four", "scale": np.float64(2)}
    np.testing.assert_equal(take_metadata(keywords, 4, np.array([2])), keywords | {"weights": [7]})
