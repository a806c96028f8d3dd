"""What a clustering found, in sentences."""

from collections.abc import Iterator, Mapping

from briskit._table.wording import counted, percent, some
from briskit.workflows.clustering._methods import MOST_ROWS, TITLES
from briskit.workflows.clustering._structure import FEWEST_ROWS, ROWS_FOR_TEST, rivals
from briskit.workflows.clustering.results import Structure

_VERDICTS = {
    "clear": "The rows fall into clear clusters.",
    "weak": "The cluster structure is weak: the groups touch or overlap, so rows near a border could go either way.",
    "none": "The data shows no cluster structure: any groups below stand out no more than slices of one cloud do.",
}
_MOST_RIVALS, _MOST_NAMES = 2, 8


def summarize_structure(structure: Structure, k: int) -> str:
    if structure.verdict is None:
        return f"With fewer than {FEWEST_ROWS} rows, real clusters cannot be told from chance."
    if not structure.trials:
        return _VERDICTS[structure.verdict]
    if structure.best_k and structure.halves:
        trial, where = structure.halves, " along the line between them"
    else:
        trial, where = min(structure.trials, key=lambda each: abs(each.k - (structure.best_k or k))), ""
    ours, theirs = percent(trial.explained), percent(trial.explained_without_clusters)
    return (
        f"{_VERDICTS[structure.verdict]} In the test, {trial.k} groups explain {ours} of the variance{where}, "
        f"against {theirs} in similar tables that have no clusters."
    )


def list_notes(
    structure: Structure, method: str, asked_k: int | None, k: int, n_rows: int, n_held_in: int, n_empty: int
) -> Iterator[str]:
    """`n_rows` have some value in a column that is used, and `n_empty` have none."""
    best_k, has_k = structure.best_k, method != "dbscan"
    if has_k and asked_k is None and structure.trials:
        yield f"{_why_so_many(structure, k)} Set another number with --k (n_clusters)."
    elif best_k not in (None, k):
        yield f"By the test with k-means, {best_k} clusters would stand out most."
    if asked_k is not None and k < asked_k:
        yield f"Only {k} of the {asked_k} clusters got any rows."
    if n_rows > ROWS_FOR_TEST:
        what = "The test and the choice of k" if has_k and asked_k is None else "The test"
        yield f"{what} used a sample of {structure.rows:,} rows."
    if method != "kmeans" and n_rows > MOST_ROWS:
        yield f"{TITLES[method]} ran on a sample of {MOST_ROWS:,} rows. Every other row went with the nearest of those."
    if n_held_in:
        yield f"Extreme values in {counted(n_held_in, 'row')} were pulled in, so that outliers form no clusters."
    if n_empty:
        yield f"Rows with no value in any column that is used are in no cluster (-1): {n_empty:,}."


def note_placeholders(placeholders: Mapping[str, float]) -> Iterator[str]:
    if listed := some([f"{value:.0f} in {name!r}" for name, value in placeholders.items()], _MOST_NAMES):
        yield f"Taken for gaps, being far from all other values: {listed}. To keep one, state its --kind as number."


def _why_so_many(structure: Structure, k: int) -> str:
    trials, best_k = structure.trials, structure.best_k
    if not (best_k and structure.verdict):
        return f"No number of clusters stands out; {k} merely has the best silhouette among small numbers."
    close = sorted(rivals(trials, structure.verdict, best_k)[:_MOST_RIVALS])
    others = f"; {' or '.join(map(str, close))} would do about as well" * bool(close)
    return (
        f"Of {trials[0].k} to {trials[-1].k} clusters, {best_k} stands out most from tables without clusters{others}."
    )
