import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, StratifiedKFold

import briskit
from briskit import InputError
from briskit.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from tests.preprocessing.peers import assert_alike, assert_same_fit, both, pair, settings

TOWNS = np.array(["Derry", "Ayr", "Cork", "Ély", "Bath", "ayr", "Ayr ", "Llanfairpwllgwyngyll", "Zug"])
POOLS = {"min_frequency": [None, 4, 0.1], "max_categories": [None, 1, 3]}


def with_gaps(values, gap):
    return np.where(np.arange(len(values))[:, None] % 7 == 3, gap, values)


FORMS = {
    "integers": lambda codes: codes * 3 - 4,
    "floats": lambda codes: with_gaps(codes / 4, np.nan).astype(np.float32),
    "strings": lambda codes: TOWNS[codes],
    "objects": lambda codes: with_gaps(TOWNS.astype(object)[codes], np.nan),
    "lists": lambda codes: with_gaps(TOWNS.astype(object)[codes], None).tolist(),
    "pandas": lambda codes: pd.DataFrame(
        {
            "text": with_gaps(TOWNS[codes[:, :1]], None).ravel(),
            "listed": pd.Categorical(TOWNS[codes[:, 1]], TOWNS),
            "flag": codes[:, 2] == 1,
            "coded": pd.Categorical(codes[:, 0]),
            "count": codes[:, 1],
        }
    ),
    "polars": lambda codes: pl.DataFrame(with_gaps(TOWNS[codes], None).tolist(), orient="row"),
}


def draw_codes(rows, n_levels, seed):
    codes = np.random.default_rng(seed).geometric(0.35, (rows, 3)) % n_levels
    codes[:, 2] %= 2
    return codes


def inverts_rightly(theirs):
    """Beside a pool, scikit-learn can take a dropped or a missing category for another. Those have tests below."""
    is_pooled = hasattr(theirs, "infrequent_categories_")
    return not is_pooled or (hasattr(theirs, "drop") and not (theirs.drop and theirs.handle_unknown == "ignore"))


def compare(cls, parameters, forms=FORMS, rows=60):
    for seed, form in enumerate(forms):
        X, new = (FORMS[form](draw_codes(rows, n_levels, seed)) for n_levels in (6, 9))
        ours, theirs = pair(cls, **parameters)
        if both(ours, theirs, lambda model, X=X: model.fit_transform(X)) is None:
            continue
        assert_same_fit(ours, theirs)
        for table in (X, new, new[:5]):
            encoded = both(ours, theirs, lambda model, table=table: model.transform(table))
            if encoded is not None and inverts_rightly(theirs):
                both(ours, theirs, lambda model, encoded=encoded: model.inverse_transform(encoded.copy()))


@settings(drop=[None, "first", "if_binary"], handle_unknown=["error", "ignore", "infrequent_if_exist", "warn"])
@pytest.mark.parametrize("pool", [{}, {"min_frequency": 8}, {"min_frequency": 0.1, "max_categories": 3}], ids=str)
def test_one_hot_equals_scikit_learns(parameters, pool):
    compare(OneHotEncoder, parameters | pool | {"sparse_output": len(pool) == 1})


@settings(**POOLS, unknown_value=[None, -1], encoded_missing_value=[np.nan, -2])
def test_ordinal_equals_scikit_learns(parameters):
    lenient = {} if parameters["unknown_value"] is None else {"handle_unknown": "use_encoded_value"}
    compare(OrdinalEncoder, parameters | lenient)


@pytest.mark.parametrize("form", FORMS)
def test_long_columns_equal_scikit_learns(form):
    compare(OrdinalEncoder, {"handle_unknown": "use_encoded_value", "unknown_value": np.nan}, [form], rows=1500)


@settings(dtype=[np.int8, bool, np.float32], sparse_output=[True, False], drop=[None, [-1, 2, -4]])
def test_types_and_stated_drops_equal_scikit_learns(parameters):
    compare(OneHotEncoder, parameters | {"handle_unknown": "ignore"}, ["integers"])


@settings(categories=[[TOWNS] * 3, [["Zug", "Cork", "Ayr"]] * 3, [["Ayr", "Ayr"]] * 3, [[np.nan, "Ayr"]] * 3, [TOWNS]])
def test_stated_categories_equal_scikit_learns(parameters):
    compare(OneHotEncoder, parameters | {"handle_unknown": "ignore", "min_frequency": 3}, ["strings", "objects"])
    compare(OrdinalEncoder, parameters, ["strings", "objects"])


def test_all_zeros_invert_to_the_dropped_category_beside_a_pool():
    model = OneHotEncoder(drop="first", min_frequency=2, handle_unknown="ignore").fit([["ale"], ["gin"], ["gin"]])
    assert model.inverse_transform(model.transform([["gin"]])).tolist() == [["gin"]]


def test_ordinal_inverts_pooled_missing_and_unknown_numbers_and_leaves_them_alone():
    model = OrdinalEncoder(min_frequency=2, handle_unknown="use_encoded_value", unknown_value=-1)
    model.fit(pd.DataFrame({"drink": ["tea", "tea", "ale", "gin", None]}))
    encoded = np.array([[0], [1], [-1], [np.nan]])
    assert_alike(model.inverse_transform(encoded).ravel(), np.array(["tea", "infrequent_sklearn", None, np.nan]))
    assert np.isnan(encoded[3, 0])
    with pytest.raises(InputError, match=r"Row 1 of column 'drink' holds 7"):
        model.inverse_transform([[7]])


def test_ordinal_refuses_a_type_too_small_for_its_numbers():
    with pytest.raises(InputError, match="more categories than dtype"):
        OrdinalEncoder(dtype=np.int8).fit(np.arange(200)[:, None])


LIBRARIES = [
    pl.DataFrame,
    pa.table,
    pd.DataFrame,
    lambda columns: pd.DataFrame(columns, dtype=object),
    lambda columns: pd.DataFrame(columns).convert_dtypes(),
    lambda columns: pd.DataFrame(columns).astype("category"),
    lambda columns: pl.DataFrame(columns).cast({"town": pl.Categorical}),
]


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("first", LIBRARIES)
def test_categories_and_gaps_match_by_value_across_libraries(first, copies):
    days = [datetime.datetime(2024, 1, day) for day in (2, 1)]
    columns = {"town": ["Cork", None, "Ayr"] * copies, "rooms": [None, 3, 1] * copies, "day": [*days, None] * copies}
    model = OneHotEncoder(sparse_output=False).fit(first(columns))
    expected = np.eye(3)[[[1, 2, 1], [2, 1, 0], [0, 0, 2]] * copies].reshape(-1, 9)
    for second in LIBRARIES:
        np.testing.assert_array_equal(model.transform(second(columns)), expected)


def test_none_and_nan_stay_apart_if_training_had_both():
    X = np.array([["a"], [None], [np.nan], [float("nan")]], object)
    both(*pair(OneHotEncoder), lambda model: model.fit_transform(X))


def test_large_integers_stay_apart():
    assert OrdinalEncoder().fit_transform(np.array([[2**62 + 1], [2**62]])).ravel().tolist() == [1, 0]


def test_errors_name_the_column_and_the_value():
    model = OneHotEncoder().fit(pl.DataFrame({"town": ["Ayr"]}))
    with pytest.raises(InputError, match=r"\['Ely'\].*row 2 of 'town'.*handle_unknown"):
        model.transform(pl.DataFrame({"town": ["Ayr", "Ely"]}))
    with pytest.raises(InputError, match="'town' holds an unhashable"):
        model.transform(pd.DataFrame({"town": [["Ayr"]]}))
    with pytest.raises(InputError, match="'code' holds a mix of int and str"):
        model.fit(pd.DataFrame({"code": [1, "a"]}))


def test_the_sparse_interface_follows_the_configuration():
    with config_context(sparse_interface="sparray"):
        assert isinstance(OneHotEncoder().fit_transform([[1]]), sparse.csr_array)


def test_a_function_names_the_columns():
    model = OneHotEncoder(feature_name_combiner="{}={}".format).fit(pl.DataFrame({"town": ["Ayr"]}))
    assert model.get_feature_names_out().tolist() == ["town=Ayr"]


TARGETS = {
    "continuous": lambda signal: signal * 3 + 100,
    "binary": lambda signal: np.where(signal > 2, "yes", "no"),
    "multiclass": lambda signal: np.digitize(signal, [1, 2, 3]) * 2,
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kind", TARGETS)
@settings(smooth=["auto", 0, 2.5], folds=[{"random_state": 3}, {"shuffle": False, "cv": 3}, {"cv": KFold(4)}])
def test_target_encoder_equals_scikit_learns(parameters, kind):
    codes = draw_codes(120, 7, 0)
    y = TARGETS[kind](codes[:, 0] + np.random.default_rng(0).normal(size=120))
    for form in ("floats", "pandas"):
        X, new = FORMS[form](codes), FORMS[form](draw_codes(200, 9, 1))
        ours, theirs = pair(TargetEncoder, smooth=parameters["smooth"], **parameters["folds"])
        assert both(ours, theirs, lambda model, X=X: model.fit_transform(X, y)) is not None
        assert_same_fit(ours, theirs)
        both(ours, theirs, lambda model, new=new: model.transform(new))


def test_a_rows_own_target_plays_no_part_in_its_encoding():
    X, y = draw_codes(60, 6, 0), np.random.default_rng(0).normal(size=60)
    before = TargetEncoder(random_state=0).fit_transform(X, y)
    y[17] += 1000
    after = TargetEncoder(random_state=0).fit_transform(X, y)
    np.testing.assert_array_equal(after[17], before[17])
    assert (after != before).any()


def test_rows_of_unlisted_categories_count_only_towards_the_overall_mean():
    model = TargetEncoder(categories=[["a"]], smooth=0).fit([["a"], ["b"], ["b"]], [0.5, 2, 3.5])
    assert model.transform([["a"], ["b"]]).ravel().tolist() == [0.5, 2]


def test_groups_reach_the_splitter():
    X, y, groups = draw_codes(60, 6, 0), np.arange(60) / 7, np.arange(60) % 9
    with config_context(enable_metadata_routing=True):
        found = both(*pair(TargetEncoder, cv=GroupKFold(3)), lambda model: model.fit_transform(X, y, groups=groups))
    assert_alike(TargetEncoder(cv=GroupKFold(3)).fit_transform(X, y, groups=groups), found)


def test_folds_that_miss_or_repeat_rows_are_refused():
    with pytest.raises(InputError, match="exactly once"):
        TargetEncoder(cv=ShuffleSplit(2, random_state=0)).fit_transform(draw_codes(60, 6, 0), np.arange(60) / 7)


def test_a_seeded_splitter_comes_back_from_a_model_file_as_the_same_folds(tmp_path):
    X, y = draw_codes(60, 6, 0), np.arange(60) % 3
    model = TargetEncoder(cv=StratifiedKFold(3, shuffle=True, random_state=1))
    expected = model.fit_transform(X, y)
    briskit.save(model, tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    assert_same_fit(loaded, model)
    assert_alike(loaded.fit_transform(X, y), expected)


@pytest.mark.parametrize("dtype", [int, np.float32, np.dtype("uint8"), "int16"], ids=str)
def test_pools_drops_and_types_come_back_from_a_model_file(dtype, tmp_path):
    X = FORMS["pandas"](draw_codes(60, 6, 0))
    model = OneHotEncoder(drop="if_binary", max_categories=3, dtype=dtype).fit(X)
    briskit.save(model, tmp_path / "model.brisk")
    loaded = briskit.load(tmp_path / "model.brisk")
    assert_same_fit(loaded, model)
    assert_alike(loaded.transform(X), model.transform(X))
