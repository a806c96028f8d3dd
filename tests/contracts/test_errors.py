"""Contract 7: an error names its cause."""

import numpy as np
import polars as pl
import pytest

from briskit import InputError
from tests.contracts.subjects import ESTIMATORS, LEARNERS, NUMERIC, WEIGHTED, blank, each, mixed, numbers, quick


@pytest.fixture(scope="module", params=ESTIMATORS, ids=lambda cls: cls.__name__)
def fitted(request):
    columns, y = mixed(request.param)
    return quick(request.param).fit(pl.DataFrame(columns), y), pl.DataFrame(columns)


def test_a_missing_column_is_named_with_its_look_alike(fitted):
    model, frame = fitted
    with pytest.raises(InputError, match=r"(?s)'rooms'.*'room_s'"):
        model.predict(frame.rename({"rooms": "room_s"}))


def test_text_in_a_number_column_is_quoted_with_its_column(fitted):
    model, frame = fitted
    sizes = frame["size"].cast(pl.String).scatter(41, "huge")
    with pytest.raises(InputError, match=r"(?s)(?=.*'size')(?=.*'huge')(?=.*\b42\b)"):
        model.predict(frame.with_columns(sizes))


def test_an_infinity_is_located(fitted):
    if type(fitted[0]).__name__.startswith("Hist"):
        pytest.skip("as in scikit-learn, bins take infinities")
    model, frame = fitted
    with pytest.raises(InputError, match=r"(?s)(?=.*infinity)(?=.*'size')(?=.*\b42\b)"):
        model.predict(frame.with_columns(frame["size"].clone().scatter(41, np.inf)))


@each(NUMERIC)
@pytest.mark.parametrize(("cell", "advice"), [(None, "Imputer"), ("Ayr", "TableEncoder")])
def test_a_learner_of_numbers_names_the_column_with_a_gap_or_text(cls, cell, advice):
    columns, y = mixed(cls)
    columns["town"] = [
        cell if row == 41 else str(value) if cell else value for row, value in enumerate(columns["town"])
    ]
    with pytest.raises(InputError, match=rf"(?s)(?=.*'town')(?=.*\b42\b)(?=.*{advice})"):
        quick(cls).fit(pl.DataFrame(columns), y)


@each(ESTIMATORS)
def test_both_lengths_are_given_when_they_differ(cls):
    X, y = numbers(cls, 120)
    with pytest.raises(ValueError, match=r"(?s)(?=.*\b120\b)(?=.*\b119\b)"):
        quick(cls).fit(X, y[1:])


@each(LEARNERS)
def test_a_gap_in_the_target_is_located(cls):
    X, y = numbers(cls)
    with pytest.raises(InputError, match=r"NaN in row 42\b"):
        quick(cls).fit(X, np.where(np.arange(len(y)) == 41, np.nan, y))


@each(WEIGHTED)
@pytest.mark.parametrize("weight", [0, -1, np.nan])
def test_impossible_weights_are_named(cls, weight):
    X, y = numbers(cls)
    with pytest.raises(InputError, match="sample_weight"):
        quick(cls).fit(X, y, sample_weight=np.full(len(y), weight))


@each(ESTIMATORS)
def test_a_senseless_value_of_any_parameter_is_refused_by_name(cls):
    X, y = numbers(cls)
    two_valued = (y > 0).astype(int)  # some parameters apply to two classes only
    for name in blank(cls).get_params(deep=False).keys() - {"checkpoint", "refit"}:  # which take any text
        with pytest.raises(ValueError, match=name):
            quick(cls, **{name: "senseless"}).fit(X, two_valued)
