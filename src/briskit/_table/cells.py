"""One column of any library, seen either as a typed array or as its distinct values."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from briskit._table.numbers import other_mark
from briskit._table.values import NUMBER_GAPS, CellTypeError

if TYPE_CHECKING:
    import polars as pl

_HEAD = 100  # a test on this many cells turns most columns away before the whole is scanned
_SHORT = 1000  # up to this many rows, Python's dict beats the fixed cost of a frame library's calls
_SLOT_BITS = 16
_ISO_MOMENT = re.compile(r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?Z?$")


class Distinct(NamedTuple):
    """Row `i` holds `values[codes[i]]`. Gaps are among the values."""

    values: list[Any]
    codes: np.ndarray

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))


def unique_with_codes(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse. For whole numbers in a short range, counting beats sorting."""
    if array.dtype.kind in "biuf" and len(array):
        array = np.ascontiguousarray(array)
        low, high = array.min().item(), array.max().item()
        if high - low <= len(array) and max(-low, high) < 2**53:
            offsets = array.astype(np.intp)
            if array.dtype.kind != "f" or (offsets == array).all():
                offsets -= int(low)
                present = np.bincount(offsets) > 0
                codes = (np.cumsum(present) - 1).astype(np.min_scalar_type(-len(present)))
                return (np.flatnonzero(present) + int(low)).astype(array.dtype), codes.take(offsets)
    return np.unique(array, return_inverse=True)


class Cells:
    """A column held in a 1-D array. Subclasses hold a frame library's column and leave the hashing to that library."""

    is_categorical = False

    def __init__(self, name: str, source: Any) -> None:
        self.name = name
        self.source = source
        self._matches: dict[re.Pattern[str], pl.Series | None] = {}

    def __len__(self) -> int:
        return len(self.source)

    def filter(self, keep: np.ndarray) -> Cells:
        return type(self)(self.name, self.source[keep])

    @property
    def has_float_type(self) -> bool:
        return bool(self.source.dtype.kind == "f")

    @cached_property
    def typed(self) -> np.ndarray | None:
        """The column as booleans, numbers, datetime64 or timedelta64, if its type says that it is one of those."""
        return _typed(self.source)

    @cached_property
    def text(self) -> pl.Series | None:
        """The column as Polars strings, if it is a frame's text and that is cheap to have."""
        return None

    @cached_property
    def distinct(self) -> Distinct:
        if self.source.dtype.kind in "biufmM":
            unique, codes = unique_with_codes(self.source)
            if unique.dtype.kind in "mM":
                unique = unique.astype(f"{unique.dtype.kind}8[us]")  # finer units would come out as integers
            return Distinct(unique.tolist(), codes)
        return self._hash(self.source if self.source.dtype == object else self.source.tolist())

    def _hash(self, values: list[Any] | np.ndarray) -> Distinct:
        positions: dict[Any, int] = defaultdict(count().__next__)
        try:
            codes = np.fromiter(map(positions.__getitem__, values), np.intp, len(values))
        except TypeError as error:
            raise CellTypeError(self.name, f"an {error}") from None
        return Distinct(list(positions), codes)

    def map(
        self, read: Callable[[Any], Any], dtype: Any, refuse: Callable[[int, Any], Exception], first_row: int = 0
    ) -> np.ndarray:
        """`read` of each row, called once for each distinct value. Raises `refuse` of the first row it fails on."""
        values, codes = self.distinct
        with suppress(ValueError, TypeError, OverflowError):
            return np.array(list(map(read, values)), dtype=dtype).take(codes)
        results, failed = [], []
        for position, value in enumerate(values):
            try:
                results.append(read(value))
            except (ValueError, TypeError, OverflowError):
                results.append(None)
                failed.append(position)
        if failed and (rows := np.flatnonzero(np.isin(codes, failed))).size:
            raise refuse(first_row + int(rows[0]), values[codes[rows[0]]])
        return np.array(results, dtype=dtype).take(codes)

    def bare_numbers(self, decimal: str) -> pl.Series | None:
        """A short cut past `distinct` for text that holds only bare numbers and gaps: that text, with gaps as null."""
        return self._all_like(_number_pattern(decimal, None))

    def amounts(self, decimal: str, unit: str) -> pl.Series | None:
        """Like `bare_numbers`, for long text in which thousands may be grouped and `unit` may stand on one side."""
        return self._all_like(_number_pattern(decimal, unit)) if self.is_long else None

    @property
    def is_long(self) -> bool:
        return len(self) > 100 * _HEAD

    def head(self) -> Cells:
        return type(self)(self.name, self.source[:_HEAD])

    @cached_property
    def iso_moments(self) -> np.ndarray | None:
        """A short cut past `distinct` for text that holds only timestamps like 2024-01-31 14:30:00 and gaps."""
        if (text := self._all_like(_ISO_MOMENT)) is None:
            return None
        plain = text.str.replace("T", " ", literal=True).str.strip_suffix("Z")
        moments = plain.str.to_datetime("%F %T%.f", time_unit="us", strict=False)
        return moments.to_numpy() if moments.count() == text.count() else None

    def _all_like(self, pattern: re.Pattern[str]) -> pl.Series | None:
        if self.text is None or not len(self.text):
            return None
        first = self.text[0]
        if first is not None and not pattern.match(first) and not _is_number_gap(first):
            return None
        if pattern not in self._matches:
            self._matches[pattern] = _matches_or_gaps(self.text, pattern.pattern)
        return self._matches[pattern]


@lru_cache(maxsize=64)
def _number_pattern(decimal: str, unit: str | None) -> re.Pattern[str]:
    """No leading zeros and no more digits than a float holds: such numbers may be codes."""
    whole, fraction = "0|[1-9][0-9]{0,14}", f"(?:[{decimal}][0-9]+)?"
    if unit is None:
        return re.compile(f"^-?(?:{whole}){fraction}(?:[eE][-+]?[0-9]+)?$")
    amount = f"(?:{whole}|[1-9][0-9]{{0,2}}(?:[{other_mark(decimal)}][0-9]{{3}})+){fraction}"
    sign = re.escape(unit)
    return re.compile(f"^-?(?:{'' if unit == '%' else sign}{amount}|{amount}(?: ?{sign})?) ?$")


def _is_number_gap(text: str) -> bool:
    return text.strip().casefold() in NUMBER_GAPS


def _matches_or_gaps(whole: pl.Series, pattern: str) -> pl.Series | None:
    for text in _head_then_all(whole):
        matches = text.str.contains(pattern)
        if not matches.all():
            if not all(map(_is_number_gap, text.filter(~matches).unique())):
                return None
            text = text.set(~matches.fill_null(True), None)
    return text if text.count() else None


def could_group_thousands(mark: str, bare_numbers: pl.Series) -> bool:
    """True unless some number shows that `mark` is its decimal mark."""
    pattern = rf"^(?:[^{mark}]*|-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}})$"
    return all(text.str.contains(pattern).all() for text in _head_then_all(bare_numbers))


def _head_then_all(text: pl.Series) -> tuple[pl.Series, ...]:
    return (text.head(_HEAD), text) if len(text) > 100 * _HEAD else (text,)


def _typed(array: np.ndarray) -> np.ndarray | None:
    if array.dtype == object and len(array) and not isinstance(array[0], str):
        types = set(map(type, array))
        if types <= {int, float, type(None)} and float in types:
            return array.astype(np.float64)
    return array if array.dtype.kind in "biufmM" else None


class PandasCells(Cells):
    def __init__(self, name: str, source: Any) -> None:
        super().__init__(name, source)
        self.is_categorical = source.dtype.name == "category"

    @cached_property
    def typed(self) -> np.ndarray | None:
        series, kind = self.source, self.source.dtype.kind
        if kind == "c":
            raise CellTypeError(self.name, "complex numbers (Complex data not supported)")
        if isinstance(series.dtype, np.dtype):
            return _typed(series.values)
        if kind not in "biufmM" or self.is_categorical:
            return None
        if kind in "mM":
            dtype = np.dtype(f"{kind}8[us]")
            return np.asarray(series.to_numpy(dtype=dtype, na_value=dtype.type("NaT", "us")))
        if kind == "b":
            return None if series.hasnans else np.asarray(series.to_numpy(dtype=bool))
        return np.asarray(series.to_numpy(dtype=np.float64, na_value=np.nan) if series.hasnans else series.to_numpy())

    @cached_property
    def text(self) -> pl.Series | None:
        """Only where it pays for importing Polars: a long column that starts with many different texts."""
        if self.source.dtype.name not in ("str", "string") or not self.is_long:
            return None
        if 2 * len(self.source.array[:_HEAD].unique()) < _HEAD:
            return None
        import polars as pl

        if self.source.dtype.storage == "pyarrow":
            return pl.Series("", self.source, dtype=pl.String)
        return pl.Series(self.source.to_numpy(dtype=object, na_value=None).tolist(), dtype=pl.String)

    @cached_property
    def distinct(self) -> Distinct:
        try:
            codes, unique = self.source.array.factorize()
        except (TypeError, NotImplementedError):
            return self._hash(self.source.tolist())
        return Distinct([None, *unique.tolist()], codes + 1)


class PolarsCells(Cells):
    source: pl.Series

    def __init__(self, name: str, source: pl.Series) -> None:
        import polars as pl

        super().__init__(name, unnamed(source))
        dtype = type(source.dtype)
        self.is_categorical = dtype in (pl.Categorical, pl.Enum)
        self.text = self.source if dtype is pl.String else None
        if self.is_categorical or dtype is pl.String:
            self.typed = None

    def filter(self, keep: np.ndarray) -> Cells:
        return PolarsCells(self.name, self.source.filter(keep))

    @property
    def has_float_type(self) -> bool:
        return self.source.dtype.is_float()

    @cached_property
    def typed(self) -> np.ndarray | None:
        import polars as pl

        series, dtype = self.source, self.source.dtype
        if dtype.is_integer():
            fits = type(dtype) not in (pl.Int128, pl.UInt128) and not series.has_nulls()
            return (series if fits else series.cast(pl.Float64)).to_numpy()
        if dtype.is_float() or dtype.is_temporal():
            return (series.cast(pl.Duration("ns")) if type(dtype) is pl.Time else series).to_numpy()
        return series.to_numpy() if dtype == pl.Boolean and not series.has_nulls() else None

    @cached_property
    def distinct(self) -> Distinct:
        import polars as pl

        if len(self) <= _SHORT or (self.text is None and not self.is_categorical):
            return self._hash(self.source.to_list())
        if (few := _few_distinct(self.source)) is not None:
            return few
        text = self.source.cast(pl.String)
        unique = text.drop_nulls().unique()
        codes = text.cast(pl.Enum(unique)).to_physical().cast(pl.Int64).fill_null(len(unique))
        return Distinct([*unique.to_list(), None], codes.to_numpy())


def unnamed(series: pl.Series) -> pl.Series:
    """Most methods of a Polars series look it up by its name, and take a name such as * or ^a.*$ for a pattern."""
    return series.alias("")


def _few_distinct(series: pl.Series) -> Distinct | None:
    """Values told apart by their 64-bit hashes, in a table without probing. None if two of them want one slot."""
    hashes = series.hash().to_numpy()
    slots = (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64)
    rows = np.arange(len(hashes))
    table = np.empty(1 << _SLOT_BITS, dtype=np.intp)
    table[slots] = rows
    holders = table.take(slots)
    if (hashes.take(holders) != hashes).any():
        return None
    holders = np.flatnonzero(holders == rows)
    table[slots[holders]] = rows[: len(holders)]
    return Distinct(series.gather(holders).to_list(), table.take(slots))
