import numpy as np
import pytest

from briskit.workflows._splits import group_copies, split_rows


@pytest.mark.parametrize("seed", range(20))
def test_parts_cover_every_row_once_and_spread_each_class_evenly(seed):
    draw = np.random.default_rng(seed)
    rows, n_parts = draw.integers(10, 200), draw.integers(2, 10)
    classes = draw.geometric(0.4, rows)
    splits = split_rows(np.arange(rows), classes, n_parts, seed)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(rows))
    assert all(sorted([*train, *test]) == list(range(rows)) for train, test in splits)
    for label in set(classes):
        assert np.ptp([np.sum(classes[test] == label) for _, test in splits]) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_however_they_are_numbered(seed):
    draw = np.random.default_rng(seed)
    groups, classes = draw.integers(30, size=200), draw.integers(3, size=200)
    splits = split_rows(groups, classes, 5, seed)
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in splits)
    renumbered = split_rows(draw.permutation(30)[groups], 2 - classes, 5, seed)
    assert [test.tolist() for _, test in renumbered] == [test.tolist() for _, test in splits]


def test_only_equal_rows_are_copies_whatever_the_sign_of_a_zero_or_a_gap():
    matrix = np.random.default_rng(0).normal(size=(100, 4))
    matrix[3, :2] = 0.0, np.nan
    matrix[50] = -0.0, -np.nan, *matrix[3, 2:]
    matrix[60], matrix[61] = -matrix[5], matrix[5, ::-1]
    groups = group_copies(matrix)
    assert groups[3] == groups[50]
    assert len(set(groups)) == 99


def test_a_row_of_common_values_is_no_copy():
    matrix = np.random.default_rng(0).normal(size=(300, 4))
    matrix[:100] = 0
    assert len(set(group_copies(matrix))) == 300
