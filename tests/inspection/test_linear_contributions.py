import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import briskit
from briskit.inspection import contributions
from briskit.linear_model import Ridge
from briskit.linear_model._base import LinearModel
from briskit.preprocessing import TableEncoder
from tests.contracts.subjects import ESTIMATORS, WEIGHTED, each, numbers, quick, weighing

LINEAR = [cls for cls in ESTIMATORS if issubclass(cls, LinearModel)]


@each(LINEAR)
@pytest.mark.parametrize("has_two_values", [False, True])
def test_a_column_contributes_what_its_training_mean_would_take_away(cls, has_two_values, tmp_path):
    X, y = numbers(cls)
    X, weights = X + 0.5, np.arange(len(y)) % 3.0
    briskit.save(
        quick(cls).fit(X, 1 * (y > 0) if has_two_values else y, **weighing(cls, weights)), tmp_path / "m.brisk"
    )
    model = briskit.load(tmp_path / "m.brisk")
    score = model.decision_function if is_classifier(model) else model.predict
    means = np.average(X, axis=0, weights=weights if cls in WEIGHTED else None)
    why = contributions(model, X)
    np.testing.assert_allclose(why.baseline, score(means[None])[0], atol=1e-12)
    np.testing.assert_allclose(why.baseline + why.values.sum(axis=1), score(X), atol=1e-12)
    np.testing.assert_allclose(why.values[:, 0], score(X) - score(np.where(np.arange(6), X, means)), atol=1e-12)
    np.testing.assert_array_equal(contributions(model, sparse.csr_array(X)).values, why.values)
    assert (why.unit == "target") == (why.classes is None) != is_classifier(model)


def test_the_levels_of_a_category_are_summed_back_to_their_column():
    flats = pl.DataFrame({"town": ["Ayr", "Ayr", "Bath", "Bath"] * 5, "rooms": [1, 3, 1, 3] * 5})
    model = make_pipeline(TableEncoder(), Ridge(0)).fit(flats, [500, 700, 1100, 1300] * 5)
    why = contributions(model, flats[2])
    assert why.columns == ["town", "rooms"]
    np.testing.assert_allclose([why.baseline, *why.values[0]], [900, 300, -100])
