import numpy as np
import pytest

from briskit._engines.trees.columns import dense_ranks


@pytest.mark.parametrize("seed", range(5))
def test_ranks_are_those_of_numpy_unique(seed):
    random = np.random.default_rng(seed)
    awkward = [0.0, -0.0, 5e-324, -5e-324, np.nan, -np.nan, 1e308, -1e308, 1, 1 + 2**-52, -1 - 2**-52, -1]
    lines = np.array(
        [
            random.choice(awkward, 300),
            random.normal(size=300),
            1e15 + random.integers(99, size=300),
            np.full(300, np.nan),
        ]
    )
    ranks, n_distinct, has_gaps = dense_ranks(lines, gap=999)
    for line, found, count in zip(lines, ranks, n_distinct, strict=True):
        distinct, expected = np.unique(line, return_inverse=True)
        np.testing.assert_array_equal(found, np.where(np.isnan(line), 999, expected))
        assert count == max(1, np.count_nonzero(~np.isnan(distinct)))
    assert has_gaps.tolist() == [True, False, False, True]
