"""Values, shares and lists as a sentence has them."""

import math
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from briskit._table.column import Kind
from briskit._table.numbers import SECONDS, TRUTH_VALUE

_SECONDS_OF_DAY = 86_400
_YEARS = range(1500, 2200)


def amount(value: float, kind: str = Kind.NUMBER, unit: str = "", spread: float = math.inf) -> str:
    """A value of a column in its own terms, with the digits that show differences of the size `spread`."""
    if kind == Kind.DATE:
        precision = "s" if 0 < spread < 2 * _SECONDS_OF_DAY else "D"
        return str(np.datetime64(round(value), "s").astype(f"M8[{precision}]")).replace("T", " ")
    if unit == SECONDS and 1 <= value < 1e9:
        return str(timedelta(seconds=round(value)))
    text = _digits(value, spread)
    if unit in ("", TRUTH_VALUE):
        return text.replace(",", "") if value in _YEARS and spread < 100 else text
    if unit == "%":
        return f"{text}%"
    return (
        f"{text} {unit}" if unit[0].isalpha() and unit[-1] != "$" else f"{unit}{text}".replace(f"{unit}-", f"-{unit}")
    )


def _digits(value: float, spread: float) -> str:
    if not value:
        return "0"
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value:.3g}"
    smallest = max(min(abs(value), spread or math.inf), abs(value) * 1e-9)
    text = f"{value:,.{max(0, 2 - math.floor(math.log10(smallest)))}f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for most."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def shortened(text: str, most: int = 30) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
