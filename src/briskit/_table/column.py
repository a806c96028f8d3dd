"""A column's kind and the way that its cells are read."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from decimal import Decimal
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from briskit._errors import InputError
from briskit._table.dates import DAY_FIRST, MONTH_FIRST, read_date
from briskit._table.numbers import SECONDS, TRUTH_VALUE, other_mark, parse_number, read_number
from briskit._table.values import TEXT_GAPS, fold, quote, spell

PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_CODE = re.compile(r"0|[1-9][0-9]{0,14}")
_MOST_CODES = 1 << 16


class Kind(StrEnum):
    """What a column holds."""

    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    IDENTIFIER = "identifier"


class _Known(dict[Any, float]):
    otherwise: Callable[[Any], float]

    def __missing__(self, value: Any) -> float:
        return self.otherwise(value)


@dataclass(frozen=True)
class Column:
    """How one column is read. It is settled once, on the training table, and kept with the model."""

    name: str
    kind: Kind
    decimal: str = "."
    unit: str = ""  # a currency, "%", TRUTH_VALUE or SECONDS
    date_format: str | None = None
    levels: tuple[str, ...] = ()
    strays: tuple[str, ...] = ()  # texts among the training table's numbers or dates that are read as gaps

    def encode(self, value: Any) -> float:
        """One cell as a learner sees it: a number, seconds since 1970, a level's index or a text's length.

        A gap is NaN.
        """
        if self.kind is Kind.NUMBER:
            return math.nan if self.strays and self._is_stray(value) else read_number(value, self.decimal, self.unit)
        if self.kind is Kind.DATE:
            return math.nan if (moment := self.microseconds(value)) is None else moment / 1e6
        if self.kind is Kind.TEXT:
            return math.nan if (text := spell(value)) in TEXT_GAPS else len(unicodedata.normalize("NFC", text))
        if type(value) in (float, int) and self.by_code:
            return self.by_code.get(value, math.nan)
        return math.nan if (index := self.find_level(spell(value))) is None else index

    @cached_property
    def quick_encode(self) -> Callable[[Any], float]:
        """`encode` for hashable values, in which a level as it is usually written costs one look-up."""
        if self.kind is not Kind.CATEGORY:
            return self.encode
        known = _Known(self._by_spelling)
        known.otherwise = self.encode
        return known.__getitem__

    @cached_property
    def by_code(self) -> dict[float, int]:
        """The index of each level by its number, if all are whole numbers from 0 up, plainly spelled; else empty."""
        are_codes = all(map(_CODE.fullmatch, self.levels))
        return {float(level): index for index, level in enumerate(self.levels)} if are_codes else {}

    @cached_property
    def code_table(self) -> np.ndarray | None:
        """`by_code` as an array that ends in NaN, if the codes are small."""
        if not self.by_code or max(self.by_code) >= _MOST_CODES:
            return None
        table = np.full(int(max(self.by_code)) + 2, math.nan)
        table[list(map(int, self.levels))] = range(len(self.levels))
        return table

    def microseconds(self, value: Any) -> int | None:
        """A cell of a date column, counted from 1970."""
        return None if self.strays and self._is_stray(value) else read_date(value, self.date_format)

    def _is_stray(self, value: Any) -> bool:
        return isinstance(value, str) and value.strip() in self._stray_set

    @cached_property
    def _stray_set(self) -> frozenset[str]:
        return frozenset(self.strays)

    def find_level(self, spelling: str) -> int | None:
        """The level spelled so; else the one that differs by letter case; else the one that is the same number."""
        index = self._by_spelling.get(spelling)
        if index is None and spelling:
            index = self._by_meaning.get(fold(spelling))
        if index is None and PLAIN_NUMBER.fullmatch(spelling):
            index = self._by_meaning.get(Decimal(spelling))  # another reader has made 1234 or 1234.0 of 01234
        return index

    @cached_property
    def _by_spelling(self) -> dict[str, int]:
        return {level: index for index, level in enumerate(self.levels)}

    @cached_property
    def _by_meaning(self) -> dict[str | Decimal, int | None]:
        """Levels by folded spelling and by numeric value; None where two of them share one."""
        found: dict[str | Decimal, int | None] = {}
        for index, level in enumerate(self.levels):
            meanings: list[str | Decimal] = [fold(level)]
            if PLAIN_NUMBER.fullmatch(level):
                meanings.append(Decimal(level))
            for meaning in meanings:
                found[meaning] = None if meaning in found else index
        return found

    def describe(self) -> str:
        """The kind and the way of reading, in plain words."""
        if self.strays:
            more = f" and {len(self.strays) - 3:,} more" if self.strays[3:] else ""
            listed = ", ".join(map(quote, self.strays[:3]))
            return f"{replace(self, strays=()).describe()}; {listed}{more} read as missing"
        if self.kind is Kind.CATEGORY:
            count = len(self.levels)
            return f"category, {count:,} level{'' if count == 1 else 's'}" if count else "empty"
        if self.kind is Kind.DATE and self.date_format:
            orders = {DAY_FIRST: "day first", MONTH_FIRST: "month first"}
            return f"date, {orders.get(self.date_format, f'written as {self.date_format}')}"
        if self.kind is Kind.NUMBER:
            units = {"": "", "%": ", in percent", TRUTH_VALUE: ", true or false", SECONDS: ", a time in seconds"}
            comma = ", with a decimal comma" if self.decimal == "," else ""
            return f"number{units.get(self.unit, f', in {self.unit}')}{comma}"
        return "free text" if self.kind is Kind.TEXT else self.kind.value

    def unreadable(self, row: int, value: Any) -> InputError:
        """The error for a cell that does not fit this column. `row` counts from 0; the message counts from 1."""
        advice = "Correct or empty that cell"
        if self.kind is Kind.DATE:
            advice += ", or write the dates like 2024-01-31"
        elif isinstance(value, str) and not parse_number(value.strip(), self.decimal):
            other = other_mark(self.decimal)
            if parse_number(value.strip(), other):
                advice = f"Its decimal mark is {other!r}, not {self.decimal!r}. Write all numbers with one decimal mark"
        return InputError(
            f"Row {row + 1} of column {self.name!r} holds {quote(value)}, "
            f"which cannot be read as the column is ({replace(self, strays=()).describe()}). {advice}."
        )

    def to_state(self) -> dict[str, Any]:
        """JSON values. Fields at their default are left out."""
        state = {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}
        lists = {name: list(value) for name, value in state.items() if isinstance(value, tuple)}
        return {**state, **lists, "kind": self.kind.value}

    @classmethod
    def from_state(cls, state: Any) -> Self:
        """The inverse of `to_state`. Raises ValueError on anything that it could not have returned."""
        try:
            levels, strays = state.get("levels", []), state.get("strays", [])
            column = cls(**{**state, "kind": Kind(state["kind"]), "levels": tuple(levels), "strays": tuple(strays)})
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"a column's description is malformed ({error})") from error
        if not (
            isinstance(levels, list)
            and isinstance(strays, list)
            and all(isinstance(text, str) for text in (column.name, column.unit, *levels, *strays))
            and isinstance(column.date_format, str | None)
            and column.decimal in (".", ",")
            and len(set(levels)) == len(levels)
            and (column.kind is Kind.CATEGORY or not levels)
        ):
            raise ValueError(f"the description of column {column.name!r} is malformed")
        return column
