import numpy as np
import pytest

from briskit._engines.trees.columns import prepare_columns
from briskit._engines.trees.state import WITH_GAPS


@pytest.mark.parametrize("n_rows", [1, 2, 300, 20_000, 70_000])
def test_ranks_are_those_of_numpy_unique(n_rows):
    random = np.random.default_rng(n_rows)
    awkward = [0.0, -0.0, 5e-324, -5e-324, np.nan, -np.nan, np.finfo(float).max, -1e308, 1, 1 + 2**-52, -1 - 2**-52, -1]
    some_close = random.normal(size=n_rows)
    some_close[1::50] = np.nextafter(some_close[:-1:50], -9)
    all_close = 1e15 + random.integers(99, size=n_rows)
    lines = [
        random.choice(awkward, n_rows),
        some_close,
        all_close,
        random.integers(-9, 9, n_rows),
        np.full(n_rows, np.nan),
    ]
    X = np.column_stack(lines)

    columns = prepare_columns(X, np.zeros(5, np.int64), ranked=True, n_threads=2)
    ranks = columns.ranks[:-4].reshape(*X.shape, -1) @ 256 ** np.arange(columns.rank_width)
    for column, values in enumerate(X.T):
        distinct, expected = np.unique(values, return_inverse=True)
        np.testing.assert_array_equal(ranks[:, column], np.where(np.isnan(values), columns.rank_gap, expected))
        assert columns.n_distinct[column] == max(1, np.count_nonzero(~np.isnan(distinct)))
        assert (columns.kinds[column] == WITH_GAPS) == (np.isnan(values).any() and len(distinct) > 1)
