"""Results laid out for reading."""

from typing import Any

from rich.console import Console

from briskit._table.wording import counted, some
from briskit.cli.layout import print_heading, print_line, print_notes, print_table
from briskit.workflows.metrics import METRICS

_MOST_COLUMNS = 40
_MOST_CLASSES = 8

Result = dict[str, Any]


def show_model(console: Console, summary: Result) -> None:
    if "leaderboard" not in summary:
        print_line(console, summary["definition"], "bold")
        if "classes" in summary:
            print_line(console, f"Classes: {some(summary['classes'], _MOST_CLASSES)}")
        if summary["columns"]:
            print_line(console, f"Columns: {some([column['name'] for column in summary['columns']], _MOST_COLUMNS)}")
        return
    _target(console, summary)
    _columns(console, summary)
    _leaderboard(console, summary)
    if holdout := summary["holdout"]:
        print_heading(console, f"The winner on {holdout['rows']:,} held-out rows, which played no part in choosing it")
        _scores(console, holdout, summary["leaderboard"][0]["model"], summary["metric"])
    print_notes(console, summary["notes"])
    if "model_file" in summary:
        print_heading(console, f"Refitted on all {summary['rows']:,} rows and saved as {summary['model_file']}")


def show_evaluation(console: Console, result: Result) -> None:
    print_line(console, f"Scores for {result['target']} on {_rows(result)}", "bold")
    _scores(console, result, "model")
    positive = [] if result.get("positive") is None else [f"The positive class is {result['positive']}."]
    print_notes(console, positive + result["notes"])


def show_cache(console: Console, result: Result) -> None:
    print_line(console, f"Every kernel is compiled, in {result['cache']}")


def _target(console: Console, summary: Result) -> None:
    print_line(console, f"{summary['task'].capitalize()} of {summary['target']}, from {_rows(summary)}", "bold")
    if "classes" in summary:
        positive = "" if summary["positive"] is None else f" (positive: {summary['positive']})"
        print_line(
            console, f"  {len(summary['classes']):,} classes: {some(summary['classes'], _MOST_CLASSES)}{positive}"
        )
    else:
        print_line(console, f"  read as {summary['target_read_as']}")


def _columns(console: Console, summary: Result) -> None:
    rows = [(column["name"], column["read_as"], column["left_out"] or "") for column in summary["columns"]]
    n_used = sum(not left_out for *_, left_out in rows)
    rows += [(name, "", "dropped, as asked") for name in summary.get("dropped", ())]
    print_heading(console, f"Columns: {n_used:,} of {len(rows):,} used")
    plain = [row for row in rows if row[1:] == ("number", "")]
    if len(plain) > _MOST_COLUMNS:
        rows = [(f"{len(plain):,} columns", "number", ""), *(row for row in rows if row[1:] != ("number", ""))]
    print_table(console, ("column", "read as", "left out" if any(row[2] for row in rows) else ""), rows)


def _leaderboard(console: Console, summary: Result) -> None:
    metric = METRICS[summary["metric"]]
    direction = "higher" if metric.higher_is_better else "lower"
    print_heading(
        console, f"Leaderboard: {metric.title} over {counted(summary['folds'], 'fold')}, {direction} is better"
    )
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
    print_table(console, ("model", "settings", metric.title, "spread"), rows, numeric_at=(2, 3), marked=0)


def _scores(console: Console, result: Result, title: str, chosen_by: str | None = None) -> None:
    sides = [result["scores"], *([result["baseline"]] if result["baseline"] else [])]
    rows = []
    for name in result["scores"]:
        scores = [side[name] for side in sides]
        rows.append((METRICS[name].title, *(_number(score, _places(scores)) for score in scores)))
    marked = list(result["scores"]).index(chosen_by) if chosen_by else None
    print_table(console, ("metric", title, "baseline")[: 1 + len(sides)], rows, numeric_at=(1, 2), marked=marked)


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
    return counted(result["rows"], "row") + (f" (left out: {left_out})" if left_out else "")
