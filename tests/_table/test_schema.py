import json
import pickle
import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse

from briskit._errors import InputError
from briskit._table import Schema, count_rows, learn_schema, result_frame

LIBRARIES = {
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}


@pytest.fixture(params=LIBRARIES)
def frame(request):
    return LIBRARIES[request.param]


def learn(X, **options):
    return learn_schema(X, "Model", **options)


def mixed_columns(seed, n_rows=40):
    rng = np.random.default_rng(seed)

    def draw(*values):
        return [None if rng.random() < 0.2 else values[rng.integers(len(values))] for _ in range(n_rows)]

    return {
        "float": draw(*rng.normal(size=20).tolist()),
        "int": draw(-3, 0, 7, 2**40 + 1),
        "flag": draw(True, False),
        "price": draw("$1,000.00 ", "$5.25", "($3)"),
        "country": draw("NA", "US", "DE", " us"),
        "postcode": draw("01234", "20003"),
        "day": draw(date(2024, 2, 1), date(1960, 12, 31)),
        "moment": draw(datetime(2024, 2, 1, 3, 4, 5, 678901), datetime(1999, 1, 1)),
        "zoned": draw(datetime(2024, 6, 1, 12, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=UTC)),
        "wait": draw(timedelta(days=2, seconds=5), timedelta(microseconds=-1)),
        "clock": draw(time(8, 30), time(23, 59, 59)),
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_row_encodes_the_same_alone_in_a_batch_from_any_library_and_as_text(frame, seed):
    columns = mixed_columns(seed)
    expected_schema, expected = learn(pl.DataFrame(columns))
    schema, matrix = learn(frame(columns))
    assert schema == expected_schema
    assert_array_equal(matrix, expected)
    text = {name: ["" if value is None else str(value) for value in values] for name, values in columns.items()}
    for source in (columns, text):
        assert_array_equal(schema.encode(frame(source), "Model"), expected)
        for row in range(0, 40, 4):
            alone = frame({name: values[row : row + 1] for name, values in source.items()})
            assert_array_equal(schema.encode(alone, "Model"), expected[row : row + 1])


def test_each_type_has_its_value(frame):
    _, matrix = learn(
        frame(
            {
                "price": ["$1,000.00 ", None],
                "rate": ["92%", "n/a"],
                "flag": [True, False],
                "day": [date(1970, 1, 2), None],
                "wait": [timedelta(minutes=1), None],
                "exact": [Decimal("1.25"), None],
                "colour": ["red", "blue"],
            }
        )
    )
    assert_array_equal(matrix, [[1000, 92, 1, 86400, 60, 1.25, 1], [nan, nan, 0, nan, nan, nan, 0]])


@pytest.mark.parametrize("copies", [1, 40])
def test_categories_go_by_value_and_an_unseen_one_is_a_gap(frame, copies):
    schema, _ = learn(frame({"x": ["c", "a", "b"]}))
    assert_array_equal(schema.n_levels, [3])
    assert_array_equal(schema.encode(frame({"x": ["c", "d", " C"] * copies}), "Model")[:3, 0], [2, nan, 2])


def test_levels_depend_on_neither_row_order_nor_a_categorical_type():
    values = ["b", "a", None, "c"]
    frames = [
        pd.DataFrame({"x": pd.Categorical(values, categories=["unused", "c", "b", "a"])}),
        pl.DataFrame({"x": values}, schema={"x": pl.Enum(["c", "unused", "a", "b"])}),
        pl.DataFrame({"x": values}, schema={"x": pl.Categorical}),
        pa.table({"x": pa.array(values).dictionary_encode()}),
        pa.table({"x": pa.array(values).dictionary_encode()}).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame({"x": values[::-1]}),
    ]
    assert {learn(each)[0].columns[0].levels for each in frames} == {("a", "b", "c")}


def test_a_categorical_type_keeps_levels_that_differ_by_case():
    schema, matrix = learn(pd.DataFrame({"gene": pd.Categorical(["AA", "Aa", "aa"])}))
    assert_array_equal(matrix[:, 0], [0, 1, 2])
    assert_array_equal(schema.encode(pl.DataFrame({"gene": ["aa", "Aa", "aA"]}), "Model")[:, 0], [2, 1, nan])


@pytest.mark.parametrize("values", [[10, 2], [10.0, 2.0], ["10", "2"], ["10.0", "2.0"]])
def test_integer_categories_match_however_they_are_read(frame, values):
    schema, _ = learn(pd.DataFrame({"x": pd.Categorical([1, 2, 10])}))
    assert_array_equal(schema.encode(frame({"x": values}), "Model")[:, 0], [2, 1])
    assert_array_equal(schema.encode(np.array(values)[:, None], "Model")[:, 0], [2, 1])


def test_a_postcode_that_lost_its_zero_still_finds_its_level():
    schema, _ = learn(pl.DataFrame({"zip": ["01234", "20003"]}))
    assert_array_equal(schema.encode(pd.DataFrame({"zip": [20003, 1234]}), "Model")[:, 0], [1, 0])


def test_columns_match_by_name_and_extra_ones_are_ignored(frame):
    schema, _ = learn(frame({"p": [1], "P": [2], "q['x']": [3]}))
    assert list(schema.names) == ["p", "P", "q['x']"]
    for copies in (1, 30):
        shuffled = frame({"q['x']": [3] * copies, "extra": ["x"] * copies, "P": [2] * copies, "p": [1] * copies})
        assert_array_equal(schema.encode(shuffled, "Model")[0], [1, 2, 3])


def test_a_missing_column_is_named_beside_the_nearest(frame):
    schema, _ = learn(frame({"age": [1], "income": [2]}))
    with pytest.raises(InputError, match=r"missing the column 'income'.*'Income'"):
        schema.encode(frame({"age": [1], "Income": [2]}), "Model")


def test_integer_labels_match_by_label_but_are_not_feature_names():
    schema, _ = learn(pd.DataFrame({0: [1.0], 1: [2.0]}))
    assert schema.names is None
    assert_array_equal(schema.encode(pd.DataFrame({1: [2.0], 0: [1.0]}), "Model"), [[1, 2]])
    assert_array_equal(schema.encode(pl.DataFrame({"a": [1.0], "b": [2.0]}), "Model"), [[1, 2]])


def test_a_repeated_name_is_refused():
    with pytest.raises(InputError, match="2 columns named 'a'"):
        learn(pd.DataFrame([[1, 2]], columns=["a", "a"]))


@pytest.mark.parametrize("row", [0, 25])
def test_text_in_a_number_column_is_named(frame, row):
    schema, _ = learn(frame({"age": [1, 2]}))
    with pytest.raises(InputError, match=f"Row {row + 1} of column 'age' holds 'old'"):
        schema.encode(frame({"age": ["1"] * row + ["old"]}), "Model")


def test_a_long_column_of_numbers_as_text_equals_pythons_reading(frame):
    numbers = (np.random.default_rng(0).normal(size=12_000) * 10.0 ** np.linspace(-20, 20, 12_000)).tolist()
    assert_array_equal(learn(frame({"x": [*map(repr, numbers), "NA", None]}))[1][:, 0], [*numbers, nan, nan])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_a_float_array_is_neither_copied_nor_masked_whole(dtype, order):
    X = np.zeros((200_000, 10), dtype, order)
    tracemalloc.start()
    schema, matrix = learn(X)
    assert matrix is X and schema.encode(X, "Model") is X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size / 4


@pytest.mark.parametrize("convert", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix, pl.DataFrame])
@pytest.mark.parametrize("n_rows", [3, 70_000])
def test_an_infinity_is_located(convert, n_rows):
    X = np.ones((n_rows, 2))
    schema, _ = learn(convert(X))
    X[-1, 1] = -np.inf
    for read in (learn, lambda table: schema.encode(table, "Model")):
        with pytest.raises(InputError, match=rf"infinity in row {n_rows} of column '\w+1'"):
            read(convert(X))


@pytest.mark.parametrize(
    "X",
    [
        [["b", 1], ["a", None]],
        [["b", 1], ["a", nan]],
        np.array([["b", "1"], ["a", ""]]),
        np.array([[b"b", b"1"], [b"a", b""]]),
        np.array([["b", 1.0], ["a", pd.NA]], dtype=object),
        np.ma.masked_array([[1, 1], [0, 5]], [[0, 0], [0, 1]]),
    ],
)
def test_lists_and_arrays_of_text_or_objects(X):
    schema, matrix = learn(X)
    assert schema.names is None
    assert_array_equal(matrix, [[1, 1], [0, nan]])
    assert_array_equal(schema.encode(X, "Model"), matrix)


def test_integers_too_large_for_float32_stay_apart():
    assert_array_equal(learn(np.array([[20180131], [20180132]], np.int32))[1][:, 0].tolist(), [20180131, 20180132])


def test_sparse_input_becomes_canonical_and_is_left_unchanged():
    X = sparse.csc_array(([1.0, 2.0, 4.0], [1, 1, 0], [0, 3, 3]), shape=(2, 2))
    schema, matrix = learn(X)
    assert (matrix.format, matrix.has_canonical_format, X.nnz) == ("csc", True, 3)
    assert_array_equal(matrix.toarray(), [[4, 0], [3, 0]])
    encoded = schema.encode(sparse.lil_matrix(np.eye(2, dtype=int)), "Model")
    assert (encoded.format, encoded.dtype) == ("csr", np.float64)


def test_rows_not_kept_have_no_influence(frame):
    columns = {"x": ["1", "2", "junk"], "c": ["b", "c", "a"]}
    schema, matrix = learn(frame(columns), keep_rows=np.array([True, True, False]))
    assert schema == learn(frame({name: values[:2] for name, values in columns.items()}))[0]
    assert_array_equal(matrix, [[1, 0], [2, 1], [nan, nan]])


def test_a_damaged_cell_among_many_numbers_is_a_reported_gap():
    with pytest.warns(UserWarning, match="'Real Bed' read as missing"):
        _, matrix = learn(pl.DataFrame({"beds": ["Real Bed", *map(str, range(300))]}))
    assert_array_equal(matrix[:3, 0], [nan, 0, 1])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(3), InputError, "Reshape your data"),
        (np.ones((0, 3)), InputError, "0 sample"),
        (np.ones((3, 0)), InputError, "0 feature"),
        (np.ones((2, 2), complex), InputError, "Complex data not supported"),
        (pd.DataFrame({"z": [1j]}), InputError, "Complex data not supported"),
        ([[1, 2], [3]], InputError, "differ in length"),
        (np.array([[{"a": 1}]]), TypeError, "argument must be .* string.* number"),
        (pl.DataFrame({"tags": [[1], [2]]}), InputError, "Column 'tags'"),
        (pl.LazyFrame({"a": [1]}), InputError, "Collect"),
    ],
)
def test_what_is_no_table_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        learn(X)


def test_an_array_of_another_width_is_refused():
    with pytest.raises(InputError, match="X has 1 features, but Model is expecting 2 features as input"):
        learn(np.ones((1, 2)))[0].encode(np.ones((1, 1)), "Model")


@pytest.mark.parametrize("X", [pl.DataFrame(mixed_columns(0)), np.eye(3), pd.DataFrame(np.eye(3))])
def test_a_schema_survives_json_and_pickle(X):
    schema, matrix = learn(X)
    for restored in (Schema.from_state(json.loads(json.dumps(schema.to_state()))), pickle.loads(pickle.dumps(schema))):
        assert restored == schema
        assert_array_equal(restored.encode(X, "Model"), matrix)


@pytest.mark.parametrize(
    "columns",
    [
        None,
        [],
        3,
        [7],
        [{"name": "a"}],
        [{"name": "a", "kind": "colour"}],
        [{"name": 1, "kind": "number"}],
        [{"name": "a", "kind": "number", "decimal": ";"}],
        [{"name": "a", "kind": "number", "levels": ["x"]}],
        [{"name": "a", "kind": "category", "levels": ["x", "x"]}],
        [{"name": "a", "kind": "category", "levels": [["x"]]}],
        [{"name": "a", "kind": "number", "surprise": 1}],
        [{"name": "a", "kind": "number"}] * 2,
    ],
)
def test_a_malformed_state_is_refused(columns):
    with pytest.raises(ValueError):
        Schema.from_state({"match": "name", "columns": columns})


def test_arrays_import_no_frame_library():
    program = (
        "import sys; from briskit._table import *; learn_schema([['a', '$1']], ''); encode_labels(['a'], '');"
        "assert not {'polars', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_results_come_back_in_the_kind_of_frame_that_came_in(frame):
    like = frame({"a": [1, 2, 3]})
    assert count_rows(like) == count_rows([[1]] * 3) == count_rows(sparse.eye_array(3)) == 3
    assert type(result_frame({"score": np.array([0.5]), "name": ["x"]}, like)) is type(like)
    assert result_frame({"score": [0.5]}, np.eye(2)).equals(pl.DataFrame({"score": [0.5]}))


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("marks", [".,", ",."])
def test_a_table_with_the_other_decimal_mark_gives_the_same_numbers(frame, marks, copies):
    def written(marks):
        swap = str.maketrans(".,", marks)
        return frame({"size": ["87.5".translate(swap)] * copies, "rent": ["1,250".translate(swap)] * copies})

    schema, _ = learn(written(marks))
    assert_array_equal(schema.encode(written(marks[::-1]), "Model"), [[87.5, 1250]] * copies)


def test_two_decimal_marks_in_new_rows_are_named_as_the_cause(frame):
    schema, _ = learn(frame({"size": [87.5]}))
    with pytest.raises(InputError, match=r"Row 2 .* decimal mark is ','"):
        schema.encode(frame({"size": ["87.5", "87,5"]}), "Model")


def test_new_dates_are_read_in_the_order_that_they_show(frame):
    schema, expected = learn(frame({"day": [date(2024, 2, 1), date(2024, 1, 31)]}))
    for texts in (["01/02/2024", "31/01/2024"], ["02/01/2024", "01/31/2024"], ["01.02.2024"]):
        assert_array_equal(schema.encode(frame({"day": texts}), "Model"), expected[: len(texts)])
    with pytest.raises(InputError, match="whether the day or the month comes first"):
        schema.encode(frame({"day": ["01/02/2024"]}), "Model")


@pytest.mark.parametrize("n_levels", [3, 100, 3000])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_long_columns_of_few_or_many_levels_equal_numpys_codes(n_levels, dtype):
    words = [f"level{code}" for code in np.random.default_rng(0).integers(n_levels, size=5000)]
    _, matrix = learn(pl.DataFrame({"^x.*$": pl.Series([*words, None], dtype=dtype)}))
    assert_array_equal(matrix[:, 0], [*np.unique(words, return_inverse=True)[1], nan])


@pytest.mark.parametrize("categorical", [[1], ["code"], [False, True], np.array(["code"], dtype=object)])
def test_stated_categories_match_by_value_and_negative_codes_are_gaps(frame, categorical):
    schema, matrix = learn(frame({"x": [-1.5, 2, 3, 4, 5], "code": [10, 2, -1, None, 10]}), categorical=categorical)
    assert schema.n_levels.tolist() == [0, 2]
    assert_array_equal(matrix, [[-1.5, 1], [2, 0], [3, nan], [4, nan], [5, 1]])
    restored = Schema.from_state(json.loads(json.dumps(schema.to_state())))
    for repeats in (1, 10, 1000):
        new = {"code": [2.0, 10.0, 7.0, -1.0, 2.5, nan] * repeats, "x": [0.0] * 6 * repeats}
        assert_array_equal(restored.encode(frame(new), "Model")[:, 1], [0, 1, nan, nan, nan, nan] * repeats)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, object])
def test_an_array_may_have_stated_categories(dtype):
    X = np.array([[30, 30], [-2, -2], [4, 4], [9, 9]], dtype)
    schema, matrix = learn(X, categorical=[0], keep_rows=np.array([True, True, True, False]))
    assert_array_equal(matrix, [[1, 30], [nan, -2], [0, 4], [nan, 9]])
    restored = Schema.from_state(schema.to_state())
    for repeats in (1, 1000):
        assert_array_equal(restored.encode(np.tile(X, (repeats, 1)), "Model"), np.tile(matrix, (repeats, 1)))
    assert X[0, 0] == 30


def test_text_is_a_category_whether_stated_or_not():
    X = pd.DataFrame({"text": ["a", "b"], "listed": pd.Categorical([-1, 1]), "x": [1, 2]})
    for categorical in ([], [False] * 3, ["text", "listed"]):
        assert learn(X, categorical=categorical)[0].n_levels.tolist() == [2, 2, 0]


@pytest.mark.parametrize(
    ("X", "categorical", "message"),
    [
        (np.eye(2), [2], r"must be in \[0, n_features - 1\]"),
        (np.eye(2), [-1], r"must be in \[0, n_features - 1\]"),
        (np.eye(2), [True], r"must have shape \(n_features,\), got: \(1,\)"),
        (np.eye(2), [0.0], "bool, int or str, got: float64"),
        (np.eye(2), np.array(["a", 0], dtype=object), "bool, int or str, got: int, str"),
        (np.eye(2), ["x0"], "without feature names"),
        (pl.DataFrame({"colour": [1]}), ["color"], "'color' which is not a valid feature name.*'colour'"),
        (sparse.eye(2), [0], "sparse matrix cannot hold categories"),
    ],
)
def test_stated_categories_must_be_columns_of_the_table(X, categorical, message):
    with pytest.raises(InputError, match=message):
        learn(X, categorical=categorical)


@pytest.mark.parametrize("levels", [(0, 1, 7), (1, 7, 70_000), (0.5, 1, 7)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_short_cuts_for_codes_find_each_number_among_the_levels(levels, dtype):
    schema, _ = learn(np.array([levels, levels]).T, categorical=[1])
    numbers = np.array([0, -0.0, 1, -1, 0.5, 7, 7.5, 8, 9, 70_000, 1e30, np.inf, nan] * 3, dtype)
    X = np.column_stack([np.ones_like(numbers), numbers])
    expected = [[1, levels.index(number) if number in levels else nan] for number in numbers.tolist()]
    assert_array_equal(schema.encode(X, "Model"), expected)
    assert_array_equal([schema.encode(row[None], "Model")[0] for row in X], expected)
    assert_array_equal(X[:, 1], numbers)


def test_one_pandas_row_keeps_a_long_code_beside_floats():
    X = pd.DataFrame({"code": [2**53, 2**53 + 1], "x": [0.5, 0.5]})
    assert_array_equal(learn(X, categorical=["code"])[0].encode(X[1:], "Model"), [[1, 0.5]])
