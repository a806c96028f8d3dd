import numpy as np
import pytest

from briskit._engines.bayes.coarse import coarse_values, least_steps, united


def twin(matrix, weights):
    found = np.full((matrix.shape[1], 8), np.nan)
    for row, column in zip(found, matrix[weights > 0].T, strict=True):
        values = np.unique(column[~np.isnan(column)])
        row[: len(values)] = values if len(values) <= 8 else np.inf
    return found


@pytest.mark.parametrize("rows", [2, 30, 40_000])
@pytest.mark.parametrize("columns", [5, 12])
def test_values_are_those_of_the_rows_with_weight_however_they_are_split(rows, columns):
    draw = np.random.default_rng(0)
    matrix = np.asfortranarray(draw.integers(np.arange(1, 1 + columns), size=(rows, columns)), np.float32)
    matrix[-1] += 0.25  # a late value, which is one too many for one column
    matrix[0], matrix[draw.random(matrix.shape) < 0.05] = -9, np.nan
    weights = np.arange(rows) / 2
    np.testing.assert_array_equal(coarse_values(matrix, weights), twin(matrix, weights))
    parts = (coarse_values(matrix[part], weights[part]) for part in (slice(rows // 3), slice(rows // 3, None)))
    np.testing.assert_array_equal(united(*parts), twin(matrix, weights))


def test_only_a_column_of_two_to_eight_values_has_a_step():
    matrix = np.column_stack([np.ones(9), np.arange(9).clip(1) ** 2, np.arange(9)])
    np.testing.assert_array_equal(least_steps(coarse_values(matrix, np.ones(9))), [np.nan, 3, np.nan])
