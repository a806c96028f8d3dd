"""From a table's file to a saved model."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from briskit._errors import InputError
from briskit._runtime import report_progress
from briskit._table import Kind
from briskit._table.cells import unnamed
from briskit._table.parsing import encode_cells
from briskit._table.survey import Survey
from briskit.io.model_file import save
from briskit.workflows._targets import is_filled, target_cells
from briskit.workflows._task import are_classes
from briskit.workflows.auto import AutoClassifier, AutoRegressor
from briskit.workflows.metrics import CLASS_METRICS, METRICS, find_metric
from briskit.workflows.source import Source, check_output, names_after, write_as_new
from briskit.workflows.summary import summarize

_MOST_MISFITS = 0.1


def fit_file(
    source: Source,
    target: str,
    *,
    out: Path | None = None,
    drop: Sequence[str] = (),
    task: str | None = None,
    metric: str | None = None,
    positive: str | None = None,
    seed: int = 0,
    kinds: Mapping[str, str] | None = None,
    date_format: str | None = None,
) -> dict[str, Any]:
    """Fit and save a model, and return its summary. Without `out`, the file is a new one named after the table."""
    check_output(out or next(path for path in names_after(source.path, ".brisk") if not path.exists()), [source.path])
    chosen = None if metric is None else find_metric(metric, tuple(METRICS.values()))
    report_progress("Reading the table", 0, 0)
    table = source.read()
    target = source.find_column(target, table.columns, "to predict")
    dropped = source.find_dropped(drop, table.columns)
    if target in dropped:
        raise InputError(f"{target!r} is the target, so it cannot be dropped. It is never used as an input anyway.")
    stated = source.find_kinds(kinds, table.columns)
    X, y = pl.DataFrame([column for column in table if column.name not in (target, *dropped)]), table[target]
    if not X.width:
        raise InputError(f"{source.path} has no column left to learn from besides the target {target!r}.")

    notes: list[str] = []
    implied = _task_of_kind(stated.get(target), target)
    if task or implied:
        classify = (task or implied) == "classification"
    elif chosen or positive is not None:
        classify = chosen is None or chosen in CLASS_METRICS
    else:
        classify, notes = _guess_task(y)
    parameters: dict[str, Any] = {"random_state": seed, "date_format": date_format}
    parameters["kinds"] = {name: kind for name, kind in stated.items() if name not in dropped} or None
    if chosen:
        parameters["metric"] = chosen.name
    if classify:
        model = AutoClassifier(pos_label=positive, **parameters).fit(X, _as_labels(unnamed(y)).alias(target))
    elif positive is None:
        model = AutoRegressor(**parameters).fit(X, y)
    else:
        raise InputError("--positive names one of two classes, but the task is regression. Leave out one of the two.")

    if out:
        save(model, out)
    else:
        out = write_as_new(partial(save, model), names_after(source.path, ".brisk"))
        if out != (usual := next(names_after(source.path, ".brisk"))):
            notes.append(f"{usual} exists already and was left as it is.")
    summary = summarize(model)
    return summary | {"dropped": dropped, "notes": summary["notes"] + notes, "model_file": str(out)}


def _task_of_kind(kind: str | None, target: str) -> str | None:
    if kind is None:
        return None
    if task := {Kind.NUMBER.value: "regression", Kind.CATEGORY.value: "classification"}.get(kind.strip().lower()):
        return task
    raise InputError(f"The target {target!r} can be a number or a category, not {kind!r}.")


def _guess_task(y: pl.Series) -> tuple[bool, list[str]]:
    """True for classes, with a note where the numbers of the target could be meant either way."""
    cells = target_cells(y, "fit")
    survey = Survey(cells)
    column = survey.by_type() or survey.as_number("", _MOST_MISFITS)
    if column is not None and column.kind is Kind.DATE:
        raise InputError(f"The target {y.name!r} holds dates. Predict a number instead, such as the days until then.")
    if column is None or column.kind is not Kind.NUMBER or survey.has_codes:
        return True, []
    numbers = encode_cells(cells, column).astype(np.float64)
    numbers = numbers[~np.isnan(numbers)]
    distinct = np.unique(numbers)
    if not are_classes(column, distinct, len(numbers)):
        return False, []
    if len(distinct) <= 2:
        return True, []
    return True, [
        f"{y.name!r} holds only {len(distinct)} different whole numbers, which were taken as classes. "
        "If they are quantities, add --task regression."
    ]


def _as_labels(y: pl.Series) -> pl.Series:
    """Integers where that keeps every spelling, as Python would have them; text where numbers have fractions."""
    if y.dtype.is_float():
        return y if (y.fill_nan(None) % 1 == 0).all() else y.fill_nan(None).cast(pl.String)
    if y.dtype != pl.String:
        return y
    text = y.str.strip_chars().set(~pl.Series(is_filled(target_cells(y, "fit"))), None)
    integers = text.cast(pl.Int64, strict=False)
    return integers if integers.cast(pl.String).equals(text) else y
