"""From a table's file to the same rows with their clusters, and to a saved model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from pathlib import Path

import polars as pl

from briskit._engines.columns.numbers import row_ranges
from briskit._errors import InputError
from briskit._runtime import report_progress
from briskit._table.wording import counted
from briskit.io.model_file import save
from briskit.workflows.clustering.auto import AutoClusterer
from briskit.workflows.clustering.results import Clustering
from briskit.workflows.source import Source, check_output, names_after, write_as_new
from briskit.workflows.writing import count_formulas, find_writer, write_table

COLUMN = "cluster"

_EARLIER_RESULT = re.compile(rf"{COLUMN}(?:_\d+)?", re.IGNORECASE)
_SUFFIXES_KEPT = (".tsv", ".parquet", ".jsonl")
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class ClusteredFile(Clustering):
    """A clustering, and where it went: the rows to `out`, with their clusters in `column`."""

    dropped: tuple[str, ...]
    out: str
    column: str
    model_file: str | None


def cluster_file(
    source: Source,
    *,
    k: int | None = None,
    method: str = "kmeans",
    drop: Sequence[str] = (),
    out: Path | None = None,
    model_path: Path | None = None,
    seed: int = 0,
    kinds: Mapping[str, str] | None = None,
    date_format: str | None = None,
) -> ClusteredFile:
    """Without `out`, the rows go to a new file that is named after the table."""
    suffix = next((each for each in _SUFFIXES_KEPT if each == source.path.suffix.lower()), ".csv")
    new_names = partial(names_after, source.path, suffix, "-clusters")
    _check_outputs(out or next(path for path in new_names() if not path.exists()), model_path, source.path)
    report_progress("Reading the table", 0, 0)
    table = source.read()
    dropped, stated = source.find_dropped(drop, table.columns), source.find_kinds(kinds, table.columns)
    earlier = [name for name in table.columns if _EARLIER_RESULT.fullmatch(name) and name not in (*stated, *dropped)]
    X = pl.DataFrame([column for column in table if column.name not in (*dropped, *earlier)])
    if not X.width:
        raise InputError(f"{source.path} has no column left to cluster by.")
    stated = {name: kind for name, kind in stated.items() if name not in dropped}
    model = AutoClusterer(k, method, kinds=stated or None, date_format=date_format, random_state=seed).fit(X)

    notes = [
        f"{name!r} looks like an earlier result, so it played no part. To use it, state its --kind." for name in earlier
    ]
    taken = set(map(str.casefold, table.columns))
    column = next(name for name in chain([COLUMN], (f"{COLUMN}_{number}" for number in count(2))) if name not in taken)
    if suffix == ".parquet" and (out is None or out.suffix.lower() == suffix):
        table = pl.read_parquet(source.path, glob=False)  # with its lists and structs, which the reader makes text
    rows = pl.DataFrame({each.name: each for each in (*table, pl.Series(column, model.labels_))})
    batches = (rows[part] for part in row_ranges(*rows.shape, _BATCH_CELLS))

    report_progress("Writing", 0, 0)
    if out:
        write_table(batches, out)
    elif (out := write_as_new(partial(write_table, batches), new_names())) != (usual := next(new_names())):
        notes.append(f"{usual} exists already and was left as it is.")
    if n_formulas := count_formulas(rows, out):
        notes.append(
            f"A spreadsheet would run {counted(n_formulas, 'cell')} as a formula, so each got a leading ' in {out}. "
            "A .parquet or .jsonl file holds every cell unchanged."
        )
    if model_path:
        save(model, model_path)
    result = replace(model.result_, notes=(*model.result_.notes, *notes))
    return ClusteredFile(
        **vars(result),
        dropped=tuple(dropped),
        out=str(out),
        column=column,
        model_file=str(model_path) if model_path else None,
    )


def _check_outputs(out: Path, model_path: Path | None, table: Path) -> None:
    check_output(out, [table])
    find_writer(out)
    if model_path:
        check_output(model_path, [table], "--model")
        if model_path.resolve() == out.resolve():
            raise InputError(f"The rows and the model cannot both go to {out}. Name two files.")
