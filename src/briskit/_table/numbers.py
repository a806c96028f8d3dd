"""Numbers as people write them: `$1,000.00`, `92%`, `1.234,5`, `(12)`."""

import math
import re
from datetime import time, timedelta
from typing import Any, NamedTuple

import numpy as np

from briskit._table.values import NUMBER_GAPS, is_gap, spell

TRUTH_VALUE = "true/false"
SECONDS = "seconds"
TRUTH_VALUES = {"true": 1.0, "false": 0.0}

_CURRENCY = r"(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪₫฿₱₦￥]|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|kr\.?|zł|Kč"
_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_CLOCK = re.compile(r"(?:(-?\d+) days?,? ?)?\+?(?:(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    in_threes = rf"[1-9][0-9]{{0,2}}(?:[{grouping}{_GROUPING}][0-9]{{3}})+"
    in_lakhs = rf"[1-9][0-9]?(?:[{grouping}][0-9]{{2}})+[{grouping}][0-9]{{3}}"  # 12,34,567
    return re.compile(
        rf"([-+]?)(?:({_CURRENCY})\s*([-+]?))?"
        rf"(?=[{decimal}]?[0-9])(?:([0-9]*)|({in_threes}|{in_lakhs}))(?:[{decimal}]([0-9]*))?([eE][-+]?[0-9]+)?"
        rf"(?:\s*(%|{_CURRENCY}))?(-?)"
    )


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_ASCII = str.maketrans("０１２３４５６７８９．，％－\N{MINUS SIGN}", "0123456789.,%--")
_UNGROUPED = str.maketrans("", "", ".," + _GROUPING)


class Written(NamedTuple):
    """A number and the currency or percent sign that stood beside it."""

    value: float
    unit: str


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def parse_number(text: str, decimal: str) -> Written | None:
    """The number in stripped `text`, or None. Of point and comma, the one that is not `decimal` groups thousands."""
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    if text.endswith(")"):  # accountants' negative: (12), ($12) or $(12)
        text = text[:-1].replace("(", "-", 1) if "(" in text else ""
    match = _PATTERNS[decimal].fullmatch(text)
    if match is None:
        return Written(float(text), "") if text.lower() in ("inf", "+inf", "-inf", "infinity", "-infinity") else None
    sign, prefix, inner_sign, whole, grouped, fraction, exponent, suffix, last_sign = match.groups("")
    sign += inner_sign + last_sign
    if len(sign) > 1 or (prefix and suffix):
        return None
    whole = whole or grouped.translate(_UNGROUPED)
    return Written(float(f"{sign}0{whole}.{fraction}{exponent}"), prefix or suffix)


def is_sign(unit: str) -> bool:
    """True for a currency, a percent sign, or no unit at all."""
    return parse_number(f"1{unit}", ".") == (1, unit)


def read_number(value: Any, decimal: str, unit: str) -> float:
    """A cell of a number column as a float, NaN for a gap. Raises ValueError or TypeError if it is no such number."""
    if isinstance(value, str | bytes):
        return _read_text(spell(value), decimal, unit)
    if is_gap(value):
        return math.nan
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, minutes=value.minute, hours=value.hour)
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]").item()
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1) / 1e6
    return float(value)


def _read_text(text: str, decimal: str, unit: str) -> float:
    written = parse_number(text, decimal)
    if written is not None and (not written.unit or not unit or written.unit == unit):
        return written.value
    folded = text.casefold()
    if folded in NUMBER_GAPS:
        return math.nan
    if unit == TRUTH_VALUE and folded in TRUTH_VALUES:
        return TRUTH_VALUES[folded]
    if unit == SECONDS and (clock := _CLOCK.fullmatch(text)):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        return read_number(timedelta(days, seconds, minutes=minutes, hours=hours), decimal, unit)
    raise ValueError(text)
