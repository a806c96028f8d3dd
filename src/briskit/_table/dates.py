"""Dates as people write them, with the order of day and month never left to chance."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from briskit._table.values import NUMBER_GAPS, is_gap, spell

DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"

_EPOCH = datetime(1970, 1, 1)
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, None)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(
    r"(?:,? +|T)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_NUMERIC = re.compile(r"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_UNAMBIGUOUS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?|[a-z]{3})[-/.月](?P<day>\d\d?)日?",
        _WEEKDAY + r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})\.?,?[-/ ]?(?P<year>\d{4}|\d\d)",
        _WEEKDAY + r"(?P<month>[a-z]{3,9})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ](?P<year>\d{4})",
    )
]
_LONGEST_DATE = 64


def parse_date(text: str, date_format: str | None) -> datetime | None:
    """The moment in stripped `text`, or None.

    Spellings with one reading need no format. 01/02/2024 is read by `date_format`, and so is any other spelling that
    it describes; a format that starts with day and month gives their order for every separator.
    """
    if len(text) > _LONGEST_DATE:
        return None
    if date_format not in (None, DAY_FIRST, MONTH_FIRST):
        with suppress(ValueError):
            return datetime.strptime(text, str(date_format))
    with suppress(ValueError):
        if _ISO.match(text) and text[10:11] in " T":
            return datetime.fromisoformat(text)
    clock = _TIME.search(text)
    with suppress(ValueError, KeyError):
        day = _parse_day(text[: clock.start()] if clock else text, (date_format or "")[:2])
        if day is not None:
            return datetime.combine(day, _parse_time(clock) if clock else time())
    return None


def without_time(text: str) -> str:
    return _TIME.sub("", text)


@lru_cache(maxsize=1 << 14)  # many timestamps share each day
def _parse_day(text: str, first_field: str) -> date | None:
    if match := _NUMERIC.fullmatch(text):
        first, second = int(match["first"]), int(match["second"])
        if first_field in ("%d", "%m"):
            day, month = (first, second) if first_field == "%d" else (second, first)
        elif len(match["year"]) == 4 and (first == second or max(first, second) > 12):
            day, month = max(first, second), min(first, second)
        else:
            return None
        return date(_year(match["year"]), month, day)
    for pattern in _UNAMBIGUOUS:
        if match := pattern.fullmatch(text):
            month = int(match["month"]) if match["month"].isdigit() else _MONTHS[match["month"].lower()]
            return date(_year(match["year"]), month, int(match["day"]))
    return None


def _year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else datetime.strptime(digits, "%y").year


def _parse_time(clock: re.Match[str]) -> time:
    hour, zone = int(clock["hour"]), clock["zone"] or ""
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].upper() == "PM" else 0)
    return time.fromisoformat(f"{hour:02}{clock['rest']}{'Z' if zone.isalpha() else zone}")


def read_date(value: Any, date_format: str | None) -> int | None:
    """A cell of a date column in microseconds since 1970 (UTC if it has a zone), None for a gap. Raises ValueError."""
    if is_gap(value):
        return None
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if not isinstance(value, date):
        text = spell(value)
        if text.casefold() in NUMBER_GAPS:
            return None
        value = parse_date(text, date_format)
        if value is None:
            raise ValueError(text)
    if not isinstance(value, datetime):
        value = datetime.combine(value, time())
    if value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return int((value - _EPOCH) // timedelta(microseconds=1))
