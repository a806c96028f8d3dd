"""Seeded tables for least squares: X, y and weights."""

import numpy as np
from scipy import sparse


def regression(rows, columns, outputs=None, is_weighted=False):
    draw = np.random.default_rng(0)
    X = draw.normal(size=(rows, columns)) + draw.normal(size=(rows, 1)) + draw.normal(0, 3, columns)
    y = X @ draw.normal(size=(columns, outputs or 1)) + draw.normal(2, 1, (rows, outputs or 1))
    return X, y if outputs else y[:, 0], draw.integers(8, size=rows) / 3 if is_weighted else None


def words(rows, columns):
    """Twenty entries a row, in columns that get rarer and rarer."""
    draw = np.random.default_rng(0)
    places = (np.arange(rows).repeat(20), (columns * draw.random(20 * rows) ** 2).astype(int))
    X = sparse.csr_array((draw.random(20 * rows), places), shape=(rows, columns))
    return X, X @ draw.normal(size=columns) + draw.normal(2, 1, rows), draw.integers(8, size=rows) / 3
