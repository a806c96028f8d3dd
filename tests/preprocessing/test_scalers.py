import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from briskit import InputError
from briskit.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from tests.preprocessing.peers import assert_alike, assert_same_fit, both, numbers, pair, settings, thinned

SCALERS = pytest.mark.parametrize("cls", [MinMaxScaler, RobustScaler, StandardScaler])
SHORT_AND_LONG = pytest.mark.parametrize("rows", [41, 33_003])
BOTH = [True, False]


def compare(cls, parameters, X, **fit):
    ours, theirs = pair(cls, **parameters)
    assert both(ours, theirs, lambda model: model.fit(X, **fit).transform(X * 1.5)) is not None
    assert_same_fit(ours, theirs)
    assert both(ours, theirs, lambda model: model.inverse_transform(X)) is not None


@SHORT_AND_LONG
@settings(with_mean=BOTH, with_std=BOTH)
def test_standard_scaler_equals_scikit_learns(parameters, rows):
    compare(StandardScaler, parameters, numbers(rows, gaps=0.1))


@SHORT_AND_LONG
@settings(with_centering=BOTH, with_scaling=BOTH, quantile_range=[(25, 75), (2.5, 90)], unit_variance=BOTH)
def test_robust_scaler_equals_scikit_learns(parameters, rows):
    compare(RobustScaler, parameters, numbers(rows, gaps=0.1))


@SHORT_AND_LONG
@settings(feature_range=[(0, 1), (-3, 0.5)], clip=BOTH)
def test_min_max_scaler_equals_scikit_learns(parameters, rows):
    compare(MinMaxScaler, parameters, numbers(rows, gaps=0.1))


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_sparse_input_is_scaled_as_by_scikit_learn_and_left_alone(layout, gaps):
    dense = thinned(numbers(90, 7, gaps))
    X = layout(dense)
    compare(RobustScaler, {"with_centering": False, "quantile_range": (10, 80)}, X)
    for weights in (None, np.random.default_rng(0).random(90)):
        ours, theirs = pair(StandardScaler, with_mean=False)
        both(ours, theirs, lambda model, weights=weights: model.fit_transform(X, sample_weight=weights))
        assert_alike([ours.mean_, ours.var_], [theirs.mean_, theirs.var_])
    np.testing.assert_array_equal(X.toarray(), dense)


@SCALERS
def test_sparse_input_is_refused_where_it_would_fill_up(cls):
    with pytest.raises(InputError, match="sparse"):
        cls().fit(sparse.eye_array(3))


@SHORT_AND_LONG
def test_weights_count_as_repeated_rows_and_zero_as_none(rows):
    X, weights = numbers(rows, gaps=0.1), np.arange(rows) % 3
    compare(StandardScaler, {}, X, sample_weight=weights)
    weighted = StandardScaler().fit(np.where(weights[:, None], X, 1e200), sample_weight=weights)
    assert_alike(weighted.transform(X), StandardScaler().fit(X.repeat(weights, axis=0)).transform(X))


@pytest.mark.parametrize("cls", [MinMaxScaler, StandardScaler])
def test_batches_add_up_to_one_fit_even_if_a_column_is_empty_in_one(cls):
    X, model = numbers(300, gaps=0.1), cls()
    X[:7, 2] = np.nan
    for batch in np.split(X, [7, 8, 100]):
        model.partial_fit(batch)
    assert_same_fit(model, cls().fit(X))


@SCALERS
@pytest.mark.parametrize("rows", [1000, 140_001])
def test_a_constant_gives_zeros_and_a_tiny_or_far_signal_is_kept(cls, rows):
    signal = np.random.default_rng(0).normal(size=rows)
    X = np.column_stack([np.full(rows, 14.62), signal * 1e-12, signal * 1e-20, 1.7e9 + signal / 100])
    scaled, expected = cls().fit_transform(X), cls().fit_transform(signal[:, None])
    assert not scaled[:, 0].any()
    np.testing.assert_allclose(scaled[:, 1:3], expected.repeat(2, 1), atol=1e-12)
    np.testing.assert_allclose(scaled[:, 3:], expected, atol=1e-4)  # the input itself is rounded to 1.2e-7 in 0.01


@SCALERS
def test_values_that_differ_only_by_rounding_are_a_constant(cls):
    assert np.abs(cls().fit_transform([[0.1 + 0.2], [0.3]] * 4)).max() < 1e-15


@SCALERS
@pytest.mark.parametrize("rows", [50, 140_001])
def test_every_layout_and_library_gives_the_same_bits(cls, rows):
    X = numbers(rows, 3, gaps=0.01)
    expected = cls().fit_transform(X)
    columns = dict(zip("abc", X.T, strict=True))
    frames = [pd.DataFrame(columns), pl.DataFrame(columns, nan_to_null=True), pa.table(columns)]
    for table in (np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], X.astype(">f8"), *frames):
        np.testing.assert_array_equal(cls().fit_transform(table), expected, strict=True)


@SCALERS
@SHORT_AND_LONG
def test_float32_stays_float32_and_is_rounded_once(cls, rows):
    X = (numbers(rows) + 10_000).astype(np.float32)
    expected = cls().fit_transform(X.astype(np.float64)).astype(np.float32)
    for table in (X, pd.DataFrame(X), pl.DataFrame(X)):
        np.testing.assert_array_equal(cls().fit_transform(table), expected, strict=True)
    assert cls().fit_transform(np.eye(3, dtype=np.uint8)).dtype == np.float64


@SCALERS
@SHORT_AND_LONG
def test_an_infinity_is_located(cls, rows):
    frame = pl.DataFrame(numbers(rows, 2), schema=["p", "q"])
    damaged = frame.with_columns(frame["q"].clone().scatter(40, -np.inf))
    for action in (cls().fit, cls().fit(frame).transform):
        with pytest.raises(InputError, match="infinity in row 41 of column 'q'"):
            action(damaged)


def test_text_is_named_and_a_failed_fit_leaves_nothing_fitted():
    model = StandardScaler().fit([[1.0]])
    with pytest.raises(InputError, match=r"'town' holds 'Ayr'.*TableEncoder"):
        model.fit(pl.DataFrame({"size": [1, 2], "town": ["Ayr", "Cork"]}))
    assert not hasattr(model, "n_features_in_")


def test_numbers_written_as_text_are_read_as_in_training():
    model = MinMaxScaler().fit(pl.DataFrame({"price": ["0,5", "2,5", ""]}))
    assert model.transform(pl.DataFrame({"price": ["1,500"]})).tolist() == [[0.5]]


def test_a_variance_that_overflows_is_refused():
    with pytest.raises(InputError, match="'x0' is too large"):
        StandardScaler().fit([[1e200], [-1e200]])


@SCALERS
def test_without_copy_an_array_is_scaled_in_place_unless_it_is_read_only(cls):
    X = numbers(20)
    expected, frozen = cls().fit_transform(X), X.copy()
    frozen.flags.writeable = False
    assert_alike(cls(copy=False).fit_transform(frozen), expected)
    assert cls(copy=False).fit_transform(X) is X
    assert_alike(X, expected)


def test_inverse_transform_takes_any_names_and_one_scale_serves_many_columns():
    model = MinMaxScaler().fit(pd.DataFrame({"price": [10, 30]}))
    assert model.inverse_transform(pd.DataFrame({"guess": [0.5]})).tolist() == [[20]]
    assert model.inverse_transform([[0, 0.5, 1]]).tolist() == [[10, 20, 30]]


@SCALERS
def test_dates_are_scaled_as_by_scikit_learn_and_keep_their_gaps(cls):
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-03-01", "2024-02-29", None])})
    ours, theirs = pair(cls)
    assert_alike(ours.fit_transform(X), np.append(theirs.fit_transform(X[:3]), [[np.nan]], axis=0))
