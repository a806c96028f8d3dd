from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from briskit._errors import InputError
from briskit._table import Column, cells, parse_columns, settle_columns

MEASURES = [f"{value}.5" for value in range(30)]


@pytest.fixture(params=[pl.DataFrame, pd.DataFrame])
def frame(request):
    """Polars text takes the short cut for bare numbers; short pandas text does not."""
    return request.param


def read(table, **options):
    return parse_columns(table, settle_columns(table, **options)).to_dict(as_series=False)


@pytest.mark.parametrize(
    ("name", "values", "description"),
    [
        ("x", ["1", "NA", "2.5", "?"], "number"),
        ("x", ["1,5", "2"], "number, with a decimal comma"),
        ("x", ["$5", "7"], "number, in $"),
        ("x", ["TRUE", "false"], "number, true or false"),
        ("x", ["01234", "20003"], "category, 2 levels"),
        ("x", ["4111111111111111111", "4111111111111111112"], "category, 2 levels"),
        ("x", ["$5", "€5"], "category, 2 levels"),
        ("x", ["1", "2"] * 200 + ["3+"], "category, 3 levels"),
        ("x", [str(20000 + code) for code in range(50)] * 2 + ["20003-3021"], "category, 51 levels"),
        ("x", ["1.2.10", "2.13.11"], "category, 2 levels"),
        ("x", ["", "NA"], "empty"),
        ("x", ["31/01/2024", "01/02/2024"], "date, day first"),
        ("year", [str(year) for year in range(1950, 2020)], "number"),
        ("PassengerId", ["1", "2", "3"], "identifier"),
        ("paid", ["1", "2", "3"], "number"),
        ("store_id", ["1", "2"] * 5, "number"),
        ("x", [f"K{code}" for code in range(50)], "identifier"),
        ("x", [f"we met {count} people" for count in range(50)], "free text"),
        ("x", [f"送餐很快味道也好{count}" for count in range(50)], "free text"),
        ("x", ["I agree with most of what was said", "I do not agree with it at all"] * 9, "category, 2 levels"),
    ],
)
def test_kinds(frame, name, values, description):
    (column,) = settle_columns(frame({name: values}))
    assert column.describe() == description
    assert Column.from_state(column.to_state()) == column


def test_na_is_a_level_only_among_codes(frame):
    table = frame({"country": ["NA", "US", "DE"], "job": ["NA", "Sales", "None"], "smokes": ["NA", "YES", "NO"]})
    assert read(table) == {"country": ["NA", "US", "DE"], "job": [None, "Sales", "None"], "smokes": [None, "YES", "NO"]}


def test_case_spaces_and_accent_encoding_make_no_new_level(frame):
    assert read(frame({"x": ["Zoë", " zoë ", "Zoe\u0308", "Zoë"]})) == {"x": ["Zoë"] * 4}


@pytest.mark.parametrize(
    ("values", "beside", "expected"),
    [
        (["1.234", "5.678"], "1", 1.234),
        (["1.234", "5.678"], "0,5", 1234),
        (["1,234", "5,678"], "0,5", 1.234),
        (["1,234", "5,678"], "0.5", 1234),
        (["1,234", "567"], "1", 1234),
        (["1,234", "0,567"], "0.5", 1.234),
        (["1.234", "0.567"], "0,5", 1.234),
    ],
)
def test_an_ambiguous_mark_follows_the_column_then_the_table(frame, values, beside, expected):
    assert read(frame({"x": values, "other": [beside] * 2}))["x"][0] == expected


def test_a_comma_that_nothing_explains_is_left_to_the_user(frame):
    table = frame({"x": ["1,234", "5,678"]})
    with pytest.raises(InputError, match="thousands or marks decimals"):
        settle_columns(table)
    assert read(table, kinds={"x": "number"}) == {"x": [1234, 5678]}


def test_an_ambiguous_mark_is_not_guessed_where_the_table_uses_both(frame):
    with pytest.raises(InputError, match=r"Row 2 of column 'x' holds '1\.125'"):
        settle_columns(frame({"x": ["30", "1.125"], "point": ["0.5", "1"], "comma": ["0,5", "1"]}))


def test_a_word_among_measurements_is_left_to_the_user(frame):
    table = frame({"x": [*MEASURES, "tall"]})
    with pytest.raises(InputError, match="Row 31 of column 'x' holds 'tall'"):
        settle_columns(table)
    assert read(table, kinds={"x": "number"})["x"][-2:] == [29.5, None]
    assert read(table, kinds={"x": "category"})["x"][-2:] == ["29.5", "tall"]


def test_only_the_damaged_cells_seen_in_training_are_gaps(frame):
    columns = settle_columns(frame({"x": [*MEASURES * 10, "tall"]}))
    assert columns[0].describe() == "number; 'tall' read as missing"
    assert parse_columns(frame({"x": ["tall", "1"]}), columns).rows() == [(None,), (1,)]
    with pytest.raises(InputError, match="Row 102 of column 'x' holds 'short'"):
        parse_columns(frame({"x": ["1", "short"]}), columns, first_row=100)


@pytest.mark.parametrize("kind", ["number", "date"])
def test_a_mistaken_kind_does_not_empty_the_column(frame, kind):
    with pytest.raises(InputError, match="holds 'red'"):
        read(frame({"x": ["red", "blue"]}), kinds={"x": kind})


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%d-%m-%Y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a, %d %B %Y"),
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%f", " %I:%M %p"])
def test_dates_read_back_however_they_are_spelled(spelling, clock):
    steps = np.random.default_rng(0).integers(30 * 365 * 24 * 60, size=60).tolist()
    moments = [datetime(1995, 1, 1) + (timedelta(minutes=step) if clock else timedelta(step // 1440)) for step in steps]
    assert read(pl.DataFrame({"x": [moment.strftime(spelling + clock) for moment in moments]})) == {"x": moments}


def test_time_zones_become_utc(frame):
    table = frame({"x": ["2024-01-01T01:00:00+01:00", "2024-01-01 00:00:00 UTC", "2024-01-01T00:00Z"]})
    assert read(table) == {"x": [datetime(2024, 1, 1)] * 3}


@pytest.mark.parametrize(
    ("values", "date_format", "message"),
    [
        (["01/02/2024", "03/04/2024"], None, "the day or the month comes first"),
        (["24-01-31", "24-02-15"], None, "the day or the year comes first"),
        (["13/02/2024", "02/13/2024"], None, "day first in row 1 .* month first in row 2"),
        (["01/02/2024", "01/31/2024"], "%d/%m/%Y", "Row 2 .* which is not %d/%m/%Y"),
        (["01/02/2024"], "dd/mm/yyyy", "not a date format"),
    ],
)
def test_day_and_month_are_never_guessed(frame, values, date_format, message):
    with pytest.raises(InputError, match=message):
        settle_columns(frame({"x": values}), date_format=date_format)


@pytest.mark.parametrize(
    ("text", "date_format"), [("01/02/2024", "%d/%m/%Y"), ("2/1/2024 0:00", "%m/%d/%Y"), ("20240201", "%Y%m%d")]
)
def test_a_stated_date_format_decides(frame, text, date_format):
    table = frame({"x": [text], "count": ["202411"]})
    assert read(table, date_format=date_format) == {"x": [datetime(2024, 2, 1)], "count": [202411]}


def test_new_rows_are_read_by_the_saved_columns_not_by_their_own_looks(frame):
    training = {
        "day": ["31/01/2024", "01/02/2024"],
        "rent": ["1,5", "2"],
        "zip": ["01234", "20003"],
        "note": ["a", "b"],
    }
    columns = settle_columns(frame(training))
    new = frame({"note": [None], "zip": ["99999"], "rent": ["1,234"], "day": ["01/02/2024"], "extra": [1]})
    parsed = parse_columns(new, columns)
    assert parsed.rows() == [(datetime(2024, 2, 1), 1.234, "99999", None)]
    assert parsed.schema == parse_columns(frame(training), columns).schema
    assert parse_columns(parsed, columns).equals(parsed)


@pytest.mark.parametrize(
    ("kinds", "message"), [({"Age": "number"}, "Did you mean 'age'"), ({"age": "int"}, "kinds are")]
)
def test_a_wrong_statement_of_kinds_is_explained(kinds, message):
    with pytest.raises(InputError, match=message):
        settle_columns(pl.DataFrame({"age": [1]}), kinds=kinds)


@pytest.mark.parametrize("last", ["NA", "7", "1,234", "$5", "5 €", "5%", "007", "1,23", "(12)", "12,34,567", "-$0.00"])
@pytest.mark.parametrize("style", ["${:,.2f} ", "{:,.2f}", "{:.1f}%", "{:,.2f} €", "kr.{:,.2f}"])
@pytest.mark.parametrize("marks", [".,", ",."])
def test_the_short_cut_for_long_columns_of_amounts_changes_nothing(monkeypatch, style, marks, last):
    swap = str.maketrans(".,", marks)
    texts = [style.format(number).translate(swap) for number in np.random.default_rng(0).normal(0, 5000, 320)]
    table = pl.DataFrame({"x": [*(text.replace("$-", "-$") for text in texts), last]})
    expected = settle_columns(table), read(table)
    monkeypatch.setattr(cells, "_HEAD", 3)
    assert (settle_columns(table), read(table)) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("1999-12-31T23:59:59.5", "1999-12-31T23:59:59Z", "1066-10-14 09:00:00.000001"),
        *("2023-02-29 00:00:00", "2024-01-01 24:00:00", "n/a"),
    ],
)
def test_the_short_cut_for_timestamps_changes_nothing(text):
    table = {"x": ["2024-01-31 14:30:00"] * 300 + [text]}
    assert settle_columns(pl.DataFrame(table)) == settle_columns(pd.DataFrame(table))
    assert read(pl.DataFrame(table)) == read(pd.DataFrame(table))


def test_new_dates_may_have_the_other_order_if_they_show_it(frame):
    columns = settle_columns(frame({"day": ["31/01/2024"]}))
    parsed = parse_columns(frame({"day": ["02/01/2024", "01/31/2024"]}), columns)
    assert parsed["day"].to_list() == [datetime(2024, 2, 1), datetime(2024, 1, 31)]
