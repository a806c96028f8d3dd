"""The parts of a date."""

import numpy as np

from briskit._table.cells import unique_with_codes
from briskit._table.dates import MONTH_NAMES

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_THURSDAY = 3  # 1 January 1970
_FEW_DATES = 1000

# For a part that goes round, the names of its values.
DATE_PARTS: dict[str, tuple[str, ...]] = {
    "day": (),
    "month": tuple(map(str.title, MONTH_NAMES)),
    "weekday": _WEEKDAYS,
    "hour": tuple(map(str, range(24))),
}


def with_date_parts(matrix: np.ndarray, dates: list[int]) -> np.ndarray:
    """A float64 copy, followed by the `DATE_PARTS` of each column in `dates`, which hold seconds since 1970."""
    n_rows, n_columns = matrix.shape
    wider = np.empty((n_rows, n_columns + len(DATE_PARTS) * len(dates)), order="F")
    wider[:, :n_columns] = matrix
    for first, date in zip(range(n_columns, wider.shape[1], len(DATE_PARTS)), dates, strict=True):
        _split(wider[:, date], wider[:, first : first + len(DATE_PARTS)].T)
    return wider


def _split(seconds: np.ndarray, parts: np.ndarray) -> None:
    """Each part counts from 0. The calendar is slow, so in a long column it is asked once for each hour that occurs."""
    gaps = np.isnan(seconds)
    has_gaps = gaps.any()
    hours = np.floor(seconds / 3600)
    if has_gaps:
        hours[gaps] = np.nan_to_num(hours[gaps.argmin()])
    hours, codes = hours.astype(np.int64), None
    if len(hours) > _FEW_DATES:
        hours, codes = unique_with_codes(hours)
        codes = codes.astype(np.intp, copy=False)
    days = hours // 24
    months = days.view("M8[D]").astype("M8[M]")
    found = days - months.astype("M8[D]").view(np.int64), months.view(np.int64) % 12, (days + _THURSDAY) % 7, hours % 24
    for part, values in zip(parts, found, strict=True):
        part[:] = values if codes is None else values.astype(np.int8).take(codes)
    if has_gaps:
        parts[:, gaps] = np.nan
