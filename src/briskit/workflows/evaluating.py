"""Scoring a saved model on a table's file that holds the true answers."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from briskit._errors import InputError
from briskit._table.cells import Cells
from briskit._table.settling import settle_number
from briskit.workflows._targets import Classes, Quantity, Target, target_cells
from briskit.workflows.auto import AutoModel
from briskit.workflows.files import Source, answer_batch, in_training_case, input_names, load_predictor
from briskit.workflows.metrics import Outcome, all_scores
from briskit.workflows.summary import spell_labels, task_of


def evaluate_file(model_path: Path, source: Source, *, target: str | None = None) -> dict[str, Any]:
    """Every metric of the task as JSON values, beside the training baseline's where the model has one."""
    model = load_predictor(model_path)
    reading = model._target if isinstance(model, AutoModel) else None
    name = target or (reading.name if reading else None)
    if name is None:
        raise InputError(f"{model_path} does not say which column it predicts. Name it with --target.")

    truths, answers, n_rows = [], [], 0
    for first_row, batch in source.batches(model, "Rows scored"):
        if target is None:
            batch = in_training_case(batch, [name, *input_names(model)])
        name = source.find_column(name, batch.columns, "of true answers (--target)")
        cells = target_cells(batch[name], "evaluate")
        reading = reading or _reading_for(model, cells)
        y = reading.encode(cells, first_row)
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
    if isinstance(model, AutoModel):
        predictor = model._selection.predictor
        result["baseline"] = all_scores(Outcome(y, predictor.constant_answer(len(y)), None, positive))
        if len(y) == predictor.n_rows:
            result["notes"].append(
                "The model learned from just as many rows. If these are those, the scores flatter it."
            )
    return result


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
