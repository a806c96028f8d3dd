import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import feature_extraction as theirs

from briskit import InputError
from briskit.feature_extraction import DictVectorizer


def random_records(seed, count):
    draw = random.Random(seed)
    values = [0, 1.5, -3, True, None, np.float32(2), Fraction(1, 4), "x", "y", "", ["x", "z", "x"], ("w",), []]
    keys = [f"key{number}" for number in range(seed, seed + 8)]
    return [{key: draw.choice(values) for key in draw.sample(keys, draw.randrange(6))} for _ in range(count)]


def assert_equal(actual, expected):
    assert type(actual) is type(expected)
    if sparse.issparse(actual):
        actual, expected = actual.toarray(), expected.toarray()
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("parameters", [{}, {"sort": False}, {"sparse": False, "dtype": np.float32, "separator": ":"}])
def test_random_records_give_what_scikit_learn_gives(parameters):
    training, new = random_records(0, 1200), random_records(3, 700)
    mine, other = DictVectorizer(**parameters), theirs.DictVectorizer(**parameters)
    assert_equal(mine.fit_transform(iter(training)), other.fit_transform(training))
    assert (mine.feature_names_, mine.vocabulary_) == (other.feature_names_, other.vocabulary_)
    assert DictVectorizer(**parameters).fit(training).vocabulary_ == other.vocabulary_
    for records in (new, new[5], {}):
        assert_equal(mine.transform(records), other.transform(records))
    kept = np.arange(len(mine.vocabulary_)) % 3 == 0
    assert_equal(mine.restrict(kept).transform(new), other.restrict(kept).transform(new))
    assert mine.restrict([2, 0], indices=True).vocabulary_ == other.restrict([2, 0], indices=True).vocabulary_


@pytest.mark.parametrize("is_sparse", [True, False])
def test_inverse_transform_gives_the_cells_that_are_not_zero(is_sparse):
    vectorizer = DictVectorizer(sparse=is_sparse)
    X = vectorizer.fit_transform([{"town": "Ayr", "rooms": 3}, {"rooms": 0}])
    assert vectorizer.inverse_transform(X) == [{"town=Ayr": 1, "rooms": 3}, {}]


def test_keys_that_are_not_text_name_the_columns_of_a_frame():
    frame = DictVectorizer(sparse=False).set_output(transform="pandas").fit_transform([{2: 5, 1: 4}])
    assert frame.to_dict("records") == [{"1": 4, "2": 5}]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "empty"),
        ([{"a": 1}, {"b": {"c": 1}}], "dict for 'b' in record 2"),
        ([{"a": [1, 2]}], "int for 'a' in record 1"),
        ([{"a": 1, 2: 1}], "cannot be sorted"),
        ([{"a": None}], "does not fit the dtype int64"),
        (pd.DataFrame({"a": [1]}), "Record 1 .* is a str, not a dict"),
    ],
)
def test_a_fault_is_named(records, message):
    with pytest.raises(InputError, match=message):
        DictVectorizer(dtype=np.int64).fit_transform(records)
