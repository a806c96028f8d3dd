"""One column of any library, seen either as a typed array or as its distinct values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from briskit._table.values import NUMBER_GAPS, CellTypeError

if TYPE_CHECKING:
    import polars as pl

_HEAD = 100  # a test on this many cells turns most columns away before the whole is scanned


class Distinct(NamedTuple):
    """Row `i` holds `values[codes[i]]`. Gaps are among the values."""

    values: list[Any]
    codes: np.ndarray

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.values))


class Cells:
    """A column held in a 1-D array. Subclasses hold a frame library's column and leave the hashing to that library."""

    is_categorical = False

    def __init__(self, name: str, source: Any) -> None:
        self.name = name
        self.source = source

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
            unique, codes = np.unique(self.source, return_inverse=True)
            if unique.dtype.kind in "mM":
                unique = unique.astype(f"{unique.dtype.kind}8[us]")  # finer units would come out as integers
            return Distinct(unique.tolist(), codes)
        return self._hash(self.source.tolist())

    def _hash(self, values: list[Any]) -> Distinct:
        try:
            positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
        except TypeError as error:
            raise CellTypeError(self.name, f"an {error}") from None
        return Distinct(list(positions), np.fromiter(map(positions.__getitem__, values), np.intp, len(values)))

    def map(
        self, read: Callable[[Any], Any], dtype: Any, refuse: Callable[[int, Any], Exception], first_row: int = 0
    ) -> np.ndarray:
        """`read` of each row, called once for each distinct value. Raises `refuse` of the first row it fails on."""
        values, codes = self.distinct
        results = []
        failed = np.zeros(len(values), dtype=bool)
        for position, value in enumerate(values):
            try:
                results.append(read(value))
            except (ValueError, TypeError, OverflowError):
                results.append(None)
                failed[position] = True
        if failed.any() and (rows := np.flatnonzero(failed[codes])).size:
            raise refuse(first_row + int(rows[0]), values[codes[rows[0]]])
        return np.array(results, dtype=dtype)[codes]

    def bare_numbers(self, decimal: str) -> pl.Series | None:
        """A short cut past `distinct` for text that holds only bare numbers and gaps: that text, with gaps as null."""
        if self.text is None:
            return None
        # No leading zeros and no more digits than a float holds: such numbers may be codes.
        pattern = rf"^-?(?:0|[1-9][0-9]{{0,14}})(?:[{decimal}][0-9]+)?(?:[eE][-+]?[0-9]+)?$"
        for text in _head_then_all(self.text):
            is_number = text.str.contains(pattern)
            if not is_number.all():
                if not all(other.strip().casefold() in NUMBER_GAPS for other in text.filter(~is_number).unique()):
                    return None
                text = text.set(~is_number.fill_null(True), None)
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
            return _typed(np.asarray(series))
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
        if self.source.dtype.name not in ("str", "string") or len(self) < 100 * _HEAD:
            return None
        if 2 * self.source.iloc[:_HEAD].nunique() < _HEAD:
            return None
        import polars as pl

        return pl.Series(self.source.to_numpy(dtype=object, na_value=None).tolist(), dtype=pl.String)

    @cached_property
    def distinct(self) -> Distinct:
        try:
            codes, unique = self.source.factorize()
        except (TypeError, NotImplementedError):
            return self._hash(self.source.tolist())
        return Distinct([None, *unique.tolist()], codes + 1)


class PolarsCells(Cells):
    source: pl.Series

    def __init__(self, name: str, source: pl.Series) -> None:
        import polars as pl

        super().__init__(name, source)
        self.is_categorical = isinstance(source.dtype, pl.Categorical | pl.Enum)
        self.text = source if source.dtype == pl.String else None

    def filter(self, keep: np.ndarray) -> Cells:
        return PolarsCells(self.name, self.source.filter(keep))

    @property
    def has_float_type(self) -> bool:
        return self.source.dtype.is_float()

    @cached_property
    def typed(self) -> np.ndarray | None:
        import polars as pl

        series, dtype = self.source, self.source.dtype
        if dtype == pl.Time:
            return series.cast(pl.Duration("ns")).to_numpy()
        if dtype in (pl.Int128, pl.UInt128) or (dtype.is_integer() and series.has_nulls()):
            return series.cast(pl.Float64).to_numpy()
        if dtype.is_integer() or dtype.is_float() or dtype.is_temporal():
            return series.to_numpy()
        return series.to_numpy() if dtype == pl.Boolean and not series.has_nulls() else None

    @cached_property
    def distinct(self) -> Distinct:
        import polars as pl

        if self.text is None and not self.is_categorical:
            return self._hash(self.source.to_list())
        text = self.source.cast(pl.String)
        unique = text.drop_nulls().unique()
        codes = text.cast(pl.Enum(unique)).to_physical().cast(pl.Int64).fill_null(len(unique))
        return Distinct([*unique.to_list(), None], codes.to_numpy())
