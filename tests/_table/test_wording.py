import pytest

from briskit._table.wording import amount, percent


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        (12345.678, {}, "12,346"),
        (0.012345, {}, "0.0123"),
        (38.90214, {"spread": 0.02}, "38.9021"),
        (2008, {"spread": 1}, "2008"),
        (2008, {"spread": 900}, "2,008"),
        (-1250, {"unit": "$"}, "-$1,250"),
        (1250, {"unit": "EUR"}, "1,250 EUR"),
        (92, {"unit": "%"}, "92%"),
        (3725, {"unit": "seconds"}, "1:02:05"),
        (1e300, {}, "1e+300"),
        (90_000, {"kind": "date"}, "1970-01-02"),
        (90_000, {"kind": "date", "spread": 600}, "1970-01-02 01:00:00"),
    ],
)
def test_a_value_is_written_in_its_columns_terms(value, options, expected):
    assert amount(value, **options) == expected


def test_a_share_is_never_rounded_to_none_or_all():
    assert list(map(percent, [0, 1e-5, 0.004, 0.5, 0.996, 0.99999, 1])) == [
        "0%",
        "<0.1%",
        "0.4%",
        "50%",
        "99.6%",
        ">99.9%",
        "100%",
    ]
