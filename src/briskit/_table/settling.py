"""Deciding from a training table what each column holds and how it is written."""

import re
import warnings
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from numbers import Real
from typing import Any

import numpy as np

from briskit._errors import InputError, nearest_names
from briskit._table.cells import Cells, PolarsCells
from briskit._table.column import Column, Kind
from briskit._table.dates import DAY_FIRST, MONTH_FIRST, parse_date, without_time
from briskit._table.survey import Survey
from briskit._table.tables import as_table
from briskit._table.values import quote, spell

# Misfits among numbers or dates. Up to the first share they are damaged cells, read as gaps and reported. Up to the
# second they are too many to give up unasked, and too few to call the column text: the user decides.
_DAMAGED_SHARE = 0.005
_DOUBTFUL_SHARE = 0.1
_FEW_LEVELS = 20
_NEAR_UNIQUE = 0.9  # of the filled cells differ
_SAMPLE = 2000
_GIVE_FORMAT = "Give the date format (date_format, --date-format): {formats}."
_USE_ISO = "Write the dates like 2024-01-31."

_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uuid|guid)|id[\W_].*|(?:passenger|customer|user|order|patient|row|record)id"
    r"|row[\W_]?(?:names?|num|number)|index|unnamed: 0|column_1|__index_level_0__|)|.*[a-z]I[dD]"
)
# In scripts without spaces, a word is taken to be four Thai or Lao letters, or two Chinese or Japanese ones.
_WORD = re.compile(r"[\u0e00-\u0eff]{1,4}|[\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+")
_END_OF_SCALE = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|-\d+|[a-zA-Z]|or more|or less)")
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}")
_YEAR_FIRST_OR_LAST = re.compile(r"\d\d-\d\d-(?:[0-2]\d|3[01])\b")


def settle_columns(
    frame: Any,
    *,
    kinds: Mapping[str, Kind | str] | None = None,
    date_format: str | None = None,
    doubts: dict[str, str] | None = None,
) -> tuple[Column, ...]:
    """Each column's kind and way of writing, for a frame of any library, raw text or typed.

    `kinds` overrules the guess for the columns that it names. Raises InputError where a guess could be silently wrong.
    Given `doubts`, the message goes there by name instead, and the column is numbers with misfits, or a category.
    """
    table = as_table(frame)
    table.refuse_repeated_names(table.names)
    stated = _stated_kinds(kinds or {}, table.names)
    if date_format is not None:
        _check_date_format(date_format)
    surveys = [Survey(table.cells(position)) for position in range(table.shape[1])]
    habit = _decimal_habit(survey for survey in surveys if stated.get(survey.name, Kind.NUMBER) is Kind.NUMBER)

    def settle(survey: Survey) -> Column:
        if survey.name in stated:
            return _as_stated(survey, stated[survey.name], habit, date_format)
        try:
            return _guess(survey, habit, date_format)
        except InputError as error:
            if doubts is None:
                raise
            doubts[survey.name] = str(error)
            numbers = _as_quantity(survey, habit, _DOUBTFUL_SHARE)
            return numbers if numbers and numbers.strays else survey.as_category()

    return tuple(map(settle, surveys))


def settle_for_learner(columns: Sequence[Cells], categories: Container[int] = ()) -> list[Column]:
    """For an estimator that uses every column: numbers, typed dates, and categories for all the rest.

    The columns at the positions in `categories` are categories whatever they hold.
    """
    surveys = [Survey(cells) for cells in columns]
    habit = _decimal_habit(surveys)
    settled = [
        _as_codes(survey)
        if position in categories
        else survey.by_type() or _as_quantity(survey, habit, _DAMAGED_SHARE) or survey.as_category()
        for position, survey in enumerate(surveys)
    ]
    warn_of_strays(settled)
    return settled


def _as_codes(survey: Survey) -> Column:
    """A category whose negative numbers are no levels, and so are read as gaps, unless its type lists them."""
    column = survey.as_category()
    if survey.cells.is_categorical:
        return column
    negative = {spell(value) for value in survey.objects if isinstance(value, Real) and value < 0}
    return replace(column, levels=tuple(level for level in column.levels if level not in negative))


def settle_number(cells: Cells) -> Column:
    """The way that a column is written, given that every cell should hold a number."""
    return replace(_as_stated(Survey(cells), Kind.NUMBER, "", None), strays=())


def as_respelled(columns: Sequence[Column], cells: Sequence[Cells]) -> list[Column]:
    """Saved columns, fitted to a new table that shows another decimal mark, or another order of day and month."""
    surveys = list(map(Survey, cells))
    habit = _decimal_habit(each for each, column in zip(surveys, columns, strict=True) if column.kind is Kind.NUMBER)

    def respelled(column: Column, survey: Survey) -> Column:
        if column.kind is Kind.NUMBER and len(habit) == 1:
            return replace(column, decimal=habit)
        if column.kind is Kind.DATE and survey.cells.typed is None:
            texts = survey.texts_besides(column.strays)
            orders = [order for order in (column.date_format, DAY_FIRST, MONTH_FIRST) if _all_dates(texts, order)]
            if orders and column.date_format not in orders:
                return replace(column, date_format=_order_of_day_and_month(survey, texts, _USE_ISO))
        return column

    return list(map(respelled, columns, surveys))


def with_new_strays(column: Column, cells: Cells) -> Column:
    """A saved column, which also reads as gaps the texts in `cells` that do not fit it, if they are one or a few."""
    if column.kind not in (Kind.NUMBER, Kind.DATE) or cells.typed is not None:
        return column

    def fits(text: str) -> bool:
        try:
            column.encode(text)
        except (ValueError, OverflowError):
            return False
        return True

    survey = Survey(cells)
    strays = [text for text in survey.texts if not fits(text)]
    are_few = survey.count(strays) <= max(1, _DOUBTFUL_SHARE * len(cells))
    return replace(column, strays=(*strays, *column.strays)) if are_few else column


def _all_dates(texts: Iterable[str], date_format: str | None) -> bool:
    return all(parse_date(text, date_format) for text in texts)


def warn_of_strays(columns: Iterable[Column]) -> None:
    if found := [f"{column.name!r} ({column.describe()})" for column in columns if column.strays]:
        warnings.warn(f"Some cells do not fit their column: {'; '.join(found)}.", stacklevel=3)


def is_identifier_name(name: str) -> bool:
    """True for names such as id, user_id and PassengerId, and those that readers give to an unnamed first column."""
    return _IDENTIFIER_NAME.fullmatch(name) is not None


def _stated_kinds(kinds: Mapping[str, Kind | str], names: list[str]) -> dict[str, Kind]:
    stated = {}
    known = set(names)
    for name, kind in kinds.items():
        if str(name) not in known:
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


def _decimal_habit(surveys: Iterable[Survey]) -> str:
    """The decimal marks that the table's unambiguous columns use: none, one, or both."""
    marks = {survey.decimals for survey in surveys}
    return "".join(mark for mark in ".," if mark in marks)


def _as_stated(survey: Survey, kind: Kind, habit: str, date_format: str | None) -> Column:
    if kind is Kind.CATEGORY:
        return survey.as_category()
    if kind in (Kind.TEXT, Kind.IDENTIFIER):
        return Column(survey.name, kind)
    if (typed := survey.by_type()) and typed.kind is kind:
        return typed
    if kind is Kind.DATE:
        column = _as_date(survey, date_format, 1.0) or Column(survey.name, kind, date_format=date_format)
    else:
        column = survey.as_number(habit, 1.0) or Column(survey.name, kind)
    # With more misfits than this the statement is mistaken, and parsing names the first of them.
    return column if _within(_DOUBTFUL_SHARE, column, survey) else replace(column, strays=())


def _within(share: float, column: Column, survey: Survey) -> bool:
    return not column.strays or survey.count(column.strays) <= share * survey.n_filled


def _guess(survey: Survey, habit: str, date_format: str | None) -> Column:
    if date_format is None and survey.cells.iso_moments is not None:
        return Column(survey.name, Kind.DATE)
    if kind := _kind_of_varied_text(survey.cells, habit, date_format):
        return Column(survey.name, kind)
    column = survey.by_type() or _guess_from_text(survey, habit, date_format)
    if column is None:
        kind = _kind_of_text(survey)
        return survey.as_category() if kind is Kind.CATEGORY else Column(survey.name, kind)
    if column.kind is Kind.NUMBER and not column.unit and _numbers_identify_rows(survey):
        return Column(survey.name, Kind.IDENTIFIER)
    if not _within(_DAMAGED_SHARE, column, survey):
        row, text = survey.first_row(column.strays)
        raise InputError(
            f"Row {row} of column {survey.name!r} holds {quote(text)}, unlike the rest "
            f"({replace(column, strays=()).describe()}). Correct such cells, or state the column's kind (kinds, "
            f"--kind): {column.kind} reads them as gaps, category keeps them."
        )
    return column


def _kind_of_varied_text(cells: Cells, habit: str, date_format: str | None) -> Kind | None:
    """A short cut for a long column of mostly different texts: a sample shows free text and identifiers."""
    if not cells.is_long or cells.text is None or Survey(cells.head()).quick_decimals:
        return None
    sample = Survey(PolarsCells(cells.name, cells.text.gather_every(len(cells) // _SAMPLE + 1)))
    with suppress(InputError):
        if (kind := _kind_of_text(sample)) is not Kind.CATEGORY and not _guess_from_text(sample, habit, date_format):
            least = 0.5 if kind is Kind.TEXT else _NEAR_UNIQUE
            return kind if cells.text.n_unique() > least * cells.text.count() else None
    return None


def _guess_from_text(survey: Survey, habit: str, date_format: str | None) -> Column | None:
    if date_format and survey.decimals and all(_is_written_as(text, date_format) for text in survey.texts):
        return Column(survey.name, Kind.DATE, date_format=date_format)  # such as 20240131
    if column := _as_quantity(survey, habit, _DOUBTFUL_SHARE):
        if len(survey.decimals) == 2 and not column.unit:
            _refuse_ambiguous_marks(survey, habit)
        return column
    if date_format is None and any(map(_VERSION.fullmatch, survey.texts)):
        return None
    return _as_date(survey, date_format, _DOUBTFUL_SHARE)


def _is_written_as(text: str, date_format: str) -> bool:
    moment = parse_date(text, date_format)
    return moment is not None and moment.strftime(date_format) == text


def _as_quantity(survey: Survey, habit: str, stray_share: float) -> Column | None:
    """The column as numbers, unless they are codes (01234, 20003-3021) or a short scale (1, 2, 3+)."""
    column = survey.as_number(habit, stray_share)
    if column is None or survey.quick_decimals:
        return column
    if survey.has_codes:
        return None
    if not column.strays:
        return column
    numbers = survey.texts_besides(column.strays)
    if is_identifier_name(survey.name) or (
        all(map(str.isdigit, numbers)) and len(set(map(len, numbers))) == 1 and len(min(numbers)) >= 5
    ):
        return None
    if len(numbers) + len(survey.objects) > min(_FEW_LEVELS, survey.n_filled / 2):
        return column
    is_scale = any(map(_END_OF_SCALE.fullmatch, column.strays))
    return column if not is_scale and _within(_DAMAGED_SHARE, column, survey) else None


def _refuse_ambiguous_marks(survey: Survey, habit: str) -> None:
    """For a column that both decimal marks fit. By custom 1.234 has decimals, and 1,234 beside 987 has thousands."""
    if habit == ".,":
        doubtful = [text for text in survey.texts if "." in text or "," in text]
    elif not habit and survey.quick_decimals != ".," and all("," in text for text in survey.texts):
        doubtful = survey.texts
    else:
        return
    if doubtful:
        row, text = survey.first_row(doubtful)
        raise InputError(
            f"Row {row} of column {survey.name!r} holds {quote(text)}, and the table does not show whether that mark "
            "groups thousands or marks decimals. If decimals follow a point, state the column's kind as number (kinds, "
            "--kind); otherwise write the column that way."
        )


def _numbers_identify_rows(survey: Survey) -> bool:
    """Distinct whole numbers may well be years or prices, so the name has to say so too."""
    if not is_identifier_name(survey.name) or survey.cells.has_float_type:
        return False
    if (numbers := _whole_numbers(survey.cells)) is not None:
        ordered = np.sort(numbers)
        n_distinct = 1 + np.count_nonzero(np.diff(ordered))
        return bool(n_distinct >= max(2, _NEAR_UNIQUE * len(ordered)) and ordered[0] >= 0)
    return all(spelling.removesuffix(".0").isdigit() for spelling in survey.spellings) and _is_near_unique(survey)


def _whole_numbers(cells: Cells) -> np.ndarray | None:
    """If every cell plainly holds one."""
    numbers = cells.typed if cells.text is None else cells.text.cast(int, strict=False).to_numpy()
    return numbers if numbers is not None and numbers.dtype.kind in "iu" else None


def _is_near_unique(survey: Survey) -> bool:
    return len(survey.spellings) >= max(2, _NEAR_UNIQUE * sum(survey.spellings.values()))


def _kind_of_text(survey: Survey) -> Kind:
    spellings = survey.spellings
    if _is_near_unique(survey) and is_identifier_name(survey.name):
        return Kind.IDENTIFIER
    mostly_distinct = 2 * len(spellings) > sum(spellings.values())
    if not mostly_distinct and len(spellings) <= 1000:
        return Kind.CATEGORY
    sample = sorted(spellings)[:: len(spellings) // 1000 + 1]
    words = sum(len(_WORD.findall(spelling)) for spelling in sample) / len(sample)
    many = len(spellings) > _FEW_LEVELS
    if words >= 6 or (words >= 3 and many and mostly_distinct):
        return Kind.TEXT
    return Kind.IDENTIFIER if many and _is_near_unique(survey) else Kind.CATEGORY


def _as_date(survey: Survey, date_format: str | None, stray_share: float) -> Column | None:
    """The column, if its text is dates. Raises if day and month cannot be told apart, or go against the format."""
    formats = list(dict.fromkeys([date_format or DAY_FIRST, DAY_FIRST, MONTH_FIRST]))
    strays = survey.misfits(lambda text: any(parse_date(text, each) for each in formats), stray_share)
    if strays is None or len(strays) == len(survey.texts):
        return None
    dates = survey.texts_besides(strays)
    if date_format and (against := [text for text in dates if not parse_date(text, date_format)]):
        row, text = survey.first_row(against)
        raise InputError(f"Row {row} of column {survey.name!r} holds {quote(text)}, which is not {date_format}.")
    date_format = date_format or _order_of_day_and_month(survey, dates, _GIVE_FORMAT)
    return Column(survey.name, Kind.DATE, date_format=date_format, strays=tuple(strays))


def _order_of_day_and_month(survey: Survey, dates: list[str], advice: str) -> str | None:
    # After a year, the month always comes first. Of the others, one text stands for each day.
    dates = list({without_time(text): text for text in reversed(dates) if not text[:4].isdigit()}.values())
    only = {
        DAY_FIRST: [text for text in dates if not parse_date(text, MONTH_FIRST)],
        MONTH_FIRST: [text for text in dates if not parse_date(text, DAY_FIRST)],
    }
    proven = [order for order, texts in only.items() if texts]
    if len(proven) == 2:
        (row, text), (other_row, other) = map(survey.first_row, only.values())
        raise InputError(
            f"Column {survey.name!r} has the day first in row {row} ({quote(text)}) but the month first in row "
            f"{other_row} ({quote(other)}). Write all its dates one way."
        )
    if proven == [DAY_FIRST] and all(map(_YEAR_FIRST_OR_LAST.match, dates)):
        raise _ambiguous_dates(survey, dates, "the day or the year", advice.format(formats="%d-%m-%y or %y-%m-%d"))
    if proven:
        return proven[0]
    either = [text for text in dates if not parse_date(text, None)]
    if not either:
        return None
    if all(map(_DOTTED_DATE.match, either)):
        return DAY_FIRST  # the custom wherever dates are written with dots
    raise _ambiguous_dates(
        survey, either, "the day or the month", advice.format(formats=f"{DAY_FIRST} or {MONTH_FIRST}")
    )


def _ambiguous_dates(survey: Survey, texts: Iterable[str], fields: str, advice: str) -> InputError:
    row, text = survey.first_row(texts)
    return InputError(
        f"Row {row} of column {survey.name!r} holds {quote(text)}, and no date in the column shows whether {fields} "
        f"comes first. {advice}"
    )
