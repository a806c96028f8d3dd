import numpy as np
import pandas as pd
import polars as pl
import pytest
from briskit.pipeline import make_pipeline, make_union
from scipy import sparse

from briskit import InputError
from briskit.impute import MissingIndicator, SimpleImputer
from briskit.inspection import contributions
from briskit.preprocessing import (
    GroupAggregator,
    KBinsDiscretizer,
    OneHotEncoder,
    OutlierClipper,
    PolynomialFeatures,
    RatioFeatures,
    StandardScaler,
)
from briskit.tree import DecisionTreeRegressor
from tests.preprocessing.peers import assert_alike, assert_same_fit, both, numbers, pair, settings, thinned


@settings(degree=[1, 2, 4, (2, 3), (3, 3)], interaction_only=[True, False], include_bias=[True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_polynomial_terms_equal_scikit_learns(parameters, form):
    dense = thinned(numbers(30, 5))
    dense[3] = 0
    X, (ours, theirs) = form(dense), pair(PolynomialFeatures, **parameters)
    assert both(ours, theirs, lambda model: model.fit_transform(X)) is not None
    assert_same_fit(ours, theirs)


@settings(order=["C", "F"], degree=[0, 2])
def test_polynomial_terms_keep_the_type_and_take_the_order(parameters):
    X = pd.DataFrame(numbers(20_000).astype(np.float32))
    ours, theirs = (model.fit_transform(X) for model in pair(PolynomialFeatures, **parameters))
    np.testing.assert_array_equal(ours, theirs, strict=True)
    assert ours.flags[parameters["order"]]


def test_sparse_terms_beyond_32_bits_are_placed():
    X = sparse.csr_array(([2.0, 3.0], ([0, 0], [5, 99_999])), shape=(2, 100_000))
    ours, theirs = (model.fit_transform(X) for model in pair(PolynomialFeatures))
    assert_alike([ours.indices, ours.data], [theirs.indices, theirs.data])


def test_too_many_terms_are_refused_at_once():
    with pytest.raises(InputError, match="too many terms"):
        PolynomialFeatures(30).fit(np.ones((1, 1000)))


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("factor", [None, 0.5])
@pytest.mark.parametrize("method", ["iqr", "std"])
def test_outliers_are_clipped_and_flagged_by_the_training_bounds(method, factor, rows):
    X, new = numbers(rows, gaps=0.1), numbers(rows, gaps=0.1) * 1.5
    if method == "iqr":
        low, high = np.nanpercentile(X, [25, 75], axis=0)
        reach = (factor or 1.5) * (high - low)
    else:
        low = high = np.nanmean(X, axis=0)
        reach = (factor or 3) * np.nanstd(X, axis=0)
    model = OutlierClipper(method, factor=factor).fit(X)
    assert_alike(model.transform(new), np.clip(new, low - reach, high + reach))
    assert_alike(model.outlier_mask(new), ((new < low - reach) | (new > high + reach)).any(axis=1))


def test_a_column_without_spread_is_not_clipped():
    X = np.column_stack([np.arange(20) == 3, np.full(20, np.nan)])
    assert_alike(OutlierClipper().fit(X).transform([[1, 5]]), np.array([[1.0, 5]]))


def test_ratios_take_columns_by_name_beside_text():
    frame = pl.DataFrame({"who": list("abcd"), "debt": [1, 3, None, 0], "income": [4, 0, 0, 5]})
    model = RatioFeatures([("debt", "income"), (-1, 1)], zero_division=-1).fit(frame)
    assert model.get_feature_names_out().tolist() == ["debt/income", "income/debt"]
    assert_alike(model.transform(frame), np.array([[0.25, 4], [-1, 0], [np.nan, np.nan], [0, -1]]))


def test_by_default_each_column_is_divided_by_each_later_one():
    X = numbers(30_000, 3)
    above, below = X[:, [0, 0, 1]], X[:, [1, 2, 2]]
    assert_alike(RatioFeatures().fit_transform(pl.DataFrame(X)), above / np.where(below == 0, np.nan, below))


@pytest.mark.parametrize("model", [RatioFeatures([("debt", "incme")]), GroupAggregator("debt", "incme")])
def test_a_misspelt_column_is_named_with_its_look_alike(model):
    with pytest.raises(InputError, match=r"'incme'.*'income'"):
        model.fit(pl.DataFrame({"debt": [1], "income": [2]}))


@pytest.mark.parametrize("by", [["town"], ["town", "rooms"], ["rooms", "lift", "town"]], ids=str)
@pytest.mark.parametrize("rows", [25, 6000])
def test_group_statistics_equal_those_of_pandas(by, rows):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(numbers(rows, 2, gaps=0.1), columns=["price", "size"]).assign(
        town=draw.choice(np.array(["Cork", "Ayr", None]), rows),
        rooms=draw.integers(3, size=rows),
        lift=draw.random(rows) < 0.5,
    )
    statistics = ["mean", "median", "std", "min", "max", "sum", "count"]
    model = GroupAggregator(by, ["size", "price"], statistics=statistics).set_output(transform="pandas")
    found = model.fit_transform(frame)
    for column in ("price", "size"):
        for name in statistics:
            options = {"ddof": 0} if name == "std" else {}
            expected = frame.groupby(by, dropna=False)[column].transform(name, **options)
            expected = expected.fillna(frame[column].agg(name, **options))
            np.testing.assert_allclose(found[f"{column}_{name}_by_{'_'.join(by)}"], expected, atol=1e-10)


def test_a_new_group_gets_the_overall_figures_and_new_rows_teach_nothing():
    model = GroupAggregator([0, 1], statistics=["mean", "count"]).fit([["a", 1, 10], ["a", 1, 20], ["b", 2, 60]])
    assert model.transform([["a", 1, 999], ["a", 2, 999], ["c", 1, 999]]).tolist() == [[15, 2], [30, 0], [30, 0]]


def test_contributions_are_traced_back_through_our_steps_as_through_scikit_learns():
    X = numbers(200, gaps=0.1)
    y = np.nan_to_num(X[:, 0] - X[:, 2])
    found = []
    for imputer, scaler, bins, encoder, flags in zip(
        pair(SimpleImputer, add_indicator=True),
        pair(StandardScaler),
        pair(KBinsDiscretizer, strategy="uniform", encode="ordinal"),
        pair(OneHotEncoder, sparse_output=False, drop="first"),
        pair(MissingIndicator),
        strict=True,
    ):
        steps = make_union(make_pipeline(imputer, scaler, bins, encoder), flags)
        found.append(contributions(make_pipeline(steps, DecisionTreeRegressor(random_state=0)).fit(X, y), X).values)
    assert found[0].shape == X.shape
    assert_alike(*found)
