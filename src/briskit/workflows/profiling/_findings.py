"""What in a profile deserves a look, in sentences, the gravest first."""

from collections.abc import Iterator, Mapping, Sequence

from briskit._table import Kind
from briskit._table.values import quote
from briskit._table.wording import amount, counted, percent, some
from briskit.workflows.profiling._repeats import MOST_COLUMNS
from briskit.workflows.profiling.results import (
    METRIC_TITLES,
    ColumnProfile,
    Finding,
    Repeat,
    TableProfile,
    TargetProfile,
)

_MOST_NAMES = 8
_MANY_GAPS = 0.25
_RARE_CLASS = 0.1
_NEARLY_ALL = 0.99
_FAR_TAIL = 5  # times the distance from the median to the fence


def list_findings(profile: TableProfile, doubts: Mapping[str, str], numbering: Sequence[str]) -> Iterator[Finding]:
    """`doubts` are about columns that could be read in two ways, and the columns in `numbering` count the rows."""
    for column in profile.columns:
        if doubt := doubts.get(column.name):
            yield Finding("unreadable", (column.name,), f"{doubt} Meanwhile it is shown as a {column.kind}.")
        elif column.misfits:
            listed = some(list(map(quote, column.misfits)), 3)
            text = f"{column.name!r} has cells that are not {column.kind}s, which count as gaps: {listed}."
            yield Finding("misfits", (column.name,), text)
    if profile.target:
        yield from _about_target(profile.target, profile)
    yield from _about_rows(profile)
    yield from map(_about_repeat, profile.repeats)
    if len(profile.columns) > MOST_COLUMNS:
        yield Finding("limit", (), f"With more than {MOST_COLUMNS:,} columns, only exact copies were looked for.")
    yield from _about_columns(profile.columns, profile.rows, numbering)


def _about_target(target: TargetProfile, profile: TableProfile) -> Iterator[Finding]:
    for each in target.predictors:
        if each.leak:
            verb = "gives" if each.leak == "likely" else "may give"
            score = f"{METRIC_TITLES[target.metric]} {each.score:.2f}"
            text = f"{each.column!r} {verb} the target away ({score}): {each.why}."
            yield Finding("leak", (each.column,), f"{text} Drop it unless it is known before {target.name!r} is.")
    about = (target.name,)
    if n_gaps := next(column.gaps for column in profile.columns if column.name == target.name):
        yield Finding(
            "target", about, f"The target is missing in {counted(n_gaps, 'row')}, which no model can learn from."
        )
    if target.classes and (share := target.classes[-1].rows / (profile.rows - n_gaps)) < 2 * _RARE_CLASS / len(
        target.classes
    ):
        rarest = f"{quote(target.classes[-1].value)} has only {counted(target.classes[-1].rows, 'row')}"
        yield Finding("target", about, f"The class {rarest} ({percent(share)}), so accuracy will say little about it.")
    if target.is_sorted:
        yield Finding("target", about, "The rows are sorted by the target. Shuffle them before any split.")


def _about_rows(profile: TableProfile) -> Iterator[Finding]:
    if profile.empty_rows:
        yield Finding("empty", (), f"Empty rows, left out of this profile: {profile.empty_rows:,}.")
    for count, how in (
        (profile.duplicate_rows, "in every column"),
        (profile.duplicate_rows_apart_from_identifiers - profile.duplicate_rows, "apart from their identifiers"),
    ):
        if count:
            text = f"Rows that repeat an earlier row {how}: {count:,} ({percent(count / profile.rows)})."
            yield Finding("duplicates", (), text)


def _about_repeat(repeat: Repeat) -> Finding:
    text = {
        "copy": f"is a copy of {repeat.of!r}",
        "correlated": f"repeats {repeat.of!r}: their rank correlation is {repeat.strength:.2f}",
        "recoded": f"repeats {repeat.of!r}: each {'' if repeat.strength == 1 else 'nearly always '}tells the other",
    }[repeat.relation]
    return Finding("repeat", (repeat.column, repeat.of), f"{repeat.column!r} {text}.")


def _about_columns(columns: Sequence[ColumnProfile], n_rows: int, numbering: Sequence[str]) -> Iterator[Finding]:
    for column in columns:
        if found := column.placeholder:
            text = f"{column.name!r} is {found.value} in {counted(found.rows, 'row')}, far from its other values."
            yield Finding("placeholder", (column.name,), f"{text} That may stand for no value.")

    def listing(topic: str, lead: str, details: Mapping[str, str]) -> Iterator[Finding]:
        if details:
            names = [f"{name!r} ({detail})" if detail else repr(name) for name, detail in details.items()]
            yield Finding(topic, tuple(details), f"{lead}: {some(names, _MOST_NAMES)}.")

    identifiers = {each.name: each for each in columns if each.kind == Kind.IDENTIFIER}
    reused = {name: n_rows - each.gaps - each.distinct for name, each in identifiers.items()}
    yield from listing(
        "infinite", "Infinite values", {each.name: f"{each.infinite:,}" for each in columns if each.infinite}
    )
    yield from listing("empty", "No values at all", {each.name: "" for each in columns if not each.distinct})
    yield from listing(
        "constant",
        "One value in all or nearly all rows",
        {each.name: "" for each in columns if _rows_of_commonest(each, n_rows) >= _NEARLY_ALL * n_rows > 1},
    )
    yield from listing(
        "gaps",
        "Many gaps",
        {each.name: percent(each.gaps / n_rows) for each in columns if _MANY_GAPS * n_rows <= each.gaps < n_rows},
    )
    yield from listing(
        "outliers", "Values far beyond the rest", {each.name: far for each in columns if (far := _far_end(each))}
    )
    yield from listing(
        "identifier",
        "Identifiers, which models leave out",
        {name: f"{counted(count, 'row')} with an earlier row's" * (count > 0) for name, count in reused.items()}
        | dict.fromkeys(numbering, "numbers the rows"),
    )


def _rows_of_commonest(column: ColumnProfile, n_rows: int) -> int:
    return column.commonest[0].rows if column.commonest else (n_rows - column.gaps) * (column.distinct == 1)


def _far_end(column: ColumnProfile) -> str:
    """Any skewed column has values outside its fences. Only one that goes far beyond them is worth a sentence."""
    spread, outliers = column.spread, column.outliers
    if spread is None or outliers is None or column.placeholder:
        return ""
    ends = (("down to", spread.min, outliers.low_fence), ("up to", spread.max, outliers.high_fence))
    return ", ".join(
        f"{words} {amount(end, column.kind, column.unit)}"
        for words, end, fence in ends
        if abs(end - spread.median) > _FAR_TAIL * abs(fence - spread.median)
    )
