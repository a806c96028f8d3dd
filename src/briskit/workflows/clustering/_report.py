"""What a clustering found, in sentences."""

from collections.abc import Iterator

from briskit._table.wording import counted, percent
from briskit.workflows.clustering._methods import MOST_ROWS, TITLES
from briskit.workflows.clustering._structure import FEWEST_ROWS, ROWS_FOR_TEST
from briskit.workflows.clustering.results import Structure

_VERDICTS = {
    "clear": "The rows fall into clear clusters.",
    "weak": "The cluster structure is weak: the groups overlap much, so their borders are rather arbitrary.",
    "none": "The data shows no cluster structure: any groups below are slices of one cloud, not natural groups.",
}


def summarize_structure(structure: Structure) -> str:
    if structure.verdict is None:
        return f"With fewer than {FEWEST_ROWS} rows, real clusters cannot be told from chance."
    if not structure.trials:
        return _VERDICTS[structure.verdict]
    trial = next(each for each in structure.trials if each.k == (structure.best_k or structure.trials[0].k))
    ours, theirs = percent(trial.explained), percent(trial.explained_without_clusters)
    return (
        f"{_VERDICTS[structure.verdict]} {trial.k} groups explain {ours} of the variance, "
        f"against {theirs} in similar tables that have no clusters."
    )


def list_notes(
    structure: Structure, method: str, asked_k: int | None, k: int, n_rows: int, n_held_in: int, n_empty: int
) -> Iterator[str]:
    """`n_rows` have some value in a column that is used, and `n_empty` have none."""
    best_k, has_k = structure.best_k, method != "dbscan"
    if has_k and asked_k is None and structure.trials:
        tried = f"{structure.trials[0].k} to {structure.trials[-1].k}"
        how = "stands out most from tables without clusters" if best_k else "merely has the best silhouette"
        yield f"Of {tried} clusters, {best_k or k} {how}. Set another number with --k (n_clusters)."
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
