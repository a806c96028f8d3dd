import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_sample_weight

from briskit._errors import InputError
from briskit._table import class_weights_by_row, encode_labels, numeric_targets, row_weights


@pytest.mark.parametrize(
    "pool",
    [
        np.array([-128, 127, 5], np.int8),
        np.array([0, 2**62, -7]),
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
        np.array([3.0, -1.0], np.float32),
        np.array([True, False]),
        np.array(["b", "B", " b", "NA", ""]),
        np.array(["b", "a"], object),
    ],
)
def test_labels_equal_numpys_unique(pool):
    y = np.random.default_rng(0).choice(pool, 500)
    expected, inverse = np.unique(y, return_inverse=True)
    (classes,), codes = encode_labels(y, "Model")
    assert_array_equal(classes, expected, strict=True)
    assert_array_equal(codes, inverse[:, None].astype(np.int32), strict=True)


@pytest.mark.parametrize("values", [["b", "a", "b"], [7, 2, 7], [True, False, True]])
@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        pd.Categorical,
        lambda values: pd.Series(values, dtype="category"),
        lambda values: pd.Series(values).convert_dtypes(),
        pl.Series,
        lambda values: pa.chunked_array([values]),
        lambda values: pl.DataFrame({"y": values}),
    ],
)
def test_labels_keep_their_type_from_any_library(values, convert):
    (classes,), codes = encode_labels(convert(values), "Model")
    assert [(type(label), label) for label in classes.tolist()] == [(type(label), label) for label in values[1:]]
    assert_array_equal(codes[:, 0], [1, 0, 1])


def test_each_output_has_its_own_classes():
    classes, codes = encode_labels([[5, 0], [3, 0], [5, 1]], "Model")
    assert [each.tolist() for each in classes] == [[3, 5], [0, 1]]
    assert_array_equal(codes, [[1, 0], [0, 0], [1, 1]])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed"),
        ([0.5, 1.0], "Unknown label type: continuous"),
        ([1.0, np.nan], "NaN in row 2"),
        ([1.0, np.inf], "infinity in row 2"),
        (pl.Series(["a", None]), "NaN in row 2"),
        (pd.Series(["a", None]), "NaN in row 2"),
        (["a", 1], "mixes int and str"),
        ([], "empty"),
        (np.zeros((2, 2, 2)), "1d array"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        encode_labels(y, "Model")


def test_numeric_targets_may_be_written_as_text():
    assert_array_equal(numeric_targets(pd.Series(["$1,000.00 ", "$5"]), "Model"), [[1000], [5]])


def test_no_numeric_target_is_given_up_as_damaged():
    with pytest.raises(InputError, match=r"Row 501 .* 'many'"):
        numeric_targets([*map(str, range(500)), "many"], "Model")


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1], "expected"), ([1, -1], "row 2"), ([1, np.nan], "row 2"), ([0, 0], "zero"), (["a", "b"], "numbers")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        row_weights(weights, 2)


@pytest.mark.parametrize(("rule", "n_outputs"), [("balanced", 1), ("balanced", 2), ({0: 3}, 1), ([{0: 3}, {2: 5}], 2)])
def test_class_weights_equal_scikit_learns(rule, n_outputs):
    y = np.random.default_rng(0).integers(3, size=(50, n_outputs))
    assert_allclose(class_weights_by_row(rule, *encode_labels(y, "Model"), None), compute_sample_weight(rule, y))


def test_balancing_counts_weights_and_passes_over_a_weightless_class():
    weights = class_weights_by_row("balanced", *encode_labels([0, 0, 1, 2], "Model"), np.array([2.0, 1, 1, 0]))
    assert_allclose(weights, [4 / 3, 2 / 3, 2, 0])


def test_a_misspelled_class_is_refused():
    with pytest.raises(InputError, match="'Yes'"):
        class_weights_by_row({"Yes": 2}, *encode_labels(["yes", "no"], "Model"), None)


@pytest.mark.parametrize("dtype", ["U5", ">U9", "S5"])
def test_a_long_array_of_text_gives_the_classes_of_numpy(dtype):
    labels = np.random.default_rng(0).choice(np.array(["spam", "ham", "hams", "other"], dtype), (20_000, 2))
    classes, codes = encode_labels(labels, "Model")
    np.testing.assert_array_equal(classes[1], np.unique(labels))
    np.testing.assert_array_equal(classes[1][codes], labels)
