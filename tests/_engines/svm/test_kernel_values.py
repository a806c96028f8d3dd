"""The engine's kernel values and sums, against NumPy."""

import numpy as np
import pytest
from scipy import sparse

from briskit._engines.svm.cache import RowCache
from briskit._engines.svm.curves import Curve
from briskit._engines.svm.grams import Given, diagonal_of, gram_of, new_table

CURVES = [Curve("rbf", 0.3), Curve("linear"), Curve("poly", 0.5, 1.0, 5), Curve("sigmoid", 0.2, -0.5)]


def twin(curve, A, B):
    if curve.name == "rbf":
        return np.exp(-curve.gamma * np.square(A[:, None] - B).sum(axis=2))
    inner = curve.gamma * A @ B.T + curve.coef0
    return {"linear": A @ B.T, "poly": inner**curve.degree, "sigmoid": np.tanh(inner)}[curve.name]


def bent(curve, values):
    values = values.copy()
    curve.bend(values, len(values))
    return values


def test_the_bell_is_right_to_the_last_digits_and_ends_in_zero():
    squares = np.concatenate([[0], np.geomspace(1e-20, 699, 4095)])
    errors = bent(Curve("rbf", 1.0), squares) / np.exp(-squares) - 1
    assert errors[0] == 0
    assert (np.abs(errors) < 1e-15 + 2e-16 * squares).all()  # the exponent's own rounding
    assert not bent(Curve("rbf", 1.0), np.append(np.geomspace(701, 1e308, 63), np.inf)).any()


def test_tanh_keeps_its_digits_near_zero_and_saturates():
    x = np.geomspace(1e-200, 1e200, 4096) * np.resize([1, -1], 4096)
    np.testing.assert_allclose(bent(Curve("sigmoid", 1.0), x), np.tanh(x), rtol=1e-13)


@pytest.mark.parametrize("degree", range(7))
def test_powers(degree):
    x = np.linspace(-2, 2, 32)
    np.testing.assert_allclose(bent(Curve("poly", 2.0, 0.5, degree), x), (2 * x + 0.5) ** degree, rtol=1e-14)


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: curve.name)
@pytest.mark.parametrize("kind", ["dense", "sparse", "given"])
@pytest.mark.parametrize("n_rows", [1, 33, 161])
def test_tables_sums_and_diagonals(curve, kind, n_rows):
    draw = np.random.default_rng(n_rows)
    X = draw.normal(size=(n_rows, 5)) * (draw.random((n_rows, 5)) < 0.6)
    expected = twin(curve, X, X)
    similarity = Given(expected) if kind == "given" else curve
    points = {"dense": X, "sparse": sparse.csr_array(X), "given": np.arange(n_rows)}[kind]
    gram, table = gram_of(similarity, points), new_table(n_rows, n_rows)
    for slots in (np.arange(n_rows), draw.permutation(n_rows)):
        table.fill(np.nan)
        gram.fill(points, table, slots)
        np.testing.assert_allclose(table[slots, :n_rows], expected, rtol=1e-11, atol=1e-13)
    some, weights = draw.integers(n_rows, size=71), draw.normal(size=71)
    np.testing.assert_allclose(gram.sums(points[some], weights), weights @ expected[some], rtol=1e-9, atol=1e-11)
    np.testing.assert_allclose(diagonal_of(similarity, points), expected.diagonal(), rtol=1e-12)


@pytest.mark.parametrize("n_slots", [0, 1, 20, 100])
def test_the_cache_gives_the_same_values_whatever_it_has_dropped(n_slots):
    draw, curve = np.random.default_rng(0), Curve("rbf", 0.01)
    X = draw.normal(size=(90, 100))
    expected, cache = twin(curve, X, X), RowCache(curve, X, n_slots * 96 * 8)
    assert cache.n_slots == min(n_slots, 90)
    for _ in range(30):
        rows, weights, table = draw.permutation(90)[:15], draw.normal(size=15), new_table(15, 15)
        cache.square(rows, table)
        np.testing.assert_allclose(table[:, :15], expected[np.ix_(rows, rows)], rtol=1e-12)
        np.testing.assert_allclose(
            cache.sums(rows, weights, draw.random(90) < 0.5), weights @ expected[rows], atol=1e-12
        )
