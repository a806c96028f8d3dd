"""Results laid out for reading."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from briskit.cli.terminal import inert
from briskit.workflows.metrics import METRICS

_MOST_COLUMNS = 40
_MOST_CLASSES = 8

Result = dict[str, Any]


def show_model(console: Console, summary: Result) -> None:
    if "leaderboard" not in summary:
        _line(console, summary["definition"], "bold")
        if "classes" in summary:
            _line(console, f"Classes: {_some(summary['classes'], _MOST_CLASSES)}")
        if summary["columns"]:
            _line(console, f"Columns: {_some([column['name'] for column in summary['columns']], _MOST_COLUMNS)}")
        return
    _target(console, summary)
    _columns(console, summary)
    _leaderboard(console, summary)
    if holdout := summary["holdout"]:
        _heading(console, f"The winner on {holdout['rows']:,} held-out rows, which played no part in choosing it")
        _scores(console, holdout, summary["leaderboard"][0]["model"], summary["metric"])
    _notes(console, summary["notes"])
    if "model_file" in summary:
        _heading(console, f"Refitted on all {summary['rows']:,} rows and saved as {summary['model_file']}")


def show_evaluation(console: Console, result: Result) -> None:
    _line(console, f"Scores for {result['target']} on {_rows(result)}", "bold")
    _scores(console, result, "model")
    positive = [] if result.get("positive") is None else [f"The positive class is {result['positive']}."]
    _notes(console, positive + result["notes"])


def show_cache(console: Console, result: Result) -> None:
    _line(console, f"Every kernel is compiled, in {result['cache']}")


def _target(console: Console, summary: Result) -> None:
    _line(console, f"{summary['task'].capitalize()} of {summary['target']}, from {_rows(summary)}", "bold")
    if "classes" in summary:
        positive = "" if summary["positive"] is None else f" (positive: {summary['positive']})"
        _line(console, f"  {len(summary['classes']):,} classes: {_some(summary['classes'], _MOST_CLASSES)}{positive}")
    else:
        _line(console, f"  read as {summary['target_read_as']}")


def _columns(console: Console, summary: Result) -> None:
    rows = [(column["name"], column["read_as"], column["left_out"] or "") for column in summary["columns"]]
    n_used = sum(not left_out for *_, left_out in rows)
    rows += [(name, "", "dropped, as asked") for name in summary.get("dropped", ())]
    _heading(console, f"Columns: {n_used:,} of {len(rows):,} used")
    plain = [row for row in rows if row[1:] == ("number", "")]
    if len(plain) > _MOST_COLUMNS:
        rows = [(f"{len(plain):,} columns", "number", ""), *(row for row in rows if row[1:] != ("number", ""))]
    _table(console, ("column", "read as", "left out" if any(row[2] for row in rows) else ""), rows)


def _leaderboard(console: Console, summary: Result) -> None:
    metric = METRICS[summary["metric"]]
    direction = "higher" if metric.higher_is_better else "lower"
    _heading(console, f"Leaderboard: {metric.title} over {_count(summary['folds'], 'fold')}, {direction} is better")
    standings = summary["leaderboard"]
    places = _places([each["score"] for each in standings])
    rows = [
        (
            each["model"],
            each["settings"] if each["error"] is None else f"{each['settings']}; failed with {each['error']}",
            _number(each["score"], places),
            _number(each["spread"], places),
        )
        for each in standings
    ]
    _table(console, ("model", "settings", metric.title, "spread"), rows, n_numeric=2, marked=0)


def _scores(console: Console, result: Result, title: str, chosen_by: str | None = None) -> None:
    sides = [result["scores"], *([result["baseline"]] if result["baseline"] else [])]
    rows = []
    for name in result["scores"]:
        scores = [side[name] for side in sides]
        rows.append((METRICS[name].title, *(_number(score, _places(scores)) for score in scores)))
    marked = list(result["scores"]).index(chosen_by) if chosen_by else None
    _table(console, ("metric", title, "baseline")[: 1 + len(sides)], rows, n_numeric=len(sides), marked=marked)


def _notes(console: Console, notes: list[str]) -> None:
    if notes:
        console.print()
    for note in notes:
        _line(console, note)


def _heading(console: Console, text: str) -> None:
    console.print()
    _line(console, text, "bold")


def _line(console: Console, text: str, style: str | None = None) -> None:
    console.print(inert(text), style=style, soft_wrap=not console.is_terminal)


def _table(
    console: Console,
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    n_numeric: int = 0,
    marked: int | None = None,
) -> None:
    """The last `n_numeric` columns are aligned right, and the row at `marked` stands out."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for position, title in enumerate(header):
        is_numeric = position >= len(header) - n_numeric
        table.add_column(inert(title), justify="right" if is_numeric else "left", no_wrap=is_numeric, overflow="fold")
    for position, row in enumerate(rows):
        table.add_row(*map(inert, row), style="green" if position == marked else None)
    console.print(Padding.indent(table, 2))


def _places(scores: list[float | None]) -> int | None:
    """Decimal places that give the largest score four digits or more; None where only an exponent will do."""
    largest = max((abs(score) for score in scores if score), default=1.0)
    if not 1e-3 <= largest < 1e12:
        return None
    return 6 if largest < 0.01 else 4 if largest < 10 else max(0, 5 - len(f"{largest:.0f}"))


def _number(score: float | None, places: int | None) -> str:
    return "-" if score is None else f"{score:.3e}" if places is None else f"{score:z,.{places}f}"


def _rows(result: Result) -> str:
    left_out = ", ".join(f"{count:,} with {why}" for why, count in result["rows_left_out"].items())
    return _count(result["rows"], "row") + (f" (left out: {left_out})" if left_out else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
