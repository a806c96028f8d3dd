"""What the jobs on files share: the table to read, the model to use, and where output may go."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from briskit._errors import InputError, nearest_names
from briskit._runtime import progress_to, report_progress
from briskit._table import parse_columns
from briskit.io.model_file import load
from briskit.io.reading import read_batches, read_raw
from briskit.workflows.auto import AutoModel

_BATCH_ROWS = 65_536
_BATCH_CELLS = 1 << 21


@dataclass(frozen=True)
class Source:
    """A table's file, and the options that overrule guesses about its format."""

    path: Path
    sep: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def read(self) -> pl.DataFrame:
        return read_raw(self.path, sep=self.sep, encoding=self.encoding, sheet=self.sheet)

    def batches(self, model: Any, label: str) -> Iterator[tuple[int, pl.DataFrame]]:
        """Each batch with the count of rows before it. The more columns and classes, the fewer rows."""
        width = getattr(model, "n_features_in_", 1) + len(getattr(model, "classes_", ()))
        size = max(1, min(_BATCH_ROWS, _BATCH_CELLS // width))
        done = 0
        batches = read_batches(self.path, sep=self.sep, encoding=self.encoding, sheet=self.sheet, batch_rows=size)
        for batch in _without_short_end(batches):
            with progress_to(lambda *_: None):
                yield done, batch
            done += batch.height
            report_progress(label, done, 0)

    def find_column(self, name: str, names: Sequence[str], purpose: str) -> str:
        """`name` as the reader spells it, in another letter case if only one column fits."""
        for spelling in (name, unicodedata.normalize("NFC", name.strip())):
            if spelling in names:
                return spelling
        if len(in_other_case := [other for other in names if other.casefold() == spelling.casefold()]) == 1:
            return in_other_case[0]
        if near := nearest_names(name, names):
            advice = f"Did you mean {' or '.join(map(repr, near))}?"
        else:
            advice = f"Its columns are {', '.join(map(repr, names[:20]))}{', ...' if names[20:] else '.'}"
        raise InputError(f"{self.path} has no column {name!r} {purpose}. {advice}")


def _without_short_end(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The last rows join the batch before them: alone, they may be too few to show the file's decimal mark."""
    held = next(batches)
    for batch in batches:
        if batch.height < held.height:
            held = pl.concat([held, batch])
        else:
            yield held
            held = batch
    yield held


def load_fitted(path: Path) -> Any:
    model = load(path)
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"{path} holds a {type(model).__name__} that is not fitted. Fit it, then save it.") from None
    return model


def load_predictor(path: Path) -> Any:
    model = load_fitted(path)
    if not (is_classifier(model) or is_regressor(model)) or getattr(model, "n_outputs_", 1) > 1:
        raise InputError(f"{path} holds a {type(model).__name__} that does not predict one column. Use it from Python.")
    return model


def in_training_case(batch: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Another export may write PRICE for price. Only a match that is the sole one, both ways, is renamed."""
    missing, spare = set(names).difference(batch.columns), set(batch.columns).difference(names)
    wanted, offered = Counter(map(str.casefold, missing)), Counter(map(str.casefold, spare))
    spellings = {name.casefold(): name for name in missing if wanted[name.casefold()] == offered[name.casefold()] == 1}
    renamed = {name: spellings[name.casefold()] for name in spare if name.casefold() in spellings}
    return pl.DataFrame([column.alias(renamed.get(column.name, column.name)) for column in batch]) if renamed else batch


def input_names(model: Any) -> list[str]:
    return [str(name) for name in getattr(model, "feature_names_in_", ())]


def as_in_training(model: Any, batch: pl.DataFrame) -> pl.DataFrame:
    """The batch with the names that the model knows and, where a pipeline's steps do not read text, its values."""
    batch = in_training_case(batch, input_names(model))
    if not isinstance(model, Pipeline):
        return batch
    from briskit.workflows._retyping import retyped  # other models do not pay for its imports

    return retyped(model, batch, input_names(model) or batch.columns)


def answer_batch(model: Any, batch: pl.DataFrame, first_row: int) -> np.ndarray:
    """A number for each row, or a probability for each row and class."""
    try:
        batch = as_in_training(model, batch)
        return np.asarray(model.predict_proba(batch) if is_classifier(model) else model.predict(batch))
    except ValueError as error:
        if first_row and isinstance(model, AutoModel):
            parse_columns(batch, model._features.used.columns, first_row=first_row)  # names the row of the whole file
        place = f"In the part that starts at row {first_row + 1:,}, and counting from there: " if first_row else ""
        raise InputError(f"{place}{error}") from None


def check_output(out: Path, inputs: Sequence[Path]) -> None:
    """Before the work, so that none is lost to a mistyped folder."""
    if out.is_dir():
        raise InputError(f"Cannot write {out}: it is a folder. Name a file.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"Cannot write {out}: it is an input of this command. Name another file with --out.")
    if not out.exists() and not os.access(out.parent, os.W_OK):
        cause = "its folder is read-only" if out.parent.is_dir() else "its folder does not exist"
        raise InputError(f"Cannot write {out}: {cause}. Name another place with --out.")
