import numpy as np
import pytest

from briskit._table.numbers import parse_number


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("$1,000.00", ".", (1000, "$")),
        ("-$5", ".", (-5, "$")),
        ("$-5", ".", (-5, "$")),
        ("($1,200.50)", ".", (-1200.5, "$")),
        ("１２．５", ".", (12.5, "")),
        ("12-", ".", (-12, "")),
        ("92 %", ".", (92, "%")),
        ("1.234,5 €", ",", (1234.5, "€")),
        ("1\N{NARROW NO-BREAK SPACE}234,5", ",", (1234.5, "")),
        ("CHF 1'234.50", ".", (1234.5, "CHF")),
        ("12,34,567", ".", (1234567, "")),
        ("\N{MINUS SIGN}.5E+2", ".", (-50, "")),
    ],
)
def test_numbers_as_people_write_them(text, decimal, expected):
    assert parse_number(text, decimal) == expected


@pytest.mark.parametrize(
    "text", ["1,5", "1,2345", "0,123", "1.2.3", "1_000", "$", ".", "--1", "$5%", "5)", "e5", "1 2"]
)
def test_near_misses_are_not_numbers(text):
    assert parse_number(text, ".") is None


def test_any_formatted_float_reads_back():
    rng = np.random.default_rng(0)
    for number in (rng.normal(size=500) * 10.0 ** rng.integers(-8, 15, 500)).tolist():
        text = f"{number:,}"
        assert parse_number(text, ".").value == number
        assert parse_number(text.translate(str.maketrans(".,", ",.")), ",").value == number
