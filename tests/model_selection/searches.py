"""Tables to search on, and holding our search to scikit-learn's around the same estimator."""

import warnings

import numpy as np
import sklearn.model_selection

from briskit.model_selection import GridSearchCV


def table(rows=90, columns=5, classes=3, seed=0):
    """Rounded, so that distances and splits tie. With no `classes`, the target is a number."""
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, columns)).round(1)
    signal = X[:, 0] - X[:, 1] * X[:, 2] + draw.normal(0, 0.4, rows)
    return X, np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes)) if classes else signal


def both(estimator, grid, X, y, fit=None, **options):
    with warnings.catch_warnings(action="ignore"):
        searches = (GridSearchCV, sklearn.model_selection.GridSearchCV)
        return [search(estimator, grid, **{"cv": 3} | options).fit(X, y, **fit or {}) for search in searches]


def assert_same_results(ours, theirs, tolerance=0):
    found, expected = ours.cv_results_, theirs.cv_results_
    assert list(found) == list(expected)
    for key, column in expected.items():
        if key.endswith("_time") or key == "params" or (tolerance and key.startswith("rank_")):
            continue
        assert found[key].dtype == column.dtype, key
        if key.startswith("param_"):
            assert list(map(repr, found[key].tolist())) == list(map(repr, column.tolist()))
        else:
            np.testing.assert_allclose(found[key], column, rtol=tolerance, atol=tolerance, err_msg=key)
    if not tolerance:
        assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)


def count_calls(monkeypatch, owner, name):
    """A list that gains the arguments of each call."""
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: calls.append(args) or original(*args, **kwargs))
    return calls
