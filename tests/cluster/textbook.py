"""K-means as the textbook has it, in float64 and from differences, and tables to try it on."""

import numpy as np


def blobs(n_rows, n_columns, n_groups, spread, seed=0):
    """Groups of deviation 1 around centres of deviation `spread`; and each row's group."""
    draw = np.random.default_rng(seed)
    groups = draw.integers(n_groups, size=n_rows)
    return draw.normal(0, spread, (n_groups, n_columns))[groups] + draw.normal(size=(n_rows, n_columns)), groups


def with_gaps(X, share):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


def squares(X, centres):
    X = np.asarray(X, np.float64)
    add = np.nansum if np.isnan(X).any() else np.sum
    return np.column_stack([add((X - centre) ** 2, axis=1) for centre in centres])


def lloyd(X, centres, n_rounds, weights=None):
    """The centres and the labels. An empty cluster takes the row that is farthest from its centre."""
    X, centres = np.asarray(X, np.float64), np.array(centres, np.float64)
    known = ~np.isnan(X) * (np.ones(len(X)) if weights is None else weights)[:, None]
    labels, cells = squares(X, centres).argmin(axis=1), np.nan_to_num(X) * known
    for _ in range(n_rounds):
        for empty in np.setdiff1d(range(len(centres)), labels):
            labels[squares(X, centres).min(axis=1).argmax()] = empty
        centres = np.array([cells[labels == c].sum(0) / known[labels == c].sum(0) for c in range(len(centres))])
        labels, before = squares(X, centres).argmin(axis=1), labels
        if (labels == before).all():
            break
    assert np.isfinite(centres).all()
    return centres, labels
