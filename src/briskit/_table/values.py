"""Single cells: which are gaps, how they are spelled, and when two spellings are one value."""

import unicodedata
from datetime import date, datetime, time
from typing import Any

import numpy as np

from briskit._errors import InputError

# Letter case counts here: Na is sodium, Nan and Null are names, and None is an answer.
TEXT_GAPS = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"})
# Among numbers or dates far more can only mean "no value", in any letter case.
NUMBER_GAPS = frozenset(gap.casefold() for gap in TEXT_GAPS) | {
    *("none", "nil", "missing", "unknown", "n.a.", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}


class CellTypeError(InputError, TypeError):
    """A cell holds a list, a dict or the like. It is also a TypeError, which is what scikit-learn raises."""

    def __init__(self, name: str, found: str) -> None:
        super().__init__(name, found)

    def __str__(self) -> str:
        name, found = self.args
        return (
            f"Column {name!r} holds {found}, but each argument must be a string, a date or a number. Drop the column."
        )


def is_gap(value: Any) -> bool:
    """True for None and for every library's NaN, NaT and NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def spell(value: Any) -> str:
    """The value as a file would hold it, without surrounding spaces; empty for a gap."""
    if isinstance(value, str):
        return value.strip()
    if is_gap(value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))  # an integer column turns to floats when it gains a gap
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return date.isoformat(value)
    return str(value)


def fold(spelling: str) -> str:
    """What is left of a spelling when letter case, letter width, extra spaces and accents' encoding do not count."""
    folded = spelling.lower() if spelling.isascii() else unicodedata.normalize("NFKC", spelling).casefold()
    return " ".join(folded.split())


def quote(value: Any) -> str:
    """The value for a message: short, with control characters escaped."""
    text = spell(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
