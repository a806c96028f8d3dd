"""PNN and GRNN against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from briskit.neural_network import GRNNRegressor, PNNClassifier
from tests.contracts.interrupting import assert_ctrl_c_ends, posix_only

DRAW = np.random.default_rng(0)
X, QUERIES = DRAW.normal(size=(203, 2)), DRAW.normal(size=(30, 2))
TARGETS = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1]]) + DRAW.normal(0, 0.3, (203, 2))
LABELS = np.digitize(TARGETS[:, 0], [-0.5, 0.5])
CASES = pytest.mark.parametrize(
    ("cls", "y", "truth", "method"),
    [(PNNClassifier, LABELS, np.eye(3)[LABELS], "predict_proba"), (GRNNRegressor, TARGETS, TARGETS, "predict")],
    ids=["PNN", "GRNN"],
)


def weighted_means(distances, truth, bandwidth):
    return softmax(-(distances**2) / 2 / bandwidth**2, axis=1) @ truth


@CASES
@pytest.mark.parametrize("bandwidth", [0.01, 0.4, 50])
def test_the_answer_is_the_gaussian_weighted_mean(cls, y, truth, method, bandwidth):
    found = getattr(cls(bandwidth).fit(X, y), method)(QUERIES)
    np.testing.assert_allclose(found, weighted_means(cdist(QUERIES, X), truth, bandwidth), atol=1e-11)


@CASES
def test_the_bandwidth_has_the_least_error_by_leave_one_out(cls, y, truth, method):
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))

    def error(bandwidth):
        return ((weighted_means(distances, truth, bandwidth) - truth) ** 2).mean()

    chosen = cls().fit(X, y).bandwidth_
    assert error(chosen) < 1.001 * min(map(error, np.geomspace(0.01, 10, 150)))
    for unit in (1e-200, 1e6):
        assert cls().fit(X * unit, y).bandwidth_ == pytest.approx(chosen * unit, rel=1e-6)
    outlying = np.vstack([X, [[1e9, 0]]]), np.concatenate([y, y[:1]])
    assert cls().fit(*outlying).bandwidth_ == pytest.approx(chosen, rel=0.1)


@CASES
def test_a_far_query_gets_the_answer_of_the_nearest_row_and_a_farther_one_a_finite_answer(cls, y, truth, method):
    answer = getattr(cls().fit(X, y), method)
    np.testing.assert_allclose(answer([[1e7, 0]])[0], truth[X[:, 0].argmax()])
    assert np.isfinite(answer([[1e30, 0], [-1e300, 1e300]])).all()


@CASES
def test_standardised_distances_ignore_the_units_of_columns(cls, y, truth, method):
    plain, scaled = (
        getattr(cls(metric="seuclidean").fit(X * unit, y), method)(QUERIES * unit) for unit in (1, [1e6, 1])
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-8)


@pytest.mark.parametrize("rows", [[[3]], [[3], [3]], [[3], [3], [4], [4]]], ids=str)
def test_single_and_repeated_rows_are_learned(rows):
    np.testing.assert_allclose(GRNNRegressor().fit(rows, np.ravel(rows)).predict(rows), np.ravel(rows))


@posix_only
def test_ctrl_c_ends_a_long_fit():
    rows = DRAW.random((500_000, 8))
    GRNNRegressor().fit(rows[:2000], rows[:2000, 0])
    assert_ctrl_c_ends(lambda: GRNNRegressor().fit(rows, rows[:, 0]))
