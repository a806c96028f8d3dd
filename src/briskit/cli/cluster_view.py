"""A clustering, laid out for reading."""

from rich.console import Console

from briskit._table.wording import amount, counted, shortened, some
from briskit.cli.layout import print_heading, print_items, print_line, print_table
from briskit.workflows.clustering._methods import TITLES
from briskit.workflows.clustering.files import ClusteredFile
from briskit.workflows.clustering.results import Clustering, ColumnUse

_MOST_CLUSTERS = 30
_MOST_SIDE_BY_SIDE = 8
_MOST_ROWS, _MOST_NAMES = 15, 12


def show_clustering(console: Console, result: Clustering) -> None:
    silhouette = "" if result.silhouette is None else f" (silhouette {result.silhouette:.2f})"
    found = f"{counted(result.k, 'cluster')} in {counted(result.rows, 'row')}, by {TITLES[result.method]}{silhouette}"
    print_line(console, found, "bold")
    print_line(console, result.summary, None if result.structure.verdict == "clear" else "yellow")
    for cluster in result.clusters[:_MOST_CLUSTERS]:
        print_heading(console, cluster.title)
        print_items(console, cluster.sentences if len(result.clusters) > 1 else [])
    if result.clusters[_MOST_CLUSTERS:]:
        print_heading(console, f"and {len(result.clusters) - _MOST_CLUSTERS:,} more, which --json lists")
    if 1 < result.k <= _MOST_SIDE_BY_SIDE:
        _side_by_side(console, result)
    _columns(console, result)
    if result.notes:
        print_heading(console, "Notes")
        print_items(console, result.notes)
    if isinstance(result, ClusteredFile):
        saved = f", and the model to {result.model_file}" if result.model_file else ""
        print_heading(console, f"Wrote the rows with a column {result.column!r} to {result.out}{saved}")


def _side_by_side(console: Console, result: Clustering) -> None:
    """The columns that differ most, in the table's order."""
    clusters = result.clusters[: result.k]
    traits = sorted((trait for cluster in clusters for trait in cluster.traits), key=lambda trait: -trait.strength)
    leading = list(dict.fromkeys(trait.column for trait in traits if trait.direction != "missing"))[:_MOST_ROWS]
    typical = [*(cluster.typical for cluster in clusters), result.typical]
    rows = [
        (column.name, *_spelled([each.get(column.name) for each in typical], column))
        for column in result.columns
        if column.name in leading
    ]
    if rows:
        print_heading(console, "Side by side: the median, or the commonest level")
        header = ("cluster", *(str(cluster.label) for cluster in clusters), "all")
        print_table(console, header, rows, numeric_at=range(1, len(header)))


def _spelled(values: list[float | str | None], column: ColumnUse) -> list[str]:
    numbers = [value for value in values if isinstance(value, float)]
    spread = max(numbers, default=0) - min(numbers, default=0)
    return [
        amount(value, column.kind, column.unit, spread) if isinstance(value, float) else shortened(value or "-", 18)
        for value in values
    ]


def _columns(console: Console, result: Clustering) -> None:
    groups: dict[str, list[str]] = {}
    for column in sorted(result.columns, key=lambda column: column.used is None):
        groups.setdefault(column.used or f"left out: {column.left_out}", []).append(column.name)
    if isinstance(result, ClusteredFile) and result.dropped:
        groups["dropped, as asked"] = list(result.dropped)
    n_used = sum(column.used is not None for column in result.columns)
    print_heading(console, f"Columns: {n_used:,} of {sum(map(len, groups.values())):,} used")
    print_table(console, ("how", "columns"), [(how, some(names, _MOST_NAMES)) for how, names in groups.items()])
