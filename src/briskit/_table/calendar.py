"""The parts of a date."""

import numpy as np

from briskit._engines.columns.numbers import in_parallel, row_ranges
from briskit._table.cells import unique_with_codes
from briskit._table.dates import MONTH_NAMES

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_THURSDAY = 3  # 1 January 1970
_FEW_DATES = 1000
_ROWS_AT_ONCE = 1 << 16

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

    def fill(rows: slice) -> None:
        block = wider[rows]
        block[:, :n_columns] = matrix[rows]
        for first, date in zip(range(n_columns, wider.shape[1], len(DATE_PARTS)), dates, strict=True):
            _split(block[:, date], block[:, first : first + len(DATE_PARTS)].T)

    in_parallel(fill, row_ranges(n_rows, 1, _ROWS_AT_ONCE), wider.size)
    return wider


def _split(seconds: np.ndarray, parts: np.ndarray) -> None:
    """Each part counts from 0. The calendar is slow, so in a long column it is asked once for each day that occurs."""
    gaps = np.isnan(seconds)
    has_gaps = gaps.any()
    hours = np.floor(seconds / 3600)
    if has_gaps:
        hours[gaps] = np.nan_to_num(hours[gaps.argmin()])
    days, codes = hours.astype(np.int64) // 24, None
    parts[-1] = hours - 24 * days
    if len(days) > _FEW_DATES:
        days, codes = unique_with_codes(days)
        codes = codes.astype(np.intp, copy=False)
    months = days.view("M8[D]").astype("M8[M]")
    found = days - months.astype("M8[D]").view(np.int64), months.view(np.int64) % 12, (days + _THURSDAY) % 7
    for part, values in zip(parts[:-1], found, strict=True):
        part[:] = values if codes is None else values.astype(np.int8).take(codes)
    if has_gaps:
        parts[:, gaps] = np.nan
