"""Scoring a saved model on a table's file that holds the true answers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_clusterer

from briskit._errors import InputError
from briskit._table import Kind, parse_columns
from briskit._table.cells import Cells
from briskit._table.settling import settle_number
from briskit.workflows._targets import Classes, Quantity, Target, target_cells
from briskit.workflows.auto import AutoModel
from briskit.workflows.files import answer_batch, gives_only_labels, in_training_case, input_names, load_predictor
from briskit.workflows.metrics import Outcome, all_scores
from briskit.workflows.source import Source
from briskit.workflows.summary import spell_labels, task_of


def evaluate_file(model_path: Path, source: Source, *, target: str | None = None) -> dict[str, Any]:
    """Every metric of the task as JSON values, beside the training baseline's where the model has one."""
    model = load_predictor(model_path)
    if is_clusterer(model):
        raise InputError(
            f"{model_path} holds clusters, which have no true answers to be scored against. "
            "`briskit show` describes the model, and `briskit predict` assigns rows."
        )
    reading = model._target if isinstance(model, AutoModel) else None
    name = target or (reading.name if reading else None)
    if name is None:
        raise InputError(f"{model_path} does not say which column it predicts. Name it with --target.")

    truths, answers, n_rows = [], [], 0
    for first_row, batch in source.batches(model, "Rows scored"):
        if target is None:
            batch = in_training_case(batch, [name, *input_names(model)])
        name = source.find_column(name, batch.columns, "of true answers (--target)")
        reading = reading or _reading_for(model, target_cells(batch[name], "evaluate"))
        y = reading.encode(_true_answers(model, batch, name, first_row), first_row)
        truths.append(y[~np.isnan(y)])
        answers.append(answer_batch(model, batch, first_row)[~np.isnan(y)])
        n_rows += len(y)
    y = np.concatenate(truths)
    if not len(y):
        raise InputError(f"The column {name!r} of {source.path} has no values, so there is nothing to score against.")

    result: dict[str, Any] = {"task": task_of(model), "target": name, "rows": len(y), "notes": []}
    result["rows_left_out"] = {"no target": n_rows - len(y)} if len(y) < n_rows else {}
    positive = None
    if isinstance(reading, Classes):
        y, positive, labels = y.astype(np.intp), reading.positive, spell_labels(reading.labels)
        result["positive"] = None if positive is None else labels[positive]
        result["notes"] = _about_unknown_labels(y, labels, name)
    result["scores"], result["baseline"] = all_scores(Outcome(y, np.concatenate(answers), None, positive)), None
    if gives_only_labels(model):
        result["scores"] |= dict.fromkeys(("log_loss", "auc", "average_precision"))
    if isinstance(model, AutoModel):
        predictor = model._selection.predictor
        result["baseline"] = all_scores(Outcome(y, predictor.constant_answer(len(y)), None, positive))
        if len(y) == predictor.n_rows:
            result["notes"].append(
                "The model learned from just as many rows. If these are those, the scores flatter it."
            )
    return result


def _true_answers(model: Any, batch: pl.DataFrame, name: str, first_row: int) -> Cells:
    """Quantities are parsed beside the inputs, which may show how their 1.250 is meant."""
    if isinstance(model, AutoModel) and isinstance(model._target, Quantity):
        others = set(batch.columns) - {name}
        inputs = [each for each in model._features.used.columns if each.kind is Kind.NUMBER and each.name in others]
        batch = parse_columns(batch, [replace(model._target.column, name=name), *inputs], first_row=first_row)
    return target_cells(batch[name], "evaluate")


def _reading_for(model: Any, cells: Cells) -> Target:
    if is_classifier(model):
        return Classes(cells.name, model.classes_, 1 if len(model.classes_) == 2 else None)
    return Quantity(settle_number(cells))


def _about_unknown_labels(y: np.ndarray, labels: list[str], name: str) -> list[str]:
    n_unknown = int(np.sum(y == len(labels)))
    if n_unknown == len(y):
        listed = ", ".join(map(repr, labels[:5])) + (", ..." if labels[5:] else "")
        raise InputError(f"No label in {name!r} is one of the model's classes ({listed}). Spell them as in training.")
    return [f"Rows with a label that the model has never seen: {n_unknown:,}. They count as wrong."] * (n_unknown > 0)
