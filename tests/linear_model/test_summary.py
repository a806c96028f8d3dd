import numpy as np
import pandas as pd
import polars as pl
import pytest

import briskit
from briskit import InputError
from briskit.linear_model import LinearRegression
from tests.linear_model.tables import regression

FIGURES = {
    "r_squared": "rsquared",
    "adjusted_r_squared": "rsquared_adj",
    "f_statistic": "fvalue",
    "f_p_value": "f_pvalue",
    "log_likelihood": "llf",
    "aic": "aic",
    "bic": "bic",
    "n_rows": "nobs",
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_figure_is_that_of_statsmodels(fit_intercept, is_weighted):
    statsmodels = pytest.importorskip("statsmodels.regression.linear_model")
    X, y, weights = regression(40, 4, outputs=2, is_weighted=is_weighted)
    found = LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights).summary(0.9)
    weights = np.ones(len(X)) if weights is None else weights
    design = np.column_stack([np.ones(len(X))] * fit_intercept + [X])[weights > 0]
    for output in range(2):
        expected = statsmodels.WLS(y[weights > 0, output], design, weights[weights > 0]).fit()
        ours = [found.coefficients, found.standard_errors, found.statistics, found.p_values, found.lower, found.upper]
        theirs = [expected.params, expected.bse, expected.tvalues, expected.pvalues, *expected.conf_int(0.1).T]
        np.testing.assert_allclose(np.array(ours)[:, output], theirs, rtol=1e-9)
        assert found.dof == expected.df_resid
        assert found.figures["residual_standard_error"][output] == pytest.approx(expected.scale**0.5, rel=1e-9)
        for name, their_name in FIGURES.items():
            value = np.broadcast_to(found.figures[name], 2)[output]
            assert value == pytest.approx(getattr(expected, their_name), rel=1e-9, abs=0), name


def test_tiny_residuals_keep_their_digits():
    X, noise, weights = regression(100, 3, is_weighted=True)
    plain, tight = (LinearRegression().fit(X, y, weights).summary() for y in (noise, noise + 1e7 * X[:, 0]))
    np.testing.assert_allclose(tight.standard_errors, plain.standard_errors, rtol=1e-7)


@pytest.mark.parametrize("library", [pd, pl])
def test_the_table_is_the_kind_of_frame_that_was_fitted_also_after_loading(library, tmp_path):
    X, y, _ = regression(40, 2)
    model = LinearRegression().fit(library.DataFrame({"age": X[:, 0], "size": X[:, 1]}), y)
    briskit.save(model, tmp_path / "model.brisk")
    found = briskit.load(tmp_path / "model.brisk").summary()
    assert isinstance(found.table, library.DataFrame)
    assert list(found.table["term"]) == ["intercept", "age", "size"]
    assert list(found.table["coefficient"]) == [model.intercept_, *model.coef_]
    assert str(found) == str(model.summary())
    assert str(found).split()[:7] == ["term", "coefficient", "standard_error", "t", "p_value", "2.5%", "97.5%"]


def test_only_the_terms_that_the_data_determine_have_a_standard_error():
    X, y, _ = regression(90, 2)
    levels = np.eye(3)[np.arange(90) % 3]
    full, dropped = (LinearRegression().fit(np.hstack([X, each]), y).summary() for each in (levels, levels[:, 1:]))
    assert np.isnan(full.p_values).tolist() == [True, False, False, True, True, True]
    np.testing.assert_allclose(full.p_values[1:3], dropped.p_values[1:3], rtol=1e-9)
    assert full.figures == pytest.approx(dropped.figures)
    twice = LinearRegression().fit(X[:, [0, 1, 1]], y).summary()
    assert np.isnan(twice.standard_errors).tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("positive", "rows", "confidence", "cause"),
    [
        (True, 50, 0.95, "positive"),
        (False, 4, 0.95, "more rows"),
        (False, 2, 0.95, "more rows"),
        (False, 50, 95, "0.95"),
    ],
)
def test_a_summary_that_would_mislead_is_refused(positive, rows, confidence, cause):
    model = LinearRegression(positive=positive).fit(*regression(rows, 3))
    with pytest.raises(InputError, match=cause):
        model.summary(confidence)
