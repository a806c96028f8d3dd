"""Holding one of our transformers against scikit-learn's of the same name."""

import warnings
from itertools import product

import numpy as np
import pytest
import sklearn.impute
import sklearn.preprocessing
from scipy import sparse


def pair(cls, **parameters):
    module = sklearn.impute if hasattr(sklearn.impute, cls.__name__) else sklearn.preprocessing
    return cls(**parameters), getattr(module, cls.__name__)(**parameters)


def settings(**choices):
    """Parametrises `parameters` over every combination."""
    grid = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    return pytest.mark.parametrize("parameters", grid, ids=lambda each: ",".join(map(_label, each.values())))


def _label(value):
    return getattr(value, "__name__", repr(value))  # without an address, which would differ between test workers


def assert_alike(actual, expected, tolerance=1e-12):
    """The same container, type and shape; floats up to rounding, and all else exactly."""
    if isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_alike(ours, theirs, tolerance)
    elif sparse.issparse(expected):
        assert type(actual) is type(expected)
        actual.check_format()
        assert_alike(actual.toarray(), expected.toarray(), tolerance)
    elif isinstance(expected, np.ndarray) and expected.dtype == object:
        assert (actual.dtype, actual.shape) == (object, expected.shape)
        for ours, theirs in zip(actual.ravel().tolist(), expected.ravel().tolist(), strict=True):
            if isinstance(theirs, np.ndarray):
                assert_alike(ours, theirs, tolerance)
            else:
                assert ours == theirs or (ours != ours and theirs != theirs)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_same_fit(ours, theirs, tolerance=1e-12):
    names = [name for name in dir(theirs) if name.endswith("_") and name[0] != "_" and hasattr(theirs, name)]
    for name in set(names) - {"indicator_"}:
        assert_alike(getattr(ours, name), getattr(theirs, name), tolerance)
    assert_alike(ours.get_feature_names_out(), theirs.get_feature_names_out())


def both(ours, theirs, action, tolerance=1e-12):
    """`action` of each gives alike results, and warns in both or neither; or both refuse, and None is returned."""
    outcomes = []
    for model in (ours, theirs):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                outcomes.append((action(model), any(each.category is UserWarning for each in caught)))
            except ValueError as error:
                outcomes.append((None, error))
    (actual, our_note), (expected, their_note) = outcomes
    assert (actual is None) == (expected is None), (our_note, their_note)
    if expected is not None:
        assert our_note == their_note
        assert_alike(actual, expected, tolerance)
    return expected


def numbers(rows, columns=4, gaps=0.0, seed=0):
    """Columns of different scales and centres, the second full of ties."""
    draw = np.random.default_rng(seed)
    X = draw.normal(size=(rows, columns)) * draw.uniform(0.1, 9, columns) + draw.normal(0, 5, columns)
    X[:, 1:2] = X[:, 1:2].round()
    X[draw.random(X.shape) < gaps] = np.nan
    return X


def thinned(X, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < np.linspace(0, 0.9, X.shape[1]), 0, X)
