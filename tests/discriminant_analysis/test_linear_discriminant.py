import numpy as np
import pytest
from scipy import sparse
from sklearn import discriminant_analysis as theirs
from sklearn.covariance import OAS
from threadpoolctl import threadpool_limits

import briskit
from briskit import InputError
from briskit.discriminant_analysis import LinearDiscriminantAnalysis

SHAPES = [(150, 4, 3), (200, 6, 2), (3000, 30, 5), (100, 2, 6), (300, 70, 8)]


def table(rows, columns, classes):
    draw = np.random.default_rng(0)
    y = (classes * np.linspace(0, 1, rows, endpoint=False) ** 1.3).astype(int)[draw.permutation(rows)]
    X = draw.normal(size=(rows, columns)) + draw.normal(size=(rows, 1)) + draw.normal(size=(classes, columns))[y]
    return X * draw.uniform(0.5, 3, columns) + 2, y


def assert_like_scikit_learn(X, y, **parameters):
    found = LinearDiscriminantAnalysis(**parameters).fit(X, y)
    expected = theirs.LinearDiscriminantAnalysis(**parameters).fit(X, y)
    for name, value in vars(expected).items():
        if name.endswith("_") and name != "scalings_":
            np.testing.assert_allclose(getattr(found, name), value, 1e-7, 1e-8, err_msg=name, strict=True)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-9)
    if parameters.get("solver") != "lsqr":
        ours, wanted = found.transform(X), expected.transform(X)
        assert found.scalings_.shape == expected.scalings_.shape
        np.testing.assert_allclose(ours * np.sign(ours[0] * wanted[0]), wanted, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("has_priors", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"store_covariance": True, "n_components": 1},
        {"solver": "lsqr"},
        {"solver": "lsqr", "covariance_estimator": OAS()},
        {"solver": "eigen"},
        {"solver": "eigen", "shrinkage": 0.3},
        {"solver": "eigen", "shrinkage": "auto"},
        {"solver": "eigen", "covariance_estimator": OAS()},
    ],
    ids=str,
)
def test_the_model_is_that_of_scikit_learn(shape, has_priors, parameters):
    assert_like_scikit_learn(*table(*shape), priors=[1 / shape[2]] * shape[2] if has_priors else None, **parameters)


@pytest.mark.parametrize(
    "parameters", [{}, {"store_covariance": True}, {"solver": "lsqr", "shrinkage": "auto"}], ids=str
)
@pytest.mark.parametrize("shape", [(30, 80, 3), (200, 8, 3)], ids=str)
def test_so_it_is_on_a_wide_table_and_where_rows_and_columns_repeat(shape, parameters):
    X, y = table(*shape)
    assert_like_scikit_learn(X, y, **parameters)
    X[:, 1], X[:, 2] = X[:, 0], 4
    assert_like_scikit_learn(np.vstack([X, X[:3]]), np.append(y, y[:3]), **parameters)


@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
def test_every_solver_shrinks_to_the_same_probabilities_and_projects(shrinkage):
    X, y = table(30, 80, 3)
    models = [LinearDiscriminantAnalysis(solver, shrinkage).fit(X, y) for solver in ("svd", "lsqr", "eigen")]
    for model in models:
        np.testing.assert_allclose(model.predict_log_proba(X), models[2].predict_log_proba(X), atol=1e-7)
        directions = model.scalings_[:, :2]
        np.testing.assert_allclose(directions.T @ models[2].covariance_ @ directions, np.eye(2), atol=1e-9)
        assert model.transform(X).shape == (30, 2)


@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_the_units_of_the_columns_change_no_probability(solver):
    X, y = table(200, 4, 3)
    moved = X * [1e-9, 1, 1e9, 1] + [0, 100, 0, 0]
    before, after = (LinearDiscriminantAnalysis(solver).fit(each, y).predict_proba(each) for each in (X, moved))
    np.testing.assert_allclose(after, before, atol=1e-9)


@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
@pytest.mark.parametrize("width", [1, 5])
def test_classes_without_any_spread_get_a_plain_error(solver, width):
    with pytest.raises(InputError, match="No column varies within any class"):
        LinearDiscriminantAnalysis(solver).fit(np.tile([[0], [1], [1]], width), [0, 1, 1])


def test_a_class_without_a_prior_is_never_predicted():
    X, y = table(150, 4, 3)
    model = LinearDiscriminantAnalysis(priors=[0.5, 0, 0.5]).fit(X, y)
    assert not model.predict_proba(100 * X)[:, 1].any()
    assert set(model.predict(X)) == {0, 2}


@pytest.mark.parametrize("shape", [(30_000, 50, 3), (300, 700, 3)], ids=str)
def test_threads_change_no_bit(shape):
    X, y = table(*shape)
    with briskit.threads(1), threadpool_limits(1):
        expected = LinearDiscriminantAnalysis().fit(X, y).transform(X)
    np.testing.assert_array_equal(LinearDiscriminantAnalysis().fit(X, y).transform(X), expected)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"n_components": 3}, "which is 2"),
        ({"priors": [0.5, 0.5]}, "each of 3 classes"),
        ({"priors": [-1, 1, 1]}, "non-negative"),
        ({"shrinkage": 0.1, "covariance_estimator": OAS()}, "Only one"),
    ],
)
def test_what_cannot_be_done_is_refused(parameters, cause):
    X, y = table(60, 4, 3)
    with pytest.raises(InputError, match=cause):
        LinearDiscriminantAnalysis(**parameters).fit(X, y)
    with pytest.raises(InputError, match="toarray"):
        LinearDiscriminantAnalysis().fit(sparse.csr_array(X), y)
