"""The screen and the slack only save work: each round's labels are those of float64."""

from functools import reduce

import numpy as np
import pytest
from sklearn.cluster import kmeans_plusplus

from briskit._engines.kmeans import answers, grid, passes, rows, seeding
from briskit._engines.kmeans.partition import Partition, Tally, tally_of
from briskit._engines.kmeans.rows import Rows
from tests.cluster.textbook import blobs, squares, with_gaps

HARD = {
    "plain": lambda X, draw: X,
    "far from zero": lambda X, draw: X + 1.7e9,
    "far groups": lambda X, draw: X + 1e7 * draw.integers(3, size=(len(X), 1)),
    "tiny": lambda X, draw: X * 1e-25,
    "small for float32": lambda X, draw: X * 1e-17,
    "large for float32": lambda X, draw: X * 3e17,
    "huge": lambda X, draw: X * 1e100,
    "an outlier": lambda X, draw: np.vstack([X, X[:1] * 1e30]),
    "an outlier as a centre": lambda X, draw: np.vstack([X[:1] * 1e30, X]),
    "unlike columns": lambda X, draw: X * np.geomspace(1e-6, 1e6, X.shape[1]),
}


@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize(("n_columns", "n_clusters"), [(4, 9), (13, 12), (13, 17), (21, 2)])
def test_every_round_gives_the_nearest_centres_and_their_means(kind, n_columns, n_clusters, monkeypatch):
    monkeypatch.setattr(grid, "IS_FAST", True)
    X = HARD[kind](blobs(1500, n_columns, 5, 1.5)[0], np.random.default_rng(0))
    with Partition(Rows(X), X[:n_clusters], n_passes=100) as partition:
        assert partition.hands[0].screen
        for _ in range(8):
            partition.assign()
            np.testing.assert_array_equal(partition.labels, squares(X, partition.centres).argmin(axis=1))
            partition.move_centres()
            means = [X[partition.labels == cluster].mean(axis=0) for cluster in range(n_clusters)]
            np.testing.assert_allclose(partition.centres, means, rtol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("on_grid", [False, True])
def test_rows_a_hair_from_a_border_get_the_side_that_float64_gives(dtype, on_grid, monkeypatch):
    monkeypatch.setattr(grid, "IS_FAST", on_grid)
    draw = np.random.default_rng(0)
    centres = draw.normal(size=(20, 24))
    one, other = centres[draw.integers(20, size=(2, 4000))]
    X = (
        (one + other) / 2 + (one - other) * draw.normal(size=(4000, 1)) * np.geomspace(1e-3, 1e-10, 4000)[:, None]
    ).astype(dtype)
    np.testing.assert_array_equal(answers.nearest(Rows(X), centres), squares(X, centres).argmin(axis=1))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n_columns", "shift"), [(16, 0), (37, 0), (37, 1e5), (150, 3)])
def test_a_plane_gives_the_side_of_float64_and_no_more_slack_than_there_is(dtype, n_columns, shift):
    draw = np.random.default_rng(0)
    one, other = centres = draw.normal(size=(2, n_columns))
    across, X = (other - one) / np.linalg.norm(other - one), draw.normal(size=(3000, n_columns))
    X *= 10 ** draw.uniform(-2, 2, (3000, 1))
    X -= np.outer(X @ across * (1 - np.geomspace(1, 1e-9, 3000)), across)
    X, centres = (X + (one + other) / 2 + shift).astype(dtype), centres + shift
    apart = np.sqrt(squares(X, centres))
    with Partition(Rows(X), centres) as partition:
        assert partition.hands[0].screen
        partition.assign()
    gaps, slack = np.abs(apart[:, 0] - apart[:, 1]), partition.job.slack[:3000]
    is_clear = gaps > 1e-13 * apart[:, 0]
    np.testing.assert_array_equal(partition.labels[is_clear], apart.argmin(axis=1)[is_clear])
    assert (slack <= gaps).all()
    assert np.median(slack[:300] / gaps[:300]) > 0.9


@pytest.mark.parametrize("n_columns", [3, 9, 20])
@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).random(20_011)], ids=["plain", "weighted"])
def test_the_savings_for_large_tables_change_no_seed(n_columns, weights, monkeypatch):
    monkeypatch.setattr(rows, "_BYTES_OF_CACHE", 0)
    X = blobs(20_011, n_columns, 12, 6)[0]
    _, expected = kmeans_plusplus(X, 25, sample_weight=weights, random_state=0)
    np.testing.assert_array_equal(seeding.spread_out(Rows(X, weights), 25, np.random.RandomState(0)), expected)


def test_any_shape_is_measured_right():
    draw = np.random.default_rng(0)
    for n_columns in (*range(1, 11), 16, 17, 70):
        n_rows, n_clusters = draw.choice([1, 31, 32, 33, 1100]), draw.choice([1, 2, 7, 8, 33])
        X, centres = draw.normal(size=(n_rows, n_columns)), draw.normal(size=(n_clusters, n_columns))
        expected = squares(X, centres)
        labels, inertia = answers.nearest_and_inertia(Rows(X), centres)
        np.testing.assert_array_equal(labels, expected.argmin(axis=1))
        assert inertia == pytest.approx(expected.min(axis=1).sum(), rel=1e-12)
        np.testing.assert_allclose(answers.distances(Rows(X), centres), np.sqrt(expected), rtol=1e-13)


@pytest.mark.parametrize(("far", "heavy"), [(1e18, 1), (1e3, 1e18)])
def test_vast_rows_that_leave_a_cluster_take_no_digits_with_them(far, heavy):
    """The last two cancel in their first cluster's sum."""
    X, weights = np.array([[0.1], [0.2], [0.4], [far], [-far]]), np.array([1, 1, 1, heavy, heavy], float)
    with Partition(Rows(X, weights), np.array([[0], [3 * far], [-3 * far]])) as partition:
        partition.assign()
        assert not partition.labels.any()
        partition.centres[1:], partition.job.slack[:] = X[3:], 0
        partition.assign()
        partition.move_centres()
    np.testing.assert_allclose(partition.centres.ravel(), [0.7 / 3, far, -far], rtol=1e-14)


def test_tallies_of_chunks_merge_into_the_means():
    X, labels = blobs(900, 9, 4, 2)
    X, weights = with_gaps(X, 0.2), np.random.default_rng(0).random(900)
    chunks = (tally_of(Rows(X[at], weights[at], True), labels[at], 5) for at in np.split(np.arange(900), [1, 700]))
    means = [np.ma.average(np.ma.masked_invalid(X[labels == c]), 0, weights[labels == c]) for c in range(4)]
    np.testing.assert_allclose(reduce(Tally.merged, chunks).means(-1.0), [*means, [-1] * 9], rtol=1e-12)


def test_a_pass_in_many_short_calls_gives_the_same_bits(monkeypatch):
    X, _ = blobs(9000, 5, 4, 1)

    def centres():
        with Partition(Rows(X), X[:300]) as partition:
            for _ in range(2):
                partition.assign()
                partition.move_centres()
        return partition.centres

    expected = centres()
    monkeypatch.setattr(passes, "_WORK_OF_CALL", 1)
    np.testing.assert_array_equal(centres(), expected)
