"""Deciding from a training table what each column holds and how it is written."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np

from briskit._errors import InputError, nearest_names
from briskit._table.cells import Cells
from briskit._table.column import Column, Kind
from briskit._table.dates import DAY_FIRST, MONTH_FIRST, parse_date
from briskit._table.numbers import SECONDS, TRUTH_VALUE, TRUTH_VALUES, parse_number
from briskit._table.tables import as_table
from briskit._table.values import NUMBER_GAPS, TEXT_GAPS, fold, is_gap, quote, spell

_STRAY_SHARE = 0.1  # with no more than this share of misfits, a column is numbers or dates with faults in it
_FEW_LEVELS = 20  # a column with no more distinct values is a category, however short the table
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")  # as a number it would lose its leading zeros or its last digits
_ABBREVIATION = re.compile(r"[A-Z]{2,5}")
_VERSION = re.compile(r"\d\d?\.\d\d?\.\d\d")
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|id[\W_].*|(?:passenger|customer|user|order|patient|row|record)id"
    r"|row[\W_]?(?:names?|num|number)|index|unnamed: 0|column_1|__index_level_0__|)|.*[a-z]I[dD]"
)
_WORD = re.compile(
    r"[\u0e00-\u0eff]{1,4}|[\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+"
)  # unspaced scripts too


def settle_columns(
    frame: Any, *, kinds: Mapping[str, Kind | str] | None = None, date_format: str | None = None
) -> tuple[Column, ...]:
    """Each column's kind and way of writing, for a frame of any library, raw text or typed.

    `kinds` overrules the guess for the columns that it names. Raises InputError where a guess could be silently wrong.
    """
    table = as_table(frame)
    table.refuse_repeated_names(table.names)
    stated = _stated_kinds(kinds or {}, table.names)
    if date_format is not None:
        _check_date_format(date_format)
    surveys = [_Survey(table.cells(position)) for position in range(table.shape[1])]
    habit = _decimal_habit(survey for survey in surveys if stated.get(survey.name, Kind.NUMBER) is Kind.NUMBER)
    return tuple(
        _as_stated(survey, stated[survey.name], habit, date_format)
        if survey.name in stated
        else _guess(survey, habit, date_format)
        for survey in surveys
    )


def settle_for_learner(columns: Sequence[Cells]) -> list[Column]:
    """For an estimator that uses every column: numbers, typed dates, and categories for all the rest."""
    surveys = [_Survey(cells) for cells in columns]
    habit = _decimal_habit(surveys)
    return [survey.by_type() or survey.as_number(habit) or survey.as_category() for survey in surveys]


def settle_number(cells: Cells) -> Column:
    """The way that a column is written, given that it holds numbers."""
    return _as_stated(_Survey(cells), Kind.NUMBER, None, None)


def is_identifier_name(name: str) -> bool:
    """True for names such as id, user_id and PassengerId, and those that readers give to an unnamed first column."""
    return _IDENTIFIER_NAME.fullmatch(name) is not None


class _Survey:
    """What is seen in one column. Each fact is worked out when first asked for."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.name = cells.name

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

    @cached_property
    def objects(self) -> list[Any]:
        return [value for value in self.counts if not isinstance(value, str)]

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
        if "NA" in spellings and 2 * sum(bool(_ABBREVIATION.fullmatch(other)) for other in found) >= len(found):
            found["NA"] = spellings["NA"]  # among other codes it is Namibia or North America
        return found

    def misfits(self, fits: Callable[[str], Any], share: float = 0.0) -> list[str] | None:
        """The texts that do not fit, or None as soon as they make up more than `share` of the filled cells."""
        allowance = share * self.n_filled
        misfits = []
        for text in self.texts:
            if not fits(text):
                misfits.append(text)
                allowance -= self.counts[text]
                if allowance < 0:
                    return None
        return misfits

    @cached_property
    def n_filled(self) -> int:
        return sum(self.counts[value] for value in (*self.texts, *self.objects))

    def first_row(self, texts: Iterable[str]) -> tuple[int, str]:
        values, codes = self.cells.distinct
        wanted = set(texts)
        row = int(np.array([spell(value) in wanted for value in values])[codes].argmax())
        return row, spell(values[codes[row]])

    def by_type(self) -> Column | None:
        """The column, if the type of the array or of all its objects leaves nothing to guess."""
        if self.cells.is_categorical:
            return self.as_category()
        if self.cells.typed is not None:
            letter = self.cells.typed.dtype.kind
        elif self.plain or self.texts or not self.objects:
            return None
        else:
            fitting = (key for key, types in _TYPES.items() if all(isinstance(each, types) for each in self.objects))
            letter = next(fitting, "O")
        if letter == "O":
            return None
        if letter == "M":
            return Column(self.name, Kind.DATE)
        return Column(self.name, Kind.NUMBER, unit={"b": TRUTH_VALUE, "m": SECONDS}.get(letter, ""))

    @cached_property
    def plain(self) -> tuple[str, np.ndarray] | None:
        """The decimal mark and the values, if the short cut for bare numbers applies."""
        for decimal in ".,":
            numbers = self.cells.plain_numbers(decimal)
            if numbers is not None and not np.isnan(numbers).all():
                return decimal, numbers
        return None

    @cached_property
    def decimals(self) -> str:
        """The decimal marks under which every cell is a number: none, one, or both (as for 12 and for 1,234)."""
        if self.cells.typed is not None or self.cells.is_categorical:
            return ""
        if self.plain:
            decimal, _ = self.plain
            # Both marks fit unless some cell could not be a whole number with grouped thousands.
            either = rf"^(?:[^{decimal}]*|-?[1-9][0-9]{{0,2}}[{decimal}][0-9]{{3}}|\W*|[nN].*)$"
            return ".," if self.cells.source.str.contains(either).all() else decimal
        if not self.texts or not all(isinstance(value, _TYPES["f"]) for value in self.objects):
            return ""
        return "".join(mark for mark in ".," if all(parse_number(text, mark) for text in self.texts))

    def decimal(self, habit: str | None) -> str:
        return self.decimals if len(self.decimals) == 1 else habit or "."

    def as_number(self, habit: str | None) -> Column | None:
        """The column, if its text is all numbers in one unit, or all true and false."""
        decimal = self.decimal(habit)
        if self.plain:
            has_mark = self.cells.source.str.contains(",", literal=True).any() if decimal == "," else False
            return Column(self.name, Kind.NUMBER, decimal if has_mark or habit == "," else ".")
        if self.texts and all(spell(value).casefold() in TRUTH_VALUES for value in (*self.texts, *self.objects)):
            return Column(self.name, Kind.NUMBER, unit=TRUTH_VALUE)
        if not self.decimals or any(map(_CODE.fullmatch, self.texts)):
            return None
        units = self.units(decimal)
        return Column(self.name, Kind.NUMBER, decimal, *units) if len(units) <= 1 else None

    def units(self, decimal: str) -> list[str]:
        """The currencies and percent signs in use, the most frequent first."""
        counts: dict[str, int] = {}
        for text in self.texts:
            if (written := parse_number(text, decimal)) and written.unit:
                counts[written.unit] = counts.get(written.unit, 0) + self.counts[text]
        return sorted(counts, key=lambda unit: (-counts[unit], unit))

    def as_category(self) -> Column:
        """Spellings that differ by letter case are one level, spelled the commonest way, unless a type lists them."""
        if self.cells.is_categorical:
            levels = list(self.spellings)
        else:
            rarest_first = sorted(sorted(self.spellings, reverse=True), key=self.spellings.__getitem__)
            levels = list({fold(spelling): spelling for spelling in rarest_first}.values())
        levels.sort()
        levels.sort(key=float if all(map(_SORTS_AS_NUMBER.fullmatch, levels)) else fold)
        return Column(self.name, Kind.CATEGORY, levels=tuple(levels))


_SORTS_AS_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_TYPES: dict[str, tuple[type, ...]] = {
    "b": (bool, np.bool_),
    "m": (timedelta, time, np.timedelta64),
    "M": (date, np.datetime64),
    "f": (Number, np.bool_),
}


def _stated_kinds(kinds: Mapping[str, Kind | str], names: list[str]) -> dict[str, Kind]:
    stated = {}
    for name, kind in kinds.items():
        if str(name) not in names:
            near = nearest_names(str(name), names)
            advice = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise InputError(f"A kind is given for {name!r}, but the table has no such column.{advice}")
        try:
            stated[str(name)] = Kind(str(kind).strip().lower())
        except ValueError:
            raise InputError(f"{kind!r}, given for {name!r}, is not a kind. The kinds are {', '.join(Kind)}.") from None
    return stated


def _check_date_format(date_format: str) -> None:
    try:
        understood = datetime.strptime(datetime.now().astimezone().strftime(date_format), date_format)
    except (ValueError, re.error):
        understood = None
    if understood is None or "%" not in date_format:
        raise InputError(f"{date_format!r} is not a date format. Write it with strftime's codes, such as %d/%m/%Y.")


def _decimal_habit(surveys: Iterable[_Survey]) -> str | None:
    """The decimal mark that the table's unambiguous columns use; a point if they disagree."""
    marks = {survey.decimals for survey in surveys}
    return "." if "." in marks else "," if "," in marks else None


def _as_stated(survey: _Survey, kind: Kind, habit: str | None, date_format: str | None) -> Column:
    if kind is Kind.CATEGORY:
        return survey.as_category()
    if kind in (Kind.TEXT, Kind.IDENTIFIER):
        return Column(survey.name, kind)
    typed = survey.by_type()
    if typed and typed.kind is kind:
        return typed
    if kind is Kind.DATE:
        return _as_date(survey, date_format, share=1.0) or Column(survey.name, kind, date_format=date_format)
    return survey.as_number(habit) or _nearest_number(survey, habit, share=1.0)[0]


def _guess(survey: _Survey, habit: str | None, date_format: str | None) -> Column:
    column = survey.by_type()
    if column is None and date_format is not None and not survey.decimals:
        column = _as_date(survey, date_format, _STRAY_SHARE)
    if column is None and (column := survey.as_number(habit)) and habit is None:
        _refuse_ambiguous_commas(survey, column)
    if column is not None:
        is_row_label = column.kind is Kind.NUMBER and not column.unit and _numbers_identify_rows(survey)
        return Column(survey.name, Kind.IDENTIFIER) if is_row_label else column
    if date_format is None and (column := _as_date(survey, None, _STRAY_SHARE)):
        return column
    _refuse_numbers_with_strays(survey, habit)
    kind = _kind_of_text(survey)
    return survey.as_category() if kind is Kind.CATEGORY else Column(survey.name, kind)


def _numbers_identify_rows(survey: _Survey) -> bool:
    """Distinct whole numbers may well be years or prices, so the name has to say so too."""
    if not is_identifier_name(survey.name):
        return False
    if survey.cells.typed is not None and survey.cells.typed.dtype.kind == "f":
        return False
    return all(spelling.removesuffix(".0").isdigit() for spelling in survey.spellings) and _is_near_unique(survey)


def _is_near_unique(survey: _Survey) -> bool:
    return len(survey.spellings) >= max(2, 0.9 * sum(survey.spellings.values()))


def _kind_of_text(survey: _Survey) -> Kind:
    spellings = survey.spellings
    if _is_near_unique(survey) and is_identifier_name(survey.name):
        return Kind.IDENTIFIER
    n_cells = sum(spellings.values())
    if 2 * len(spellings) <= n_cells and len(spellings) <= 1000 or not spellings:
        return Kind.CATEGORY
    sample = sorted(spellings)[:: len(spellings) // 1000 + 1]
    words = sum(len(_WORD.findall(spelling)) for spelling in sample) / len(sample)
    many = len(spellings) > _FEW_LEVELS
    if words >= 6 or (words >= 3 and many and 2 * len(spellings) > n_cells):
        return Kind.TEXT
    return Kind.IDENTIFIER if many and _is_near_unique(survey) else Kind.CATEGORY


def _nearest_number(survey: _Survey, habit: str | None, share: float) -> tuple[Column, list[str] | None]:
    """The way of writing numbers that fits the most cells, and the texts that it leaves over, if within `share`."""

    def attempt(decimal: str) -> tuple[Column, list[str] | None]:
        column = Column(survey.name, Kind.NUMBER, decimal)
        if survey.misfits(lambda text: parse_number(text, decimal), share) is None:
            return column, None
        units = ["", *survey.units(decimal)[:1]]
        strays = survey.misfits(lambda text: (found := parse_number(text, decimal)) and found.unit in units, share)
        return Column(survey.name, Kind.NUMBER, decimal, units[-1]), strays

    attempts = map(attempt, ",." if habit == "," else ".,")
    return min(attempts, key=lambda each: np.inf if each[1] is None else len(each[1]))


def _refuse_numbers_with_strays(survey: _Survey, habit: str | None) -> None:
    """Measurements with a typing error among them must not turn into a category unnoticed."""
    column, strays = _nearest_number(survey, habit, _STRAY_SHARE)
    if not strays or is_identifier_name(survey.name):
        return
    numbers = set(survey.texts).difference(strays)
    are_codes = any(map(_CODE.fullmatch, numbers)) or (
        all(map(str.isdigit, numbers)) and len({len(text) for text in numbers}) == 1 and len(min(numbers)) >= 5
    )
    if not are_codes and len(numbers) + len(survey.objects) > min(_FEW_LEVELS, survey.n_filled / 2):
        raise _stray_error(survey, column, strays)


def _stray_error(survey: _Survey, column: Column, strays: list[str]) -> InputError:
    row, text = survey.first_row(strays)
    return InputError(
        f"Row {row + 1} of column {survey.name!r} holds {quote(text)}, unlike the rest ({column.describe()}). "
        "Correct or empty such cells, or state the column's kind as category."
    )


def _refuse_ambiguous_commas(survey: _Survey, column: Column) -> None:
    if len(survey.decimals) < 2 or column.unit or (survey.plain and survey.plain[0] == "."):
        return
    if all(text.count(",") == 1 for text in survey.texts):
        row, text = survey.first_row(survey.texts)
        raise InputError(
            f"Row {row + 1} of column {survey.name!r} holds {quote(text)}, and nothing in the table shows whether its "
            "comma groups thousands or marks decimals. For thousands, state the column's kind as number; "
            "for decimals, write the column with points."
        )


def _as_date(survey: _Survey, date_format: str | None, share: float) -> Column | None:
    """The column, if its text is dates. Raises if a few cells are not, or if day and month cannot be told apart."""
    if not survey.texts or (
        date_format is None
        and share < 1
        and all(map(_VERSION.fullmatch, survey.texts))
        and not all(len(text) == 8 for text in survey.texts)
    ):
        return None
    formats = [date_format] if date_format else [DAY_FIRST, MONTH_FIRST]
    strays = survey.misfits(lambda text: any(parse_date(text, each) for each in formats), share)
    if strays is None or len(strays) == len(survey.texts):
        return None
    if strays:
        raise _stray_error(survey, Column(survey.name, Kind.DATE, date_format=date_format), strays)
    return Column(survey.name, Kind.DATE, date_format=date_format or _order_of_day_and_month(survey))


def _order_of_day_and_month(survey: _Survey) -> str | None:
    only: dict[str, list[str]] = {DAY_FIRST: [], MONTH_FIRST: []}
    either = []
    for text in survey.texts:
        day_first, month_first = parse_date(text, DAY_FIRST), parse_date(text, MONTH_FIRST)
        if day_first is None or month_first is None:
            only[MONTH_FIRST if day_first is None else DAY_FIRST].append(text)
        elif day_first != month_first or parse_date(text, None) is None:
            either.append(text)
    proven = [order for order, texts in only.items() if texts]
    if len(proven) == 2:
        (row, text), (other_row, other) = map(survey.first_row, only.values())
        raise InputError(
            f"Column {survey.name!r} has the day first in row {row + 1} ({quote(text)}) but the month first in row "
            f"{other_row + 1} ({quote(other)}). Write all its dates one way."
        )
    if proven or not either:
        return proven[0] if proven else None
    if all(map(_DOTTED_DATE.match, either)):
        return DAY_FIRST  # no country puts the month first between dots
    row, text = survey.first_row(either)
    raise InputError(
        f"Row {row + 1} of column {survey.name!r} holds {quote(text)}, and no date in the column shows whether the day "
        f"or the month comes first. Give the date format (date_format, --date-format): {DAY_FIRST} or {MONTH_FIRST}."
    )
