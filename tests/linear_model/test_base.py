import numpy as np
import polars as pl
import pytest
from scipy import sparse, special

from briskit import InputError
from briskit._engines.boosting.links import probabilities
from briskit.linear_model._base import (
    LinearClassifier,
    LinearRegressor,
    SparseCoefficients,
    log_probabilities,
)

X = np.random.default_rng(0).normal(size=(40_000, 3))


class Regressor(SparseCoefficients, LinearRegressor):
    def fit(self, X, y):
        raise NotImplementedError


class Classifier(LinearClassifier):
    fit = Regressor.fit


def with_attributes(model, **attributes):
    vars(model).update(attributes)
    return model


def test_coefficients_that_are_set_edited_or_made_sparse_take_effect():
    model = with_attributes(Regressor(), coef_=[1, 0, 2], intercept_=5)
    expected = X[:, 0] + 2 * X[:, 2] + 5
    for table in (X, pl.DataFrame(X), sparse.csc_array(X)):
        np.testing.assert_allclose(model.predict(table), expected, atol=1e-14)
    model.coef_ = np.array([[1.0, 0, 2]])
    model.coef_[0, 1] = 1
    np.testing.assert_allclose(model.sparsify().predict(X)[:, 0], expected + X[:, 1], atol=1e-14)
    assert model.densify().coef_.tolist() == [[1, 1, 2]]


def test_a_gap_in_a_long_frame_is_located():
    frame = pl.DataFrame(X).with_columns(pl.Series("column_1", X[:, 1]).scatter(41, None))
    with pytest.raises(InputError, match="NaN in row 42 "):
        with_attributes(Regressor(), coef_=np.zeros(3), intercept_=0.0).predict(frame)


def test_an_infinity_in_a_sparse_matrix_is_located_even_where_it_has_no_coefficient():
    matrix = sparse.csr_array(np.diag([1, np.inf, 1]))
    with pytest.raises(InputError, match="infinity in row 2 of column 'x1'"):
        with_attributes(Regressor(), coef_=np.zeros(3), intercept_=0.0).predict(matrix)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_class_with_the_highest_score_is_the_most_probable(n_classes):
    classes, coef = np.array(["a", "b", "c"])[:n_classes], 300 * np.eye(3)[: 1 if n_classes == 2 else 3]
    model = with_attributes(Classifier(), coef_=coef, intercept_=0.0, classes_=classes)
    scores = np.column_stack([np.zeros(len(X))] * (n_classes == 2) + [X @ coef.T])
    np.testing.assert_array_equal(model.predict(X), classes[scores.argmax(axis=1)])
    np.testing.assert_allclose(probabilities(model._scores(X)), special.softmax(scores, axis=1), atol=1e-15)
    np.testing.assert_allclose(log_probabilities(model._scores(X)), special.log_softmax(scores, axis=1), atol=1e-12)
