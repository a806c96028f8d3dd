"""What is seen in one column of a training table."""

import re
from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from functools import cached_property, partial
from itertools import filterfalse
from numbers import Number
from typing import Any

import numpy as np

from briskit._table.cells import Cells, could_group_thousands
from briskit._table.column import PLAIN_NUMBER, Column, Kind
from briskit._table.numbers import SECONDS, TRUTH_VALUE, TRUTH_VALUES, other_mark, parse_number
from briskit._table.values import NUMBER_GAPS, TEXT_GAPS, fold, is_gap, spell

_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")  # as a number it would lose its leading zeros or its last digits
_ABBREVIATION = re.compile(r"[A-Z]{2,5}")
# Python's types under the letters that NumPy has for them.
_TYPES: dict[str, tuple[type, ...]] = {
    "b": (bool, np.bool_),
    "m": (timedelta, time, np.timedelta64),
    "M": (date, np.datetime64),
    "f": (Number, np.bool_),
}


class Survey:
    """Facts about a column, each worked out when first asked for, and the readings that they allow."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.name = cells.name
        self._units_by_mark: dict[str, dict[str, str | None]] = {".": {}, ",": {}}

    @cached_property
    def counts(self) -> dict[Any, int]:
        """How often each value occurs, gaps apart; text is stripped."""
        counts: dict[Any, int] = {}
        for value, count in zip(self.cells.distinct.values, self.cells.distinct.counts().tolist(), strict=True):
            if isinstance(value, str | bytes):
                value = spell(value)
            elif is_gap(value):
                continue
            if count and value != "":
                counts[value] = counts.get(value, 0) + count
        return counts

    @cached_property
    def texts(self) -> list[str]:
        """The distinct texts that would have to be numbers, or dates, for the column to be such."""
        return [text for text in self.counts if isinstance(text, str) and text.casefold() not in NUMBER_GAPS]

    def texts_besides(self, strays: Iterable[str]) -> list[str]:
        return list(filterfalse(set(strays).__contains__, self.texts))

    @cached_property
    def objects(self) -> list[Any]:
        """The distinct values that are not text."""
        return [value for value in self.counts if not isinstance(value, str)]

    @cached_property
    def n_filled(self) -> int:
        return self.count(self.texts) + self.count(self.objects)

    def count(self, values: Iterable[Any]) -> int:
        return sum(map(self.counts.__getitem__, values))

    @cached_property
    def spellings(self) -> dict[str, int]:
        """How often each spelling occurs, without those that stand for a gap."""
        spellings: dict[str, int] = {}
        for value, count in self.counts.items():
            spelling = spell(value)
            spellings[spelling] = spellings.get(spelling, 0) + count
        if self.cells.is_categorical:
            return spellings
        found = {spelling: count for spelling, count in spellings.items() if spelling not in TEXT_GAPS}
        if "NA" in spellings and found and found.keys().isdisjoint(("YES", "TRUE")):
            n_codes = sum(bool(_ABBREVIATION.fullmatch(other)) for other in found)
            if 2 * n_codes >= len(found):
                found["NA"] = spellings["NA"]  # among other codes it is Namibia or North America
        return found

    @cached_property
    def has_codes(self) -> bool:
        return any(map(_CODE.fullmatch, self.texts))

    def misfits(self, fits: Callable[[str], Any], share: float) -> list[str] | None:
        """The texts that do not fit, or None as soon as they make up more than `share` of the filled cells."""
        allowance = share * self.n_filled
        misfits = []
        for text in self.texts:
            if not fits(text):
                misfits.append(text)
                allowance -= self.counts[text]
                if allowance < 0:
                    return None
        return sorted(misfits)

    def first_row(self, texts: Iterable[str]) -> tuple[int, str]:
        """The first row that holds one of `texts`, counted from 1, and its text."""
        values, codes = self.cells.distinct
        wanted = set(texts)
        row = int(np.array([spell(value) in wanted for value in values])[codes].argmax())
        return row + 1, spell(values[codes[row]])

    def by_type(self) -> Column | None:
        """The column, if the type of the array or of all its objects leaves nothing to guess."""
        if self.cells.is_categorical:
            return self.as_category()
        if self.cells.typed is not None:
            letter: str = self.cells.typed.dtype.kind
        elif self.cells.text is not None or self.texts or not self.objects:
            return None
        else:
            fitting = (key for key, types in _TYPES.items() if all(isinstance(each, types) for each in self.objects))
            letter = next(fitting, "")
        if letter == "M":
            return Column(self.name, Kind.DATE)
        return Column(self.name, Kind.NUMBER, unit={"b": TRUTH_VALUE, "m": SECONDS}.get(letter, "")) if letter else None

    @cached_property
    def quick_decimals(self) -> str | None:
        """If a short cut for numbers applies, the decimal marks that fit, with the one that they hold first."""
        for mark in ".,":
            if (numbers := self.cells.bare_numbers(mark)) is not None:
                return mark + other_mark(mark) if could_group_thousands(mark, numbers) else mark
        return None if self._like_head is None else self._like_head.decimal

    @cached_property
    def _like_head(self) -> Column | None:
        """The way that a long column's first numbers are written, if they leave no doubt and all the others follow."""
        if not self.cells.is_long or self.cells.text is None:
            return None
        head = Survey(self.cells.head())
        column = head.as_number("") if len(head.decimals) == 1 else None
        return column if column and self.cells.amounts(column.decimal, column.unit) is not None else None

    @cached_property
    def decimals(self) -> str:
        """The decimal marks under which every cell is a number: none, one, or both (as for 12 and for 1,234)."""
        if self.cells.typed is not None or self.cells.is_categorical or self.cells.iso_moments is not None:
            return ""
        if self.quick_decimals:
            return self.quick_decimals
        if self._starts_with_words() or not self.texts:
            return ""
        return "".join(mark for mark in ".," if None not in map(partial(self._unit, mark), self.texts))

    def _starts_with_words(self) -> bool:
        if not self.cells.is_long or self.cells.text is None:
            return False
        head = Survey(self.cells.head())
        return bool(head.texts) and not head.decimals

    def _unit(self, decimal: str, text: str) -> str | None:
        """The sign beside the number in `text`, or None if that is no number."""
        units = self._units_by_mark[decimal]
        if text not in units:
            written = parse_number(text, decimal)
            units[text] = None if written is None else written.unit
        return units[text]

    def as_number(self, habit: str, stray_share: float = 0.0) -> Column | None:
        """The way of writing numbers that fits the most cells, if no more than `stray_share` of them are left over.

        Where both decimal marks fit, it is a point, unless the table's `habit` is the comma alone.
        """
        marks = self.decimals if len(self.decimals) == 1 else ",." if habit == "," else ".,"
        if self.quick_decimals:
            is_bare = self.cells.bare_numbers(self.quick_decimals[0]) is not None
            return Column(self.name, Kind.NUMBER, marks[0]) if is_bare else self._like_head
        if self.texts and all(spell(value).casefold() in TRUTH_VALUES for value in (*self.texts, *self.objects)):
            return Column(self.name, Kind.NUMBER, unit=TRUTH_VALUE)
        if not self.texts or not all(isinstance(value, _TYPES["f"]) for value in self.objects):
            return None
        readings = filter(None, (self._numbers_with(mark, stray_share) for mark in marks[: 1 if self.decimals else 2]))
        return min(readings, key=lambda column: self.count(column.strays), default=None)

    def _numbers_with(self, decimal: str, stray_share: float) -> Column | None:
        if not self.decimals and self.misfits(lambda text: self._unit(decimal, text) is not None, stray_share) is None:
            return None
        found = self._units_by_mark[decimal]  # by now it holds every text
        units: dict[str, int] = {}
        for text, unit in found.items():
            if unit:
                units[unit] = units.get(unit, 0) + self.counts[text]
        unit = max(sorted(units), key=units.__getitem__, default="")
        strays = self.misfits(lambda text: found[text] in ("", unit), stray_share)
        return None if strays is None else Column(self.name, Kind.NUMBER, decimal, unit, strays=tuple(strays))

    def as_category(self) -> Column:
        """Spellings that differ by letter case are one level, spelled the commonest way, unless a type lists them."""
        if self.cells.is_categorical:
            levels = sorted(sorted(self.spellings), key=fold)
        else:
            rarest_first = sorted(sorted(self.spellings, reverse=True), key=self.spellings.__getitem__)
            commonest = {fold(spelling): spelling for spelling in rarest_first}
            levels = [commonest[key] for key in sorted(commonest)]
        if all(map(PLAIN_NUMBER.fullmatch, levels)):
            levels.sort(key=float)
        return Column(self.name, Kind.CATEGORY, levels=tuple(levels))
