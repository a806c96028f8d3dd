"""A table's profile, laid out for reading."""

from collections.abc import Sequence
from itertools import accumulate

from rich.console import Console

from briskit._table import Kind
from briskit._table.wording import amount, counted, percent, shortened, some
from briskit.cli.layout import print_heading, print_items, print_line, print_table
from briskit.workflows.profiling._pca import VARIANCE_KEPT
from briskit.workflows.profiling.results import (
    METRIC_TITLES,
    ColumnProfile,
    Level,
    PcaSuitability,
    TableProfile,
    TargetProfile,
)

_MOST_COLUMNS = 60
_MOST_FINDINGS = 30
_MOST_PREDICTORS = 5


def show_profile(console: Console, profile: TableProfile) -> None:
    duplicates = counted(profile.duplicate_rows, "duplicate row") if profile.duplicate_rows else "no duplicate rows"
    print_line(
        console, f"{counted(profile.rows, 'row')}, {counted(len(profile.columns), 'column')}, {duplicates}", "bold"
    )
    numbers = [column for column in profile.columns if column.kind == Kind.NUMBER and column.spread]
    names = {column.name for column in numbers}
    _numbers(console, numbers, profile.rows)
    _others(console, [column for column in profile.columns if column.name not in names], profile.rows)
    if profile.target:
        _target(console, profile.target, profile.columns, profile.rows)
    _pca(console, profile.pca)

    print_heading(console, "Worth a look" if profile.findings else "Nothing else stands out.")
    print_items(console, [finding.text for finding in profile.findings[:_MOST_FINDINGS]])
    _rest(console, len(profile.findings) - _MOST_FINDINGS)
    if profile.rows_compared < profile.rows:
        console.print()
        print_line(console, f"Columns were compared on a sample of {profile.rows_compared:,} rows. All else is exact.")


def _numbers(console: Console, columns: Sequence[ColumnProfile], n_rows: int) -> None:
    if not columns:
        return
    rows = []
    for column in columns[:_MOST_COLUMNS]:
        spread = column.spread
        assert spread is not None
        values = [
            amount(each, unit=column.unit, spread=spread.std)
            for each in (spread.min, spread.median, spread.max, spread.mean)
        ]
        outliers = "-" if column.outliers is None else f"{column.outliers.below + column.outliers.above:,}"
        rows.append((column.name, *_counts(column, n_rows), *values, amount(spread.std, unit=column.unit), outliers))
    print_heading(console, "Numbers")
    print_table(
        console,
        ("column", "gaps", "distinct", "min", "median", "max", "mean", "std", "outliers"),
        rows,
        numeric_at=range(1, 9),
    )
    _rest(console, len(columns) - _MOST_COLUMNS)


def _others(console: Console, columns: Sequence[ColumnProfile], n_rows: int) -> None:
    if not columns:
        return
    rows = [
        (column.name, _kind(column), *_counts(column, n_rows), _content(column, n_rows))
        for column in columns[:_MOST_COLUMNS]
    ]
    print_heading(console, "Categories, dates and text")
    print_table(console, ("column", "kind", "gaps", "distinct", "values"), rows, numeric_at=(2, 3))
    _rest(console, len(columns) - _MOST_COLUMNS)


def _kind(column: ColumnProfile) -> str:
    return (
        "empty"
        if not column.distinct
        else "true/false"
        if column.kind == Kind.NUMBER and column.commonest
        else column.kind
    )


def _counts(column: ColumnProfile, n_rows: int) -> tuple[str, str]:
    return f"{column.gaps:,} ({percent(column.gaps / n_rows)})" if column.gaps else "0", f"{column.distinct:,}"


def _content(column: ColumnProfile, n_rows: int) -> str:
    if (spread := column.spread) is None:
        return _levels(column.commonest, n_rows, 3, column.distinct)
    if column.kind == Kind.TEXT:
        return f"{spread.min:,.0f} to {spread.max:,.0f} characters"
    return " to ".join(amount(each, Kind.DATE, spread=spread.std) for each in (spread.min, spread.max))


def _levels(levels: Sequence[Level], n_rows: int, most: int, n_levels: int) -> str:
    shown = [f"{shortened(level.value)} {percent(level.rows / n_rows)}" for level in levels[:most]]
    return ", ".join(shown + ["..."] * (0 < len(shown) < n_levels))


def _target(console: Console, target: TargetProfile, columns: Sequence[ColumnProfile], n_rows: int) -> None:
    about = _levels(target.classes, n_rows, 5, len(target.classes)) if target.classes else "a quantity"
    print_heading(console, f"Target {target.name}: {about}")
    shown = [each for place, each in enumerate(target.predictors) if place < _MOST_PREDICTORS or each.leak]
    titles = {each.name: each.name + " (its length)" * (each.kind == Kind.TEXT) for each in columns}
    rows = [(titles[each.column], f"{each.score:.3f}", f"{each.leak} leak" if each.leak else "") for each in shown]
    if rows:
        header = ("best columns, each alone", METRIC_TITLES[target.metric], "")
        print_table(console, header, rows[:_MOST_COLUMNS], numeric_at=(1,))


def _pca(console: Console, pca: PcaSuitability) -> None:
    print_heading(console, f"Does PCA suit it? {pca.verdict}")
    lines = []
    if pca.kmo is not None and pca.bartlett_pvalue is not None:
        pvalue = "p < 0.001" if pca.bartlett_pvalue < 0.001 else f"p = {pca.bartlett_pvalue:.3f}"
        n_needed = 1 + sum(share < VARIANCE_KEPT for share in accumulate(pca.variance_shares))
        lines += [
            f"{len(pca.columns):,} columns on {pca.rows:,} complete rows: KMO {pca.kmo:.2f}; Bartlett's test {pvalue}.",
            f"To keep {VARIANCE_KEPT:.0%} of their variance takes {counted(n_needed, 'component')}.",
        ]
    if pca.left_out:
        lines.append(f"Left out: {some([f'{name} ({why})' for name, why in pca.left_out.items()], 5)}.")
    print_items(console, lines, bullet="")


def _rest(console: Console, count: int) -> None:
    if count > 0:
        print_line(console, f"  and {count:,} more, which --json lists")
