"""Profiling a table, or a table's file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from briskit._engines.columns.numbers import in_parallel
from briskit._errors import InputError
from briskit._runtime import report_progress, serial_blas
from briskit._table import Kind, settle_columns
from briskit._table.features import numbers_rows
from briskit._table.readings import Reading, read_columns, sample_rows
from briskit._table.tables import dense_table
from briskit.workflows.profiling._columns import profile_column
from briskit.workflows.profiling._duplicates import count_duplicates
from briskit.workflows.profiling._findings import list_findings
from briskit.workflows.profiling._leaks import judge_target
from briskit.workflows.profiling._pca import judge_pca
from briskit.workflows.profiling._repeats import find_repeats
from briskit.workflows.profiling.results import ColumnProfile, TableProfile
from briskit.workflows.source import Source

_MOST_ROWS_COMPARED, _FEWEST_ROWS_COMPARED = 20_000, 2000
_CELLS_COMPARED = 1 << 22


def profile_table(
    table: Any, target: str | None = None, *, kinds: Mapping[str, str] | None = None, date_format: str | None = None
) -> TableProfile:
    """Describe each column of a table, and find what would spoil a model of it.

    Counts, quantiles, duplicates, KMO and Bartlett's test are exact. Columns are compared with each other, and with
    the target, on a fixed sample of about 20,000 rows.

    Parameters
    ----------
    table : frame or 2-D array
        Cells may be raw text, and may have gaps.
    target : str, optional
        The column to be predicted. Every other is then scored by how well it predicts that one alone.
    kinds : dict, optional
        From a column's name to "number", "category", "date", "text" or "identifier". Overrules the guess.
    date_format : str, optional
        In strftime's codes, for dates that do not show whether the day or the month comes first.

    Returns
    -------
    TableProfile
        Plain data: `columns`, `duplicate_rows`, `repeats`, `target`, `pca`, and `findings` in sentences.

    Examples
    --------
    >>> import polars as pl
    >>> metres = [1.5 + step / 100 for step in range(40)]
    >>> profile = profile_table(pl.DataFrame({"metres": metres, "feet": [each / 0.3048 for each in metres]}))
    >>> profile.columns[0].spread.min, profile.findings[0].text
    (1.5, "'feet' repeats 'metres': their rank correlation is 1.00.")
    """
    cells = dense_table(table, "profile_table")
    if 0 in cells.shape:
        raise InputError(f"There is nothing to profile in a table of shape {cells.shape}.")
    if target is not None:
        target = cells.names[cells.find([str(target)])[0]]
    doubts: dict[str, str] = {}
    readings = read_columns(cells, settle_columns(cells, kinds=kinds, date_format=date_format, doubts=doubts))
    if target in doubts:
        raise InputError(doubts[target])
    with serial_blas():
        readings = _without_empty_rows(readings)
        numbering = [
            each.name
            for each in readings
            if each.name not in (target, *(kinds or ())) and numbers_rows(each.column, each.values, cells.shape[0])
        ]
        profile = _profile(readings, target, numbering, n_empty=cells.shape[0] - len(readings[0].values))
    return replace(profile, findings=tuple(list_findings(profile, doubts, numbering)))


def profile_file(
    source: Source, target: str | None = None, *, kinds: Mapping[str, str] | None = None, date_format: str | None = None
) -> TableProfile:
    report_progress("Reading the table", 0, 0)
    table = source.read()
    if target is not None:
        target = source.find_column(target, table.columns, "to predict")
    report_progress("Profiling", 0, 0)
    return profile_table(table, target, kinds=source.find_kinds(kinds, table.columns), date_format=date_format)


def _without_empty_rows(readings: list[Reading]) -> list[Reading]:
    """As `read_table` has it, the empty rows of a single column are its gaps."""
    empty = np.flatnonzero(np.isnan(readings[0].values))
    for reading in readings[1:]:
        empty = empty[np.isnan(reading.values[empty])]
    if len(readings) == 1 or len(empty) in (0, len(readings[0].values)):
        return readings
    kept = np.delete(np.arange(len(readings[0].values)), empty)
    return [reading.take(kept) for reading in readings]


def _profile(readings: list[Reading], target: str | None, numbering: Sequence[str], n_empty: int) -> TableProfile:
    n_rows = len(readings[0].values)
    columns = in_parallel(profile_column, readings, n_rows * len(readings))
    profiles: dict[str, ColumnProfile] = {column.name: column for column in columns}

    def duplicates_in(chosen: list[Reading]) -> int:
        return count_duplicates(
            chosen, [profiles[each.name].distinct + bool(profiles[each.name].gaps) for each in chosen]
        )

    content = [each for each in readings if each.kind is not Kind.IDENTIFIER and each.name not in numbering]
    n_duplicates = duplicates_in(readings)
    n_alike = duplicates_in(content) if 0 < len(content) < len(readings) else n_duplicates

    most_rows = int(np.clip(_CELLS_COMPARED // len(readings), _FEWEST_ROWS_COMPARED, _MOST_ROWS_COMPARED))
    rows = sample_rows(n_rows, most_rows)
    inputs = [each for each in content if each.name != target and profiles[each.name].distinct > 1]
    about_target = None
    if target is not None:
        others = [each for each in readings if each.name != target]
        about_target = judge_target(readings[list(profiles).index(target)], profiles[target], others, most_rows)
    return TableProfile(
        rows=n_rows,
        empty_rows=n_empty,
        duplicate_rows=n_duplicates,
        duplicate_rows_apart_from_identifiers=n_alike,
        columns=tuple(columns),
        repeats=find_repeats(inputs, rows),
        rows_compared=len(rows),
        target=about_target,
        pca=judge_pca(inputs, [profiles[each.name] for each in inputs], n_rows),
    )
