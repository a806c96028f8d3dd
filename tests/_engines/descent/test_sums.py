"""Each pass over a table against its twin in NumPy."""

import numpy as np
import pytest
from scipy import sparse, special

from briskit._engines.columns.numbers import Numbers
from briskit._engines.descent import table as table_module
from briskit._engines.descent.hessians import Diagonal, Factored, assemble
from briskit._engines.descent.layers import IDENTITY, outputs
from briskit._engines.descent.losses import Loss, logistic, softmax
from briskit._engines.descent.sums import Sums
from briskit._engines.descent.table import Table

LAYOUTS = {
    "rows": lambda X: X,
    "columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 columns": lambda X: np.asfortranarray(X, np.float32),
    "slice": lambda X: np.hstack([X, np.full_like(X, np.nan)])[:, : X.shape[1]],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "frame": lambda X: Numbers([column[:, None].copy() for column in X.T], None),
    "sparse": sparse.csr_array,
}


def problem(n_rows, n_columns, n_channels):
    draw = np.random.default_rng(n_columns)
    X = (draw.normal(size=(n_rows, n_columns)) * (draw.random((n_rows, n_columns)) < 0.6)).astype(np.float32)
    weights = draw.integers(0, 3, n_rows) * 0.7
    lines = draw.normal(size=(n_channels, n_columns + 1)) / np.sqrt(n_columns)
    return X.astype(np.float64), draw.integers(max(2, n_channels), size=n_rows), weights, lines


def twin(X, codes, weights, lines):
    """The loss, the gradient and the Hessian."""
    A, shares = np.column_stack([X, np.ones(len(X))]), weights / weights.sum()
    scores, used = (A @ lines.T, slice(None)) if len(lines) > 1 else (A @ lines.T * [0, 1], slice(1, 2))
    p = special.softmax(scores, axis=1)
    slopes, kept = (p - np.eye(p.shape[1])[codes])[:, used], p[:, used]
    bends = kept[:, :, None] * (np.eye(len(lines)) - kept[:, None])
    hessian = np.einsum("i,ikl,ia,ib->kalb", shares, bends, A, A, optimize=True).reshape(lines.size, -1)
    return -shares @ np.log(p[np.arange(len(X)), codes]), slopes.T * shares @ A, hessian


def sums_of(X, codes, weights, n_channels, n_threads=1):
    loss, y = (Loss(logistic), 2.0 * codes - 1) if n_channels == 1 else (Loss(softmax), codes * 1.0)
    return Sums(Table(X, weights, n_threads), loss, y, n_channels, True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("n_rows", "n_columns", "n_channels"), [(101, 1, 1), (150, 31, 1), (77, 8, 3), (60, 27, 9)])
def test_every_derivative_equals_its_twin(layout, n_rows, n_columns, n_channels):
    X, codes, weights, lines = problem(n_rows, n_columns, n_channels)
    loss, gradient, hessian = twin(X, codes, weights, lines)
    sums = sums_of(LAYOUTS[layout](X), codes, weights, n_channels)

    def packed(lines):
        return sums.table.pack(lines[:, :-1], lines[:, -1])

    found_loss, found_gradient = sums.measure(packed(lines))
    assert found_loss == pytest.approx(loss, rel=1e-12)
    np.testing.assert_allclose(found_gradient, packed(gradient), atol=1e-14)
    np.testing.assert_allclose(sums.column_means(), np.average(X, 0, weights), atol=1e-14)
    bent = (hessian @ gradient.ravel()).reshape(lines.shape)
    np.testing.assert_allclose(sums.times_hessian(sums.rows, found_gradient), packed(bent), atol=1e-14)
    np.testing.assert_allclose(sums.diagonal(sums.rows)[1], packed(hessian.diagonal().reshape(lines.shape)), atol=1e-14)

    l2 = packed(np.full(lines.shape, 0.01))
    damped, own = hessian + 0.01 * np.eye(lines.size), np.kron(np.eye(n_channels), np.ones((n_columns + 1,) * 2))
    for is_whole, matrix in ((True, damped), (False, damped * own)):
        step = Factored(assemble(sums, sums.rows, l2, is_whole), n_columns, sums.product).solve(found_gradient)
        np.testing.assert_allclose(
            step, packed(np.linalg.solve(matrix, gradient.ravel()).reshape(lines.shape)), atol=1e-10
        )

    sums.start_line()
    sums.measure(packed(lines + gradient))
    loss_there, gradient_there, _ = twin(X, codes, weights, lines + 2.5 * gradient)
    assert sums.along_line(2.5) == pytest.approx((loss_there, (gradient_there * gradient).sum()), rel=1e-10)


def test_the_diagonal_solves_one_column_and_its_intercept_exactly():
    X, codes, weights, lines = problem(50, 1, 1)
    _, gradient, hessian = twin(X + 3, codes, weights, lines)
    sums = sums_of(X + 3, codes, weights, 1)
    found = sums.measure(sums.table.pack(lines[:, :1], lines[:, 1]))[1]
    step = Diagonal(sums, sums.rows, np.zeros(sums.shape)).solve(found)
    np.testing.assert_allclose(step[:2, 0], np.linalg.solve(hessian, gradient[0]))


@pytest.mark.parametrize("n_channels", [1, 3])
def test_chunks_merge_to_the_same_bits_on_any_threads_and_layout(n_channels, monkeypatch):
    monkeypatch.setattr(table_module, "_CYCLES_OF_CHUNK", 1000)
    X, codes, _, lines = problem(1003, 13, n_channels)

    def derivatives(layout, n_threads):
        sums = sums_of(LAYOUTS[layout](X), codes, None, n_channels, n_threads)
        return *sums.measure(sums.table.pack(lines[:, :-1], lines[:, -1])), assemble(
            sums, sums.rows, np.zeros(sums.shape), True
        )

    expected = derivatives("rows", 1)
    assert expected[0] == pytest.approx(twin(X, codes, np.ones(len(X)), lines)[0], rel=1e-12)
    for layout in ("rows", "float32 columns", "frame"):
        np.testing.assert_equal(derivatives(layout, 3), expected)


def test_products_of_any_shape_equal_numpys_and_rows_keep_their_bits():
    draw = np.random.default_rng(0)
    for n_rows, depth, width in [*draw.integers(1, 70, (40, 3)), (7, 700, 105), (3000, 2, 60)]:
        X, coef, intercept = (
            draw.normal(size=(n_rows, depth)),
            draw.normal(size=(depth, width)),
            draw.normal(size=width),
        )
        found = outputs(X, [coef], [intercept], IDENTITY)
        np.testing.assert_allclose(found, X @ coef + intercept, atol=1e-11)
        np.testing.assert_array_equal(outputs(X[:1], [coef], [intercept], IDENTITY), found[:1])
