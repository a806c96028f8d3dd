"""Predictions for a table's file, a batch at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier, is_clusterer

from briskit._errors import InputError
from briskit.workflows.files import answer_batch, gives_only_labels, load_predictor
from briskit.workflows.source import Source
from briskit.workflows.summary import spell_labels

PREDICTION = "prediction"


def predict_file(
    model_path: Path, source: Source, *, proba: bool = False, explain: bool = False, keep: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """For each row of the table, in order: the columns to keep, the prediction, and any probabilities and reasons."""
    model = load_predictor(model_path)
    if is_clusterer(model) and (proba or explain):
        raise InputError(
            f"{model_path} puts each row in one cluster, so it has no {'probabilities' if proba else 'reasons'}. "
            f"Leave out {'--proba' if proba else '--explain'}; `briskit show` describes the model."
        )
    if proba and not is_classifier(model):
        raise InputError(f"--proba gives the probabilities of classes, but {model_path} predicts a quantity.")
    if proba and gives_only_labels(model):
        raise InputError(
            f"--proba needs probabilities, but the {type(model).__name__} in {model_path} gives only labels."
        )
    for first_row, batch in source.batches(model, "Rows predicted"):
        kept = {name: batch[name] for name in (source.find_column(name, batch.columns, "to keep") for name in keep)}
        answers = answer_batch(model, batch, first_row)
        added = _columns(model, answers, proba)
        if explain:
            from briskit.workflows._reasons import reason_columns  # plain predictions do not pay for its imports

            added |= reason_columns(model, batch, answers)
        if clashes := [name for name in kept if name in added]:
            raise InputError(f"The column {clashes[0]!r} cannot be kept: the output has one of that name. Rename it.")
        yield pl.DataFrame(kept | added)


def _columns(model: Any, answers: np.ndarray, proba: bool) -> dict[str, pl.Series]:
    if not is_classifier(model):
        return {PREDICTION: pl.Series(answers)}
    spellings = spell_labels(model.classes_)
    labels = pl.Series(model.classes_ if model.classes_.dtype.kind in "biuf" else spellings)
    columns = {PREDICTION: labels.gather(answers.argmax(axis=1))}
    if proba:
        columns |= {f"probability_{label}": pl.Series(each) for label, each in zip(spellings, answers.T, strict=True)}
    return columns
